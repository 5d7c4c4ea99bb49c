/* Finds the files that an OBJECT means when there is no one process to look in. */
#include "process/mapped_file.h"
#include "source/kernel/probes/host.h"
#include "source/kernel/system/settings.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#define LIBRARY_FOLDERS \
    "/lib/*-linux-gnu:/usr/lib/*-linux-gnu:/lib64:/usr/lib64:/usr/local/lib:/usr/lib"

struct search {
    struct hosts *hosts;
    const struct pattern *wanted;
    VECTOR(struct host *) found;
};

/* The kernel probes an inode, so a file that has two names must be taken once. */
static struct sonde_error *add_file(struct search *search, const char *path, const char *shown)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_from_errno("cannot open %s", shown);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not an ELF file", shown);
    uint64_t identity = hash_number(status.st_ino) ^ status.st_dev;
    struct host *host = map_get_pointer(&search->hosts->by_identity, identity);
    if (!host) {
        SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return error_from_errno("cannot open %s", shown);
        struct object *object = NULL;
        TRY(object_open_fd(fd, shown, &object));
        host = hosts_add(search->hosts, HOST_PROGRAM, object, take_fd(&fd));
        map_put_pointer(&search->hosts->by_identity, identity, host);
    }
    VECTOR_EACH (known, &search->found) {
        if (*known == host)
            return NULL;
    }
    VECTOR_PUSH(&search->found, host);
    return NULL;
}

static struct sonde_error *add_path(struct search *search, const char *path)
{
    SCOPED_FREE char *real = realpath(path, NULL);
    return add_file(search, path, real ? real : path);
}

static void add_running(struct search *search)
{
    SCOPED_FOLDER entries = folder_list("/proc");
    for (size_t i = 0; i < entries.count; i++) {
        pid_t pid = (pid_t)strtol(entries.names[i], NULL, 10);
        SCOPED_PROCESS_MAPS maps = {0};
        pid_t tid = process_maps_read_living(&maps, pid);
        VECTOR_EACH (mapping, &maps.mappings) {
            if (!mapping->executable || !mapping->inode ||
                !pattern_matches_object(search->wanted, mapping->path))
                continue;
            /* After an upgrade, the path leads to another file than the one that is running. */
            SCOPED_FD int fd = mapped_file_open(tid, mapping);
            SCOPED_FREE char *path = fd >= 0 ? text_format("/proc/self/fd/%d", fd)
                                             : text_format("/proc/%d/root%s", tid, mapping->path);
            sonde_error_free(add_file(search, path, mapping->path));
        }
    }
}

static void add_matches(struct search *search, const char *paths)
{
    glob_t matches;
    if (glob(paths, 0, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        if (pattern_matches_object(search->wanted, matches.gl_pathv[i]))
            sonde_error_free(add_path(search, matches.gl_pathv[i]));
    }
    globfree(&matches);
}

static void add_installed(struct search *search)
{
    const char *programs = getenv("PATH");
    SCOPED_FREE char *folders = text_format("%s:" LIBRARY_FOLDERS, programs ? programs : "");
    for (char *rest = folders, *folder; !search->found.count && (folder = strsep(&rest, ":"));) {
        SCOPED_FREE char *paths =
            text_format("%s/%s*", *folder ? folder : ".", search->wanted->text);
        add_matches(search, paths);
    }
}

static struct sonde_error *find_files(struct search *search, const struct probe *probe,
                                      const char *program)
{
    const struct pattern *wanted = search->wanted;
    if (!wanted->text && !program)
        return probe_error(probe, probe->place.span,
                           "with -a, -C or -G a probe must name its object: PATH!POINT, or "
                           "kernel!POINT");
    if (!wanted->text)
        return add_path(search, program);
    bool is_path = strchr(wanted->text, '/');
    if (is_path && !wanted->is_glob)
        return add_path(search, wanted->text);
    if (is_path) {
        add_matches(search, wanted->text);
    } else {
        if (program && pattern_matches_object(wanted, program))
            sonde_error_free(add_path(search, program));
        add_running(search);
        add_installed(search);
    }
    if (search->found.count)
        return NULL;
    return probe_error(probe, wanted->span,
                       "no running or installed object has this name: give its path");
}

static struct sonde_error *resolve_in_all(struct search *search, struct resolve_request *request,
                                          host_notice *notice)
{
    SCOPED_VECTOR(struct object *) objects = {0};
    bool anywhere = false;
    VECTOR_EACH (host, &search->found) {
        request->object = (*host)->object;
        VECTOR_PUSH(&objects, request->object);
        notice(request->data, *host);
        bool found = false;
        TRY(resolve_probe(request, &found));
        anywhere |= found;
    }
    return anywhere ? NULL : resolve_not_found(request->probe, objects.items, objects.count);
}

struct sonde_error *hosts_resolve_in_programs(struct hosts *hosts, const char *program,
                                              struct resolve_request *request, host_notice *notice)
{
    struct search search = {.hosts = hosts, .wanted = &request->probe->object};
    struct sonde_error *error = find_files(&search, request->probe, program);
    if (!error)
        error = resolve_in_all(&search, request, notice);
    VECTOR_FREE(&search.found);
    return error;
}

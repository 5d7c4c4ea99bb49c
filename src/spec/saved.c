#include "spec/saved.h"

#include "base/staged_file.h"
#include "base/trust.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#define HEADER "# sonde probes, version "
#define VERSION 1
#define FILE_NAME "probes"

/* NULL for a user without a home. */
static char *folder_path(void)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (config && config[0] == '/')
        return text_format("%s/sonde", config);
    return home && home[0] ? text_format("%s/.config/sonde", home) : NULL;
}

static struct sonde_error *read_own_file(const char *path, struct buffer *text)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    bool is_open = fd >= 0 && fstat(fd, &status) == 0;
    if (is_open && !user_is_trusted(status.st_uid))
        return error_hint(
            error_new("the named probes in %s are not used: the file belongs to user %u", path,
                      status.st_uid),
            "Make it yours, or name another place for them in XDG_CONFIG_HOME.");
    if (!is_open || !buffer_read_fd(text, fd))
        return error_from_errno("cannot read the named probes in %s", path);
    return NULL;
}

struct sonde_error *saved_probes_read(struct probe_list *list)
{
    SCOPED_FREE char *folder = folder_path();
    SCOPED_FREE char *path = folder ? text_format("%s/" FILE_NAME, folder) : NULL;
    SCOPED_BUFFER text = {0};
    if (!path || access(path, F_OK) != 0)
        return NULL;
    TRY(read_own_file(path, &text));
    const char *header = strstr(buffer_string(&text), HEADER);
    unsigned long version = header ? strtoul(header + strlen(HEADER), NULL, 10) : VERSION;
    if (version > VERSION)
        return error_hint(error_new("%s is of version %lu, and this sonde reads version %d", path,
                                    version, VERSION),
                          "Use a newer sonde, or move the file away.");
    size_t first = list->probes.count;
    TRY(error_hint(probe_list_add_lines(list, buffer_string(&text), text.size, path),
                   "Mend or remove that line of the file."));
    for (size_t i = first; i < list->probes.count; i++) {
        const struct probe *probe = list->probes.items[i];
        if (!probe->group)
            return probe_error(probe, probe->place.span,
                               "a saved probe must start with GROUP:EVENT=");
    }
    return NULL;
}

struct sonde_error *saved_probes_lock(int *fd)
{
    SCOPED_FREE char *folder = folder_path();
    if (!folder)
        return error_new("named probes are kept under HOME or XDG_CONFIG_HOME, and neither is set");
    for (char *slash = folder; slash;) {
        slash = strchr(slash + 1, '/');
        SCOPED_FREE char *parent =
            slash ? text_copy_part(folder, (size_t)(slash - folder)) : text_copy(folder);
        if (access(parent, F_OK) != 0 && mkdir(parent, 0700) != 0 && errno != EEXIST)
            return error_hint(error_from_errno("cannot create %s", parent),
                              "XDG_CONFIG_HOME names another place for the named probes.");
    }
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return error_from_errno("cannot open %s", folder);
    /* Some network file systems have no locks; the file is still replaced whole. */
    (void)flock(*fd, LOCK_EX);
    return NULL;
}

struct sonde_error *saved_probes_write(const struct probe *const *probes, size_t count)
{
    SCOPED_FREE char *folder = folder_path();
    SCOPED_FREE char *path = text_format("%s/" FILE_NAME, folder);
    SCOPED(staged_file_close) struct staged_file file;
    TRY(staged_file_open(&file, path, 0600, NULL));
    bool is_written = dprintf(file.fd, HEADER "%d\n", VERSION) > 0;
    for (size_t i = 0; i < count && is_written; i++)
        is_written = dprintf(file.fd, "%s\n", probes[i]->text) > 0;
    return is_written ? staged_file_commit(&file) : error_from_errno("cannot write %s", path);
}

bool probe_has_name(const struct probe *probe, const char *glob)
{
    SCOPED_FREE char *whole = text_format("%s:%s", probe->group, probe->event);
    SCOPED_FREE char *older = text_format("%s/%s", probe->group, probe->event);
    return glob_matches(glob, strchr(glob, ':') ? whole : strchr(glob, '/') ? older : probe->event);
}

struct sonde_error *saved_probes_select(const char *name, struct probe_list *list, bool *found)
{
    SCOPED_PROBE_LIST saved = {0};
    /* A glob that starts wide open is meant for the kernel's events. */
    if (name[0] == '*')
        return NULL;
    TRY(saved_probes_read(&saved));
    VECTOR_EACH (probe, &saved.probes) {
        if (!probe_has_name(*probe, name))
            continue;
        *found = true;
        TRY(probe_list_add(list, (*probe)->text, (*probe)->origin));
    }
    return NULL;
}

static bool needs_quotes(const char *path)
{
    while (*path && isascii(*path) && !strchr(" \t*?[]()<>!=;#%'", *path))
        path++;
    return *path;
}

void probe_write_unnamed(const struct probe *probe, const char *path, struct buffer *out)
{
    static const char *const triggers[] = {"", "%return", "%call"};
    const struct place *place = &probe->place;
    size_t start = out->size;
    if (path && needs_quotes(path))
        buffer_format(out, "\"%s\"!", path);
    else if (path)
        buffer_format(out, "%s!", path);
    else if (probe->object.text)
        buffer_format(out, "%.*s!", (int)probe->object.span.length,
                      probe->text + probe->object.span.start);

    if (place->kind == PLACE_ADDRESS)
        buffer_format(out, "0x%" PRIx64, place->number);
    else
        buffer_append(out, probe->text + place->span.start, place->span.length);
    const char *trigger = triggers[place->trigger];
    if (out->size < strlen(trigger) ||
        strcmp(buffer_string(out) + out->size - strlen(trigger), trigger) != 0)
        buffer_text(out, trigger);
    buffer_text(out, probe->text + place->span.start + place->span.length);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == '\n' || out->data[i] == '\r')
            out->data[i] = ' ';
}

/* Which object a mapping holds. Each is opened once, however many processes map it. */
#include "base/clock.h"
#include "base/trust.h"
#include "process/mapped_file.h"
#include "unwind/namer.h"

#define DELETED " (deleted)"
#define MEMORY_FILE "/memfd:"

/* One question about one mapping. */
struct lookup {
    struct namer *namer;
    pid_t pid;
    const struct code_mapping *mapping;
    const char *path; /* without " (deleted)" */
};

static uint64_t key_of(const struct lookup *lookup, uint64_t detail)
{
    const char *build_id = lookup->mapping->build_id ? lookup->mapping->build_id : "";
    uint64_t parts[] = {hash_bytes(lookup->path, strlen(lookup->path)),
                        hash_bytes(build_id, strlen(build_id)), detail};
    return hash_bytes(parts, sizeof parts);
}

static struct code_file *add_file(const struct lookup *lookup, uint64_t key, struct object *object)
{
    struct code_file *file = code_file_new(lookup->namer->catalog, lookup->path, object);
    VECTOR_PUSH(&lookup->namer->all_files, file);
    map_put_pointer(&lookup->namer->files, key, file);
    return file;
}

/* Some JIT compilers keep their code in a file that lives in memory. That is no lost object. */
static struct code_file *without_object(const struct lookup *lookup)
{
    if (strncmp(lookup->path, MEMORY_FILE, strlen(MEMORY_FILE)) == 0)
        return NULL;
    struct code_file *file = map_get_pointer(&lookup->namer->files, key_of(lookup, 0));
    return file ? file : add_file(lookup, key_of(lookup, 0), NULL);
}

static struct code_file *from_file(const struct lookup *lookup, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return without_object(lookup);
    uint64_t key = key_of(lookup, hash_number(status.st_ino) ^ status.st_dev);
    struct code_file *known = map_get_pointer(&lookup->namer->files, key);
    if (known && object_is_file(code_file_object(known), &status))
        return known;

    struct object *object = NULL;
    sonde_error_free(object_open_fd(fd, lookup->path, &object));
    const char *wanted = lookup->mapping->build_id;
    bool is_right =
        object &&
        (!wanted || (object_build_id(object) && strcmp(object_build_id(object), wanted) == 0));
    if (is_right && !(known && object_recognise(code_file_object(known), object)))
        return add_file(lookup, key, object);
    object_close(object);
    return is_right ? known : without_object(lookup);
}

/* For a file that is deleted or out of reach, while the process still has it mapped. */
static struct code_file *from_process(const struct lookup *lookup)
{
    /* A JIT may map its file thousands of times, so a failure is remembered too. */
    const struct code_mapping *wanted = lookup->mapping;
    uint64_t attempt = key_of(lookup, hash_number(wanted->inode) + (uint64_t)lookup->pid);
    if (map_get(&lookup->namer->not_objects, attempt))
        return without_object(lookup);

    SCOPED_PROCESS_MAPS maps = {0};
    pid_t tid = process_maps_read_living(&maps, lookup->pid);
    const struct process_mapping *mapping = process_maps_find(&maps, wanted->start);
    if (!mapping || mapping->inode != wanted->inode)
        return without_object(lookup);
    SCOPED(memory_close) struct memory memory;
    struct loaded_header header;
    if (!memory_open(&memory, tid) || !loaded_header_read(&memory, &maps, mapping, &header)) {
        map_put(&lookup->namer->not_objects, attempt, true);
        return without_object(lookup);
    }
    uint64_t key = key_of(lookup, hash_bytes(header.bytes, sizeof header.bytes) ^ wanted->inode);
    struct code_file *file = map_get_pointer(&lookup->namer->files, key);
    if (file)
        return file;

    SCOPED_FD int fd = mapped_file_open(tid, mapping);
    if (fd < 0)
        fd = mapped_file_search(tid, mapping, &header);
    struct object *object = NULL;
    if (fd >= 0)
        sonde_error_free(object_open_fd(fd, lookup->path, &object));
    if (object)
        return add_file(lookup, key, object);
    file = add_file(lookup, key, mapped_file_rebuild(&memory, &header, lookup->path));
    code_file_set_rebuilt(file);
    return file;
}

/*
 * We hear of a mapping a moment after it was made, and by then the file may have been written
 * again, or another have taken its name and inode. To unlink a file changes only its ctime.
 */
static bool was_written_since(int fd, uint64_t monotonic_time)
{
    struct stat status;
    if (!monotonic_time || fstat(fd, &status) != 0)
        return false;
    struct timespec now, last = status.st_nlink ? status.st_ctim : status.st_mtim;
    clock_gettime(CLOCK_REALTIME, &now);
    double age =
        (double)(now.tv_sec - last.tv_sec) * NS_PER_SECOND + (double)(now.tv_nsec - last.tv_nsec);
    return age >= 0 && age < (double)(clock_now() - monotonic_time);
}

static struct code_file *find_file(const struct lookup *lookup)
{
    const struct code_mapping *code = lookup->mapping;
    if (!code->inode) {
        SCOPED_FD int fd = open_regular_file(lookup->path, 0);
        return from_file(lookup, fd);
    }
    struct process_mapping mapping = {{code->start, {code->start.value + code->size}},
                                      .device = code->device,
                                      .inode = code->inode,
                                      .path = lookup->path};
    SCOPED_FD int fd = mapped_file_open(lookup->pid, &mapping);
    if (fd < 0 && lookup->pid) {
        struct code_file *file = from_process(lookup);
        if (!file || code_file_object(file) || (fd = mapped_file_reopen(&mapping)) < 0)
            return file;
    }
    struct code_file *file = from_file(lookup, fd);
    return file && lookup->pid && was_written_since(fd, code->time) ? without_object(lookup) : file;
}

static struct code_file *find_vdso(const struct lookup *lookup)
{
    struct code_file *file = map_get_pointer(&lookup->namer->files, key_of(lookup, 0));
    if (file)
        return file;
    struct object *object = NULL;
    sonde_error_free(object_open_vdso(&object));
    return add_file(lookup, key_of(lookup, 0), object);
}

static char *path_without_note(const char *path)
{
    size_t length = strlen(path);
    size_t note = strlen(DELETED);
    bool deleted = length > note && strcmp(path + length - note, DELETED) == 0;
    return text_copy_part(path, deleted ? length - note : length);
}

static bool is_anonymous(const char *path)
{
    return path[0] != '/' || path[1] == '/' || strcmp(path, "/dev/zero") == 0 ||
           strcmp(path, "/anon_hugepage") == 0;
}

struct code_file *namer_code_file(struct namer *namer, pid_t pid,
                                  const struct code_mapping *mapping, int fd)
{
    SCOPED_FREE char *path = path_without_note(mapping->path ? mapping->path : "");
    struct lookup lookup = {namer, pid, mapping, path};
    if (strcmp(path, VDSO_PATH) == 0)
        return find_vdso(&lookup);
    if (fd >= 0)
        return from_file(&lookup, fd);
    return is_anonymous(path) ? NULL : find_file(&lookup);
}

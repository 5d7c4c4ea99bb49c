#include "base/staged_file.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? text_copy_part(path, (size_t)(slash - path) + 1) : text_copy("./");
}

/* Whether rename(2) will move or replace what is at `path`, given a folder that we can write. */
static struct sonde_error *check_replaceable(const char *path)
{
    struct stat item, parent;
    if (lstat(path, &item) < 0)
        return errno == ENOENT ? NULL : error_from_errno("cannot write %s", path);
    if (S_ISDIR(item.st_mode))
        return error_new("cannot replace %s: it is a directory", path);
    SCOPED_FREE char *folder = folder_of(path);
    uid_t user = geteuid();
    if (user != 0 && item.st_uid != user && stat(folder, &parent) == 0 &&
        (parent.st_mode & S_ISVTX) && parent.st_uid != user)
        return error_new("cannot replace %s: it belongs to another user", path);
    return NULL;
}

/* These are links to a file that someone has open already, and expects to be written. */
static bool names_a_descriptor(const char *path)
{
    static const char *const prefixes[] = {"/dev/fd/", "/dev/std", "/proc/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static struct sonde_error *open_staging(struct staged_file *file, mode_t mode)
{
    SCOPED_FREE char *folder = folder_of(file->path);
    SCOPED_FREE char *name =
        text_format("%s.sonde-%d-%llx", folder, getpid(), (unsigned long long)clock_now());
    file->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd < 0)
        return error_from_errno("cannot write %s", file->path);
    file->staging_path = TAKE(name);
    return NULL;
}

struct sonde_error *staged_file_open(struct staged_file *file, const char *path, mode_t mode,
                                     const char *backup_suffix)
{
    *file = (struct staged_file){.fd = -1};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!*path || (exists && (!S_ISREG(status.st_mode) || names_a_descriptor(path)))) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return file->fd < 0 ? error_from_errno("cannot write %s", path) : NULL;
    }
    if (exists && lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        file->path = realpath(path, NULL);
    if (!file->path)
        file->path = text_copy(path);
    TRY(check_replaceable(file->path));
    if (exists && backup_suffix) {
        file->backup_path = text_format("%s%s", file->path, backup_suffix);
        TRY(check_replaceable(file->backup_path));
    }
    return open_staging(file, mode);
}

struct sonde_error *staged_file_commit(struct staged_file *file)
{
    if (!file->staging_path)
        return NULL;
    if (file->backup_path && rename(file->path, file->backup_path) < 0 && errno != ENOENT)
        return error_from_errno("cannot rename %s to %s", file->path, file->backup_path);
    if (rename(file->staging_path, file->path) < 0)
        return error_from_errno("cannot write %s", file->path);
    free(TAKE(file->staging_path));
    return NULL;
}

void staged_file_close(struct staged_file *file)
{
    cleanup_fd(&file->fd);
    if (file->staging_path)
        unlink(file->staging_path);
    free(file->path);
    free(file->staging_path);
    free(file->backup_path);
    *file = (struct staged_file){.fd = -1};
}

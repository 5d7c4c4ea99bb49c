/* A file that takes its name only when told, so that work which fails leaves the old one alone. */
#ifndef BASE_STAGED_FILE_H
#define BASE_STAGED_FILE_H

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct staged_file {
    int fd;
    char *path;
    char *staging_path; /* NULL once it has its name, and for a device or a pipe */
    char *backup_path;  /* where the file that it replaces goes, or NULL */
};

/*
 * Finds out now whatever would keep the file from being written or named. With `backup_suffix`, a
 * file that is already there is kept under its name plus that. The umask applies to `mode`.
 */
struct sonde_error *staged_file_open(struct staged_file *file, const char *path, mode_t mode,
                                     const char *backup_suffix);

/* Gives the file its name. Writing may go on. */
struct sonde_error *staged_file_commit(struct staged_file *file);

/* Closes it, and removes it unless it was committed. Harmless after an open that failed. */
void staged_file_close(struct staged_file *file);

#endif

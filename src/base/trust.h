/*
 * A file that sonde finds by itself, rather than being told of it, decides where probes are put and
 * what things are called. Another user must not be able to plant one.
 */
#ifndef BASE_TRUST_H
#define BASE_TRUST_H

#include <stdbool.h>
#include <sys/types.h>

/* Root, the user that sonde runs as, and the one who started it through sudo. */
bool user_is_trusted(uid_t user);

/*
 * Opens for reading a path that a target chose, unless it is no regular file: to open a device may
 * do something. `flags` may be O_NOFOLLOW. -1 on failure.
 */
int open_regular_file(const char *path, int flags);

#endif

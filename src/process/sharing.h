/* Memory that we and a traced process both map, and that it cannot take away from under us. */
#ifndef PROCESS_SHARING_H
#define PROCESS_SHARING_H

#include "process/inject.h"

/*
 * Maps new memory at `view`, over what is there, and at `*address` in the process. `*fd` is its
 * file, for the caller to close, or stays as it is. False, with errno set, on failure. A file
 * takes a descriptor of the process for a moment; without one, it can only be System V's memory.
 */
bool sharing_begin(struct injection *injection, void *view, size_t size, bool may_use_file, int *fd,
                   struct live_address *address);

/* A file of our own, of a fixed size, for sharing_lend. -1, with errno set, on failure. */
int sharing_create(size_t size);
/* Maps it in a process as well, whoever's that is and whatever its namespaces. As sharing_begin. */
bool sharing_lend(struct injection *injection, int fd, size_t size, struct live_address *address);

enum sharing_kind {
    SHARED_BY_OTHERS,
    SHARED_LOAN, /* from sharing_create */
    SHARED_FILE,
    SHARED_SEGMENT, /* or one of the program's own, which looks the same */
};

enum sharing_kind sharing_kind_of(const struct process_mapping *mapping);

typedef VECTOR(int) fd_list;

/* A process keeps the file open if the controller is killed in sharing_begin or sharing_lend. */
bool sharing_is_file(pid_t tid, int fd);
void sharing_list_files(pid_t tid, fd_list *out);

#endif

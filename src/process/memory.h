/* The memory of a traced process. Writing changes no page's permissions. */
#ifndef PROCESS_MEMORY_H
#define PROCESS_MEMORY_H

#include "base/address.h"
#include "base/memory.h"

#include <sys/types.h>

struct memory {
    int fd;
    pid_t stopped_thread; /* for kernels that refuse to write code through the file */
};

/* On failure the memory is one that cannot be read or written. */
bool memory_open(struct memory *memory, pid_t tid);
void memory_close(struct memory *memory);

/* Whether its process has exited or become another program, or could not be opened at all. */
bool memory_is_gone(const struct memory *memory);

bool memory_read(const struct memory *memory, struct live_address from, void *to, size_t size);
/* The same, and quicker for many pages, while `stopped_thread` is stopped. */
bool memory_read_held(const struct memory *memory, struct live_address from, void *to, size_t size);
/* As the thread itself could: memory_read also gets into pages without permission to read. */
bool memory_read_as(const struct memory *memory, pid_t tid, struct live_address from, void *to,
                    size_t size);
/* Reads the pages that can be read, and leaves the rest of `to` alone. Returns the bytes read. */
size_t memory_read_sparse(const struct memory *memory, struct live_address from, void *to,
                          size_t size);
/* If we are killed meanwhile, each page has either all of its part or none. */
bool memory_write(const struct memory *memory, struct live_address to, const void *from,
                  size_t size);

/*
 * Whether the calling thread can write code, which some kernels allow only the tracer's own. It
 * tries with the byte at `unchanging`.
 */
bool memory_can_write_code(const struct memory *memory, struct live_address unchanging);

#endif

/*
 * Many small reads of another process's memory, for a walk through its data. A walk is much like
 * the one before, so all that the last one read is fetched again with one system call.
 */
#ifndef PROCESS_CHUNK_CACHE_H
#define PROCESS_CHUNK_CACHE_H

#include "base/vector.h"

#include <sys/types.h>

typedef VECTOR(uint64_t) chunk_list;

struct chunk_cache;

/* The caller frees it with free. */
struct chunk_cache *chunk_cache_new(void);

/* Forgets all, and fetches what chunk_cache_list_used has listed. */
void chunk_cache_begin(struct chunk_cache *cache, pid_t tid, const chunk_list *expected);
/* The aligned word at an address. `cache` is a struct chunk_cache. */
bool chunk_cache_read(void *cache, uint64_t address, uint64_t *out);
/* Replaces the contents of `out`. */
void chunk_cache_list_used(const struct chunk_cache *cache, chunk_list *out);

/* Reads without a cache. Returns how many bytes it could, and 0 with errno set if none. */
size_t process_peek(pid_t tid, uint64_t from, void *to, size_t size);

#endif

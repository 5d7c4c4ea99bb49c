/* The names that a JIT compiler gives its code, in /tmp/perf-PID.map or in a jitdump file. */
#ifndef UNWIND_JIT_MAP_H
#define UNWIND_JIT_MAP_H

#include "base/cursor.h"
#include "stream/catalog.h"

#include <sys/types.h>

struct jit_map;

/* Notes who the process is, so call it while that is alive. The file may appear later. */
struct jit_map *jit_map_new(struct catalog *catalog, pid_t pid);
/* Another for the same process, which has read nothing yet. */
struct jit_map *jit_map_twin(const struct jit_map *map);
void jit_map_free(struct jit_map *map);

/* Whether a path is that of a jitdump file, which a JIT announces by mapping it. */
bool jit_map_is_dump(const char *path);
void jit_map_use_dump(struct jit_map *map, const char *path);

/* The frame for an instruction as it was at a time. 0 if no file names it, or not yet. */
uint32_t jit_map_frame(struct jit_map *map, struct live_address address, uint64_t time);

/* Whether a jitdump file has yet to reach a time, so that it may lack code that ran then. */
bool jit_map_lags(const struct jit_map *map, uint64_t time);

/* Whether the process has written either kind of file. */
bool jit_map_exists(const struct jit_map *map);

#endif

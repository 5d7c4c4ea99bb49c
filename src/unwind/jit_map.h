/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#ifndef UNWIND_JIT_MAP_H
#define UNWIND_JIT_MAP_H

#include "unwind/code_file.h"

#include <sys/types.h>

struct jit_map;

/* Notes who the process is, so call it while that is alive. The file may appear later. */
struct jit_map *jit_map_new(struct catalog *catalog, pid_t pid);
void jit_map_free(struct jit_map *map);

/* False if the file does not name the address, or not yet. */
bool jit_map_find(struct jit_map *map, struct live_address address, struct function_place *out);

#endif

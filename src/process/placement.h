/*
 * Where a process has loaded an object. One mapping does not tell: several segments may share a
 * page of the file, and a program may move its code to huge pages, which are not of the file at
 * all.
 */
#ifndef PROCESS_PLACEMENT_H
#define PROCESS_PLACEMENT_H

#include "object/object.h"
#include "process/maps.h"

/*
 * How far the loader moved an object, of whose file `part` is a mapping and whose code, or some of
 * it, is in `code`. False if the mappings around them are not those of a loaded object.
 */
bool placement_find_bias(const struct object *object, const struct process_maps *maps,
                         const struct process_mapping *part, const struct process_mapping *code,
                         uint64_t *bias);

/*
 * For an executable mapping that is of no ELF file: the mappings of files on either side of it, one
 * of which may be of the object whose code was moved there. Returns how many it put in `out`.
 */
size_t placement_neighbours(const struct process_maps *maps, const struct process_mapping *code,
                            const struct process_mapping *out[2]);

#endif

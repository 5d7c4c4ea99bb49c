/*
 * Finding the file behind a mapping. Its path is only a clue: by now that may lead nowhere, or to
 * another file.
 */
#ifndef PROCESS_MAPPED_FILE_H
#define PROCESS_MAPPED_FILE_H

#include "base/page.h"
#include "object/object.h"
#include "process/maps.h"
#include "process/memory.h"

/* The first page of a 64-bit ELF file, as a process has it. */
struct loaded_header {
    struct live_address start;
    uint8_t bytes[PAGE];
};

/* Opens the file that has the mapping's inode, by its path or through /proc. -1 if none has. */
int mapped_file_open(pid_t tid, const struct process_mapping *mapping);

/* The same among sonde's own open files, for when the process has gone. */
int mapped_file_reopen(const struct process_mapping *mapping);

/* False if the mapping is of no 64-bit ELF file, or the process's memory cannot be read. */
bool loaded_header_read(const struct memory *memory, const struct process_maps *maps,
                        const struct process_mapping *mapping, struct loaded_header *out);

/*
 * Searches further, for a file that mapped_file_open cannot reach: among the open files of the
 * process and of sonde, then for a copy with the same build id in the folders nearby. -1 if none.
 */
int mapped_file_search(pid_t tid, const struct process_mapping *mapping,
                       const struct loaded_header *header);

/*
 * Puts an object together from the memory of a process, or gives NULL. That has unwind tables, a
 * build id and exported symbols. It is not fit for probes: its data is relocated, and its code may
 * be patched.
 */
struct object *mapped_file_rebuild(const struct memory *memory, const struct loaded_header *header,
                                   const char *path);

/* How far the loader moved an object, which may be NULL, by a mapping of its code. */
uint64_t mapped_file_bias(const struct object *object, struct live_address start, uint64_t size,
                          uint64_t offset);

#endif

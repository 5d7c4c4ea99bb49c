/*
 * The code that a process has mapped, and through it the names of its addresses and stacks. A
 * namer and its spaces belong to one thread at a time.
 */
#ifndef UNWIND_SPACE_H
#define UNWIND_SPACE_H

#include "languages/machine.h"
#include "process/maps.h"
#include "unwind/code_file.h"

#include <sys/types.h>

/* An item of a stack that is a frame of the catalog already, with its id in the low half. */
#define STACK_NAMED (1ULL << 61)

/* The frame of an item that has STACK_NAMED, or 0. A wild address may have that bit too. */
static inline uint32_t stack_item_frame(const struct catalog *catalog, uint64_t item)
{
    return item - STACK_NAMED < catalog_frame_end(catalog) ? (uint32_t)item : 0;
}

/* What all the processes of a source share: each file is opened and indexed once. */
struct namer;
struct space;

/* An executable mapping, as /proc/PID/maps or the kernel's mmap record gives it. */
struct code_mapping {
    struct live_address start;
    uint64_t size;
    uint64_t offset;
    const char *path; /* "[vdso]" is known; what is no file may be JIT code */
    /* Either of these, if known, keeps a file that has replaced the mapped one from being used. */
    uint64_t inode;
    const char *build_id; /* in hex */
    uint64_t device;      /* as in struct process_mapping */
    uint64_t time;        /* when it was mapped, or 0 if it is known to be mapped now */
};

static inline struct code_mapping code_mapping_of(const struct process_mapping *mapping)
{
    struct memory_range range = mapping->range;
    return (struct code_mapping){range.start,     range.end.value - range.start.value,
                                 mapping->offset, mapping->path,
                                 mapping->inode,  .device = mapping->device};
}

/* How far the loader moved the object, which may be NULL. */
uint64_t code_mapping_bias(const struct object *object, const struct code_mapping *mapping);

struct namer *namer_new(struct catalog *catalog);
struct late_names;
/* Lets it name generated code at the end of the run, if it cannot at once. */
void namer_wait_for_names(struct namer *namer, struct late_names *late);
/* After its spaces. */
void namer_free(struct namer *namer);

/* `pid` is 0 for a process that is not, or is no longer, on this machine. */
struct space *space_new(struct namer *namer, pid_t pid);
/* For a fork. */
struct space *space_copy(const struct space *space, pid_t pid);
void space_free(struct space *space);

/*
 * Replaces whatever it overlaps. `fd` is the object's file, which stays the caller's; with -1 it is
 * opened by its path, at once, since it may soon be gone.
 */
void space_map_fd(struct space *space, const struct code_mapping *mapping, int fd);
/* The same for a file that the caller keeps for as long as the space is used. */
void space_map_file(struct space *space, struct live_address start, uint64_t size, uint64_t bias,
                    struct code_file *file);
/* Finds the code that the process has moved from its files to other memory, such as huge pages. */
void space_map_moved_code(struct space *space, const struct process_maps *maps);
bool space_has_code(const struct space *space, struct live_address start, uint64_t size);

/* Whether any of its code is a Python whose frames can be read. */
bool space_has_python(const struct space *space);

/* NULL for code without a file. */
struct code_file *space_module(const struct space *space, struct live_address address,
                               struct file_address *within);
/* Appends the variable that holds an address, as object_name_data does. False if none does. */
bool space_name_data(const struct space *space, struct live_address address, struct buffer *out);
struct function_place space_function(struct space *space, struct live_address address);
/* Gives a point that function, by its name in the source if it is a clone or a cold part. */
void space_describe_function(struct space *space, struct live_address address, struct point *point);
/* The innermost of the catalog's frames at an instruction. */
uint32_t space_frame(struct space *space, struct live_address address);

/* The stack that stands for callers that could not be found. */
uint32_t namer_truncated(struct namer *namer);
/* A whole stack, innermost first. An item is a return address, or an instruction's with
 * STACK_EXACT. */
uint32_t space_stack(struct space *space, const uint64_t *items, size_t count, bool truncated);

/* How to find the caller of the code at a live address. */
struct unwind_rule space_rule(const struct space *space, uint64_t address);

/* Whether the process has a virtual machine, whose frames only space_cross can cross. */
bool space_has_machine(const struct space *space);
/* As in struct machine_operations. Each frame that it gives makes an item with STACK_NAMED. */
enum machine_step space_cross(struct space *space, struct unwind_frame *frame,
                              struct stack_window *stack, struct machine_frames *out);

/* The stack of a thread, from its registers and a copy of `size` bytes from its sp up. */
uint32_t space_unwind(struct space *space, const uint64_t registers[UNWIND_REGISTERS],
                      const void *stack, size_t size);

#endif

/*
 * The objects that one address space has loaded, and how each is patched. The tracer changes an
 * image; the reader only asks it where jumps lead, and may do so after the process has gone.
 */
#ifndef ENGINE_PROGRAM_IMAGE_H
#define ENGINE_PROGRAM_IMAGE_H

#include "engine/program/code_history.h"
#include "patch/patching.h"
#include "patch/skip.h"
#include "runtime/layout.h"

enum exits_state {
    EXITS_UNARMED,
    EXITS_ARMED,
    EXITS_IMPOSSIBLE
};

/* Shared with forks until one side changes it. */
struct module {
    atomic_uint owners;
    struct binary *binary;
    uint64_t bias;
    struct memory_range range;
    bool is_main;
    bool is_loader;
    bool is_copy; /* of the part of another that its code map calls copied */
    bool copies_main;
    bool has_watchers;
    bool watches_calls;
    bool has_source_hooks;
    bool may_be_running;
    bool *definitions_applied;

    /* The rest is there once anything has been planned. */
    struct patching *patching;
    uint8_t *exits;          /* an enum exits_state for each function */
    enum skip_reason broken; /* why nothing more can be armed in it */
    uint64_t arena_needed;
    VECTOR(struct live_address) semaphores;
    size_t raised_semaphores;
    struct map armed_ifuncs;                     /* by point */
    struct map source_marks[INNER_SOURCE_COUNT]; /* for each inner source, on what it has planned */
};

struct image {
    atomic_uint owners;
    pthread_mutex_t lock;
    bool was_running;             /* before it was first armed */
    atomic_uint generation;       /* changes whenever an answer of image_classify_jump may */
    _Atomic uint64_t added_bytes; /* at most so much private memory is resident for sonde's sake */
    uint64_t source_notes[INNER_SOURCE_COUNT]; /* for each inner source, as it reads; not forked */
    VECTOR(struct module *) modules;           /* in the order in which the loader searches them */
    struct code_history history;
    struct map homes; /* a definition's index + 1, to the binary where its plain name was found */
};

/* A module that belongs to no image, for the caller to release. */
struct module *module_copy(const struct module *module);
void module_release(struct module *module);

struct image *image_new(void);
struct image *image_fork(const struct image *image);
struct image *image_share(struct image *image);
void image_release(struct image *image);

struct module *image_add(struct image *image, struct binary *binary, uint64_t bias);
void image_add_copy(struct image *image, const struct module *original, struct memory_range range);
void image_remove(struct image *image, size_t index);
void image_move(struct image *image, size_t from, size_t to);

/* Gives the image a module of its own. Earlier pointers to that module are then stale. */
struct module *image_edit(struct image *image, size_t index);
/* The same, ready for planning. NULL if it has no code. */
struct module *image_edit_code(struct image *image, size_t index);

/* Gives a module what a round has planned in another module of the same binary, and has not yet
 * written. The hooks come from `stubs`, which is NULL if the round planned none there. */
void image_take_plan(struct image *image, size_t index, const struct module *planned,
                     const struct stub_template *stubs);

#define NO_MODULE SIZE_MAX

size_t image_module_at(const struct image *image, struct live_address address);

/* Of the module that holds an address, or NULL. */
const struct patching *image_patching_at(const struct image *image, struct live_address address);

/* The module whose arena holds an address, or NULL. */
const struct module *image_stub_owner(const struct image *image, struct live_address address,
                                      const struct arena **arena);

enum jump_target {
    TARGET_UNWATCHED,
    TARGET_WATCHED, /* a function whose exits are all armed */
    TARGET_LINKAGE, /* in an object and in no function, as a PLT entry is */
};

enum jump_target image_classify_jump(struct image *image, struct live_address target);

#endif

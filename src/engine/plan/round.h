/* One round of planning, over all the modules of an image. It does not touch the process. */
#ifndef ENGINE_PLAN_ROUND_H
#define ENGINE_PLAN_ROUND_H

#include "arch/jump_operand.h"
#include "engine/program/definitions.h"
#include "patch/body.h"
#include "runtime/layout.h"

/* What a thread stops for; see NOTICE_NUMBER_SHIFT. */
enum notice_kind {
    NOTICE_LOADER,    /* the list of libraries is changing */
    NOTICE_IFUNC,     /* a resolver has chosen; the number is the want's detail */
    NOTICE_SANITIZER, /* a leak checker is about to use ptrace itself */
    NOTICE_COPY,      /* a runtime has made a copy of some of its code */
    NOTICE_UNWIND,    /* the program's own unwinder is about to meet a signal frame, perhaps */
    NOTICE_CLONE,     /* a child is about to be made that would not be traced */
    NOTICE_LOCK,      /* mlockall */
    NOTICE_PRCTL,     /* these two may be about to install a seccomp filter */
    NOTICE_SYSCALL,
};

/* A run of points in a module, which are skipped after all if it cannot be written. */
struct planned_points {
    uint32_t first;
    uint32_t end;
    uint32_t module;
};

/* All zero but for the first five. */
struct round {
    struct definitions *definitions;
    struct image *image;
    uint32_t counters_offset;
    uint32_t counter_capacity; /* points from here on are recorded rather than counted */
    bool is_static;

    bool watches_loader;
    VECTOR(struct planned_points) points;
    VECTOR(struct hook) pending;  /* of one point, until all its sites have room */
    VECTOR(struct body *) bodies; /* one for each level of tail calls being followed */
    size_t depth;
};

void round_free(struct round *round);

#define SCOPED_ROUND SCOPED(round_free) struct round

/* Arms the wants of one point, all or none; `count` of them. */
void round_arm_point(struct round *round, size_t module, const struct want *wants, size_t count,
                     const struct binary *origin);

/* Every definition that applies to the module and has not been applied yet. */
void round_arm_definitions(struct round *round, size_t module);

/* Takes out the hooks of the points that have been removed. */
void round_disarm_removed(struct round *round, size_t index);

/* An IFUNC's resolver in `module` has returned `implementation`. */
void round_arm_ifunc(struct round *round, size_t module, uint32_t detail,
                     struct live_address implementation);

/* The IFUNCs that a running process has resolved already. */
void round_arm_chosen_ifuncs(struct round *round, const struct memory *memory);

/* The hooks that the engine itself needs. */
void round_arm_watchers(struct round *round, size_t index);

/* Those of the inner sources. */
void round_arm_inner_sources(struct round *round, size_t index);

/* The rest is for the files beside this one, and for inner sources. */

struct destination {
    size_t module;
    uint32_t function;
};

/* The function that an exit leads to, if that is known before it is taken. */
bool round_find_destination(const struct round *round, size_t module, const struct exit *exit,
                            struct destination *out);

/* Borrowed until round_drop_body. */
struct body *round_take_body(struct round *round);
void round_drop_body(struct round *round);

/* Makes room at a function's entry. Fills the body, with its exits if asked. */
enum skip_reason round_cover_entry(struct module *module, uint32_t function, struct body *body,
                                   enum body_detail detail);

/* The same at the instruction of a WANT_INSTRUCTION, and gives the place for its hook. */
enum skip_reason round_cover_instruction(struct module *module, const struct want *want,
                                         struct body *body, uint32_t *at);

/* Where the hooks of one site of FUNCTION@plt go. */
struct import_site {
    uint32_t at;         /* NO_OFFSET if it never runs */
    uint32_t returns_to; /* NO_OFFSET if that needs no hook */
    bool loses_result;   /* before that place */
    bool is_jump;
    struct exit jump; /* if it is one */
};

/* The stages of its hooks. A jump may be conditional, and a return comes before all else there. */
#define STAGE_IMPORT STAGE_RESUME
#define STAGE_IMPORT_RESULT STAGE_ENTRY
#define STAGE_IMPORT_EXIT STAGE_ENTER

/* Makes room for them. */
enum skip_reason round_cover_import(struct module *module, const struct want *want,
                                    const struct want_detail *detail, struct body *body,
                                    struct import_site *out);

/* The function that holds an address which a thread is about to jump to. */
bool round_find_function(struct round *round, struct live_address address, struct destination *out);
/* Where an exit of the kind EXIT_SLOT or EXIT_INDIRECT goes. False if a hook cannot work it out. */
bool round_read_jump(const struct module *module, const struct exit *exit,
                     struct jump_operand *out);

/* Hooks every way out of a function, and out of what it tail-calls, to end the open calls. */
enum skip_reason round_arm_exits(struct round *round, size_t module, uint32_t function);
/* The same for one jump alone, which must have room. */
void round_arm_exit(struct round *round, size_t module, const struct exit *exit);
/* As round_arm_exits, for a body that has been found with its exits. */
enum skip_reason round_arm_exits_of(struct round *round, size_t module, const struct body *body);

/*
 * Puts a hook at each return of a function and of what it is known to tail-call. `program` is for
 * HOOK_PROBE. False if some return has no room.
 */
bool round_hook_returns(struct round *round, size_t module, uint32_t function, struct hook hook,
                        struct hook_program program);

static inline uint32_t notice_word(enum notice_kind kind, uint32_t number)
{
    return number << NOTICE_NUMBER_SHIFT | kind;
}

#endif

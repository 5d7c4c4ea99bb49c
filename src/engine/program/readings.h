/* The programs that hooks run, numbered so that a record can say which one wrote it. */
#ifndef ENGINE_PROGRAM_READINGS_H
#define ENGINE_PROGRAM_READINGS_H

#include "base/stable_array.h"
#include "fetch/program.h"
#include "patch/hook.h"
#include "runtime/probe.h"

struct image;

struct reading {
    const struct fetch_program *program;      /* or NULL */
    const struct fetch_program *exit_program; /* of the call that this enters, or NULL */
    bool is_result;
    bool unwinds;
    bool has_empty_frame;
    /* Of a reading that is taken for a fold, whose program gives the key. */
    bool is_direct; /* as in a struct fold_task */
    uint8_t sum_count;
    const uint32_t *summed_fields;
};

/* The tracer adds while the reader looks. All zero is an empty one. */
struct readings {
    struct stable_array all;
    struct pool pool;
    atomic_bool any_decided_late; /* some %call has a condition that its exit decides */
};

/* What a HOOK_PROBE needs to take a reading in an image that has the probe's object at `bias`.
 * Lives as long as `readings`. */
struct hook_program readings_add(struct readings *readings, struct reading reading,
                                 const struct image *image, uint64_t bias);
void readings_free(struct readings *readings);

/* Parts of readings_add. `program` may be NULL. */
struct probe_task readings_add_task(struct readings *readings, struct reading reading,
                                    uint64_t bias);
void append_instructions(struct buffer *out, const struct fetch_program *program,
                         const struct image *image);

/* NULL for a number that none has. */
static inline const struct reading *readings_find(const struct readings *readings, uint32_t number)
{
    return number - 1 < stable_count(&readings->all)
               ? stable_at(&readings->all, number - 1, sizeof(struct reading))
               : NULL;
}

static inline bool reading_is_decided_late(const struct reading *reading)
{
    const struct fetch_program *exit = reading->exit_program;
    return exit && (exit->condition || exit->late_condition);
}

#endif

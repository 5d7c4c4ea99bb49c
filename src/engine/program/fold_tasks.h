/* From a probe's values and what a consumer needs of them, to a struct fold_task. */
#ifndef ENGINE_PROGRAM_FOLD_TASKS_H
#define ENGINE_PROGRAM_FOLD_TASKS_H

#include "engine/program/readings.h"
#include "target/setup.h"

struct fold_order {
    struct reading reading; /* that the hook takes for a plain record */
    bool is_entry;          /* of a call, or of a span */
    const struct tally_request *request;
    const struct event_type *type;
    const struct image *image;
    uint64_t bias;
};

/* Whether a thread can pair the events of this side of a span by itself, and add the spans up. */
bool span_side_may_fold(const struct run_setup *setup, const struct event_type *type);

/*
 * The program that tries to fold a hit before it runs `plain`. That is `plain` itself if tallies
 * could give other rows than events do.
 */
struct hook_program fold_task_add(struct readings *readings, const struct fold_order *order,
                                  struct hook_program plain);

#endif

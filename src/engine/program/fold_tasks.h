/* From a probe's values and what a consumer needs of them, to a struct fold_task. */
#ifndef ENGINE_PROGRAM_FOLD_TASKS_H
#define ENGINE_PROGRAM_FOLD_TASKS_H

#include "engine/program/readings.h"
#include "stream/tally.h"

struct fold_order {
    struct reading reading; /* that the hook takes for a plain record */
    bool is_entry;          /* of a call */
    const struct tally_request *request;
    const struct event_type *type;
    const struct image *image;
    uint64_t bias;
};

/*
 * The program that tries to fold a hit before it runs `plain`. That is `plain` itself if tallies
 * could give other rows than events do.
 */
struct hook_program fold_task_add(struct readings *readings, const struct fold_order *order,
                                  struct hook_program plain);

#endif

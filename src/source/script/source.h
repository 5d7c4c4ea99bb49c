/* The inner source that runs a script's clauses in the target. For the run's thread. */
#ifndef SOURCE_SCRIPT_SOURCE_H
#define SOURCE_SCRIPT_SOURCE_H

#include "engine/program/code_history.h"
#include "engine/program/inner_source.h"
#include "source/script/machine.h"

/* A thread of the target, until all that it has done has been read. */
struct script_lane {
    const struct lane *lane;
    uint8_t cache;        /* the index of the one that it is to use */
    bool is_switching;    /* it may still be adding to the other */
    uint64_t switched_at; /* in ticks */
};

/* What one address space has had loaded, oldest first. */
struct script_space {
    VECTOR(struct code_load) loads;
    bool has_ended;
};

struct script_source_state {
    struct inner_source inner;
    struct machine *machine;

    pthread_mutex_t lock; /* over these three, which the tracer adds to */
    VECTOR(struct script_lane) lanes;
    VECTOR(struct script_space) spaces; /* by FACT_SPACE, less 1 */
    struct map late_actions; /* counts of TROUBLE_LATE_ACTION, as in the machine's `troubles` */

    uint32_t ended_spaces;
    bool has_let_go;      /* the last lane ended because its thread was let go, and that lives on */
    struct pool programs; /* the tracer's: what hooks are given */

    /* The actions of each hit that has been read: its time, how many words they take, and those. */
    word_vector hits;
    size_t next_hit;
    struct map stacks; /* what SCRIPT_STACK gave, to the catalog's stack plus 1 */
};

/* The machine need not be open before the run has its target. */
void script_source_init(struct script_source_state *source, const struct script *script,
                        struct machine *machine);
/* After its run. */
void script_source_free(struct script_source_state *source);

static inline struct script_source_state *script_source_of(struct inner_source *inner)
{
    return CONTAINER_OF(inner, struct script_source_state, inner);
}

/* Gives the machine the actions of the next hit, if that was before the time. */
bool script_source_serve_hit(struct script_source_state *source, uint64_t time);

/* spaces.c */

/* The latest load at an address of a FACT_SPACE. Its binary is NULL if there is none. */
struct code_load script_source_find_load(struct script_source_state *source, uint64_t space,
                                         uint64_t address);
/* The same for any load of one of the catalog's objects. */
struct code_load script_source_find_object(struct script_source_state *source, uint32_t object);

/* caches.c */

/* Adds what the threads have added up so far to the machine's maps. */
void script_source_gather_threads(struct script_source_state *source);
/* And what the machine's partner has. */
void script_source_gather(struct script_source_state *source);
/* The same, without waiting, for those whose caches are filling up. Due often. */
void script_source_relieve(struct script_source_state *source);
/* For a lane whose thread runs no more hits. */
void script_source_empty_caches(struct script_source_state *source, const struct lane *lane);

#endif

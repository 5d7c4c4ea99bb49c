/* Which clauses the controller runs for which events, each compiled for their fields. */
#ifndef OUTPUT_SCRIPT_BINDINGS_H
#define OUTPUT_SCRIPT_BINDINGS_H

#include "script/compile/points.h"
#include "source/script/source.h"
#include "spec/recorded.h"
#include "stream/value.h"

/* A clause as the controller has compiled it for one of its attach points. */
struct compiled_clause {
    struct clause_place place;
    const struct script_program *program;
    struct script_task *task;
    unsigned discoveries; /* the script's, at that time */
};

/* Compiles the clause the first time, and again if a type that it lacked may be known by now. */
struct sonde_error *compiled_clause_update(struct compiled_clause *clause, struct script *script);

/* Runs the clause. If it reads a map that threads add to, their caches are gathered first. */
void compiled_clause_run(const struct compiled_clause *clause, struct script_source_state *source);

/* Starts as zeros, with its first two members set. */
struct bindings {
    struct script_source_state *source;
    const struct script_points *points;
    /*
     * A mistake is told only at an event. A stream with spans also lists the points of their sides,
     * which have the span's name, fewer fields and no events.
     */
    bool waits_for_events;
    uint32_t point_end; /* the catalog's points before this have been looked at */
    struct map first;   /* a struct binding_link, by the catalog's point */
    struct map known;   /* a struct binding, by a hash of what it is for */
    VECTOR(struct binding *) all;

    VECTOR(struct plain_search) searches; /* one for each of `points` */
    struct pool pool;
};

/* Looks at the points that the catalog has gained. */
struct sonde_error *bindings_update(struct bindings *bindings);
struct sonde_error *bindings_serve(struct bindings *bindings, const struct event *event);
/* Warns of each attach point for which a recording had no events. */
void bindings_warn(const struct bindings *bindings);
void bindings_free(struct bindings *bindings);

#endif

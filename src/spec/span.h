/* Definitions of spans, `START .. END`, parsed. Nothing here looks at an object or a stream. */
#ifndef SPEC_SPAN_H
#define SPEC_SPAN_H

#include "spec/probe.h"

/* If both sides have a field of this name, an END closes the START that has the same value. */
#define SPAN_KEY "key"
#define SPAN_DURATION "duration"
/* Goes before the name of a field of END, if START has one of the same name. */
#define SPAN_END_PREFIX "end."
#define MOST_SPAN_DEFINITIONS 256

/* A condition that sonde tests on the fields of an event, rather than a probe in the program. */
struct field_condition {
    const struct probe *probe; /* has the text that errors point into */
    /* NULL if there is none. What stands for a field is a name, whose number is its index below. */
    const struct expression *expression;
    VECTOR(const struct expression *) fields;
};

/* `expression` may be NULL. The caller frees the list of fields. */
struct field_condition field_condition_of(struct pool *pool, const struct probe *probe,
                                          const struct expression *expression);

enum span_edge {
    SPAN_START,
    SPAN_END,
    SPAN_EDGES,
};

enum side_source {
    /* Events that are there anyway, found by their name. Its arguments rename their fields. */
    SIDE_OF_EVENTS,
    /* The events of a named probe that the run has armed for this side. Otherwise the same. */
    SIDE_OF_NAMED_PROBE,
    /* The run has armed its probe, which reads its arguments and tests its condition. */
    SIDE_OF_OWN_PROBE,
};

struct span_side {
    struct probe *probe;
    const char *place; /* as typed, without its object */
    bool names_event;  /* GROUP:EVENT, which is no place in code */
    struct field_condition condition;

    /* Set by a run, as it chooses its sources. */
    enum side_source source;
    bool keeps_events; /* they were asked for by themselves too */
};

struct span_definition {
    const char *text;
    const char *name; /* START's EVENT, or else its place */
    struct span_side sides[SPAN_EDGES];
    /* What follows END's `if`, if it uses `duration`. It then chooses spans, and not ENDs. */
    struct field_condition condition;
};

/* All zero is an empty list. */
struct span_list {
    VECTOR(struct span_definition) all;
    struct pool pool;
};

/* `texts` ends with NULL, and may be NULL. */
struct sonde_error *span_list_add_all(struct span_list *list, const char *const *texts);
void span_list_free(struct span_list *list);

/* The `span_side` of the probes and the event types of one side. It is never 0. */
static inline uint16_t span_side_number(size_t definition, enum span_edge edge)
{
    return (uint16_t)(1 + definition * SPAN_EDGES + edge);
}

static inline size_t span_side_definition(uint16_t number)
{
    return (size_t)(number - 1) / SPAN_EDGES;
}

static inline enum span_edge span_side_edge(uint16_t number)
{
    return (enum span_edge)((number - 1) % SPAN_EDGES);
}

/* What END itself calls a field of the span: the name without SPAN_END_PREFIX. */
const char *span_name_at_end(const char *name);

/* The side's argument that has this name, or whose expression is written so; or NULL. */
const struct argument *span_side_argument(const struct span_side *side, const char *name);

/* An argument's expression as it was typed. The caller frees it. */
char *span_argument_source(const struct span_side *side, const struct argument *argument);

/* Whether its fields are just its arguments, so that they are known before anything is armed. */
bool span_side_lists_its_fields(const struct span_side *side);

/* For a name in a condition that is no field of the event or the span. */
struct sonde_error *field_condition_unknown(const struct field_condition *condition, size_t field);

#endif

/*
 * What the nodes of a flame stand for: functions, lines and events. A place is the same thing as a
 * row of a report is: for calls and events a point, and for stacks a function of
 * analysis/functions.h. Only a comparison knows places by name, as `sonde diff` knows its rows.
 */
#ifndef ANALYSIS_FLAME_PLACE_TABLE_H
#define ANALYSIS_FLAME_PLACE_TABLE_H

#include "analysis/functions.h"

enum code_kind {
    CODE_OTHER,
    CODE_PROGRAM,
    CODE_LIBRARY,
    CODE_KERNEL
};

enum {
    PLACE_ROOT,
    PLACE_RARE,  /* stands for the callers that were left out to save room */
    PLACE_MIXED, /* stands for several, in a merged span of the timeline */
};

enum place_origin {
    ORIGIN_NAME,
    ORIGIN_FUNCTION,
    ORIGIN_PROBED_FUNCTION, /* the function of a point that counts or times its calls */
    ORIGIN_EVENT,
    ORIGIN_LINE_OF_FRAME,
    ORIGIN_LINE_OF_POINT,
};

/* There can be millions, so a place only says where to look. */
struct place_entry {
    uint32_t id;       /* of a name, a function, a point or a frame, as `origin` says */
    uint32_t function; /* for a line, the place of its function; else the place itself */
    uint8_t origin;
    uint8_t side;      /* the last of the streams that had it */
    bool approximate;  /* the count of its line or event may differ from how often that ran */
    bool has_namesake; /* in a comparison it stands for several functions, such as overloads */
};

/* A place in full. */
struct flame_place {
    const char *name;   /* for a line, that of its function */
    const char *object; /* or NULL */
    const char *file;   /* or NULL */
    uint32_t line;      /* for a function, where it starts, if that is known */
    uint32_t function;
    uint64_t address;
    uint8_t kind;
    bool inlined;
};

/* Of a catalog's functions, frames and points, found by their ids. */
typedef VECTOR(uint32_t) place_cache;

struct place_table {
    VECTOR(struct place_entry) places;
    bool by_line; /* a frame's place is its line, where it has one, rather than its function */
    bool by_name; /* for a comparison */

    uint8_t side;
    struct function_table functions[2]; /* by side */
    struct map index;
    VECTOR(struct place_name) names;
    place_cache of_functions, of_frames, of_points, of_events;
    struct buffer scratch;
};

void place_table_init(struct place_table *table, const struct catalog *catalog);
void place_table_free(struct place_table *table);

/* Goes on with the newer side of a comparison. The older catalog must outlive the table too. */
void place_table_turn(struct place_table *table, const struct catalog *catalog);

static inline struct function_table *place_functions(struct place_table *table)
{
    return &table->functions[table->side];
}

static inline const struct place_entry *place_at(const struct place_table *table, uint32_t place)
{
    return &table->places.items[place];
}

/* The name is borrowed until `scratch` is used again. */
struct flame_place place_describe(const struct place_table *table, uint32_t place,
                                  struct buffer *scratch);

/* The name is borrowed for as long as the table lives. */
uint32_t place_named(struct place_table *table, const char *name, enum code_kind kind);

uint32_t place_of_function(struct place_table *table, uint32_t function);
uint32_t place_of_step(struct place_table *table, struct path_step step);
uint32_t place_of_frame(struct place_table *table, uint32_t frame);

/* The function that a point is in; its event if it has no place in code. */
uint32_t place_of_point(struct place_table *table, uint32_t point);

/* The point's event, which is its function if they have one name. */
uint32_t place_of_event(struct place_table *table, uint32_t point);

/* The point's source line; PLACE_ROOT if that is not known. */
uint32_t line_of_point(struct place_table *table, uint32_t id);

#endif

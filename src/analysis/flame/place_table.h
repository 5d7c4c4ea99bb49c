/*
 * What the nodes of a flame stand for: functions, lines and events. They are known by name rather
 * than by catalog id, so that two recordings can share them.
 */
#ifndef ANALYSIS_FLAME_PLACE_TABLE_H
#define ANALYSIS_FLAME_PLACE_TABLE_H

#include "stream/catalog.h"

enum code_kind {
    CODE_OTHER,
    CODE_PROGRAM,
    CODE_LIBRARY,
    CODE_KERNEL
};

enum {
    PLACE_ROOT,
    PLACE_RARE, /* stands for the callers that were left out to save room */
};

struct flame_place {
    const char *name;
    const char *object; /* or NULL */
    const char *file;   /* or NULL */
    uint32_t line;
    /* Each tells a function from another of its name, where it is known. */
    const char *home;
    uint64_t entry;
    uint32_t function; /* for a line of a function, that function; else the place itself */
    uint8_t kind;
    bool inlined;
    bool approximate; /* the count of its line or event may differ from how often that ran */
};

/* Of a catalog's frames and points, found by their ids. */
typedef VECTOR(uint32_t) place_cache;

struct place_table {
    VECTOR(struct flame_place) places;
    /* Frames are told apart by their lines, and by whether they are inlined. */
    bool by_line;
    /* All programs count as one, since the two sides of a comparison often differ in name. */
    bool one_program;

    const struct catalog *catalog;
    struct map index;
    place_cache frames, frame_lines, functions, events, lines;
    struct buffer scratch;
    struct pool pool;
};

void place_table_init(struct place_table *table);
void place_table_free(struct place_table *table);

/* Says whose ids the calls below take. The places so far stay. */
void place_table_use(struct place_table *table, const struct catalog *catalog);

static inline const struct flame_place *place_at(const struct place_table *table, uint32_t place)
{
    return &table->places.items[place];
}

uint32_t place_named(struct place_table *table, const char *name, enum code_kind kind);
uint32_t place_of_frame(struct place_table *table, uint32_t frame);

/* The function that a point is in; its event if it has no place in code. */
uint32_t place_of_point(struct place_table *table, uint32_t point);

/* The point's event, which is its function if they have one name. */
uint32_t place_of_event(struct place_table *table, uint32_t point);

/* A source line, whatever function it is in; PLACE_ROOT if it is not known. */
uint32_t line_of_point(struct place_table *table, uint32_t point);
uint32_t line_of_frame(struct place_table *table, uint32_t frame);

#endif

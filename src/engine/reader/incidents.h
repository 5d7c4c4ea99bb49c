/* Makes events of the tracer's incidents. */
#ifndef ENGINE_READER_INCIDENTS_H
#define ENGINE_READER_INCIDENTS_H

#include "engine/memory/incidents.h"
#include "engine/reader/calls.h"
#include "engine/reader/tick_clock.h"

/* Start with the first three members, and the rest zero. */
struct incident_reader {
    struct incidents *incidents;
    struct catalog *catalog;
    struct event_sink *sink;

    incident_list waiting;
    size_t first;          /* of those that still wait */
    struct map programs;   /* the enter of each that runs, by its context */
    uint64_t closed_ticks; /* later ones are left out; 0 while the window is open */
};

/* The time of the next one, or UINT64_MAX. */
static inline uint64_t incident_reader_next(const struct incident_reader *reader)
{
    return reader->first < reader->waiting.count ? reader->waiting.items[reader->first].ticks
                                                 : UINT64_MAX;
}

/* Adds the events of those that have been taken, up to a time. */
void incident_reader_release(struct incident_reader *reader, const struct tick_clock *clock,
                             uint64_t until);

/* After the sink has been emptied: begins the calls of the running programs again, at its time. */
void incident_reader_open_window(struct incident_reader *reader);
/* Ends the calls of the programs that still run, as unfinished. */
void incident_reader_finish(struct incident_reader *reader, const struct tick_clock *clock);
void incident_reader_free(struct incident_reader *reader);

#endif

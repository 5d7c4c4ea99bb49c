/* What the parts of a report share. */
#ifndef OUTPUT_REPORT_REPORT_H
#define OUTPUT_REPORT_REPORT_H

#include "analysis/aggregate.h"
#include "analysis/locks.h"
#include "analysis/notes.h"
#include "analysis/profile.h"
#include "output/report/rows.h"
#include "output/table.h"
#include "stream/stream.h"

#include <sonde/report.h>

struct report {
    struct sonde_report_options options;
    enum sort_key sort;
    struct window *window;
    struct sonde_stream *stream; /* the window's */
    const struct catalog *catalog;
    struct printer printer;

    struct aggregate *aggregate;
    struct profile *profile;
    struct call_graph *graph;     /* of real calls, in the shape of the view; or NULL */
    struct call_graph *functions; /* the same calls, flat, where the view is of pairs */
    struct heaps heaps;
    bool has_heaps;
    struct examiner *examiner; /* for --slow; else NULL */
    VECTOR(struct event) other_events;
    struct locks *locks; /* or NULL */
    VECTOR(struct event) events_of_rows;
    struct notes notes; /* once the stream has ended */
    bool has_counter_totals;

    /* The span that the rows cover: the whole stream, or the current interval. */
    uint64_t from_ns;
    uint64_t until_ns;
    size_t sections_printed;
    bool under_heading;
};

/* Sets a part of the text apart from the one before. */
void report_begin_section(struct report *report);

/* How many rows a table may have, given what suits a terminal. */
size_t report_limit(const struct report *report, size_t on_terminal);
void report_note_more(struct report *report, size_t count, const char *what);

/* A line for each frame; on a terminal, only for the innermost ones. */
void report_append_stack(const struct report *report, struct buffer *out, uint32_t stack);

/* At the end: of each function, thread or process that was asked for and is not there. */
void report_warn_of_unknown_choices(struct report *report);
/* Whether a name, or a point by either of its names, is among the functions asked for. */
bool report_selects(const struct report *report, const char *name);
bool report_selects_point(const struct report *report, uint32_t point);

/* Whether samples are shown with their inclusive shares, rather than as rows like any others. */
bool report_shows_profiles(const struct report *report);

/* The keys `began_earlier` and `unfinished` where they apply; and the same as a mark for people. */
void cuts_as_json(struct buffer *out, struct cut_counts cut);
const char *cuts_as_text(struct cut_counts cut, struct buffer *scratch);

void print_rows_as_json(struct report *report, const struct row_order *order);
void print_rows_separated(struct report *report, const struct row_order *order);
void print_counters(struct report *report);
void print_row_tables(struct report *report, struct row_order *order);

/* The tables of samples, of time off the CPU and of stacks. */
void print_profiles(struct report *report);
void print_waits_as_json(struct report *report);

/* As text, the stack of each crash that was a bug; as JSON, a line for every crash. */
void print_crashes(struct report *report);

/* The tree, the callers or the callees. False if there are neither calls nor stacks. */
bool print_graphs(struct report *report);

/* Accounts for the batch's heap events, and leaves in it only what the other parts should see. */
void report_take_heap_events(struct report *report, struct batch *batch);
/* Makes the notes, of which the heap's depend on how it is shown. */
void report_gather_notes(struct report *report);
/* Whether the heap has a report of its own, which has its notes too. */
bool report_has_heap_part(const struct report *report);
/* False if there is no heap, or its events are shown as rows. */
bool print_heap(struct report *report);

/* Accounts for the events of locks, and points to those that the other parts should see. */
size_t report_take_lock_events(struct report *report, const struct event **events, size_t count);
/* Whether locks have a table of their own. */
bool report_has_lock_part(const struct report *report);
void print_locks(struct report *report);

/* Points to shape(FIELD) if that would make far fewer rows than a FIELD of --by has made. */
void suggest_shapes(struct report *report);

/* For the options' `slow`. It is an error if the stream turns out to have no such calls. */
struct examiner *report_new_examiner(const struct report *report);
struct sonde_error *print_slow_calls(struct report *report);

void print_footer(struct report *report);

#endif

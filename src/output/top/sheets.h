/* What the live table knows, apart from how it is drawn: a sheet of rows for each kind of event. */
#ifndef OUTPUT_TOP_SHEETS_H
#define OUTPUT_TOP_SHEETS_H

#include "analysis/aggregate.h"
#include "analysis/heap/sites.h"
#include "analysis/locks.h"
#include "analysis/notes.h"
#include "analysis/profile.h"

#include <sonde/report.h>

#define SHEET_MOST_COLUMNS 9

enum sheet_kind {
    SHEET_CALLS,
    SHEET_HITS,
    SHEET_SAMPLES,
    SHEET_WAITS,
    SHEET_HEAP, /* plus an enum resource */
    SHEET_DESCRIPTORS,
    SHEET_MAPPINGS,
    SHEET_LOCKS,
    SHEET_END,
};

static inline bool sheet_is_of_heap(enum sheet_kind kind)
{
    return kind >= SHEET_HEAP && kind < SHEET_HEAP + RESOURCE_COUNT;
}

enum number_style {
    AS_NUMBER,
    AS_TIME,
    AS_BYTES,
    AS_PERCENT,
};

struct sheet_column {
    const char *title;
    const char *sort_key; /* its name for --sort, or NULL */
    enum number_style style;
    bool is_dispensable; /* left out on a narrow screen */
};

struct sheet_row {
    uint32_t id; /* a row of the aggregate, a function of the profile, a stack or a lock */
    uint32_t type;
    bool approximate;
    const char *example; /* of a stack's descriptors or mappings; or NULL */
    double numbers[SHEET_MOST_COLUMNS];
};

struct sheet {
    const char *title;
    const struct sheet_column *columns;
    size_t column_count;
    VECTOR(struct sheet_row) rows;
};

struct earlier {
    uint64_t count;
    uint64_t total_ns;
    uint64_t self_ns;
};

struct sheets {
    struct sonde_stream *stream; /* the run itself, which is read through the window */
    struct window *window;
    struct aggregate *aggregate;
    struct call_graph *pairs;
    struct profile *profile;
    struct heaps heaps;
    struct pool examples; /* of the rows */
    struct locks *locks;
    struct wrappers wrappers;
    struct sheet all[SHEET_END];
    struct map removed_points;

    /* Rates are over the span that ended with the last refresh. */
    uint64_t refreshed_ns;
    double seconds;
    uint64_t earlier_events;
    double event_rate;
    VECTOR(struct earlier) earlier_rows;
    struct map earlier_weights, earlier_waits, earlier_allocations, earlier_lock_waits;
};

void sheets_init(struct sheets *sheets, struct sonde_stream *stream,
                 const struct sonde_report_options *options);
void sheets_free(struct sheets *sheets);
void sheets_add(struct sheets *sheets, const struct batch *batch);

/* Replaces the rows, which are then in no order. */
void sheets_refresh(struct sheets *sheets, uint64_t now_ns);

/* Makes the next refresh give rates over the whole run. */
void sheets_forget_earlier(struct sheets *sheets);

/* Each appends text that is safe for a terminal. */
void sheet_row_name(struct sheets *sheets, enum sheet_kind kind, const struct sheet_row *row,
                    struct buffer *out);
void sheet_row_details(struct sheets *sheets, enum sheet_kind kind, const struct sheet_row *row,
                       size_t columns, struct buffer *out);

#endif

/*
 * The rows of two reports in JSON, matched by name. A stream is first made into such a report, so
 * a recording and the JSON that was saved from it always compare as equal.
 */
#ifndef OUTPUT_COMPARE_FIGURES_H
#define OUTPUT_COMPARE_FIGURES_H

#include "output/compare/digest.h"
#include "output/compare/measures.h"

#include <sonde/compare.h>

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES,
};

struct figures_row {
    const char *name;
    const char *identity;     /* the keys that name it, as JSON; NULL unless the output is JSON */
    uint64_t point;           /* the hash of its name, less the values that it is grouped by */
    uint32_t measures[SIDES]; /* a bit for each that it has; 0 if that side lacks the row */
    enum digest_kind kind;
    bool is_time; /* its count or its period is */
    bool is_approximate;
};

typedef VECTOR(const char *) text_list;

struct figures_side {
    const char *name;
    const char *command;                       /* or NULL */
    VECTOR(long double) columns[ROW_MEASURES]; /* by row, as far as there are any */
    uint32_t measures; /* a bit for each that was measured, even if no row came of it */
    size_t lines, rows, heap_rows;
    bool has_events, has_crash;
    bool is_json;

    bool has_summary; /* people take it out of a baseline, since its times always differ */
    bool has_heap;
    struct sonde_summary summary;
    uint64_t limit;        /* the most rows that were printed; 0 for all */
    uint64_t sample_bytes; /* of a sampled heap */
    struct notes notes;
    text_list asked, warnings;
    text_list fields;   /* that its rows are grouped by */
    struct map skipped; /* the reasons, by the `point` of a row */
};

/* All zero is an empty one. */
struct figures {
    VECTOR(struct figures_row) rows;
    struct figures_side sides[SIDES];
    struct map index;
    struct pool pool;
};

/* Reads a side to its end. */
struct sonde_error *figures_read(struct figures *figures, enum side side,
                                 const struct sonde_compared *input,
                                 const struct sonde_report_options *options);
void figures_free(struct figures *figures);

static inline bool figures_row_has(const struct figures_row *row, enum side side, size_t measure)
{
    return row->measures[side] >> measure & 1;
}

/* 0 where that side lacks the row or the measure. */
long double figures_amount(const struct figures *figures, enum side side, size_t row,
                           size_t measure);

/* The first of the texts that `other` lacks, or NULL. */
const char *text_list_first_alone(const text_list *own, const text_list *other);

/* Adds a note for each way in which the sides were not measured alike. */
void figures_note_differences(const struct figures *figures, struct notes *notes);

/* Makes the entries of an empty digest, which borrows their names, with the new amounts in it. */
void figures_fill_digest(const struct figures *figures, const struct sonde_report_options *options,
                         struct digest *digest, struct amounts *old);

#endif

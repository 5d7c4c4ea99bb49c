/*
 * What a reader must know before believing a stream's figures. Every output takes its notes from
 * here, so that none can forget one. Warnings and skipped points are in the catalog.
 */
#ifndef ANALYSIS_NOTES_H
#define ANALYSIS_NOTES_H

#include "analysis/heap/heaps.h"
#include "analysis/window.h"

enum note_kind {
    NOTE_LOSSY,      /* events were dropped */
    NOTE_PARTIAL,    /* something was not seen, or the recording stops early */
    NOTE_CUT,        /* calls or waits are timed only in part */
    NOTE_ESTIMATED,  /* figures are scaled up from a sample */
    NOTE_FILTERED,   /* the user chose to leave something out */
    NOTE_MERGED,     /* detail was given up to save room */
    NOTE_HEAP_ERROR, /* the program misused its heap, or ran out of it */
    NOTE_UNLIKE,     /* the two sides of a comparison measure different things */
    NOTE_GROWTH,     /* a process grew by much more than its heap */
    NOTE_CRASH,      /* a signal killed a process */
};

struct note {
    enum note_kind kind;
    bool is_of_heap;
    bool is_serious; /* figures are wrong, or the program is; otherwise they only have a scope */
    char *text;      /* a sentence */
    enum resource resource; /* if it is of a heap */
};

/* All zero is none. */
struct notes {
    VECTOR(struct note) all;
};

void notes_add(struct notes *notes, struct note note, const char *format, ...) PRINTF_LIKE(3);
void notes_free(struct notes *notes);

#define SCOPED_NOTES SCOPED(notes_free) struct notes

/* Those of all that has been read through a window so far. `heaps` may be NULL. */
struct notes notes_of(const struct window *window, const struct heaps *heaps);

/* Says that shorter calls and waits are left out, unless `least_ns` is 0. */
void notes_add_least_duration(struct notes *notes, uint64_t least_ns);

/* Adds the notes of one side of a comparison, each after a label such as "Old". */
void notes_add_side(struct notes *notes, const char *label, const struct notes *side);

/* Adds one for each way in which two streams were not measured alike. */
void notes_add_differences(struct notes *notes, struct catalog *old, struct catalog *new);

/* As JSON has it: "lossy", "heap_error"... */
const char *note_kind_name(enum note_kind kind);

/* The probes and events that a run was asked for, each once. They live as long as the catalog. */
struct asked_list {
    VECTOR(const char *) names;
};
struct asked_list notes_list_asked(struct catalog *catalog);

#endif

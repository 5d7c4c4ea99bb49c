/* The maps of the generated script, which the code that writes it and that reads them share. */
#ifndef SOURCE_TALLIES_LAYOUT_H
#define SOURCE_TALLIES_LAYOUT_H

#include "source/tallies/choice.h"
#include "stream/span_counts.h"
#include "stream/tally.h"

/*
 * The word with which a row's key and a frame begin. A row's key goes on with the process and the
 * thread in one word, and the thread's name. With times, a duration from the row's bucket follows,
 * and the start of a call that was long, or 0. Then come the parts, and for a sum its high half.
 */
enum head_shift {
    HEAD_TASK = 0,    /* 16 bits: its index */
    HEAD_FLAGS = 16,  /* 8 bits: an enum tally_flag, and those below */
    HEAD_CALLER = 24, /* 8 bits: the index of the task of the call around it, plus 1; or 0 */
    HEAD_CPU = 32,    /* 16 bits; 0 unless it is needed */
    HEAD_FAULTS = 48,
};

#define HEAD_IS_NARROW (1U << 6) /* it is a system call of 32-bit code */
#define HEAD_PASSED (1U << 7)    /* in a frame: the condition held */

struct head {
    uint16_t task;
    uint8_t flags, caller;
    uint16_t cpu, faults;
};

static inline struct head head_of(uint64_t word)
{
    return (struct head){(uint16_t)(word >> HEAD_TASK), (uint8_t)(word >> HEAD_FLAGS),
                         (uint8_t)(word >> HEAD_CALLER), (uint16_t)(word >> HEAD_CPU),
                         (uint16_t)(word >> HEAD_FAULTS)};
}

/*
 * A map holds a count and one number, so a row is spread over several: one for each measure. The
 * name of each is one of these, the measure's digit, and letters for the shape of the key. The
 * first has the count of the row.
 */
#define ROW_MAP "@rows"
#define MORE_MAP "@more"

enum measure {
    /* And on, for each part that is summed. Only its low half is added, so no sum overflows. */
    MEASURE_SUM,
    MEASURE_COUNT = TALLY_MOST_SUMS,
    MEASURE_TIME,
    MEASURE_INNER,
    MEASURE_LEAST,
    MEASURE_MOST,
};

/*
 * The open calls and spans. A key is a stack and its thread or process, a span's key or 0, and a
 * level: 0 for the innermost frame, and else the frame's depth. A value is these words, then one
 * for each part of the first hit, and the thread's name.
 */
#define FRAME_MAP "@open"
#define FRAME_KEY_WORDS 3

enum frame_word {
    FRAME_HEAD,
    FRAME_IDS,
    FRAME_DEPTH, /* from 1 */
    FRAME_TASKS, /* a bit for each that has a frame here or further out */
    FRAME_ROW,   /* a hash of what puts it in one of the consumer's rows */
    FRAME_START,
    FRAME_INNER, /* the time in the frames that lay directly on it */
    FRAME_VALUES,
};

/* A pair that lasts so long has a row of its own, since sonde may have told of its start. */
#define LONG_PAIR_NS TALLY_PERIOD_NS

/* Counts what is in no row. A key is the index of a task, and one of these or a span_count. */
#define NOTE_MAP "@notes"

enum note {
    NOTE_SKIPPED = SPAN_COUNT_KINDS, /* the kernel did not run the clause */
    NOTE_UNDECIDED,
    NOTE_KEYLESS,
    NOTE_UNWOUND,      /* a frame whose return was not seen */
    NOTE_TOO_DEEP,     /* for telling whether a frame is the outermost of its row */
    NOTE_OUT_OF_SIGHT, /* a thread was, for a part of its exec */
};

static inline void write_note_of(unsigned task, unsigned note, struct buffer *out)
{
    buffer_format(out, NOTE_MAP "[(uint64)%u, (uint64)%u] = count();", task, note);
}

#endif

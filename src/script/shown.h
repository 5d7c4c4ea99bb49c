/* A script's value on its way to be printed. Addresses and stacks have been named by then. */
#ifndef SCRIPT_SHOWN_H
#define SCRIPT_SHOWN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum shown_kind {
    SHOWN_SIGNED,   /* number, of a type of `size` bytes, extended */
    SHOWN_UNSIGNED, /* the same */
    SHOWN_POINTER,  /* number */
    SHOWN_REAL,     /* real */
    SHOWN_STRING,   /* text: any bytes but NUL, from the script or the program */
    SHOWN_NAME,     /* text that stands for `number`: of usym, ntop, strftime, username and so on */
    SHOWN_BUFFER,   /* text: the bytes of buf() */
    SHOWN_STACK,    /* members: a SHOWN_NAME for each frame, innermost first */
    SHOWN_TUPLE,    /* members */
    SHOWN_ARRAY,    /* members */
    SHOWN_STRUCT,   /* members, with their names */
};

struct shown {
    enum shown_kind kind;
    const char *name; /* of a member of a struct */
    uint64_t number;
    uint8_t size;
    double real;
    const char *text; /* not ended by NUL */
    size_t length;
    const struct shown *members;
    size_t count;
    bool is_perf_style; /* of a stack, as ustack(perf) gives it */
};

/* What the entries of a map hold. */
enum map_kind {
    MAP_PLAIN,
    MAP_COUNT,
    MAP_SUM,
    MAP_MIN,
    MAP_MAX,
    MAP_AVG,
    MAP_STATS,
    MAP_HIST,
    MAP_LHIST,
};

/*
 * The bars of a histogram. For lhist, bar 0 is below `min`, and the last is from `max` on. For
 * hist, bar 0 has the negative numbers, and the rest are as runtime/script/bars.h gives them.
 */
struct map_bars {
    int64_t min, max, step;
    uint8_t bits; /* of hist(x, bits): each power of two has 1 << bits bars */
};

#endif

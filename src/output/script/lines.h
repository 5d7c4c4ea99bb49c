/* What a script prints, as bpftrace's text or as its lines of JSON. */
#ifndef OUTPUT_SCRIPT_LINES_H
#define OUTPUT_SCRIPT_LINES_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "script/shown.h"

/* Each function below appends to `out`, which the caller empties. */
struct script_lines {
    struct buffer out;
    bool is_json;
    bool is_for_terminal; /* as for format_apply */
};

/* One entry of a map. A histogram has one for each bar of each key, in any order. */
struct map_row {
    const struct shown *key; /* its parts */
    struct shown value;      /* for MAP_AVG and MAP_STATS the total; for a bar, nothing */
    uint64_t count;          /* of those two, and of a bar; may be 0 after zero() */
    uint32_t bar;
};

struct map_sheet {
    const char *name; /* with its @ */
    enum map_kind kind;
    struct map_bars bars;
    size_t key_count;
    struct map_row *rows; /* printing sorts them */
    size_t row_count;
    uint64_t top, divisor; /* print's second and third arguments, or 0 */
};

void lines_attached(struct script_lines *lines, uint64_t probe_count);
/*
 * `type` is "printf", "time", "cat", "join" or "syscall". The text is printed as it is. bpftrace
 * ends the text of a join with a newline, but not in JSON.
 */
void lines_message(struct script_lines *lines, const char *type, const char *text, size_t length);
/* print() of anything but a map. */
void lines_value(struct script_lines *lines, const struct shown *value);
/* print() of a value of stream/value.h, which is written as a probe's field is. */
void lines_field(struct script_lines *lines, struct cursor value);
void lines_map(struct script_lines *lines, struct map_sheet *sheet);
void lines_lost(struct script_lines *lines, uint64_t count);
/* What bpftrace prints between the end of the run and the maps that are left. */
void lines_ending(struct script_lines *lines);

#endif

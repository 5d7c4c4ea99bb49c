/* Events as lines of text or of JSON. */
#ifndef OUTPUT_TRACE_LINES_H
#define OUTPUT_TRACE_LINES_H

#include "base/clock.h"
#include "output/printer.h"
#include "stream/catalog.h"
#include "stream/event.h"

/* How long an enter waits for its exit, so that the two can share a line. */
#define LINES_HOLD_NS (100 * NS_PER_MS)

struct held_enter {
    struct event event;
    struct buffer payload;
    size_t depth;
    bool is_holding;
};

/* Start with the first three members, and the rest zero. */
struct lines {
    struct printer *printer;
    const struct catalog *catalog;
    bool nanoseconds;

    /* Demangling and escaping cost more than all the rest, so each name goes through them once. */
    struct map point_texts, frame_texts;
    struct map print_formats; /* by the address of the type */
    struct pool pool;
    struct buffer scratch;

    /* An enter that waits to see whether its exit comes next. */
    struct held_enter held;
    /* By thread, a system call's. It waits while other threads go on, to be one line all the same.
     */
    struct map system_calls;
    uint64_t earliest_system_call; /* none of those began before this */

    VECTOR(uint64_t) exit_fields; /* by type: a bit for each field that the last enter lacked */
    uint32_t points_seen, contexts_seen;
    size_t comm_width;
    size_t tid_width;
    bool has_cpu;
    bool has_calls;
};

/* `depth` counts the calls around the event, not its own. */
void lines_add_text(struct lines *lines, const struct event *event, size_t depth);
void lines_add_json(struct lines *lines, const struct event *event, size_t depth);

/* As text, for an exit whose enter was left out: it shows the call's arguments too. */
void lines_add_lone_exit(struct lines *lines, const struct event *exit, size_t depth);

/* Prints the enters that are held and are earlier than a time. */
void lines_release(struct lines *lines, uint64_t before);

/* Moves the text from `start` to the end of the printer's into one of the caches. */
const char *lines_remember(struct lines *lines, struct map *cache, uint64_t key, size_t start);

/* Frees the places of the threads that hold no system call. */
void lines_forget_idle_threads(struct lines *lines);

void lines_free(struct lines *lines);

#endif

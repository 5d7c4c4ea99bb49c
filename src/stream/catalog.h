/*
 * Everything that events refer to by id. Tables only grow and their items never move, so sources
 * may add from any thread while a consumer reads without a lock. An item is added before anything
 * names it. In every table id 0 means "none" and reads as all zero.
 */
#ifndef STREAM_CATALOG_H
#define STREAM_CATALOG_H

#include "base/address.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/stable_array.h"

#include <pthread.h>
#include <sonde/stream.h>

/* What the events of a type mean, for the consumers that can make more of them. */
enum type_role {
    ROLE_PLAIN,
    ROLE_CALL,       /* enter and exit */
    ROLE_COUNTER,    /* totals, or samples whose value is the period */
    ROLE_ALLOCATION, /* the fields op, ptr, size and more: see stream/allocation.h */
    ROLE_SWITCH,     /* the first field is true when the thread leaves its CPU, false on return */
    ROLE_SIGNAL,     /* these two have the fields of stream/signals.h */
    ROLE_CRASH,
    ROLE_COUNT,
};

/* How the events of a type are named; `name` follows whatever the point supplies. */
enum type_naming {
    NAMING_FIXED,
    NAMING_BY_SYMBOL, /* parse + "%call" */
    NAMING_BY_LINE,   /* parser.c:285 */
    NAMING_COUNT,
};

struct event_type {
    const char *name;
    const char *unit; /* of a counter's values, such as "ns"; NULL for a plain count */
    const char *const *field_names;
    uint32_t field_count;
    uint8_t role;
    uint8_t naming;
    bool has_condition; /* so its events are not all the times that its points were passed */
    bool is_named;      /* its probe had no glob, so a point that never fires is worth a row */
    const char *place;  /* as its probe gave it, if the points have names of their own; or NULL */
    const char *label;  /* tells its probe from another of the same place; or NULL */
    /* The system call that its events begin or end, which only a plain type may have; or NULL. */
    const char *system_call;
    bool ends_system_call;
    bool has_result_as_key; /* its field `key` is what a function returned */
    /* The definition of the spans that its calls are, or that used its events up; or NULL. */
    const char *span;
    uint16_t span_side; /* only within a run: that of its probe (spec/span.h) */
};

struct catalog_object {
    const char *path;
    const char *build_id; /* in hex, or NULL */
    const char *language; /* that it stands for (stream/languages.h); NULL for native code */
};

/* One function or line of one definition, or one counter or tracepoint: a row of a table. */
struct point {
    struct file_address address;
    const char *symbol; /* perhaps mangled; NULL for code without one */
    const char *file;   /* or NULL */
    uint32_t line;
    uint32_t object; /* 0 for what has no place in code */
    uint32_t type : 30;
    /* Its count may differ from how often the source ran, as for a line that the compiler moved. */
    bool approximate : 1;
    /* Found rather than asked for, as a sampled function is; the summary does not count it. */
    bool implicit : 1;
} __attribute__((packed, aligned(4))); /* there may be ten million */

/* A point that was asked for and not armed. Each point is here at most once. */
struct skip {
    uint32_t point;
    const char *reason;
};

struct context {
    int32_t pid;
    int32_t tid;    /* for a fiber that moves between threads, see `first` */
    uint32_t fiber; /* 0 for the thread's own stack */
    /* The context that holds this one's open calls: itself, or the fiber's on its first thread. */
    uint32_t first;
    const char *_Atomic comm;
};

/* Spans have contexts of their own, with these bits beside the number of the fiber they began on.
 */
#define FIBER_OF_SPANS (1U << 31)
#define FIBER_OF_KEYED_SPAN (1U << 30)

static inline bool context_holds_spans(const struct context *context)
{
    return context->fiber & FIBER_OF_SPANS;
}

static inline bool context_holds_keyed_span(const struct context *context)
{
    return context_holds_spans(context) && (context->fiber & FIBER_OF_KEYED_SPAN);
}

/* The fiber as people know it. */
static inline uint32_t context_fiber(const struct context *context)
{
    return context_holds_spans(context) ? context->fiber & (FIBER_OF_KEYED_SPAN - 1)
                                        : context->fiber;
}

struct rename {
    uint32_t context;
    const char *comm;
};

enum frame_flag {
    FRAME_INLINED = 1 << 0,
    FRAME_KERNEL = 1 << 1,
    FRAME_TRUNCATED = 1 << 2,      /* stands for the callers that could not be found */
    FRAME_AT_HOME = 1 << 3,        /* its file is known to be that of the start of its function */
    FRAME_OF_INTERPRETER = 1 << 4, /* native code of a language's own runtime */
};

struct frame {
    struct file_address address;
    const char *symbol; /* perhaps mangled, or NULL */
    const char *file;   /* or NULL */
    uint32_t line;
    uint32_t object;
    uint32_t flags;
    uint32_t unused; /* keeps padding out of the bytes that are hashed */
};

/* A stack is the id of its innermost node. */
struct stack_node {
    uint32_t frame;
    uint32_t caller; /* 0 at the root */
};

/* A fact about the run, such as its command. A later one replaces one with the same key. */
struct property {
    const char *key;
    const char *value;
};

#define PROPERTY_ARCHITECTURE "architecture"
#define PROPERTY_COMMAND "command"
#define PROPERTY_KERNEL "kernel"
/* When the run began, in seconds since 1970. */
#define PROPERTY_DATE "date"
/* Of a system-wide run, 1 or 0: whether a thread that leaves a CPU is seen to return or to end. */
#define PROPERTY_SEES_RETURNS "sees_returns"
/* The time at which the latest gap in a flight recording begins. */
#define PROPERTY_GAP "gap"
/* How the warning about those gaps starts. In the first release it is the only sign of them. */
#define GAPS_WARNING "the flight recorder overwrote"
/* What the probes add to the duration of one call, in picoseconds, measured during the run. */
#define PROPERTY_CALL_COST "call_cost_ps"
#define PROPERTY_WAITED "waited_ns" /* by all threads, for sonde to empty their rings */
/* How many hits had a condition that could not be evaluated. */
#define PROPERTY_UNDECIDED "undecided"
/* How many of the warnings came from catalog_warn_of_omission. */
#define PROPERTY_OMISSIONS "omissions"
/* The name of the span or call outside which all events were left out. */
#define PROPERTY_WITHIN "within"

struct catalog {
    struct stable_array types, objects, points, skips, contexts, renames, frames, stacks, warnings,
        properties;

    atomic_uint asked_points; /* how many are not implicit */
    atomic_uint roles;        /* a bit for each role that some type has */

    enum sonde_frames view; /* set before any stack is added */
    atomic_bool has_languages;
    struct map repeated_stacks; /* see catalog_stack_in_view; holds that id plus 1 */

    pthread_mutex_t lock;
    struct pool pool;
    struct map string_index, object_index, frame_index, stack_index, context_index, skip_index;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* The one copy of a text that lives as long as the catalog. Passes NULL through. */
const char *catalog_string(struct catalog *catalog, const char *text);

/* These copy the strings that they are given. */
uint32_t catalog_add_type(struct catalog *catalog, const struct event_type *type);
uint32_t catalog_intern_object(struct catalog *catalog, const char *path, const char *build_id);
uint32_t catalog_intern_frame(struct catalog *catalog, const struct frame *frame);
/* For a reader, whose frames are distinct already and must keep their ids. */
uint32_t catalog_append_frame(struct catalog *catalog, const struct frame *frame);
/* Returns `caller` for a frame that the catalog's view leaves out. */
uint32_t catalog_intern_stack(struct catalog *catalog, uint32_t frame, uint32_t caller);
/* For a reader, whose stacks must keep their ids, though several may be the same in its view. */
uint32_t catalog_append_stack(struct catalog *catalog, uint32_t frame, uint32_t caller);
/* For that reader: the first of the stacks that are the same as this one. */
uint32_t catalog_stack_in_view(const struct catalog *catalog, uint32_t stack);
/* What is left of a stack without the innermost frames that are an interpreter's own. */
uint32_t catalog_stack_without_interpreter(const struct catalog *catalog, uint32_t stack);
/* `first` is 0 for a context that holds its own calls. */
uint32_t catalog_add_context(struct catalog *catalog, int32_t pid, int32_t tid, uint32_t fiber,
                             uint32_t first, const char *comm);
/* The latest context of a thread's own stack if it has this name, else a new one. */
uint32_t catalog_thread_context(struct catalog *catalog, int32_t pid, int32_t tid,
                                const char *comm);
/* 0 if the thread has none. */
uint32_t catalog_latest_context(struct catalog *catalog, int32_t pid, int32_t tid);
void catalog_rename(struct catalog *catalog, uint32_t context, const char *comm);
void catalog_skip(struct catalog *catalog, uint32_t point, const char *reason);
/* A warning that was given before is not repeated. */
void catalog_warn(struct catalog *catalog, const char *format, ...) PRINTF_LIKE(2);
/* For something that was asked for and is missing from the results. It fails a strict run. */
void catalog_warn_of_omission(struct catalog *catalog, const char *format, ...) PRINTF_LIKE(2);
void catalog_set_property(struct catalog *catalog, const char *key, const char *value);

/* There can be millions, so their strings are borrowed, and must live as long as the catalog. */
uint32_t catalog_add_point(struct catalog *catalog, const struct point *point);

/* The one change that a point can have, and only once its stream has ended. Copies the path. */
void catalog_locate_point(struct catalog *catalog, uint32_t point, const char *file, uint32_t line);

/* For each table: catalog_point(catalog, id), and catalog_point_end(catalog), past the last id. */
#define CATALOG_TABLE(name, type, member)                                                \
    static inline type const *catalog_##name(const struct catalog *catalog, uint32_t id) \
    {                                                                                    \
        return stable_at(&catalog->member, id, sizeof(type));                            \
    }                                                                                    \
    static inline uint32_t catalog_##name##_end(const struct catalog *catalog)           \
    {                                                                                    \
        return stable_count(&catalog->member);                                           \
    }

CATALOG_TABLE(type, struct event_type, types)
CATALOG_TABLE(object, struct catalog_object, objects)
CATALOG_TABLE(point, struct point, points)
CATALOG_TABLE(skipped, struct skip, skips)
CATALOG_TABLE(context, struct context, contexts)
CATALOG_TABLE(renamed, struct rename, renames)
CATALOG_TABLE(frame, struct frame, frames)
CATALOG_TABLE(stack, struct stack_node, stacks)
CATALOG_TABLE(warning, const char *, warnings)
CATALOG_TABLE(property, struct property, properties)

static inline bool catalog_has_role(const struct catalog *catalog, enum type_role role)
{
    return catalog->roles >> role & 1;
}

/* NULL if it was never set. */
const char *catalog_find_property(const struct catalog *catalog, const char *key);
/* 0 if it was never set. */
uint64_t catalog_number_property(const struct catalog *catalog, const char *key);

/* NULL for a point that was armed. */
const char *catalog_skip_reason(struct catalog *catalog, uint32_t point);

/* Each list ends with 0, and NULL allows any. */
bool context_is_among(const struct context *context, const pid_t *pids, const pid_t *tids);

#endif

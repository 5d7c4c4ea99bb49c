/* Events one by one: as a reader gives them, and as a source of one's own takes them. */
#ifndef SONDE_EVENT_H
#define SONDE_EVENT_H

#include <sonde/stream.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum sonde_field_kind {
    SONDE_FIELD_ABSENT, /* not part of this event, as $retval at an enter */
    SONDE_FIELD_SIGNED,
    SONDE_FIELD_UNSIGNED,
    SONDE_FIELD_POINTER,
    SONDE_FIELD_REAL,
    SONDE_FIELD_TEXT,        /* NULL for a null pointer; an enumerator has its number too */
    SONDE_FIELD_JSON,        /* an array, a struct or a very wide number, in `text` */
    SONDE_FIELD_UNAVAILABLE, /* `text` says why */
};

struct sonde_field {
    const char *name;
    enum sonde_field_kind kind;
    union {
        int64_t integer;
        uint64_t natural; /* also a pointer */
        double real;
    };
    const char *text;
};

/* A place in code. What is not known is NULL or 0. */
struct sonde_place {
    const char *symbol; /* demangled */
    const char *object; /* a path */
    uint64_t address;   /* within the object, as nm prints it */
    const char *file;
    uint32_t line;
    bool inlined;
};

/* "python", "java" or "javascript"; NULL for native code. Their objects are "[python]" and so on.
 */
SONDE_API const char *sonde_place_language(const struct sonde_place *place);

enum sonde_event_kind {
    SONDE_EVENT_POINT,
    SONDE_EVENT_ENTER,
    SONDE_EVENT_EXIT,   /* ends its thread's latest open enter; `value` is the duration in ns */
    SONDE_EVENT_SAMPLE, /* `value` is the period */
    SONDE_EVENT_TOTAL,  /* `value` is a count to add to those before; it has no thread */
};

struct sonde_event {
    size_t size; /* set to sizeof(struct sonde_event) */
    enum sonde_event_kind kind;
    const char *name;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t value;
    const char *unit; /* of a sample's or a total's value, such as "ns"; NULL for a count */
    pid_t pid;
    pid_t tid;
    uint32_t fiber; /* 0 on the thread's own stack */
    const char *comm;
    struct sonde_place place;
    const struct sonde_field *fields;
    size_t field_count;
    const struct sonde_place *stack; /* innermost first */
    size_t stack_depth;

    /* The rest come from a reader, and a sink ignores them. */
    int cpu;          /* -1 where it is not known, as for a probe in a process */
    bool approximate; /* such events may be more or fewer than the times that their source ran */
    /* Of an exit that was no return: */
    bool tail;       /* a jump to a function that is not followed */
    bool unwound;    /* an exception or a longjmp passed it */
    bool unfinished; /* the thread or the run ended first */
    /* Not 0 for the enter or the exit of a span, which nests only with those of the same track. */
    uint64_t track;
};

struct sonde_reader;

/* The stream must outlive the reader, and have no other consumer. */
SONDE_API struct sonde_reader *sonde_reader_new(struct sonde_stream *stream);

/* Waits for the next event in time order; NULL at the end. Borrowed until the next call. */
SONDE_API struct sonde_error *sonde_reader_next(struct sonde_reader *reader,
                                                const struct sonde_event **out);

/* Accepts NULL. */
SONDE_API void sonde_reader_free(struct sonde_reader *reader);

/* NULL if the event has no such field. */
SONDE_API const struct sonde_field *sonde_event_field(const struct sonde_event *event,
                                                      const char *name);

#ifdef __cplusplus
}
#endif

#endif

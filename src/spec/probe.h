/* Probe definitions, parsed. Nothing here looks at an object. */
#ifndef SPEC_PROBE_H
#define SPEC_PROBE_H

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "spec/expression.h"

#define PROBE_MAX_LENGTH 8192
#define PROBE_MAX_ARGUMENTS 128

enum place_kind {
    PLACE_FUNCTION,      /* function, perhaps source */
    PLACE_OFFSET,        /* function + number */
    PLACE_ADDRESS,       /* number */
    PLACE_FUNCTION_LINE, /* `number` lines into function */
    PLACE_SOURCE_LINE,   /* line `number` of source */
    PLACE_EVERY_LINE,    /* of function if there is one, else of source */
    PLACE_TEXT,          /* the lines of function, or else of source, that match `text` */
    PLACE_MARKER,        /* USDT: provider and marker */
    PLACE_EVENT,         /* only for a side of a span: a tracepoint or a named probe */
};

/* Only a function or an address has another trigger than the first. */
enum trigger {
    TRIGGER_HIT,
    TRIGGER_RETURN,
    TRIGGER_CALL,
};

struct place {
    enum place_kind kind;
    enum trigger trigger;
    struct pattern function, source, text, provider, marker;
    bool is_import; /* written FUNCTION@plt, where `source` is "plt" */
    uint64_t number;
    struct span number_span;
    struct span span;
};

enum argument_kind {
    ARGUMENT_EXPRESSION,
    ARGUMENT_PARAMS, /* $params */
    ARGUMENT_VARS,   /* $vars */
};

struct argument {
    enum argument_kind kind;
    const char *name; /* NAME, or else the expression as it was typed */
    bool is_named;
    const struct expression *expression;
    struct format format;
    struct span span;
};

struct probe {
    const char *text;   /* the whole definition */
    const char *origin; /* FILE:LINE, or NULL */
    const char *group;  /* or NULL */
    const char *event;  /* or NULL */
    const char *label;  /* tells it from another probe of the same place; or NULL */
    struct pattern object;
    struct place place;
    const struct argument *arguments;
    size_t argument_count;
    const struct expression *condition; /* or NULL */
    const struct point_maker *maker;    /* of a script's probe; else NULL */

    bool may_name_event; /* set before it is read, to allow PLACE_EVENT */
    uint16_t span_side;  /* 0, or the side that it was armed for: see spec/span.h */
};

/* Parses a definition into a zeroed probe, of which `origin` may be set. */
struct sonde_error *probe_read(struct probe *probe, struct pool *pool, const char *definition);

/* All zero is an empty list. It owns its probes, which never move. */
struct probe_list {
    VECTOR(const struct probe *) probes;
    /* For labels: the indexes of the probes with globs, and the others' plus 1 by their places. */
    VECTOR(size_t) wide;
    struct map by_place;
    struct pool pool;
};

/* `origin` may be NULL. */
struct sonde_error *probe_list_add(struct probe_list *list, const char *definition,
                                   const char *origin);
/* One definition a line, with # comments. "-" is stdin. */
struct sonde_error *probe_list_add_file(struct probe_list *list, const char *path);
struct sonde_error *probe_list_add_lines(struct probe_list *list, const char *text, size_t size,
                                         const char *file_name);
/* Both arrays end with NULL, and either may be NULL. The definition "-" reads stdin. */
struct sonde_error *probe_list_add_all(struct probe_list *list, const char *const *definitions,
                                       const char *const *files);
void probe_list_free(struct probe_list *list);

#define SCOPED_PROBE_LIST SCOPED(probe_list_free) struct probe_list

/* Written kernel!POINT. */
bool probe_is_for_kernel(const struct probe *probe);

/*
 * It names one thing rather than a set, so that finding it nowhere is a mistake. Without an
 * OBJECT it is looked for in the start-up libraries too.
 */
bool probe_is_plain(const struct probe *probe);

/* The message, then the definition with `span` underlined. */
struct sonde_error *probe_error(const struct probe *probe, struct span span, const char *format,
                                ...) PRINTF_LIKE(3) __attribute__((returns_nonnull));

#endif

#include "script/syntax/attach_point.h"

#include "base/clock.h"
#include "base/nearest.h"
#include "base/source_text.h"
#include "base/text.h"
#include "script/syntax/literal.h"
#include "script/syntax/macros.h"

enum {
    MAX_PARTS = 4,
    MAX_LENGTH = 4096,
};

static const struct provider {
    const char *name, *alias;
    enum attach_kind kind;
    const char *forms;
} providers[] = {
    {"BEGIN", "begin", ATTACH_BEGIN, "BEGIN alone"},
    {"END", "end", ATTACH_END, "END alone"},
    {"interval", "i", ATTACH_INTERVAL, "interval:UNIT:N, with s, ms, us or hz, or interval:100ms"},
    {"profile", "p", ATTACH_PROFILE, "profile:UNIT:N, with hz, s, ms or us, or profile:10ms"},
    {"uprobe", "u", ATTACH_UPROBE,
     "uprobe:OBJECT:FUNCTION[+OFFSET], uprobe:OBJECT:ADDRESS or uprobe:OBJECT@FILE:LINE"},
    {"uretprobe", "ur", ATTACH_URETPROBE, "uretprobe:OBJECT:FUNCTION or uretprobe:OBJECT:ADDRESS"},
    {"usdt", "U", ATTACH_USDT, "usdt:OBJECT:[PROVIDER:]NAME"},
    {"at", "at", ATTACH_AT, "at:\"POINT\""},
    {"event", "event", ATTACH_EVENT, "event:\"NAME\""},
    {"kprobe", "k", ATTACH_KPROBE, "kprobe:[MODULE:]FUNCTION[+OFFSET]"},
    {"kretprobe", "kr", ATTACH_KRETPROBE, "kretprobe:[MODULE:]FUNCTION"},
    {"kfunc", "f", ATTACH_FENTRY, "kfunc:[MODULE:]FUNCTION"},
    {"kretfunc", "fr", ATTACH_FEXIT, "kretfunc:[MODULE:]FUNCTION"},
    {"fentry", "f", ATTACH_FENTRY, "fentry:[MODULE:]FUNCTION"},
    {"fexit", "fr", ATTACH_FEXIT, "fexit:[MODULE:]FUNCTION"},
    {"tracepoint", "t", ATTACH_TRACEPOINT, "tracepoint:SYSTEM:NAME"},
    {"rawtracepoint", "rt", ATTACH_RAW_TRACEPOINT, "rawtracepoint:NAME"},
    {"software", "s", ATTACH_SOFTWARE, "software:EVENT[:COUNT]"},
    {"hardware", "h", ATTACH_HARDWARE, "hardware:EVENT[:COUNT]"},
    {"watchpoint", "w", ATTACH_WATCHPOINT,
     "watchpoint:ADDRESS:LENGTH:MODE, with a length of 1, 2, 4 or 8, and r, w, rw or x"},
};

static const char *const unsupported[] = {"asyncwatchpoint", "aw",  "iter", "it", "self",
                                          "bench",           "test"};

/* What lies between two colons, without its quotes. */
struct part {
    const char *text;
    const char *plus; /* its last + outside quotes, or NULL */
    bool is_quoted;
};

/* A point that is being read. */
struct point_parser {
    struct script_tree *tree;
    const struct provider *provider;
    struct attach_point *point;
    struct part parts[MAX_PARTS]; /* after the provider */
    size_t count;
};

#define point_error(parser, ...) script_error((parser)->tree, (parser)->point->span, __VA_ARGS__)

static struct sonde_error *malformed(const struct point_parser *parser)
{
    return point_error(parser, "expected %s", parser->provider->forms);
}

bool attach_point_is_kernels(const struct token *name)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (providers[i].kind >= ATTACH_KPROBE &&
            (token_is(name, providers[i].name) || token_is(name, providers[i].alias)))
            return true;
    return false;
}

static struct sonde_error *find_provider(struct point_parser *parser, const struct token *name)
{
    if (!name->identifier)
        return token_unexpected(parser->tree, name, "a probe, such as BEGIN or uprobe:./app:main");
    /* As in bpftrace, a provider's full name may be in either case. */
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        parser->provider = &providers[i];
        if (!strcasecmp(name->identifier->name, providers[i].name) ||
            token_is(name, providers[i].alias))
            return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (token_is(name, unsupported[i]))
            return token_error(parser->tree, name, "%s probes are not supported", unsupported[i]);
    struct nearest nearest = {.wanted = name->identifier->name};
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        nearest_offer(&nearest, providers[i].name);
    nearest_offer(&nearest, "struct");
    nearest_offer(&nearest, "config");
    return nearest_hint(&nearest, token_error(parser->tree, name, "unknown kind of probe '%s'",
                                              name->identifier->name));
}

static bool has_object(enum attach_kind kind)
{
    return kind == ATTACH_UPROBE || kind == ATTACH_URETPROBE || kind == ATTACH_USDT;
}

static bool has_definition(enum attach_kind kind)
{
    return kind == ATTACH_AT || kind == ATTACH_EVENT;
}

/* The quote that closes the one at `open`, or else the end of the line. */
static const char *closing_quote(const char *open)
{
    const char *at = open + 1;
    while (*at && *at != '"' && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Extends the span of the point, which is that of its provider, over the rest of it. */
static struct sonde_error *find_end(struct point_parser *parser)
{
    const char *text = parser->tree->text;
    struct span *span = &parser->point->span;
    const char *at = text + span->start + span->length;
    if (*at != ':')
        return NULL;
    /* A path or the name of a Go function has slashes. Elsewhere, one starts the predicate. */
    const char *stops = has_object(parser->provider->kind) ? ",{};" : ",{};/";
    for (size_t size; (uint8_t)*at > ' ' && !strchr(stops, *at); at += size) {
        uint32_t code = 0, offset = (uint32_t)(at - text);
        size = utf8_decode(at, strnlen(at, 4), &code);
        if (size && name_of_stray(code))
            return script_error(parser->tree, (struct span){offset, (uint32_t)size}, "this is %s",
                                name_of_stray(code));
        size = *at == '"' ? (size_t)(closing_quote(at) + 1 - at) : MAX(size, 1);
        if (*at == '"' && at[size - 1] != '"')
            return script_error(parser->tree, (struct span){offset, (uint32_t)size - 1},
                                "this quote is not closed on its line");
    }
    span->length = (uint32_t)(at - text) - span->start;
    return NULL;
}

/* The script's own macro that stands for one string or number and is this whole part; or NULL. */
static const struct token *macro_for_part(struct script_tree *tree, const char *at, size_t length)
{
    const struct macro *macro = identifier_of(tree, at, length)->macro;
    if (!macro || macro->is_from_header || macro->is_function || macro->length != 1)
        return NULL;
    return macro->body->kind == TOKEN_STRING || macro->body->kind == TOKEN_NUMBER ? macro->body
                                                                                  : NULL;
}

static void append_parameter(struct buffer *out, const char *text, bool in_quotes)
{
    for (; *text; text++) {
        if (in_quotes && (*text == '"' || *text == '\\'))
            buffer_byte(out, '\\');
        buffer_byte(out, (uint8_t)*text);
    }
}

/*
 * Copies the text after the provider, with parameters and macros put in. Quotes keep both out, but
 * for the parameters in those of at: and event:, which nearly always have quotes.
 */
static struct sonde_error *substitute(struct point_parser *parser, const char *at, const char *end,
                                      struct buffer *out)
{
    struct script_tree *tree = parser->tree;
    bool takes_all = has_definition(parser->provider->kind), in_quotes = false;
    while (at < end) {
        const char *next =
            *at == '"' && !takes_all ? closing_quote(at) + 1 : at + 1 + (in_quotes && *at == '\\');
        in_quotes ^= *at == '"' && takes_all;
        if (at[0] == '$' && digit_value(at[1]) < 10) {
            char *after;
            uint64_t number = strtoull(at + 1, &after, 10);
            if (!number || number > tree->parameter_count)
                return point_error(parser, "this needs the parameter %.*s, which was not given",
                                   (int)MIN(after - at, 20), at);
            append_parameter(out, tree->parameters[number - 1], in_quotes);
            next = after;
        } else {
            buffer_append(out, at, (size_t)(next - at));
        }
        if (*at == ':' && !in_quotes) {
            const char *colon = memchr(next, ':', (size_t)(end - next));
            const char *part_end = colon ? colon : end;
            const struct token *value = macro_for_part(tree, next, (size_t)(part_end - next));
            if (value) {
                buffer_append(out, value->text, value->length);
                next = part_end;
            }
        }
        if (out->size > MAX_LENGTH)
            return point_error(parser, "a probe may be at most %d bytes long", MAX_LENGTH);
        at = next;
    }
    return NULL;
}

/* Reads one part, and returns the colon or the NUL after it. */
static const char *take_part(struct point_parser *parser, const char *at)
{
    enum attach_kind kind = parser->provider->kind;
    bool is_function = parser->count && (kind == ATTACH_UPROBE || kind == ATTACH_URETPROBE);
    bool takes_all = has_definition(kind);
    struct part *part = &parser->parts[parser->count++];
    char *to = pool_allocate(&parser->tree->pool, strlen(at) + 1);
    part->text = to;
    for (bool in_quotes = false; *at; at++) {
        if (*at == '"') {
            in_quotes = !in_quotes;
            part->is_quoted = true;
            continue;
        }
        if (in_quotes)
            at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        else if (is_function && at[0] == ':' && at[1] == ':')
            *to++ = *at++;
        else if (*at == ':' && !takes_all)
            break;
        else if (*at == '+')
            part->plus = to;
        *to++ = *at;
    }
    return at;
}

static bool is_integer(const char *text, uint64_t *out)
{
    struct number number;
    if (number_parse(text, strlen(text), &number) || number.is_real || number.is_time)
        return false;
    *out = number.integer.bits;
    return true;
}

static struct sonde_error *read_period(struct point_parser *parser)
{
    const char *first = parser->parts[0].text;
    uint64_t *period = &parser->point->period_ns, count;
    if (parser->count == 1) {
        struct number number;
        if (number_parse(first, strlen(first), &number) || number.is_real)
            return malformed(parser);
        /* A bare number is in nanoseconds, and a small one was surely meant to have a unit. */
        if (!number.is_time && number.integer.bits < NS_PER_US)
            return malformed(parser);
        *period = number.integer.bits;
    } else if (parser->count != 2 || !is_integer(parser->parts[1].text, &count)) {
        return malformed(parser);
    } else if (strcmp(first, "hz") == 0) {
        *period = count ? NS_PER_SECOND / count : 0;
    } else if (!time_unit_ns(first)) {
        return malformed(parser);
    } else if (__builtin_mul_overflow(count, time_unit_ns(first), period)) {
        *period = 0;
    }
    if (*period < NS_PER_US || *period > INT64_MAX)
        return point_error(parser, "the period must be from 1 us to 292 years");
    return NULL;
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static struct sonde_error *read_source_line(struct point_parser *parser, const char *sign,
                                            uint64_t line)
{
    struct attach_point *point = parser->point;
    if (point->kind != ATTACH_UPROBE || parser->count != 2 || !sign[1] || !line || line > INT32_MAX)
        return malformed(parser);
    point->object =
        unless_empty(pool_text(&parser->tree->pool, point->object, (size_t)(sign - point->object)));
    point->file = sign + 1;
    point->line = line;
    return NULL;
}

static struct sonde_error *read_function(struct point_parser *parser)
{
    struct attach_point *point = parser->point;
    const struct part *last = &parser->parts[parser->count - 1];
    if (parser->count > 3 || (parser->count == 3 && strcmp(parser->parts[1].text, "cpp") != 0))
        return malformed(parser);
    uint64_t number;
    if (!last->is_quoted && is_integer(last->text, &number)) {
        const char *sign = point->object ? strrchr(point->object, '@') : NULL;
        if (sign && strncasecmp(last->text, "0x", 2) != 0)
            return read_source_line(parser, sign, number);
        point->address = number;
        return number ? NULL : point_error(parser, "no code has the address 0");
    }
    point->function = last->text;
    if (last->plus) {
        if (!is_integer(last->plus + 1, &point->offset))
            return point_error(parser, "expected an offset after '+'; or put the name in quotes");
        if (point->kind == ATTACH_URETPROBE)
            return point_error(parser, "a uretprobe cannot have an offset");
        point->function =
            pool_text(&parser->tree->pool, last->text, (size_t)(last->plus - last->text));
    }
    /* With one part, a path is an object whose function was forgotten. */
    bool is_path = parser->count == 1 && (last->text[0] == '/' || last->text[0] == '.');
    return *point->function && !is_path ? NULL : malformed(parser);
}

static struct sonde_error *read_kernel_function(struct point_parser *parser)
{
    struct attach_point *point = parser->point;
    const struct part *last = &parser->parts[parser->count - 1];
    point->object = parser->count == 2 ? unless_empty(parser->parts[0].text) : NULL;
    point->function = last->text;
    if (last->plus)
        point->function =
            pool_text(&parser->tree->pool, last->text, (size_t)(last->plus - last->text));
    bool has_bad_offset =
        last->plus && (point->kind != ATTACH_KPROBE || !is_integer(last->plus + 1, &point->offset));
    return parser->count > 2 || has_bad_offset || !*point->function ? malformed(parser) : NULL;
}

static bool read_watchpoint(struct point_parser *parser)
{
    struct attach_point *point = parser->point;
    const char *mode = point->definition = parser->parts[2].text;
    return parser->count == 3 && is_integer(parser->parts[0].text, &point->address) &&
           is_integer(parser->parts[1].text, &point->count) && point->count <= 8 &&
           __builtin_popcountll(point->count) == 1 && *mode &&
           (!mode[strspn(mode, "rw")] || strcmp(mode, "x") == 0);
}

static struct sonde_error *interpret_for_kernel(struct point_parser *parser)
{
    struct attach_point *point = parser->point;
    const char *last = parser->parts[parser->count - 1].text;
    if (attach_is_at_function(point->kind))
        return read_kernel_function(parser);
    if (point->kind == ATTACH_WATCHPOINT)
        return read_watchpoint(parser) ? NULL : malformed(parser);
    if (point->kind >= ATTACH_SOFTWARE) {
        point->function = parser->parts[0].text;
        bool is_right = parser->count == 1 ||
                        (parser->count == 2 && (!*last || is_integer(last, &point->count)));
        return is_right ? NULL : malformed(parser);
    }
    bool is_raw = point->kind == ATTACH_RAW_TRACEPOINT;
    point->provider = is_raw || parser->count == 1 ? "*" : parser->parts[0].text;
    point->function = last;
    bool is_right = parser->count == 2 || (parser->count == 1 && (is_raw || strchr(last, '*')));
    return is_right && *last ? NULL : malformed(parser);
}

static struct sonde_error *interpret(struct point_parser *parser)
{
    struct attach_point *point = parser->point;
    if (point->kind == ATTACH_BEGIN || point->kind == ATTACH_END)
        return parser->count ? malformed(parser) : NULL;
    if (point->kind >= ATTACH_KPROBE)
        return parser->count ? interpret_for_kernel(parser) : malformed(parser);
    const char *last = parser->count ? parser->parts[parser->count - 1].text : "";
    if (!*last)
        return malformed(parser);
    if (has_object(point->kind) && parser->count > 1 && last[strlen(last) - 1] == '/' &&
        !parser->parts[parser->count - 1].is_quoted)
        return point_error(parser, "expected a space before the predicate");
    if (has_object(point->kind) && parser->count > 1)
        point->object = unless_empty(parser->parts[0].text);
    switch (point->kind) {
    case ATTACH_INTERVAL:
    case ATTACH_PROFILE:
        return read_period(parser);
    case ATTACH_USDT:
        point->provider = parser->count == 3 ? unless_empty(parser->parts[1].text) : NULL;
        point->function = last;
        return parser->count > 3 || strchr(last, '/') ? malformed(parser) : NULL;
    case ATTACH_AT:
    case ATTACH_EVENT:
        point->definition = last;
        return NULL;
    default:
        return read_function(parser);
    }
}

struct sonde_error *attach_point_parse(struct script_tree *tree, const struct token *first,
                                       struct attach_point *out)
{
    struct point_parser parser = {.tree = tree, .point = out};
    TRY(find_provider(&parser, first));
    *out = (struct attach_point){.kind = parser.provider->kind, .span = first->span};
    TRY(find_end(&parser));

    SCOPED_BUFFER rest = {0};
    SCOPED_BUFFER name = {0};
    TRY(substitute(&parser, first->text + first->length, first->text + out->span.length, &rest));
    buffer_text(&name, parser.provider->name);
    for (const char *at = buffer_string(&rest); *at;) {
        if (parser.count == MAX_PARTS)
            return malformed(&parser);
        at = take_part(&parser, at + 1);
        buffer_format(&name, ":%s", parser.parts[parser.count - 1].text);
    }
    out->name = pool_text(&tree->pool, buffer_string(&name), name.size);
    return interpret(&parser);
}

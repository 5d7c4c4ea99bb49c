/* [OBJECT!]POINT. */
#include "spec/parser.h"

static bool is_in_operator_name(const char *start, const char *at)
{
    while (at > start && strchr("+<>", at[-1]))
        at--;
    return at - start >= 8 && memcmp(at - 8, "operator", 8) == 0 &&
           (at - start == 8 || !is_name_part(at[-9]));
}

/* The first of `separators` that is not part of a name, or the end. */
static const char *find_separator(const struct parser *parser, const char *separators)
{
    bool quoted = false;
    int depth = 0;
    for (const char *at = parser->at; at < parser->end; at++) {
        quoted ^= *at == '"';
        if (quoted || (!strchr("@:;", *at) && *at != '(' && is_in_operator_name(parser->at, at) &&
                       !(*at == '%' && is_name_start(at[1]))))
            continue;
        if (strchr("([<", *at))
            depth++;
        else if (depth && strchr(")]>", *at))
            depth--;
        else if (at[0] == ':' && at + 1 < parser->end && at[1] == ':')
            at++;
        else if (!depth && strchr(separators, *at) && (*at != '+' || is_digit(at[1])))
            return at;
    }
    return parser->end;
}

static struct sonde_error *take_pattern(struct parser *parser, const char *end, const char *what,
                                        struct pattern *out)
{
    *out = parser_pattern(parser, parser->at, end);
    if (!out->text[0])
        return parser_error(parser, parser->at, end, "expected %s here", what);
    parser->at = end;
    return NULL;
}

static bool looks_like_source(const struct pattern *name)
{
    return strchr(name->text, '/') || has_source_suffix(name->text, strlen(name->text));
}

static struct sonde_error *parse_trigger(struct parser *parser, struct place *place)
{
    const char *start = parser->at - 1;
    if (parser_accept(parser, "return"))
        place->trigger = TRIGGER_RETURN;
    else if (parser_accept(parser, "call"))
        place->trigger = TRIGGER_CALL;
    if (place->trigger == TRIGGER_HIT || is_name_part(parser_peek(parser, 0)))
        return parser_error(parser, start, parser->end, "expected %%return or %%call");
    return NULL;
}

static struct sonde_error *parse_place_number(struct parser *parser, const char *what,
                                              struct place *place)
{
    const char *start = parser->at;
    TRY(parse_number(parser, what, &place->number));
    place->number_span = parser_span(parser, start, parser->at);
    return NULL;
}

static struct sonde_error *parse_line(struct parser *parser, struct place *place)
{
    if (parser_accept(parser, "*")) {
        place->kind = PLACE_EVERY_LINE;
        return NULL;
    }
    place->kind = place->function.text ? PLACE_FUNCTION_LINE : PLACE_SOURCE_LINE;
    TRY(parse_place_number(parser, "a line number or *", place));
    if (place->number > INT32_MAX)
        return probe_error(parser->probe, place->number_span, "this line number is too large");
    if (place->kind == PLACE_SOURCE_LINE && !place->number)
        return probe_error(parser->probe, place->number_span, "lines are numbered from 1");
    return NULL;
}

static struct sonde_error *parse_suffix(struct parser *parser, struct place *place)
{
    if (parser_accept(parser, ":"))
        return parse_line(parser, place);
    if (parser_accept(parser, ";")) {
        place->kind = PLACE_TEXT;
        return take_pattern(parser, parser->end, "a pattern for the text of lines", &place->text);
    }
    if (!place->function.text)
        return parser_error(parser, parser->at, parser->end,
                            "expected :LINE, :* or ;PATTERN after a source file");
    if (parser_accept(parser, "%"))
        return parse_trigger(parser, place);
    if (parser_accept(parser, "+")) {
        place->kind = PLACE_OFFSET;
        return parse_place_number(parser, "an offset", place);
    }
    return NULL;
}

static bool sees_marker(const struct parser *parser)
{
    const char *colon = find_separator(parser, ":@;");
    return (parser_sees(parser, "sdt_") || parser_sees(parser, "%sdt_")) && colon < parser->end &&
           *colon == ':' && !is_digit(colon[1]) &&
           !has_source_suffix(parser->at, (size_t)(colon - parser->at));
}

static struct sonde_error *parse_marker(struct parser *parser, struct place *place)
{
    place->kind = PLACE_MARKER;
    parser_accept(parser, "%");
    parser_accept(parser, "sdt_");
    TRY(take_pattern(parser, find_separator(parser, ":"), "a provider", &place->provider));
    parser_accept(parser, ":");
    return take_pattern(parser, find_separator(parser, "%"), "a marker's name", &place->marker);
}

static struct sonde_error *parse_address(struct parser *parser, const char *closing,
                                         struct place *place)
{
    place->kind = PLACE_ADDRESS;
    TRY(parse_place_number(parser, "an address", place));
    if (!parser_accept(parser, closing))
        return parser_error(parser, parser->at, parser->end, "expected '%s'", closing);
    return parser_accept(parser, "%") ? parse_trigger(parser, place) : NULL;
}

static struct sonde_error *parse_point(struct parser *parser, struct place *place)
{
    if (parser_sees(parser, "0x") || parser_sees(parser, "0X"))
        return parse_address(parser, "", place);
    if (sees_marker(parser))
        return parse_marker(parser, place);
    if (!parser_sees(parser, "@"))
        TRY(take_pattern(parser, find_separator(parser, "@:;%+"), "a function or a source line",
                         &place->function));
    if (parser_accept(parser, "@")) {
        TRY(take_pattern(parser, find_separator(parser, ":;%+"), "a source file", &place->source));
    } else if ((parser_sees(parser, ":") || parser_sees(parser, ";")) &&
               looks_like_source(&place->function)) {
        place->source = place->function;
        place->function = (struct pattern){0};
    }
    place->is_import = place->source.text && strcmp(place->source.text, "plt") == 0;
    if (place->is_import &&
        (!place->function.text || (parser->at < parser->end && *parser->at != '%')))
        return parser_error(parser, parser->at, parser->end,
                            "@plt takes a whole function, as in read@plt or '*@plt%%call'");
    return parse_suffix(parser, place);
}

/* GROUP:EVENT, which is neither a marker nor a line of a function. */
static bool sees_event(const struct parser *parser)
{
    struct parser ahead = *parser;
    do
        parser_skip_name(&ahead);
    while (parser_accept(&ahead, "-"));
    if (sees_marker(parser) || !parser_accept(&ahead, ":") ||
        !is_name_start(parser_peek(&ahead, 0)))
        return false;
    while (is_name_part(parser_peek(&ahead, 0)) || parser_sees(&ahead, "*"))
        ahead.at++;
    return ahead.at == ahead.end;
}

struct sonde_error *parse_place(struct parser *parser)
{
    struct probe *probe = parser->probe;
    struct place *place = &probe->place;
    if (probe->may_name_event && sees_event(parser)) {
        place->kind = PLACE_EVENT;
        place->span = parser_span(parser, parser->at, parser->end);
        return NULL;
    }
    const char *bang = find_separator(parser, "!;");
    /* Code without a symbol is shown as libfoo.so.1[+0xd370], so that is taken back too. */
    const char *unnamed = memmem(parser->at, (size_t)(bang - parser->at), "[+0x", 4);
    const char *start = parser->at;
    if (unnamed) {
        TRY(take_pattern(parser, unnamed, "an object", &probe->object));
        parser_accept(parser, "[+");
        TRY(parse_address(parser, "]", place));
    } else {
        if (bang < parser->end && *bang == '!') {
            TRY(take_pattern(parser, bang, "an object", &probe->object));
            start = ++parser->at;
        }
        TRY(parse_point(parser, place));
    }
    place->span = parser_span(parser, start, parser->end);
    if (parser->at == parser->end)
        return NULL;
    if (*parser->at == '%' && place->trigger == TRIGGER_HIT)
        return parser_error(parser, parser->at, parser->end,
                            "%%return and %%call apply to a whole function");
    return parser_error(parser, parser->at, parser->end, "unexpected text after the probe's point");
}

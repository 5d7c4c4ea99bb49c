/* Probes on single instructions: by offset, by address, and at USDT markers. */
#include "arch/instruction.h"
#include "object/markers.h"
#include "resolve/resolver.h"

#include <inttypes.h>

/* The start of the instruction that holds an address, and of the next. */
static struct code_range instruction_around(const struct fetch_site *site)
{
    struct decoder decoder = {0};
    struct cursor code = object_bytes_at(site->object, site->code->address);
    struct code_range range = {site->code->address.value, site->code->address.value};
    while (range.end <= site->address && cursor_left(&code)) {
        unsigned length = instruction_decode(&decoder, code.at, cursor_left(&code)).length;
        cursor_take(&code, length);
        range = (struct code_range){range.end, range.end + length};
    }
    VECTOR_FREE(&decoder.entries);
    return range;
}

static struct resolved_point point_at(const struct fetch_site *site, const char *symbol)
{
    struct resolved_point point = {.address = FILE_ADDRESS(site->address), .symbol = symbol};
    const struct line_row *row =
        site->function ? unit_row_at(site->function->unit, site->address) : NULL;
    if (row) {
        point.file = row->file;
        point.line = row->line;
    }
    return point;
}

/* `base` is what the user counts from. */
static struct sonde_error *emit_instruction(struct resolver *resolver, struct fetch_site site,
                                            const char *symbol, uint64_t base)
{
    const struct probe *probe = resolver->probe;
    struct code_range around = instruction_around(&site);
    if (around.start != site.address)
        return error_hint(
            probe_error(probe, probe->place.number_span, "this is inside an instruction"),
            "The nearest ones start at 0x%" PRIx64 " and 0x%" PRIx64 ".", around.start - base,
            around.end - base);
    site.starts_frame = site.address == site.code->address.value;
    if (probe->place.trigger != TRIGGER_HIT && !site.starts_frame)
        return error_hint(probe_error(probe, probe->place.number_span,
                                      "%%return and %%call need the start of a function"),
                          "This one starts at 0x%" PRIx64 ".", site.code->address.value);
    resolver_describe_site(&site, NULL);
    resolver_emit(resolver, &(struct draft){point_at(&site, symbol), &site, .site_count = 1});
    return NULL;
}

static struct sonde_error *resolve_offset(struct resolver *resolver, struct function_match match)
{
    const struct place *place = &resolver->probe->place;
    uint64_t start = match.code->address.value;
    if (match.is_ifunc)
        return probe_error(resolver->probe, place->span,
                           "%s is an IFUNC, whose code is chosen at run time, so it has no offsets",
                           match.symbol);
    if (place->number >= match.code->size)
        return probe_error(resolver->probe, place->number_span,
                           "this offset is past the end of %s, which has %" PRIu32 " bytes",
                           match.symbol, match.code->size);
    return emit_instruction(resolver, resolver_site(resolver, start + place->number), match.symbol,
                            start);
}

struct sonde_error *resolve_instructions(struct resolver *resolver)
{
    const struct place *place = &resolver->probe->place;
    if (place->kind == PLACE_ADDRESS) {
        struct fetch_site site = resolver_site(resolver, place->number);
        if (site.code)
            return emit_instruction(resolver, site,
                                    object_function_name(resolver->object, site.code), 0);
        return error_hint(
            probe_error(resolver->probe, place->number_span, "no function of %s is at this address",
                        object_path(resolver->object)),
            "Give it as nm or objdump prints it, not as it is in the running process.");
    }
    SCOPED_FREE match_vector matches = {0};
    resolver_match_functions(resolver, &(instance_vector){0}, &matches);
    VECTOR_EACH (match, &matches) {
        if (match->is_clone && matches.count > 1)
            continue;
        struct sonde_error *error = resolve_offset(resolver, *match);
        if (error && !place->function.is_glob)
            return error;
        if (error)
            resolver_warn_of_omission(resolver,
                                      "%s: left out where that is not the start of an instruction",
                                      resolver->probe->text);
        sonde_error_free(error);
    }
    return NULL;
}

/* Definitions are written with - where a marker's name has __, as DTrace has it, or as it is. */
static bool marker_name_matches(const struct pattern *pattern, const char *name)
{
    SCOPED_BUFFER dashed = {0};
    for (const char *at = name; *at; at++) {
        bool is_dash = at[0] == '_' && at[1] == '_';
        buffer_byte(&dashed, is_dash ? '-' : (uint8_t)*at);
        at += is_dash;
    }
    return pattern_matches(pattern, name) || pattern_matches(pattern, buffer_string(&dashed));
}

static void emit_marker(struct resolver *resolver, const struct marker *markers, size_t count)
{
    SCOPED_FREE site_vector sites = {0};
    for (size_t i = 0; i < count; i++) {
        struct fetch_site site = resolver_site(resolver, markers[i].address.value);
        site.marker_arguments = markers[i].arguments;
        if (resolver_reads_values(resolver))
            resolver_describe_site(&site, NULL);
        if (site.code)
            VECTOR_PUSH(&sites, site);
    }
    if (!sites.count)
        return;
    struct draft draft = {
        point_at(sites.items, object_function_name(resolver->object, sites.items->code)),
        sites.items, sites.count,
        .name = pool_format(resolver->pool, "sdt_%s:%s", markers->provider, markers->name)};
    draft.point.semaphore = markers->semaphore;
    resolver_emit(resolver, &draft);
}

struct sonde_error *resolve_markers(struct resolver *resolver)
{
    const struct place *place = &resolver->probe->place;
    SCOPED_FREE marker_vector markers = {0};
    object_list_markers(resolver->object, &markers);
    for (size_t start = 0, end = 0; start < markers.count; start = end) {
        const struct marker *first = &markers.items[start];
        while (end < markers.count && strcmp(markers.items[end].provider, first->provider) == 0 &&
               strcmp(markers.items[end].name, first->name) == 0)
            end++;
        if (pattern_matches(&place->provider, first->provider) &&
            marker_name_matches(&place->marker, first->name))
            emit_marker(resolver, first, end - start);
    }
    return NULL;
}

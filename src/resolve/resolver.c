#include "resolve/resolver.h"
#include "base/demangle.h"

#include "fetch/compile/point.h"
#include "resolve/import_calls.h"
#include "spec/span.h"
#include "stream/names.h"

#include <inttypes.h>

void resolver_start(struct resolver *resolver, const struct resolve_request *request)
{
    *resolver = (struct resolver){request, request->probe, request->object, .pool = request->pool};
    for (const char *const *text = request->excludes; text && *text; text++) {
        const char *name = *text;
        const char *bang = strchr(name, '!');
        if (bang && !strstr(name, "operator!") && !memchr(name, '[', (size_t)(bang - name))) {
            struct pattern object = pattern_parse(resolver->pool, name, (size_t)(bang - name));
            if (!pattern_matches_object(&object, object_path(resolver->object)))
                continue;
            name = bang + 1;
        }
        struct pattern pattern = pattern_parse(resolver->pool, name, strlen(name));
        VECTOR_EXTEND(&resolver->exclusions, resolver->exclusions.count + 1);
        name_matcher_start(VECTOR_LAST(&resolver->exclusions), &pattern);
    }
}

void resolver_free(struct resolver *resolver)
{
    VECTOR_EACH (exclusion, &resolver->exclusions)
        name_matcher_free(exclusion);
    VECTOR_FREE(&resolver->exclusions);
    map_free(&resolver->types);
    sonde_error_free(resolver->first_failure);
}

static void warn(struct resolver *resolver, bool is_omission, const char *format, va_list arguments)
{
    SCOPED_FREE char *text = text_vformat(format, arguments);
    if (resolver->request->warn)
        resolver->request->warn(resolver->request->data, text, is_omission);
}

void resolver_warn(struct resolver *resolver, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn(resolver, false, format, arguments);
    va_end(arguments);
}

void resolver_warn_of_omission(struct resolver *resolver, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn(resolver, true, format, arguments);
    va_end(arguments);
}

bool resolver_reads_values(const struct resolver *resolver)
{
    const struct point_maker *maker = resolver->probe->maker;
    if (maker)
        return maker->needs_scopes(maker, resolver->object);
    return resolver->probe->argument_count || resolver->probe->condition ||
           resolver->request->inspect;
}

struct fetch_site resolver_site(const struct resolver *resolver, uint64_t address)
{
    return (struct fetch_site){resolver->object, resolver->pool, address,
                               .code = object_function_at(resolver->object, FILE_ADDRESS(address)),
                               .neighbours = resolver->request->neighbours};
}

void resolver_describe_site(struct fetch_site *site, const struct scope *frame)
{
    site->function = debug_function_at(object_debug_info(site->object), site->address);
    if (!site->function)
        return;
    if (site->starts_frame) {
        site->scope = frame ? frame : site->function->root;
        site->line = site->scope->line;
        return;
    }
    site->scope = scope_at(frame ? frame : site->function->root, site->address, frame != NULL);
    const struct line_row *row =
        site->line ? NULL : unit_row_at(site->function->unit, site->address);
    site->line = row ? row->line : site->line;
}

static bool is_excluded(struct resolver *resolver, const struct resolved_point *point)
{
    if (!resolver->exclusions.count)
        return false;
    SCOPED_FREE char *unnamed =
        point->symbol
            ? NULL
            : text_format("%s[+0x%" PRIx64 "]", path_file_name(object_path(resolver->object)),
                          point->address.value);
    VECTOR_EACH (exclusion, &resolver->exclusions) {
        const struct pattern *pattern = &exclusion->pattern;
        if (unnamed ? strcmp(pattern->text, unnamed) == 0 || pattern_matches(pattern, unnamed)
                    : name_matches(exclusion, point->symbol))
            return true;
        if (point->file && has_source_suffix(pattern->text, strlen(pattern->text)) &&
            pattern_matches_source(pattern, point->file))
            return true;
    }
    return false;
}

static const char *place_as_typed(struct resolver *resolver, uint32_t skipped)
{
    struct span span = resolver->probe->place.span;
    SCOPED_BUFFER text = {0};
    for (uint32_t i = skipped; i < span.length; i++)
        if (resolver->probe->text[span.start + i] != '"')
            buffer_byte(&text, (uint8_t)resolver->probe->text[span.start + i]);
    return pool_text(resolver->pool, buffer_string(&text), text.size);
}

/* A glob means something else in each object, so there the object is part of the name. */
static const char *place_with_object(struct resolver *resolver)
{
    const struct probe *probe = resolver->probe;
    const char *place = place_as_typed(resolver, 0);
    if (!probe->object.text || probe_is_plain(probe) || pattern_matches_everything(&probe->object))
        return place;
    return pool_format(resolver->pool, "%s!%s", path_file_name(probe->object.text), place);
}

static bool has_result_as_key(const struct probe *probe)
{
    for (size_t i = 0; i < probe->argument_count; i++)
        if (strcmp(probe->arguments[i].name, SPAN_KEY) == 0)
            return probe->arguments[i].expression->kind == EXPRESSION_RETVAL;
    return false;
}

static struct event_type name_event(struct resolver *resolver, const char *own_name)
{
    static const char *const triggers[] = {"", "%return", "%call"};
    const struct probe *probe = resolver->probe;
    const struct place *place = &probe->place;
    struct event_type type = {.name = probe->event ? probe->event : own_name,
                              .label = probe->label,
                              .has_condition = probe->condition != NULL,
                              .has_result_as_key = has_result_as_key(probe),
                              .span_side = probe->span_side,
                              .role = place->trigger == TRIGGER_CALL ? ROLE_CALL : ROLE_PLAIN};
    if (type.name)
        return type;
    bool is_one_line = place->kind == PLACE_SOURCE_LINE && !place->source.is_glob;
    if (place->kind == PLACE_FUNCTION &&
        (place->function.is_glob || !place->source.text || place->is_import)) {
        type.naming = NAMING_BY_SYMBOL;
        type.name = triggers[place->trigger];
    } else if (place->function.is_glob) {
        type.naming = NAMING_BY_SYMBOL;
        type.name = place_as_typed(resolver, place->function.span.length);
    } else if (!place->function.text && place->source.text && !is_one_line) {
        type.naming = NAMING_BY_LINE;
        type.name = "";
    } else {
        type.name = place_as_typed(resolver, 0);
    }
    if (type.naming != NAMING_FIXED)
        type.place = place_with_object(resolver);
    return type;
}

static bool is_same_type(const struct event_type *a, const struct event_type *b)
{
    if (strcmp(a->name, b->name) != 0 || a->field_count != b->field_count)
        return false;
    for (uint32_t i = 0; i < a->field_count; i++)
        if (strcmp(a->field_names[i], b->field_names[i]) != 0)
            return false;
    return true;
}

static const struct event_type *intern_type(struct resolver *resolver, const char *own_name,
                                            const struct compiled_point *compiled)
{
    bool is_plain = !own_name && !compiled->field_count;
    if (is_plain && resolver->plain_type)
        return resolver->plain_type;
    struct event_type type = name_event(resolver, own_name);
    type.field_names = compiled->field_names;
    type.field_count = compiled->field_count;
    uint64_t key = hash_bytes(type.name, strlen(type.name));
    for (uint32_t i = 0; i < type.field_count; i++)
        key = hash_number(key) ^ hash_bytes(type.field_names[i], strlen(type.field_names[i]));
    const struct event_type *known = map_get_pointer(&resolver->types, key);
    if (!known || !is_same_type(known, &type)) {
        known = pool_copy(resolver->pool, &type, sizeof type);
        map_put_pointer(&resolver->types, key, known);
    }
    resolver->plain_type = is_plain ? known : resolver->plain_type;
    return known;
}

static void warn_of_losses(struct resolver *resolver, const struct draft *draft,
                           const struct compiled_point *compiled)
{
    const struct probe *probe = resolver->probe;
    if (compiled->undecided_count)
        resolver_warn_of_omission(
            resolver,
            "%s: the condition needs a value that is optimized out in some copies of this "
            "code, which therefore never fire",
            probe->text);
    if (compiled->keeps_across_threads)
        resolver_warn(resolver,
                      "%s: this uses a value from the function's entry, which is missing or an "
                      "earlier call's if the goroutine has moved to another thread since",
                      probe->text);
    if (compiled->counted_registers)
        resolver_warn(resolver,
                      "%s: without the function's types, $argN and $retN are Go's Nth integer "
                      "register, and $retval is unknown. A string or an error takes two registers, "
                      "a slice three, and a float none",
                      probe->text);
    if (compiled->guessed_string)
        resolver_warn(resolver,
                      "%s: without debug information, a variable of 8 bytes is taken for a pointer "
                      "if it looks like one; +0(NAME):string always follows it, and @NAME:string "
                      "never does",
                      probe->text);
    if (compiled->lost_field && probe_is_plain(probe) && probe->place.kind != PLACE_EVERY_LINE &&
        !draft->point.is_ifunc)
        resolver_warn(resolver, "%s: %s is not available there; `sonde probe -V` shows what is",
                      probe->text, compiled->lost_field);
}

/* Gives the reason to skip the point, or NULL. */
static const char *compile_values(struct resolver *resolver, const struct draft *draft,
                                  struct compiled_point *compiled)
{
    const struct point_maker *maker = resolver->probe->maker;
    struct point_draft own = {draft->sites, draft->site_count, draft->point.symbol, draft->name};
    struct sonde_error *error =
        maker ? maker->make(maker, &own, compiled)
              : compile_point(resolver->probe, draft->sites, draft->site_count,
                              resolver->request->counts_suffice, compiled);
    if (!error) {
        resolver->compiled_count++;
        warn_of_losses(resolver, draft, compiled);
        return NULL;
    }
    *compiled = (struct compiled_point){0};
    const char *message = sonde_error_message(error);
    message +=
        resolver->probe->origin && !maker ? strlen(resolver->probe->origin) + strlen(": ") : 0;
    const char *reason = pool_text(resolver->pool, message, strcspn(message, "\n"));
    resolver->first_failure = error_first(resolver->first_failure, error);
    return reason;
}

static struct resolved_site finish_site(const struct fetch_site *site,
                                        const struct fetch_program *program)
{
    bool is_entry = site->starts_frame && site->address == site->code->address.value;
    return (struct resolved_site){FILE_ADDRESS(site->address), site->code,
                                  is_entry ? SITE_ENTRY : SITE_INSTRUCTION, .program = program};
}

static size_t list_sites(struct resolver *resolver, const struct draft *draft,
                         const struct compiled_point *compiled, struct resolved_site *sites)
{
    size_t count = 0;
    for (size_t i = 0; i < draft->site_count; i++)
        sites[count++] =
            finish_site(&draft->sites[i], compiled->programs ? compiled->programs[i] : NULL);
    for (size_t i = 0; i < compiled->keeper_count; i++) {
        struct fetch_site entry = resolver_site(resolver, compiled->keepers[i].address);
        if (entry.code)
            sites[count++] =
                (struct resolved_site){FILE_ADDRESS(entry.address), entry.code, SITE_ENTRY, true,
                                       .program = compiled->keepers[i].program};
    }
    return count;
}

static size_t list_import_sites(const struct import *import, const struct compiled_point *compiled,
                                struct resolved_site *sites)
{
    VECTOR_EACH (call, &import->calls)
        *sites++ =
            (struct resolved_site){call->address, call->function, SITE_INSTRUCTION,
                                   .program = compiled->programs ? compiled->programs[0] : NULL,
                                   .import_slot = call->slot};
    return import->calls.count;
}

/* glibc has one implementation for these two, which their symbols do not show. */
static const char *ifunc_twin(struct object *object, const char *name)
{
    if (!name || !object_find_symbol(object, "gnu_get_libc_version"))
        return NULL;
    return !strcmp(name, "memcpy") ? "memmove" : !strcmp(name, "memmove") ? "memcpy" : NULL;
}

static bool shares_code(struct resolver *resolver, const struct draft *draft)
{
    const char *one = draft->point.symbol;
    const char *other = draft->point.is_ifunc ? ifunc_twin(resolver->object, one) : NULL;
    for (size_t i = 0; !other && i < draft->site_count; i++) {
        const struct function *code = draft->sites[i].code;
        other = code ? function_folded_with(resolver->object, code) : NULL;
        one = other ? object_function_name(resolver->object, code) : one;
    }
    /* A glob finds a few in any large library, and most never run. */
    if (other && !resolver->request->inspect && !resolver->has_warned_of_sharing &&
        !resolver->probe->place.function.is_glob) {
        resolver->has_warned_of_sharing = true;
        SCOPED_BUFFER first = {0};
        SCOPED_BUFFER second = {0};
        resolver_warn(
            resolver,
            "%s and %s are the same code, so a probe fires for both; such counts are marked ~",
            demangle(one, &first), demangle(other, &second));
    }
    return other;
}

void resolver_emit(struct resolver *resolver, const struct draft *draft)
{
    const struct resolve_request *request = resolver->request;
    struct resolved_point point = draft->point;
    struct compiled_point compiled = {0};
    resolver->found = true;
    if (is_excluded(resolver, &point) ||
        (draft->import &&
         is_excluded(resolver, &(struct resolved_point){.symbol = draft->import->name})))
        return;
    if (!point.skip_reason && (resolver->probe->maker || resolver_reads_values(resolver) ||
                               resolver->probe->place.kind == PLACE_MARKER))
        point.skip_reason = compile_values(resolver, draft, &compiled);

    /* There may be millions of points with one site, so those allocate nothing. */
    struct resolved_site only;
    size_t room =
        draft->import ? draft->import->calls.count : draft->site_count + compiled.keeper_count;
    SCOPED_FREE struct resolved_site *several =
        room > 1 ? NEW_ARRAY(struct resolved_site, room) : NULL;
    struct resolved_site *sites = several ? several : &only;
    point.site_count = draft->import ? list_import_sites(draft->import, &compiled, sites)
                                     : list_sites(resolver, draft, &compiled, sites);
    point.sites = sites;
    point.trigger = resolver->probe->place.trigger;
    point.type = intern_type(resolver, draft->name, &compiled);
    point.exit_program = compiled.exit_program;
    if (point.is_approximate && !draft->import && !request->inspect &&
        !resolver->has_warned_of_approximation) {
        resolver->has_warned_of_approximation = true;
        resolver_warn(resolver,
                      "counts marked ~ are approximate: the compiler has moved, merged or "
                      "unrolled their code. A build with -O0 gives exact ones");
    }
    point.is_approximate |= !draft->import && shares_code(resolver, draft);
    if (request->inspect)
        request->inspect(request->data, &point, draft->sites, draft->site_count);
    else
        request->visit(request->data, &point);
}

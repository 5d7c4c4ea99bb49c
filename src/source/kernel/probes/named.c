#include "source/kernel/probes/named.h"

#include "source/kernel/features/features.h"
#include "source/kernel/probes/typed_fetch.h"
#include "source/kernel/system/dynamic.h"

#include <inttypes.h>

struct resolving {
    struct named_sites *sites;
    const struct probe *probe;
    const struct host *host;
    struct sonde_error *error;
};

static const char *keep(struct named_sites *sites, struct buffer *text)
{
    const char *kept = pool_text(&sites->pool, buffer_string(text), text->size);
    text->size = 0;
    return kept;
}

static const char *keep_text(struct named_sites *sites, const char *text)
{
    return text ? pool_text(&sites->pool, text, strlen(text)) : NULL;
}

/* As perf names them. */
static void name_event(const struct probe *probe, const struct resolved_point *point,
                       struct buffer *out)
{
    enum place_kind kind = probe->place.kind;
    if (probe->event) {
        buffer_text(out, probe->event);
        return;
    }
    append_identifier(out, point->symbol ? point->symbol : "probe");
    if (kind == PLACE_FUNCTION_LINE)
        buffer_format(out, "_L%" PRIu64, probe->place.number);
    else if (kind == PLACE_SOURCE_LINE || kind == PLACE_EVERY_LINE || kind == PLACE_TEXT)
        buffer_format(out, "_L%" PRIu32, point->line);
    if (point->trigger == TRIGGER_RETURN)
        buffer_text(out, "__return");
}

static void describe_place(struct object *object, struct file_address address, struct buffer *out)
{
    const struct function *function = object_function_at(object, address);
    const char *name = function ? object_function_name(object, function) : NULL;
    if (name)
        buffer_format(out, "%s+%" PRIu64, name, address.value - function->address.value);
    else
        buffer_format(out, "0x%" PRIx64, address.value);
}

static void warn_of_long_strings(struct named_sites *sites, const struct named_site *site)
{
    size_t strings = 0;
    for (const char *at = site->arguments; (at = strstr(at, ":string")); at++)
        strings++;
    if (!dynamic_may_outgrow_record(strings))
        return;
    const char *text = pool_format(&sites->pool,
                                   "the kernel drops a hit of %s whose strings are too long for "
                                   "a record; only a probe given to a run with -P counts those",
                                   site->event);
    if (!sites->warnings.count || strcmp(*VECTOR_LAST(&sites->warnings), text) != 0)
        VECTOR_PUSH(&sites->warnings, text);
}

static struct sonde_error *add_site(struct resolving *resolving, const struct resolved_point *point,
                                    const struct resolved_site *resolved)
{
    struct named_sites *sites = resolving->sites;
    const struct probe *probe = resolving->probe;
    struct named_site site = {
        .group = probe->group ? probe->group : DEFAULT_KERNEL_GROUP,
        .file = keep_text(sites, point->file),
        .line = point->line,
        .address = resolved->address,
        .at_return = point->trigger == TRIGGER_RETURN,
        .may_be_refused = !probe_is_plain(probe),
    };
    SCOPED_BUFFER text = {0};
    name_event(probe, point, &text);
    site.event = keep(sites, &text);
    describe_place(resolving->host->object, resolved->address, &text);
    site.place = keep(sites, &text);
    struct fetch_place where = {
        .host = resolving->host, .address = resolved->address, .pool = &sites->pool};
    TRY(typed_fetch_arguments(&where, point, resolved, &text));
    site.arguments = keep(sites, &text);
    warn_of_long_strings(sites, &site);

    buffer_format(&text, "%s:%s/%s ", site.at_return ? "r" MOST_OPEN_CALLS : "p", site.group,
                  site.event);
    if (!host_name_code(resolving->host, resolved->address, &text))
        return error_new("the kernel has no name for %s", site.place);
    buffer_format(&text, "%s%s", *site.arguments ? " " : "", site.arguments);
    site.definition = keep(sites, &text);
    VECTOR_PUSH(sites, site);
    return NULL;
}

static void add_warning(void *data, const char *text, bool is_omission)
{
    (void)is_omission;
    struct named_sites *sites = ((struct resolving *)data)->sites;
    VECTOR_PUSH(&sites->warnings, keep_text(sites, text));
}

static void visit_point(void *data, const struct resolved_point *point)
{
    struct resolving *resolving = data;
    if (point->skip_reason) {
        SCOPED_FREE char *text = text_format(
            "%s is left out: %s", point->symbol ? point->symbol : "a point", point->skip_reason);
        add_warning(data, text, false);
        return;
    }
    for (size_t i = 0; i < point->site_count && !resolving->error; i++) {
        if (!point->sites[i].is_silent || point->trigger != TRIGGER_HIT)
            resolving->error = add_site(resolving, point, &point->sites[i]);
    }
}

static void notice_host(void *data, const struct host *host)
{
    ((struct resolving *)data)->host = host;
}

struct sonde_error *named_sites_resolve(struct named_sites *sites, struct hosts *hosts,
                                        const struct probe *probe)
{
    if (probe->place.trigger == TRIGGER_CALL)
        return error_hint(
            probe_error(probe, probe->place.span, "a named kernel probe cannot be a pair"),
            "Give it to a run instead, as -P 'kernel!FUNC%%call'.");
    if (probe->condition)
        return error_hint(probe_error(probe, probe->condition->span,
                                      "a named kernel probe cannot have a condition"),
                          "Give --filter after its -e, or give the whole probe to a run with -P.");
    struct resolving resolving = {.sites = sites, .probe = probe};
    struct resolve_request request = {.probe = probe,
                                      .pool = &sites->pool,
                                      .visit = visit_point,
                                      .warn = add_warning,
                                      .data = &resolving};
    struct sonde_error *error = hosts_resolve_in_kernel(hosts, &request, notice_host);
    return error_first(error_prefix(resolving.error, "%s", probe->text), error);
}

struct finding {
    struct named_sites *sites;
    const char *glob;
    struct kernel_symbols *symbols;
};

/* An offset from _text says nothing to a reader. */
static void explain_place(struct kernel_symbols *symbols, const char *place, struct buffer *out)
{
    static const char prefix[] = "_text+";
    const struct kernel_symbol *text =
        strncmp(place, prefix, strlen(prefix)) == 0 ? kernel_symbol_named(symbols, "_text") : NULL;
    uint64_t address =
        text && text->address ? text->address + strtoull(place + strlen(prefix), NULL, 0) : 0;
    const struct kernel_symbol *symbol = address ? kernel_symbol_at(symbols, address) : NULL;
    if (symbol)
        buffer_format(out, "%s+%" PRIu64, symbol->name, address - symbol->address);
    else
        buffer_text(out, place);
}

static struct sonde_error *add_if_matching(void *data, const struct dynamic_probe *probe)
{
    const struct finding *finding = data;
    struct named_sites *sites = finding->sites;
    SCOPED_FREE char *name = text_format("%s:%s", probe->group, probe->event);
    if (dynamic_group_is_of_a_run(probe->group) ||
        !glob_matches(finding->glob, strchr(finding->glob, ':') ? name : probe->event))
        return NULL;
    struct named_site site = {
        .group = keep_text(sites, probe->group),
        .event = keep_text(sites, probe->event),
        .arguments = keep_text(sites, probe->arguments),
        .at_return = probe->at_return,
    };
    SCOPED_BUFFER text = {0};
    explain_place(finding->symbols, probe->place, &text);
    site.place = keep(sites, &text);
    buffer_format(&text, "%s:%s/%s %s%s%s", probe->at_return ? "r" : "p", probe->group,
                  probe->event, probe->place, *probe->arguments ? " " : "", probe->arguments);
    site.definition = keep(sites, &text);
    VECTOR_PUSH(sites, site);
    return NULL;
}

struct sonde_error *named_sites_find(struct named_sites *sites, const char *glob)
{
    dynamic_clear_stale();
    struct finding finding = {sites, glob, kernel_symbols_new(NULL)};
    struct sonde_error *error = dynamic_each(KPROBES, add_if_matching, &finding);
    kernel_symbols_free(finding.symbols);
    return error;
}

struct sonde_error *named_sites_remove(const struct named_sites *sites)
{
    VECTOR_EACH (site, sites)
        TRY(dynamic_remove(KPROBES, site->group, site->event));
    return NULL;
}

/* The kernel would quietly make a second definition of a name into one more of its sites. */
static struct sonde_error *check_name(void *data, const struct dynamic_probe *probe)
{
    const struct named_sites *sites = data;
    VECTOR_EACH (site, sites) {
        if (strcmp(site->group, probe->group) == 0 && strcmp(site->event, probe->event) == 0)
            return error_hint(
                error_new("there is already an event %s:%s", site->group, site->event),
                "Delete it with `sonde probe -d %s:%s`, or choose another name.", site->group,
                site->event);
    }
    return NULL;
}

struct sonde_error *named_sites_add(struct named_sites *sites, bool replace)
{
    TRY(feature_check(FEATURE_KPROBES));
    dynamic_clear_stale();
    TRY(replace ? named_sites_remove(sites) : dynamic_each(KPROBES, check_name, sites));
    size_t added = 0;
    for (size_t i = 0; i < sites->count; i++) {
        struct named_site site = sites->items[i];
        struct sonde_error *error =
            error_prefix(dynamic_add(KPROBES, site.definition), "cannot probe %s", site.place);
        if (error && !site.may_be_refused) {
            sites->count = added;
            return error_first(error, named_sites_remove(sites));
        }
        if (error)
            VECTOR_PUSH(&sites->warnings, keep_text(sites, sonde_error_message(error)));
        else
            sites->items[added++] = site;
        sonde_error_free(error);
    }
    sites->count = added;
    return added ? NULL : error_new("none of these places can be probed");
}

void named_sites_free(struct named_sites *sites)
{
    VECTOR_FREE(sites);
    VECTOR_FREE(&sites->warnings);
    pool_free(&sites->pool);
}

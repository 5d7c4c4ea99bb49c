/* probe -P, -l and -d: the probes that are kept under names. */
#include "explore/explorer.h"
#include "spec/saved.h"
#include "stream/names.h"

#include <ctype.h>
#include <inttypes.h>

struct store {
    int lock;
    struct probe_list saved;
};

static void store_close(struct store *store)
{
    cleanup_fd(&store->lock);
    probe_list_free(&store->saved);
}

#define SCOPED_STORE SCOPED(store_close) struct store

static struct sonde_error *store_open(const struct explorer *explorer, struct store *store)
{
    if (!explorer->options.dry_run)
        TRY(saved_probes_lock(&store->lock));
    return saved_probes_read(&store->saved);
}

static struct sonde_error *store_commit(const struct explorer *explorer, const struct store *store)
{
    return explorer->options.dry_run
               ? NULL
               : saved_probes_write(store->saved.probes.items, store->saved.probes.count);
}

static void append_as_name(struct buffer *out, const char *text, size_t length)
{
    if (!out->size && !isalpha((unsigned char)text[0]))
        buffer_byte(out, '_');
    for (size_t i = 0; i < length; i++) {
        bool is_plain = isalnum((unsigned char)text[i]) || text[i] == '_';
        if (is_plain || (out->size && out->data[out->size - 1] != '_'))
            buffer_byte(out, is_plain ? (uint8_t)text[i] : '_');
    }
}

/* As perf names them: probe_libc:malloc, probe_libc:malloc__return, probe_app:parse_L3. */
static void write_default_event(const struct place *place, struct buffer *out)
{
    static const char *const triggers[] = {"", "__return", "__call"};
    const char *name = place->function.text ? place->function.text
                       : place->source.text ? path_file_name(place->source.text)
                                            : place->marker.text;
    if (name)
        append_as_name(out, name, strlen(name));
    if (place->kind == PLACE_FUNCTION_LINE || place->kind == PLACE_SOURCE_LINE)
        buffer_format(out, "_L%" PRIu64, place->number);
    else if (place->kind == PLACE_OFFSET || place->kind == PLACE_ADDRESS)
        buffer_format(out, "%s_%" PRIx64, name ? "" : "abs", place->number);
    buffer_text(out, triggers[place->trigger]);
}

static void write_name(const struct explorer *explorer, const struct probe *probe,
                       struct buffer *out)
{
    const char *file = path_file_name(object_path(explorer->host->object));
    buffer_text(out, probe->group ? probe->group : "probe_");
    if (!probe->group)
        append_as_name(out, file, strcspn(file, ".-"));
    SCOPED_BUFFER event = {0};
    if (!probe->event)
        write_default_event(&probe->place, &event);
    buffer_format(out, ":%s", probe->event ? probe->event : buffer_string(&event));
}

struct tally {
    size_t points;
    struct buffer first; /* where the first is */
};

static void count_point(void *data, const struct resolved_point *point)
{
    struct explorer *explorer = data;
    struct tally *tally = explorer->data;
    if (tally->points++)
        return;
    explorer_name_site(explorer, point->address, &tally->first);
    if (point->file)
        buffer_format(&tally->first, ", %s:%" PRIu32, point->file, point->line);
}

static void print_json(struct explorer *explorer, const char *type, const struct probe *probe)
{
    struct buffer *out = &explorer->printer.text;
    json_open_line(out, type);
    json_string(out, "event", pool_format(&explorer->pool, "%s:%s", probe->group, probe->event));
    json_string(out, "definition", probe->text);
    json_close_line(out);
    printer_end_line(&explorer->printer);
}

/* Takes out those that have a name. Gives the last of them, or NULL. */
static const struct probe *remove_named(struct probe_list *list, const char *glob)
{
    const struct probe *removed = NULL;
    size_t kept = 0;
    VECTOR_EACH (probe, &list->probes) {
        if (probe_has_name(*probe, glob))
            removed = *probe;
        else
            list->probes.items[kept++] = *probe;
    }
    list->probes.count = kept;
    return removed;
}

/* `notice` is what to tell the user once all of them are kept. */
static struct sonde_error *add_one(struct explorer *explorer, const struct probe *probe,
                                   struct probe_list *saved, const char **notice)
{
    struct tally tally = {0};
    explorer->data = &tally;
    struct sonde_error *error = explorer_resolve(explorer, probe, count_point, NULL);
    explorer->data = NULL;
    SCOPED_BUFFER first = tally.first;
    TRY(error);

    SCOPED_BUFFER text = {0};
    write_name(explorer, probe, &text);
    SCOPED_FREE char *name = text_copy(buffer_string(&text));
    buffer_byte(&text, '=');
    explorer_write_probe(explorer, probe, &text);
    const struct probe *old = remove_named(saved, name);
    if (old && !explorer->options.force && strcmp(old->text, buffer_string(&text)) != 0)
        return error_hint(error_new("there is already a probe named %s: %s", name, old->text),
                          "Give this one another name with EVENT=, or replace that one with -f.");
    if (tally.points > 1)
        buffer_format(&first, ", and %zu more point%s", tally.points - 1,
                      tally.points > 2 ? "s" : "");
    *notice =
        pool_format(&explorer->pool, "Adding new event: %s (at %s)", name, buffer_string(&first));
    return probe_list_add(saved, buffer_string(&text), NULL);
}

struct sonde_error *named_probes_add(struct explorer *explorer)
{
    TRY(explorer_read_definitions(explorer,
                                  "probe needs something to do: -F, -L, -V, -D, -P, -l or -d"));
    TRY(kernel_probes_add(explorer));
    if (!explorer->probes.probes.count)
        return NULL;
    SCOPED_STORE store = {.lock = -1};
    TRY(store_open(explorer, &store));
    size_t count = explorer->probes.probes.count;
    SCOPED_FREE const char **notices = NEW_ARRAY(const char *, count);
    SCOPED_FREE const struct probe **added = NEW_ARRAY(const struct probe *, count);
    for (size_t i = 0; i < count; i++) {
        TRY(add_one(explorer, explorer->probes.probes.items[i], &store.saved, &notices[i]));
        added[i] = *VECTOR_LAST(&store.saved.probes);
    }
    TRY(store_commit(explorer, &store));
    for (size_t i = 0; i < count; i++) {
        if (explorer->options.json)
            print_json(explorer, "added", added[i]);
        else
            printer_line(&explorer->printer, STYLE_PLAIN, "%s", notices[i]);
    }
    if (!explorer->options.json && !explorer->options.dry_run)
        printer_line(&explorer->printer, STYLE_FAINT,
                     "Use it as in: sonde trace -e %s:%s -- COMMAND", added[0]->group,
                     added[0]->event);
    return NULL;
}

static bool is_named_by(const struct probe *probe, const char *const *globs)
{
    for (; *globs; globs++)
        if (probe_has_name(probe, *globs))
            return true;
    return false;
}

struct sonde_error *named_probes_list(struct explorer *explorer)
{
    const char *const *globs = explorer->options.words;
    TRY(saved_probes_read(&explorer->probes));
    kernel_probes_list(explorer);
    VECTOR_EACH (probe, &explorer->probes.probes) {
        if (*globs && !is_named_by(*probe, globs))
            continue;
        if (explorer->options.json)
            print_json(explorer, "probe", *probe);
        else
            explorer_print_definition(explorer, (*probe)->text);
    }
    return NULL;
}

struct sonde_error *named_probes_delete(struct explorer *explorer)
{
    const char *const *globs = explorer->options.words;
    if (!*globs)
        return error_new("-d needs the name of a probe, or a glob");
    SCOPED_STORE store = {.lock = -1};
    TRY(store_open(explorer, &store));
    SCOPED_VECTOR(const struct probe *) removed = {0};
    VECTOR_EACH (probe, &store.saved.probes)
        if (is_named_by(*probe, globs))
            VECTOR_PUSH(&removed, *probe);
    for (const char *const *glob = globs; *glob; glob++) {
        bool in_kernel;
        TRY(kernel_probes_delete(explorer, *glob, &in_kernel));
        if (!remove_named(&store.saved, *glob) && !in_kernel && !strpbrk(*glob, "*?["))
            return error_hint(error_new("there is no probe named %s", *glob),
                              "`sonde probe -l` lists them.");
    }
    TRY(store_commit(explorer, &store));
    VECTOR_EACH (probe, &removed) {
        if (explorer->options.json)
            print_json(explorer, "removed", *probe);
        else
            printer_line(&explorer->printer, STYLE_PLAIN, "Removed event: %s:%s", (*probe)->group,
                         (*probe)->event);
    }
    return NULL;
}

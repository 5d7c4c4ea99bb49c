/* probe -F. */
#include "base/demangle.h"
#include "base/sort.h"
#include "explore/explorer.h"
#include "resolve/names.h"

struct entry {
    const char *name;
    const char *symbol; /* as the object has it, or NULL */
    const char *object;
    struct file_address address;
    uint32_t size;
    bool is_marker;
};

struct listing {
    const struct probe *probe;
    struct name_matcher matcher;
    VECTOR(struct entry) entries;
};

static void add_symbol(struct explorer *explorer, const struct symbol *symbol,
                       const struct function *function)
{
    struct listing *listing = explorer->data;
    SCOPED_BUFFER scratch = {0};
    const char *name =
        explorer->options.no_demangle ? symbol->name : demangle(symbol->name, &scratch);
    if (name != symbol->name)
        name = pool_text(&explorer->pool, name, scratch.size);
    VECTOR_PUSH(&listing->entries,
                (struct entry){name, symbol->name, object_path(explorer->host->object),
                               function->address, .size = function->size});
}

/* Each of a function's names is listed, since any of them may be what somebody looks for. */
static void add_point(void *data, const struct resolved_point *point)
{
    struct explorer *explorer = data;
    struct listing *listing = explorer->data;
    struct object *object = explorer->host->object;
    if (!point->site_count)
        return;
    const struct function *function = point->sites->function;
    size_t before = listing->entries.count;
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    bool is_marker = listing->probe->place.kind == PLACE_MARKER;
    for (size_t i = count_keys_up_to(symbols, count, sizeof *symbols, point->address.value);
         !is_marker && i-- > 0 && symbols[i].address.value == point->address.value;)
        if (symbols[i].kind <= SYMBOL_IFUNC && name_matches(&listing->matcher, symbols[i].name))
            add_symbol(explorer, &symbols[i], function);
    if (listing->entries.count > before ||
        (!point->symbol && !is_marker && !explorer->options.unnamed))
        return;

    SCOPED_BUFFER name = {0};
    SCOPED_BUFFER scratch = {0};
    if (is_marker || point->symbol)
        buffer_text(&name, is_marker ? point->type->name : demangle(point->symbol, &scratch));
    else
        explorer_name_site(explorer, point->address, &name);
    VECTOR_PUSH(&listing->entries,
                (struct entry){pool_text(&explorer->pool, buffer_string(&name), name.size), NULL,
                               object_path(object), point->address,
                               listing->probe->place.is_import ? 0 : function->size, is_marker});
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->address.value, b->address.value);
}

static void print_entry(struct explorer *explorer, const struct entry *entry)
{
    struct buffer *out = &explorer->printer.text;
    if (!explorer->options.json) {
        text_append_safe(out, entry->name);
    } else {
        json_open_line(out, entry->is_marker ? "marker" : "function");
        json_string(out, entry->is_marker ? "event" : "symbol", entry->name);
        if (entry->symbol && entry->symbol != entry->name)
            json_string(out, "mangled", entry->symbol);
        json_string(out, "object", entry->object);
        json_hex(out, "address", entry->address.value);
        if (!entry->is_marker)
            json_unsigned(out, "size", entry->size);
        json_close_line(out);
    }
    printer_end_line(&explorer->printer);
}

static struct sonde_error *collect(struct explorer *explorer, const char *word)
{
    struct listing *listing = explorer->data;
    bool is_provider =
        strncmp(word, "sdt_", 4) == 0 && !strchr(word, ':') && word[strlen(word) - 1] == '*';
    SCOPED_FREE char *definition = text_format("%s%s", word, is_provider ? ":*" : "");
    TRY(probe_list_add(&explorer->probes, definition, NULL));
    const struct probe *probe = listing->probe = *VECTOR_LAST(&explorer->probes.probes);
    if (probe->place.kind != PLACE_FUNCTION && probe->place.kind != PLACE_MARKER)
        return probe_error(probe, probe->place.span, "-F takes the name of a function, or a glob");
    name_matcher_start(&listing->matcher,
                       probe->place.function.text ? &probe->place.function : &probe->place.marker);
    struct sonde_error *error = explorer_resolve(explorer, probe, add_point, NULL);
    name_matcher_free(&listing->matcher);
    return error;
}

struct sonde_error *explore_functions(struct explorer *explorer)
{
    /* A lone * would give the resolvers of IFUNCs rather than their names. */
    static const char *const everything[] = {"?*", NULL};
    struct listing listing = {0};
    struct sonde_error *error = NULL;
    explorer->data = &listing;
    const char *const *words = explorer->options.words;
    if (!words[0] || (strcmp(words[0], "*") == 0 && !words[1]))
        words = everything;
    if (words == everything && explorer->options.unnamed)
        error = collect(explorer, "*");
    for (const char *const *word = words; *word && !error; word++)
        error = collect(explorer, *word);
    if (error && words == everything && explorer->host) {
        sonde_error_free(error);
        error = listing.entries.count
                    ? NULL
                    : error_hint(error_new("%s has no symbols for its functions",
                                           object_path(explorer->host->object)),
                                 "--all lists them by address, and the probe '*' covers them.");
    }
    VECTOR_SORT(&listing.entries, compare_entries);
    VECTOR_EACH (entry, &listing.entries) {
        bool repeats = entry > listing.entries.items &&
                       (explorer->options.json ? compare_entries(entry - 1, entry)
                                               : strcmp(entry[-1].name, entry->name)) == 0;
        if (!error && !repeats)
            print_entry(explorer, entry);
    }
    VECTOR_FREE(&listing.entries);
    explorer->data = NULL;
    return error;
}

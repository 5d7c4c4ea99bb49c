#include "base/json.h"
#include "base/sized.h"
#include "output/table.h"
#include "source/kernel/collect/call_strings.h"
#include "source/kernel/events/offers.h"
#include "source/kernel/features/features.h"
#include "source/kernel/system/dynamic.h"
#include "spec/saved.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sonde/machine.h>

struct listing {
    struct sonde_list_options options;
    struct printer printer;
    struct table table;
    size_t shown;
};

static bool name_matches(const char *pattern, const char *name)
{
    if (!name)
        return false;
    if (!strpbrk(pattern, "*?["))
        return strstr(name, pattern) != NULL;
    const char *colon = strchr(name, ':');
    return fnmatch(pattern, name, 0) == 0 || (colon && fnmatch(pattern, colon + 1, 0) == 0);
}

/* perf's abbreviations work too. */
static bool kind_matches(const char *pattern, const char *kind)
{
    const char *meant = strcmp(pattern, "sw") == 0   ? "software"
                        : strcmp(pattern, "hw") == 0 ? "hardware"
                                                     : pattern;
    return strcmp(meant, kind) == 0;
}

static bool is_wanted(const struct listing *listing, const struct offer *offer)
{
    const char *const *patterns = listing->options.patterns;
    for (const char *const *each = patterns; each && *each; each++) {
        bool is_abbreviation = strcmp(*each, "sw") == 0 || strcmp(*each, "hw") == 0;
        if (kind_matches(*each, offer->kind) ||
            (!is_abbreviation &&
             (name_matches(*each, offer->name) || name_matches(*each, offer->alias))))
            return true;
    }
    return !patterns || !*patterns;
}

static void print_json(struct listing *listing, const struct offer *offer,
                       const field_name_list *fields)
{
    struct buffer *text = &listing->printer.text;
    json_open_line(text, "offer");
    json_string(text, "event", offer->name);
    json_string(text, "kind", offer->kind);
    if (offer->alias)
        json_string(text, "alias", offer->alias);
    if (offer->note)
        json_string(text, "note", offer->note);
    if (fields) {
        json_open_array(text, "fields");
        VECTOR_EACH (name, fields)
            json_string(text, NULL, *name);
        json_close_array(text);
    }
    json_close_line(text);
    printer_end_line(&listing->printer);
}

static void print_row(struct listing *listing, const struct offer *offer,
                      const field_name_list *fields)
{
    SCOPED_BUFFER note = {0};
    if (offer->alias)
        buffer_format(&note, "or %s", offer->alias);
    if (offer->note)
        buffer_text(&note, offer->note);
    for (size_t i = 0; fields && i < fields->count; i++)
        buffer_format(&note, "%s%s", i ? " " : "", fields->items[i]);
    table_cell(&listing->table, offer->name);
    table_cell(&listing->table, offer->kind);
    table_cell(&listing->table, buffer_string(&note));
}

static void print_offer(void *data, const struct offer *offer)
{
    struct listing *listing = data;
    if (!is_wanted(listing, offer))
        return;
    listing->shown++;
    SCOPED(event_list_free) struct event_list events = {0};
    if (listing->options.details && offer->has_format)
        sonde_error_free(event_list_parse(&events, offer->name, NULL));
    const struct tracepoint_format *format = events.count ? events.items[0].format : NULL;
    SCOPED_FREE field_name_list fields = {0};
    if (format)
        call_strings_list_fields(format, &events.pool, &fields);
    (listing->options.json ? print_json : print_row)(listing, offer, format ? &fields : NULL);
}

static void note_if_missing(struct listing *listing, enum feature feature, const char *what)
{
    struct sonde_error *error = feature_check(feature);
    if (!error)
        return;
    const char *message = sonde_error_message(error);
    printer_line(&listing->printer, STYLE_FAINT, "No %s: %.*s.", what, (int)strcspn(message, "\n"),
                 message);
    sonde_error_free(error);
}

static void print_saved_probes(struct listing *listing)
{
    SCOPED_PROBE_LIST saved = {0};
    /* A damaged file is for `probe -l` to complain of. */
    sonde_error_free(saved_probes_read(&saved));
    VECTOR_EACH (probe, &saved.probes) {
        if (!(*probe)->group)
            continue;
        SCOPED_FREE char *name = text_format("%s:%s", (*probe)->group, (*probe)->event);
        SCOPED_BUFFER place = {0};
        probe_write_unnamed(*probe, NULL, &place);
        print_offer(listing, &(struct offer){name, .kind = "probe", .note = buffer_string(&place)});
    }
}

static void print_offers(struct listing *listing)
{
    listing->table = (struct table){.printer = &listing->printer, .no_titles = true};
    table_column(&listing->table, "event", COLUMN_TEXT, STYLE_PLAIN);
    table_column(&listing->table, "kind", COLUMN_TEXT, STYLE_FAINT);
    table_column(&listing->table, "note", COLUMN_TEXT, STYLE_FAINT);
    dynamic_clear_stale();
    print_offer(listing, &(struct offer){"heap", .kind = "allocator",
                                         .note = "each allocation and free, with its stack"});
    if (feature_works(FEATURE_TRACEPOINTS) && feature_works(FEATURE_SYSTEM_WIDE))
        print_offer(listing, &(struct offer){"kernel-heap", .kind = "allocator",
                                             .note = "the same for the kernel's slabs and pages"});
    static const struct offer of_processes[] = {
        {"syscalls", .kind = "process", .note = "each system call, with its arguments and result"},
        {"fds", .kind = "process", .note = "each descriptor that is opened or closed, as for heap"},
        {"mmap", .kind = "process", .note = "the same for mappings of memory"},
        {"signals", .kind = "process", .note = "each signal that is delivered"},
        {"crash", .kind = "process",
         .note = "a signal that kills, with its stack; any probe gives these too"},
        {"processes", .kind = "process",
         .note = "a call for each program, from its exec to its end"},
    };
    for (size_t i = 0; i < COUNT_OF(of_processes); i++)
        print_offer(listing, &of_processes[i]);
    print_offer(
        listing,
        &(struct offer){"locks", .kind = "locks",
                        .note = "waits for mutexes, rwlocks and semaphores, and who caused them"});
    print_offer(listing, &(struct offer){"wall", .kind = "sampler",
                                         .note = "samples of every thread, running or blocked"});
    print_saved_probes(listing);
    offers_each(print_offer, listing);
    table_finish(&listing->table);

    const char *const *patterns = listing->options.patterns;
    if (listing->options.json || (listing->shown && patterns && *patterns))
        return;
    if (listing->shown)
        printer_blank_line(&listing->printer);
    else
        printer_line(&listing->printer, STYLE_PLAIN, "No event matches.");
    note_if_missing(listing, FEATURE_HARDWARE, "hardware events");
    note_if_missing(listing, FEATURE_TRACEPOINTS, "tracepoints");
    note_if_missing(listing, FEATURE_BPF, "scripts in the kernel");
    if (feature_works(FEATURE_BPF))
        printer_line(&listing->printer, STYLE_FAINT,
                     "For scripts, `sonde run -l 'kprobe:*'` lists the kernel's functions.");
    printer_line(&listing->printer, STYLE_FAINT,
                 "`sonde doctor` says what else works here, and how to get more.");
}

/* With the names of struct perf_event_attr, as `perf stat -vv` prints them. */
static void print_encoding(struct listing *listing, const struct kernel_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    const struct {
        const char *name;
        uint64_t value;
    } members[] = {
        {"pmu_type", attr->type},
        {"config", attr->config},
        {"config1", attr->config1},
        {"config2", attr->config2},
        {"bp_type", attr->bp_type},
        {attr->freq ? "sample_freq" : "sample_period", attr->sample_period},
        {"exclude_user", attr->exclude_user},
        {"exclude_kernel", attr->exclude_kernel},
        {"exclude_hv", attr->exclude_hv},
        {"exclude_idle", attr->exclude_idle},
        {"exclude_host", attr->exclude_host},
        {"exclude_guest", attr->exclude_guest},
        {"precise_ip", attr->precise_ip},
        {"pinned", attr->pinned},
        {"exclusive", attr->exclusive},
        {"in_group", event->follows_leader},
    };
    struct buffer *text = &listing->printer.text;
    if (listing->options.json) {
        json_open_line(text, "encoding");
        json_string(text, "event", event->name);
        for (size_t i = 0; i < COUNT_OF(members); i++)
            json_unsigned(text, members[i].name, members[i].value);
        json_close_line(text);
    } else {
        text_append_safe(text, event->name);
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            if (members[i].value || i < 2)
                buffer_format(text, members[i].value > 9 ? " %s=%#" PRIx64 : " %s=%" PRIu64,
                              members[i].name, members[i].value);
        }
    }
    printer_end_line(&listing->printer);
}

static struct sonde_error *print_encodings(struct listing *listing)
{
    SCOPED(event_list_free) struct event_list events = {0};
    TRY(event_list_parse(&events, listing->options.encode, NULL));
    VECTOR_EACH (event, &events) {
        if (event->refusal)
            return error_new("%s: %s", event->name, event->refusal);
        print_encoding(listing, event);
    }
    return NULL;
}

struct sonde_error *sonde_list(const struct sonde_list_options *options, FILE *to)
{
    struct listing listing = {.printer = printer_on(to)};
    TRY(SIZED_COPY(&listing.options, options));
    struct sonde_error *error = NULL;
    if (listing.options.encode)
        error = print_encodings(&listing);
    else
        print_offers(&listing);
    return error_first(error, printer_finish(&listing.printer));
}

/* The page's title, its facts, and its notes on whatever is missing or inexact. */
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "output/places.h"
#include "output/view/page.h"
#include "stream/names.h"

#include <sys/stat.h>
#include <time.h>

#define MOST_SKIPS_NAMED 20

static void write_fact(struct page *page, const char *name, const char *text)
{
    if (!text)
        return;
    json_open_array(&page->json, NULL);
    json_string(&page->json, NULL, name);
    json_string(&page->json, NULL, text);
    json_close_array(&page->json);
}

static const char *command_of(const struct sonde_stream *stream)
{
    const char *command = catalog_find_property(stream->catalog, PROPERTY_COMMAND);
    return command ? command : "recording";
}

static void write_counters(struct page *page)
{
    const struct catalog *catalog = page->stream->catalog;
    SCOPED_BUFFER scratch = {0};
    MAP_EACH (entry, &page->counter_totals) {
        uint32_t point = (uint32_t)entry->key;
        const char *unit = catalog_type(catalog, catalog_point(catalog, point)->type)->unit;
        bool is_time = unit_is_time(unit);
        write_fact(page, point_event_name(catalog, point, &scratch),
                   (is_time ? units_time : units_count)(entry->value).text);
    }
}

static void write_date(struct page *page)
{
    time_t date = (time_t)catalog_number_property(page->stream->catalog, PROPERTY_DATE);
    struct tm parts;
    char text[64];
    if (date && localtime_r(&date, &parts) && strftime(text, sizeof text, "%F %T %Z", &parts))
        write_fact(page, "Recorded", text);
}

static void write_facts(struct page *page, const struct sonde_summary *summary)
{
    const struct catalog *catalog = page->stream->catalog;
    json_open_array(&page->json, "facts");
    write_fact(page, "Command", catalog_find_property(catalog, PROPERTY_COMMAND));
    write_fact(page, "Compared with",
               page->options.baseline ? command_of(page->options.baseline) : NULL);
    write_date(page);
    write_fact(page, "Duration", units_time(summary->end_ns - summary->start_ns).text);
    write_fact(page, "Events", units_count(summary->events).text);
    write_fact(page, "Points armed", units_count(summary->armed).text);
    write_counters(page);
    const char *cost = catalog_find_property(catalog, PROPERTY_CALL_COST);
    if (cost && page->flames->standard[TIME_IN_CALLS])
        write_fact(page, "Probes add to a call", units_time(strtoull(cost, NULL, 10) / 1000).text);
    write_fact(page, "Architecture", catalog_find_property(catalog, PROPERTY_ARCHITECTURE));
    write_fact(page, "Kernel", catalog_find_property(catalog, PROPERTY_KERNEL));
    write_fact(page, "Made by", "sonde " SONDE_VERSION);
    json_close_array(&page->json);
}

static void write_note(struct page *page, const char *kind, const struct note *note)
{
    json_open_object(&page->json, NULL);
    json_string(&page->json, "kind", kind);
    json_string(&page->json, "text", note->text);
    json_string(&page->json, "resource", note->is_of_heap ? resource_event(note->resource) : "");
    json_bool(&page->json, "isSerious", note->is_serious);
    json_close_object(&page->json);
}

static void write_skips(struct page *page)
{
    const struct catalog *catalog = page->stream->catalog;
    uint32_t count = catalog_skipped_end(catalog) - 1;
    if (!count)
        return;
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER scratch = {0};
    buffer_format(&text, "%s point%s could not be armed:", units_count(count).text, plural(count));
    for (uint32_t id = 1; id <= MIN(count, MOST_SKIPS_NAMED); id++) {
        const struct skip *skip = catalog_skipped(catalog, id);
        buffer_format(&text, "\n%s: %s", skip_name(catalog, id, &scratch), skip->reason);
    }
    buffer_text(&text, count > MOST_SKIPS_NAMED ? "\n" ELLIPSIS : "");
    write_note(page, "skipped", &(struct note){.text = buffer_string(&text)});
}

static void write_warnings(struct page *page, const struct sonde_stream *stream, const char *prefix)
{
    const char *warning;
    for (size_t i = 0; (warning = sonde_stream_warning(stream, i)); i++) {
        SCOPED_FREE char *text = text_format("%s%s", prefix, warning);
        write_note(page, "warning", &(struct note){.text = text});
    }
}

static void write_notes(struct page *page)
{
    json_open_array(&page->json, "notes");
    VECTOR_EACH (note, &page->notes.all)
        write_note(page, note_kind_name(note->kind), note);
    write_warnings(page, page->stream, "");
    if (page->options.baseline)
        write_warnings(page, page->options.baseline, "Old: ");
    write_skips(page);
    json_close_array(&page->json);
}

/* False if the stream came from a run or a pipe, and so cannot be read again. */
static bool append_recording(struct buffer *command, const char *option,
                             const struct sonde_stream *stream)
{
    SCOPED_FREE char *path =
        stream->path && strcmp(stream->path, "-") != 0 ? realpath(stream->path, NULL) : NULL;
    struct stat status;
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    buffer_format(command, " %s ", option);
    text_append_shell_word(command, path);
    return true;
}

/* The options that make this page again, for the page to add a range to; or null. */
static void write_options(struct page *page)
{
    const struct sonde_view_options *options = &page->options;
    SCOPED_BUFFER words = {0};
    bool can_repeat = append_recording(&words, "-i", page->stream) &&
                      (!options->baseline || append_recording(&words, "--diff", options->baseline));
    for (const char *const *glob = options->wrappers; glob && *glob; glob++) {
        buffer_text(&words, " --wrapper ");
        text_append_shell_word(&words, *glob);
    }
    buffer_text(&words, page->stream->derivation ? page->stream->derivation : "");
    buffer_text(&words, options->no_fold ? " --no-fold" : "");
    buffer_text(&words, options->no_source ? " --no-source" : "");
    json_string(&page->json, "options", can_repeat ? buffer_string(&words) + 1 : NULL);
}

void write_summary(struct page *page)
{
    struct buffer *out = &page->json;
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(page->stream, &summary);
    json_string(out, "title", command_of(page->stream));
    json_unsigned(out, "start", page_time(page, page->start_ns));
    json_unsigned(out, "end", page_time(page, page->end_ns));
    json_unsigned(out, "originSeconds", page->origin_ns / NS_PER_SECOND);
    json_unsigned(out, "originRest", page->origin_ns % NS_PER_SECOND);
    json_bool(out, "isPart", page->stream->is_excerpt);
    json_bool(out, "isComparison", page->options.baseline != NULL);
    write_options(page);
    write_facts(page, &summary);
    write_notes(page);
    SCOPED_FREE struct asked_list asked = notes_list_asked(page->stream->catalog);
    json_open_array(out, "asked");
    VECTOR_EACH (name, &asked.names)
        json_string(out, NULL, *name);
    json_close_array(out);
}

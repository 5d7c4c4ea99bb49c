/* The page's title, its facts, and its notes on whatever is missing or inexact. */
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "output/places.h"
#include "output/view/page.h"
#include "stream/names.h"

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

static void write_facts(struct page *page, const struct sonde_summary *summary)
{
    const struct catalog *catalog = page->stream->catalog;
    json_open_array(&page->json, "facts");
    write_fact(page, "Command", catalog_find_property(catalog, PROPERTY_COMMAND));
    write_fact(page, "Compared with", page->baseline ? command_of(page->baseline) : NULL);
    write_fact(page, "Duration", units_time(page->end_ns - MIN(page->start_ns, page->end_ns)).text);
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

static void PRINTF_LIKE(2) write_note(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    json_string(&page->json, NULL, text);
}

static void write_skips(struct page *page)
{
    const struct catalog *catalog = page->stream->catalog;
    uint32_t count = catalog_skipped_end(catalog) - 1;
    if (!count)
        return;
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id <= MIN(count, MOST_SKIPS_NAMED); id++) {
        const struct skip *skip = catalog_skipped(catalog, id);
        buffer_format(&list, "\n%s: %s", skip_name(catalog, id, &scratch), skip->reason);
    }
    write_note(page, "%s point%s could not be armed:%s%s", units_count(count).text, plural(count),
               buffer_string(&list), count > MOST_SKIPS_NAMED ? "\n" ELLIPSIS : "");
}

static void write_warnings(struct page *page, const struct sonde_stream *stream, const char *prefix)
{
    if (stream->lost)
        write_note(page, "%s%s events were lost", prefix, units_count(stream->lost).text);
    const char *warning;
    for (size_t i = 0; (warning = sonde_stream_warning(stream, i)); i++)
        write_note(page, "%s%s", prefix, warning);
}

void write_summary(struct page *page)
{
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(page->stream, &summary);
    json_string(&page->json, "title", command_of(page->stream));
    json_unsigned(&page->json, "start", page_time(page, page->start_ns));
    json_unsigned(&page->json, "end", page_time(page, page->end_ns));
    write_facts(page, &summary);
    json_open_array(&page->json, "notes");
    write_warnings(page, page->stream, "");
    if (page->baseline)
        write_warnings(page, page->baseline, "in the older recording: ");
    write_skips(page);
    json_close_array(&page->json);
}

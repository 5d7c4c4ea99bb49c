#include "output/heap/charts.h"

#include "analysis/heap/heaps.h"
#include "output/table.h"

#define BAR_WIDTH 24
#define CHART_HEIGHT 6
#define CHART_WIDTH 64
#define LABEL_WIDTH 10
#define EIGHTHS 8

/* Rounded up, so that only nothing looks like nothing. */
static size_t scaled(uint64_t value, uint64_t largest, size_t full)
{
    return largest ? (size_t)(((__uint128_t)value * full + largest - 1) / largest) : 0;
}

static void add_size_row(struct table *table, const struct heap_size_class *sizes, uint64_t largest)
{
    SCOPED_BUFFER bar = {0};
    for (size_t i = scaled(sizes->count, largest, BAR_WIDTH); i; i--)
        buffer_text(&bar, "█");
    table_cell(table, units_bytes(sizes->low).text);
    table_cell(table, units_bytes(sizes->high).text);
    table_cell(table, units_bytes(sizes->bytes).text);
    table_cell(table, units_count(sizes->count).text);
    table_cell(table, buffer_string(&bar));
}

void print_heap_sizes(struct printer *printer, const struct heap *heap)
{
    uint64_t largest = 0;
    for (unsigned i = 0; i < HEAP_SIZE_CLASSES; i++)
        largest = MAX(largest, heap_size_class(heap, i).count);

    struct table table = {.printer = printer};
    table_column(&table, "Size from", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Below", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Bytes", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, heap_resource(heap) == RESOURCE_HEAP ? "Allocations" : "Mappings",
                 COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "", COLUMN_TEXT, STYLE_ACCENT);
    for (unsigned i = 0; i < HEAP_SIZE_CLASSES; i++) {
        struct heap_size_class sizes = heap_size_class(heap, i);
        if (sizes.count)
            add_size_row(&table, &sizes, largest);
    }
    table_finish(&table);
}

static uint64_t largest_in_column(const struct heap_timeline *timeline, size_t column, size_t width)
{
    size_t from = column * timeline->count / width;
    size_t to = MAX((column + 1) * timeline->count / width, from + 1);
    uint64_t largest = 0;
    for (size_t i = from; i < to; i++)
        largest = MAX(largest, timeline->bytes[i]);
    return largest;
}

static void print_chart_line(struct printer *printer, const struct heap *heap, size_t level,
                             size_t width)
{
    const struct heap_timeline *timeline = heap_timeline(heap);
    static const char *const cells[EIGHTHS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    uint64_t peak = largest_in_column(timeline, 0, 1);
    buffer_format(&printer->text, "%*s │", LABEL_WIDTH - 2,
                  level == CHART_HEIGHT - 1 ? resource_amount(heap_resource(heap), peak).text : "");
    printer_style(printer, STYLE_ACCENT);
    for (size_t column = 0; column < width; column++) {
        size_t height = scaled(largest_in_column(timeline, column, width), peak,
                               (size_t)CHART_HEIGHT * EIGHTHS);
        size_t within = height - MIN(height, level * EIGHTHS);
        buffer_text(&printer->text, cells[MIN(within, EIGHTHS)]);
    }
    printer_style(printer, STYLE_PLAIN);
    printer_end_line(printer);
}

void print_heap_timeline(struct printer *printer, const struct heap *heap, uint64_t origin_ns)
{
    const struct heap_timeline *timeline = heap_timeline(heap);
    size_t width = MIN(CHART_WIDTH, MAX(printer->columns, 3UL * LABEL_WIDTH) - LABEL_WIDTH);
    printer_line(printer, STYLE_HEADING, "%s over time", resource_words(heap_resource(heap))->size);
    for (size_t level = CHART_HEIGHT; level--;)
        print_chart_line(printer, heap, level, width);
    uint64_t start = timeline->start - MIN(origin_ns, timeline->start);
    printer_line(printer, STYLE_FAINT, "%*s%-*s%*s", LABEL_WIDTH, "", LABEL_WIDTH,
                 units_time(start).text, (int)width - LABEL_WIDTH,
                 units_time(start + timeline->count * timeline->step_ns).text);
}

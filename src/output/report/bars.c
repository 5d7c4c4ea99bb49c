#include "output/report/bars.h"

#include "base/text.h"
#include "base/units.h"

enum {
    WIDEST_BAR = 40,
    /* A longer run of empty buckets is drawn as one line of dots. */
    MOST_EMPTY_LINES = 3,
};

void bar_as_text(struct buffer *out, uint64_t part, uint64_t whole, size_t width)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    if (!part || !whole)
        return;
    size_t length = MAX((size_t)((__uint128_t)MIN(part, whole) * width * 8 / whole), 1);
    for (size_t i = 0; i < length / 8; i++)
        buffer_text(out, "█");
    buffer_text(out, eighths[length % 8]);
}

static struct short_text bound_as_text(int bucket, bool is_time)
{
    if (is_time && bucket >= 0 && bucket <= 64)
        return units_time((uint64_t)histogram_bucket_low(bucket));
    struct short_text out = {"0"};
    int power = abs(bucket) - 1;
    if (bucket)
        (void)snprintf(out.text, sizeof out.text, "%s%d%.*s", bucket < 0 ? "-" : "",
                       1 << power % 10, power >= 10, &" KMGTPE"[power / 10]);
    return out;
}

struct layout {
    bool is_time;
    int bound_width;
    int count_width;
    size_t bar_width;
    uint64_t largest;
};

static void append_bar(struct buffer *out, const struct layout *layout, struct bar bar)
{
    buffer_format(out, "    [%*s, %*s)  %*s%s", layout->bound_width,
                  bound_as_text(bar.bucket, layout->is_time).text, layout->bound_width,
                  bound_as_text(bar.bucket + 1, layout->is_time).text, layout->count_width,
                  units_count(bar.count).text, bar.count ? "  " : "");
    bar_as_text(out, bar.count, layout->largest, layout->bar_width);
    buffer_byte(out, '\n');
}

void histogram_as_text(struct buffer *out, const struct histogram *histogram, bool is_time,
                       size_t columns)
{
    struct layout layout = {.is_time = is_time};
    layout.bound_width = (int)strlen(is_time ? "1.02 us" : "-512K");
    VECTOR_EACH (bar, &histogram->bars)
        layout.largest = MAX(layout.largest, bar->count);
    layout.count_width = (int)strlen(units_count(layout.largest).text);
    size_t labels = strlen("    [, )    ") + (size_t)(2 * layout.bound_width + layout.count_width);
    layout.bar_width = MIN(MAX(columns, labels + 1) - labels, WIDEST_BAR);

    VECTOR_EACH (bar, &histogram->bars) {
        int bucket = bar == histogram->bars.items ? bar->bucket : bar[-1].bucket + 1;
        if (bar->bucket - bucket > MOST_EMPTY_LINES) {
            buffer_text(out, "    " ELLIPSIS "\n");
            bucket = bar->bucket;
        }
        for (; bucket < bar->bucket; bucket++)
            append_bar(out, &layout, (struct bar){.bucket = bucket});
        append_bar(out, &layout, *bar);
    }
}

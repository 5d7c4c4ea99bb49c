/* What a page shows, and the writers of its parts. viewer/src/model/shape.js gives their shape. */
#ifndef OUTPUT_VIEW_PAGE_H
#define OUTPUT_VIEW_PAGE_H

#include "analysis/durations.h"
#include "analysis/flame/flames.h"
#include "analysis/timeline/timeline.h"
#include "stream/stream.h"

struct page {
    struct sonde_stream *stream;
    const struct sonde_stream *baseline; /* or NULL */
    struct flames *flames;
    struct timeline *timeline;
    VECTOR(struct durations) durations; /* of calls, by place */
    struct map counter_totals;          /* by point */
    uint64_t origin_ns;                 /* of the whole recording, even if the page shows a part */
    uint64_t start_ns;
    uint64_t end_ns;

    VECTOR(const char *) paths; /* the catalog's copies; 0 is none */
    struct map path_index;
    struct buffer json;
};

static inline uint64_t page_time(const struct page *page, uint64_t time)
{
    return time - MIN(time, page->origin_ns);
}

uint32_t page_path(struct page *page, const char *path);

/* Each appends members to the open object in `json`. */
void write_summary(struct page *page);
void write_places(struct page *page);
void write_sources(struct page *page, bool with_text); /* after the places */
void write_profiles(struct page *page);
void write_timeline(struct page *page);

#endif

/* What a page shows, and the writers of its parts. viewer/src/model/shape.js gives their shape. */
#ifndef OUTPUT_VIEW_PAGE_H
#define OUTPUT_VIEW_PAGE_H

#include "analysis/flame/flames.h"
#include "analysis/slow/examiner.h"
#include "analysis/timeline/timeline.h"
#include "output/annotate/samples.h"

#include <sonde/export.h>

struct page {
    struct sonde_view_options options;
    struct window *window;
    struct sonde_stream *stream; /* the window's */
    struct flames *flames;
    struct timeline *timeline;
    struct examiner *examiner;
    struct code_samples samples;
    struct notes notes;
    struct map counter_totals; /* by point */
    uint64_t origin_ns;        /* of the whole recording, even if the page shows a part */
    uint64_t start_ns;
    uint64_t end_ns;

    VECTOR(const char *) paths; /* the catalog's copies; 0 is none */
    struct map path_index;
    struct flame stacks; /* those that spans and heap errors refer to */
    struct map stack_nodes;
    struct buffer json;
};

static inline uint64_t page_time(const struct page *page, uint64_t time)
{
    return time - MIN(time, page->origin_ns);
}

uint32_t page_path(struct page *page, const char *path);

/* The number by which the page knows one of the catalog's stacks. */
uint32_t page_stack(struct page *page, uint32_t stack);

/* Each appends members to the open object in `json`. They may refer to more places and paths. */
void write_summary(struct page *page);
void write_profiles(struct page *page);
void write_timeline(struct page *page);
void write_locks(struct page *page);
void write_heaps(struct page *page);
void write_stacks(struct page *page);
void write_slow_calls(struct page *page);
void write_instructions(struct page *page);
void write_sources(struct page *page);
/* After all those. */
void write_places(struct page *page);

#endif

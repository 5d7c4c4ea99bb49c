/* The report of a heap, of descriptors or of mappings. */
#ifndef OUTPUT_HEAP_REPORT_H
#define OUTPUT_HEAP_REPORT_H

#include "analysis/heap/sites.h"
#include "output/notes.h"

struct heap_report {
    const struct heap *heap;
    const struct catalog *catalog;
    const struct notes *notes;    /* it prints those of the heap */
    const char *const *wrappers;  /* globs for more of them, ended by NULL; or NULL */
    const char *const *functions; /* the same: only stacks through one of these are listed */
    uint64_t origin_ns;           /* from which times count */
    bool keep_wrappers;
    bool callers; /* each stack is a site of its own, and is shown whole */
    size_t limit; /* of the sites in each list; 0 for what fits one screen */
};

/* For the report's `wrappers` and `functions`. The caller frees it. */
struct wrappers heap_report_wrappers(const struct heap_report *report);

/* The totals, the top sites, the bad frees, the sizes, and the heap's size over time. */
void print_heap_report(struct printer *printer, const struct heap_report *report);

/* A "row" line for each stack, and a "heap_error" line for each kind and stack of bad free. */
void print_heap_as_json(struct printer *printer, const struct heap_report *report);

/* The key "heap", "fds" or "mmap" of the summary. */
void heap_summary_as_json(struct buffer *out, const struct catalog *catalog,
                          const struct heap *heap);

#endif

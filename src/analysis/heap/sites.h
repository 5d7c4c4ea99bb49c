/* Heap rows as people want them: without the frames that only pass an allocation on. */
#ifndef ANALYSIS_HEAP_SITES_H
#define ANALYSIS_HEAP_SITES_H

#include "analysis/heap/heap.h"
#include "base/vector.h"

/* Start with the first five members, and the rest zero. */
struct wrappers {
    const struct catalog *catalog;
    const char *const *globs;  /* more names of wrappers, ended by NULL; or NULL */
    const char *const *wanted; /* the same for functions, if only their stacks matter */
    bool keep;                 /* folds nothing */
    enum resource resource;    /* whose stacks are asked about; it may change between questions */
    VECTOR(uint8_t) frame_kinds;
    struct buffer scratch;
};

void wrappers_free(struct wrappers *wrappers);

/* The stack from its first frame that is not a wrapper's. Round a system call, libc is one. */
uint32_t wrappers_fold(struct wrappers *wrappers, uint32_t stack);

/* The same, but also past the C and C++ libraries: where the program itself asked. */
uint32_t wrappers_find_site(struct wrappers *wrappers, uint32_t stack);

/* The stack from the next frame of the program's own code on, or 0. */
uint32_t wrappers_find_caller(struct wrappers *wrappers, uint32_t stack);

/* Whether the stack passes through one of the wanted functions, if there are any. */
bool wrappers_want(struct wrappers *wrappers, uint32_t stack);

struct heap_rows {
    VECTOR(struct heap_row) all;
};

/* A row for each wanted stack, folded, largest count first. The caller frees `all`.
 * It sets the resource of `wrappers`. */
struct heap_rows heap_folded_rows(const struct heap *heap, struct wrappers *wrappers);

#endif

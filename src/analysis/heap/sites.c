#include "analysis/heap/sites.h"

#include "spec/pattern.h"
#include "stream/names.h"

enum frame_kind {
    FRAME_UNSEEN,
    FRAME_ALLOCATOR, /* a wrapper that does nothing but allocate */
    FRAME_WRAPPER,
    FRAME_OF_RUNTIME,
    FRAME_OF_PROGRAM,
};

/* Beside a frame's kind. */
#define FRAME_IS_WANTED 0x80
#define FRAME_WRAPS_CALLS 0x40

static const char *const wrapper_names[] = {
    /* C++ */
    "operator new*",
    "operator delete*",
    "std::*",
    "__gnu_cxx::*",
    /* Rust */
    "__rust_*alloc*",
    "__rustc::*",
    "__rdl_*",
    "__rg_*",
    "alloc::*",
    "<alloc::*",
    "core::*",
    "<core::*",
    "<std::*",
    "hashbrown::*",
    "<hashbrown::*",
    "<* as alloc::*",
    "<* as core::*",
    "*::_::__rust_*alloc*",
    /* Go */
    "runtime.*",
    "internal/runtime/*",
};

/* DWARF may give a library's inlined templates no more than their last name. */
static const char *const wrapper_folders[] = {
    "/include/c++/",     "/library/alloc/src/", "/library/core/src/",
    "/library/std/src/", "/deps/hashbrown-",
};

/* The usual names in C. */
static const char *const allocator_names[] = {
    "x[mc]alloc",
    "xrealloc",
    "xreallocarray",
    "x[nz]alloc",
    "xnmalloc",
    "x2*realloc",
    "xfree",
    "xstrdup",
    "xstrndup",
    "xmemdup",
    "z[mc]alloc*",
    "zrealloc*",
    "ztry*alloc*",
    "zfree*",
    "zstrdup",
    "g_malloc*",
    "g_realloc*",
    "g_try_*alloc*",
    "g_slice_alloc*",
    "g_strdup",
    "g_strndup",
    "CRYPTO_*alloc",
    "CRYPTO_*dup",
    "sqlite3*Malloc*",
    "sqlite3*Realloc",
    "sqlite3_*alloc*",
    "*PyMem_*alloc",
    "*PyMem_*Malloc",
    "*PyObject_[MC]alloc",
    "*PyObject_Realloc",
    "*PyObject_GC_Malloc",
    "malloc",
    "calloc",
    "realloc",
};

/* With the kernel's DWARF, its inlined allocators are frames too. */
static const char *const kernel_allocator_names[] = {
    "k[mzc]alloc*",  "__k[mz]alloc*",       "kv[mzc]alloc*",
    "_*kvmalloc*",   "*krealloc*",          "kmemdup*",
    "kstrdup*",      "kstrndup*",           "kvasprintf*",
    "kasprintf*",    "*kmem_cache_*alloc*", "*alloc_pages*",
    "*folio_alloc*", "v[mz]alloc*",         "__vmalloc*",
};

/* A runtime's ways to a system call, known by name where it is linked into the program. */
static const char *const call_wrapper_names[] = {
    "__*",
    "_IO_*",
    "_int_*",
    "sysmalloc*",
    "alloc_new_heap",
    "new_heap",
    "tcache_init*",
    "mmap",
    "mmap64",
    "mremap",
    "brk",
    "sbrk",
    "shmat",
    "syscall",
    "open",
    "open64",
    "openat",
    "openat64",
    "creat",
    "fopen",
    "fopen64",
    "opendir",
    "tmpfile",
    "mkstemp",
    "socket",
    "socketpair",
    "accept",
    "accept4",
    "pipe",
    "pipe2",
    "dup",
    "dup[23]",
    "fcntl",
    "fcntl64",
    "recvmsg",
    "eventfd",
    "epoll_create*",
    "signalfd",
    "memfd_create",
    "inotify_init*",
    "ioctl",
    "pidfd_open",
    "clone",
    "timerfd_create",
    "syscall.*",
    "runtime/internal/syscall.*",
    "internal/*",
    "os.*",
    "net.*",
    "golang.org/x/sys/*",
};

static const char *const runtime_objects[] = {
    "libc.so*", "libc-*.so", "ld-*.so*", "libstdc++.so*", "libc++.so*", "libc++abi.so*",
};

static bool matches_any(const char *const *globs, size_t count, const char *name)
{
    for (size_t i = 0; i < count && globs[i]; i++) {
        if (glob_matches(globs[i], name))
            return true;
    }
    return false;
}

static enum frame_kind classify(const struct wrappers *wrappers, const struct frame *frame,
                                const char *name)
{
    if (catalog_object(wrappers->catalog, frame->object)->language)
        return wrappers->globs && matches_any(wrappers->globs, SIZE_MAX, name) ? FRAME_ALLOCATOR
                                                                               : FRAME_OF_PROGRAM;
    if (matches_any(allocator_names, COUNT_OF(allocator_names), name) ||
        (wrappers->globs && matches_any(wrappers->globs, SIZE_MAX, name)))
        return FRAME_ALLOCATOR;
    if (frame->flags & FRAME_KERNEL)
        return matches_any(kernel_allocator_names, COUNT_OF(kernel_allocator_names), name)
                   ? FRAME_ALLOCATOR
                   : FRAME_OF_PROGRAM;
    if (matches_any(wrapper_names, COUNT_OF(wrapper_names), name))
        return FRAME_WRAPPER;
    for (size_t i = 0; frame->file && i < COUNT_OF(wrapper_folders); i++)
        if (strstr(frame->file, wrapper_folders[i]))
            return FRAME_WRAPPER;
    if ((frame->flags & FRAME_OF_INTERPRETER) && wrappers->catalog->has_languages &&
        wrappers->catalog->view != SONDE_FRAMES_NATIVE)
        return FRAME_OF_RUNTIME;
    const char *path = catalog_object(wrappers->catalog, frame->object)->path;
    bool of_runtime =
        path && matches_any(runtime_objects, COUNT_OF(runtime_objects), path_file_name(path));
    return of_runtime ? FRAME_OF_RUNTIME : FRAME_OF_PROGRAM;
}

static uint8_t facts_of(struct wrappers *wrappers, uint32_t frame)
{
    VECTOR_EXTEND(&wrappers->frame_kinds, (size_t)frame + 1);
    uint8_t *facts = &wrappers->frame_kinds.items[frame];
    if (*facts == FRAME_UNSEEN) {
        const char *name = frame_symbol_name(wrappers->catalog, frame, false, &wrappers->scratch);
        *facts = classify(wrappers, catalog_frame(wrappers->catalog, frame), name);
        if (matches_any(call_wrapper_names, COUNT_OF(call_wrapper_names), name))
            *facts |= FRAME_WRAPS_CALLS;
        if (wrappers->wanted && matches_any(wrappers->wanted, SIZE_MAX, name))
            *facts |= FRAME_IS_WANTED;
    }
    return *facts;
}

bool wrappers_want(struct wrappers *wrappers, uint32_t stack)
{
    for (; stack && wrappers->wanted; stack = catalog_stack(wrappers->catalog, stack)->caller) {
        if (facts_of(wrappers, catalog_stack(wrappers->catalog, stack)->frame) & FRAME_IS_WANTED)
            return true;
    }
    return !wrappers->wanted;
}

static enum frame_kind kind_of(struct wrappers *wrappers, uint32_t frame)
{
    uint8_t facts = facts_of(wrappers, frame);
    enum frame_kind kind = facts & ~(FRAME_IS_WANTED | FRAME_WRAPS_CALLS);
    return wrappers->resource != RESOURCE_HEAP && (facts & FRAME_WRAPS_CALLS)
               ? MIN(kind, FRAME_WRAPPER)
               : kind;
}

/* In a stripped library, an allocator's own helpers have no names to be known by. */
static bool serves_an_allocator(struct wrappers *wrappers, const struct stack_node *node)
{
    const struct frame *frame = catalog_frame(wrappers->catalog, node->frame);
    uint32_t caller = catalog_stack(wrappers->catalog, node->caller)->frame;
    return !frame->symbol && catalog_frame(wrappers->catalog, caller)->object == frame->object &&
           kind_of(wrappers, caller) == FRAME_ALLOCATOR;
}

/* 0 if the stack has no such frame, but for its root. */
static uint32_t first_of_kind(struct wrappers *wrappers, uint32_t stack, enum frame_kind least)
{
    while (stack) {
        const struct stack_node *node = catalog_stack(wrappers->catalog, stack);
        if (node->caller && (wrappers->keep || (kind_of(wrappers, node->frame) >= least &&
                                                !serves_an_allocator(wrappers, node))))
            break;
        stack = node->caller;
    }
    return stack;
}

uint32_t wrappers_fold(struct wrappers *wrappers, uint32_t stack)
{
    uint32_t folded =
        wrappers->resource == RESOURCE_HEAP ? 0 : first_of_kind(wrappers, stack, FRAME_OF_PROGRAM);
    folded = folded ? folded : first_of_kind(wrappers, stack, FRAME_OF_RUNTIME);
    return folded ? folded : stack;
}

uint32_t wrappers_find_site(struct wrappers *wrappers, uint32_t stack)
{
    uint32_t site = first_of_kind(wrappers, stack, FRAME_OF_PROGRAM);
    return site ? site : wrappers_fold(wrappers, stack);
}

uint32_t wrappers_find_caller(struct wrappers *wrappers, uint32_t stack)
{
    return first_of_kind(wrappers, catalog_stack(wrappers->catalog, stack)->caller,
                         FRAME_OF_PROGRAM);
}

void wrappers_free(struct wrappers *wrappers)
{
    VECTOR_FREE(&wrappers->frame_kinds);
    buffer_free(&wrappers->scratch);
}

static int compare_rows(const void *first, const void *second)
{
    const struct heap_row *a = first;
    const struct heap_row *b = second;
    if (a->count != b->count)
        return COMPARE(b->count, a->count);
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->stack, b->stack);
}

struct heap_rows heap_folded_rows(const struct heap *heap, struct wrappers *wrappers)
{
    struct heap_rows rows = {0};
    wrappers->resource = heap_resource(heap);
    SCOPED(map_free) struct map positions = {0};
    for (size_t i = 0; i < heap_row_count(heap); i++) {
        struct heap_row row = heap_row(heap, i);
        if (!wrappers_want(wrappers, row.stack))
            continue;
        row.stack = wrappers_fold(wrappers, row.stack);
        uint64_t position = map_get(&positions, row.stack);
        if (position) {
            heap_row_add(&rows.all.items[position - 1], &row);
        } else {
            VECTOR_PUSH(&rows.all, row);
            map_put(&positions, row.stack, rows.all.count);
        }
    }
    VECTOR_SORT(&rows.all, compare_rows);
    return rows;
}

/* HotSpot's code cache: heaps of blobs, each a compiled method, the interpreter or some stubs. */
#ifndef LANGUAGES_JVM_CODE_CACHE_H
#define LANGUAGES_JVM_CODE_CACHE_H

#include "base/buffer.h"
#include "languages/jvm/layout.h"
#include "languages/jvm/reuse.h"

#define MOST_CODE_HEAPS 8

enum blob_kind {
    BLOB_STUBS,
    BLOB_INTERPRETER,
    BLOB_METHOD,
};

/* A place in a compiled method for which the compiler recorded the methods that are active. */
struct blob_place {
    uint64_t pc;
    uint64_t scope; /* an offset in `scopes`; 0 for none */
};

struct blob {
    uint64_t start;
    uint64_t end;
    struct tenure tenure;
    enum blob_kind kind;
    const char *name;
    uint64_t code_start;
    uint64_t frame_size;  /* in bytes, with the return address; 0 if it has none of a fixed size */
    uint64_t frame_ready; /* the address from which on the frame is built */

    /* The rest is for a method. */
    bool is_wrapper; /* of a native method */
    uint64_t method;
    uint64_t compilation;
    uint64_t deoptimizers[2];    /* return addresses that stand in for an original one */
    uint64_t original_pc_offset; /* where in the frame that is kept */
    struct buffer code;
    VECTOR(struct blob_place) places; /* by address */
    struct buffer scopes;
    struct buffer metadata; /* the addresses to which scopes refer by number */
};

/* What a heap says of its free blocks. */
struct free_list {
    uint64_t first;
    uint64_t last_insertion;
    uint64_t segments;
};

struct code_heap {
    uint64_t address;
    uint64_t low;
    uint64_t limit;
    uint64_t segment_map;
    unsigned segment_shift;
    struct free_list free_list;
    struct quiet_time quiet;
};

struct code_cache {
    const struct jvm_layout *layout;
    struct catalog *catalog;
    struct code_heap heaps[MOST_CODE_HEAPS];
    size_t heap_count;
    uint64_t call_stub_return;   /* where Java returns to the C++ that called it */
    VECTOR(struct blob *) blobs; /* by address */
};

/* False if the JVM has not set its cache up yet. */
bool code_cache_init(struct code_cache *cache, const struct jvm_layout *layout,
                     struct catalog *catalog);
void code_cache_free(struct code_cache *cache);

/* Looks whether code has been freed. */
void code_cache_watch(struct code_cache *cache);

/* NULL if the address is outside the cache. */
struct code_heap *code_cache_heap(struct code_cache *cache, uint64_t address);

/* The blob that held an address, or NULL if that is not certain. Borrowed until the next call. */
const struct blob *code_cache_find(struct code_cache *cache, uint64_t address,
                                   struct moment moment);

#endif

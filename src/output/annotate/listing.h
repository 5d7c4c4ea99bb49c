/* The instructions of a function, read from its binary, with the samples of one event on them. */
#ifndef OUTPUT_ANNOTATE_LISTING_H
#define OUTPUT_ANNOTATE_LISTING_H

#include "output/annotate/samples.h"
#include "stream/stream.h"
#include "unwind/code_file.h"

struct recorded_binary {
    bool was_tried;
    struct code_file *file; /* NULL if it cannot be used */
    const char *problem;    /* then a sentence that says why */
    time_t built;           /* or 0 */
};

/* Set the first three members. The rest start as zero. */
struct lister {
    struct sonde_stream *stream;
    bool in_intel_syntax;
    bool abridges; /* of a very long function, lists only the instructions near its samples */
    VECTOR(struct recorded_binary) binaries; /* by object */
    struct pool pool;
};

/* Opens it if need be. Borrowed until the next call. */
const struct recorded_binary *lister_binary(struct lister *lister, uint32_t object);
void lister_free(struct lister *lister);

/* Frames of one address: a function's, then those of the functions that are inlined there. */
struct frame_chain {
    const uint32_t *frames;
    size_t count;
};

/* Without the binary, a spot has only the innermost frame, which the recording has. */
struct frame_chain lister_chain(struct lister *lister, const struct sampled_spot *spot);

struct listed_instruction {
    uint64_t address;
    const char *text;         /* NULL without the binary */
    struct frame_chain chain; /* from the listed function inwards */
    const char *host; /* the function that this copy is inlined in, perhaps mangled; or NULL */
    bool follows_gap;
    struct sample_weight weight;
};

struct listing {
    /* Set these, and add the spots. One without weight only says where the function is. */
    const char *symbol; /* perhaps mangled; NULL for code without one */
    uint32_t point;     /* one of the function itself; 0 if it was seen only inlined */
    uint32_t type;      /* of the samples; 0 without any */
    uint32_t object;
    struct sample_weight weight;
    VECTOR(struct sampled_spot) spots;

    /* Set by listing_fill. */
    VECTOR(struct listed_instruction) instructions; /* by address */
    struct sample_weight unplaced;                  /* the samples whose address is not known */
    const char *problem;                            /* why the instructions have no text; or NULL */
    bool is_abridged;
};

/* What it adds lives as long as the lister. */
void listing_fill(struct listing *listing, struct lister *lister);
void listing_free(struct listing *listing);

#endif

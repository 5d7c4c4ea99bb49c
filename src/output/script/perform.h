/* Carries out the deeds that clauses have queued: printing, cat() and system(). */
#ifndef OUTPUT_SCRIPT_PERFORM_H
#define OUTPUT_SCRIPT_PERFORM_H

#include "output/script/decode.h"
#include "output/script/lines.h"

struct performer {
    struct machine *machine;
    struct decoder_of_words decoder;
    struct script_lines lines;
    FILE *file;
    int write_errno; /* of the first write that failed; later text is dropped */
    size_t next_deed;
};

/*
 * Those in the queue, in their order. One whose stacks may not have been read yet waits until the
 * watermark has passed it.
 */
void perform_deeds(struct performer *performer, uint64_t watermark);

/* Writes what has gathered. */
void performer_flush(struct performer *performer);

/* sheets.c: prints the entries of a deed's map, which it may change. */
void perform_print_map(struct performer *performer, const struct script_map *map,
                       struct deed *deed);

#endif

/* From the bytes that a program wrote in the target to the values of stream/value.h. */
#ifndef FETCH_DECODE_H
#define FETCH_DECODE_H

#include "fetch/program.h"
#include "stream/value.h"

struct fetch_record {
    const struct fetch_program *program;
    struct cursor bytes; /* foreign; those that are missing read as faults */

    /* At the end of a call. */
    uint64_t duration;
    struct cursor entry_payload; /* has the fields that the program does not */

    /* Optional, for :symbol. Appends the name of an address in the target, or gives false. */
    bool (*name_address)(void *data, uint64_t address, struct buffer *name);
    void *data;
};

/* Appends the fields to `payload`. False, appending nothing, if the late condition is. */
bool fetch_decode(const struct fetch_record *record, struct buffer *payload);

/*
 * For a call that ended without running its exit program, whose fields are then `missing`. False if
 * its condition does not hold, or needed that program.
 */
bool fetch_decode_missing(const struct fetch_record *record, const struct value *missing,
                          struct buffer *payload);

#endif

/* From the bytes that a program wrote in the target to the values of stream/value.h. */
#ifndef FETCH_DECODE_H
#define FETCH_DECODE_H

#include "fetch/program.h"
#include "runtime/fetch.h"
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

#define PLAIN_PAYLOAD_ROOM(program) ((size_t)(program)->field_count * (1 + VARINT_MAX_SIZE))

/*
 * The short way, for a program with plain fields and a record of its plain size, after which seven
 * more bytes can be read. Gives the end of what it wrote, or NULL if a value is missing.
 */
static inline uint8_t *fetch_decode_plain(const struct fetch_program *program, const uint8_t *bytes,
                                          uint8_t *to)
{
    const struct plain_field *end = program->plain_fields + program->field_count;
    for (const struct plain_field *next = program->plain_fields; next < end; next++) {
        const struct plain_field field = *next;
        uint64_t number;
        if (UNLIKELY(bytes[0] != FETCH_OK))
            return NULL;
        memcpy(&number, bytes + 1, sizeof number);
        bytes += 1 + field.size;
        number = fetch_extend(number, field.size * 8, field.is_signed);
        *to = field.kind;
        to = varint_write(to + 1, field.is_signed ? zigzag_encode((int64_t)number) : number);
    }
    return to;
}

/* Appends the fields to `payload`. False, appending nothing, if the late condition is. */
bool fetch_decode(const struct fetch_record *record, struct buffer *payload);

/* Whether the late condition needs a value that the record lacks. */
bool fetch_is_undecided(const struct fetch_record *record);

/*
 * For a call that ended without running its exit program, whose fields are then `missing`. False if
 * its condition does not hold, or needed that program.
 */
bool fetch_decode_missing(const struct fetch_record *record, const struct value *missing,
                          struct buffer *payload);

#endif

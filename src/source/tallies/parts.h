/*
 * The values of a hit that the consumer needs: how a script reads each, and how it is turned into
 * the value that the hit's record would have given.
 */
#ifndef SOURCE_TALLIES_PARTS_H
#define SOURCE_TALLIES_PARTS_H

#include "fetch/program.h"
#include "source/kernel/decode/channel.h"
#include "source/tallies/expression.h"

/* Of a text or an array that is in a tracepoint's record, in bytes. */
#define TALLY_LONGEST_TEXT 255
/* Of the variable $faults. A number takes one of its bits, and a string two. */
#define PART_FAULT_BITS 16
#define NO_PART_FIELD UINT32_MAX

/* How a part stands in the key of a row. */
enum part_use {
    PART_UNUSED,
    PART_AS_NUMBER,
    PART_AS_BAR, /* a number that is in the same bar of a histogram */
    PART_AS_TEXT,
    PART_AS_BYTES,
    PART_AS_STRING, /* a text of any length, at an address */
};

struct part {
    const struct channel *channel;
    uint32_t field;            /* or NO_PART_FIELD, for what only an expression at a return uses */
    const struct shape *shape; /* of a kprobe's field */
    const struct ir *kept;     /* if it is no field */
    const char *expression;    /* its number, its text, or the address of its string */
    const char *is_missing;    /* or NULL: a test that says so, beside any read that fails */
    uint32_t longest;          /* of a string */
    uint8_t number;            /* of its variable $vN, and of its bit in $faults */
    uint8_t use;
    uint8_t needs; /* enum field_need */
    bool is_summed, is_signed, may_fail;
};

/* Those of one event, or of a pair's first and second. It is freed with VECTOR_FREE. */
struct parts {
    struct part *items;
    size_t count, capacity;
    unsigned numbers; /* that are taken */
    struct pool *pool;
    struct kernel_symbols *symbols;
    const struct channel *entry; /* or NULL: where the values of IR_AT_ENTRY are to be read */
};

/* What the script has found for a part. */
struct part_value {
    uint64_t number;
    struct cursor text;
};

/* Whether the consumer will measure the very number that a tracepoint's field holds. */
bool field_is_plain_number(const struct tracepoint_field *field);

/* For the trees of a hit of this channel. What they need from an entry becomes a part. */
struct expression_place parts_place(struct parts *parts, const struct channel *channel);

/* Adds a field, unless this channel does not read it. `needs` is an enum field_need, or 0. */
struct sonde_error *parts_add(struct parts *parts, const struct channel *channel, uint32_t field,
                              uint8_t needs);

/* The most bytes that are read of a string, which all of a row's strings share. */
uint32_t parts_string_limit(const struct parts *parts, const struct part *part);

/* Each appends statements. The first reads a channel's parts, and of strings only a short start. */
void parts_write_reads(const struct parts *parts, const struct channel *channel,
                       struct buffer *out);
/* Appends a test of whether any of those starts is not all of its string. False if none can be. */
bool parts_write_long_test(const struct parts *parts, struct buffer *out);
void parts_write_long_reads(const struct parts *parts, struct buffer *out);

/*
 * Appends all the fields of a point's type. `values` has one for each part. Only those that are
 * read at `only` are there, unless that is NULL.
 */
struct part_reading {
    const struct parts *parts;
    const struct part_value *values;
    uint32_t faults;
    const struct channel *only;
    struct field_context *context;
};
void parts_write_values(const struct part_reading *reading, struct catalog *catalog, uint32_t point,
                        struct buffer *payload);

#endif

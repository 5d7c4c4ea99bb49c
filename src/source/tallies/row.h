/* The rows that eBPF adds up for one tracepoint: the statement that does it, and their tallies. */
#ifndef SOURCE_TALLIES_ROW_H
#define SOURCE_TALLIES_ROW_H

#include "source/kernel/decode/channel.h"
#include "stream/tally.h"

/*
 * A row's key is this head, the thread's name, and the fields that the consumer needs. Events
 * whose keys are of one shape share a map.
 */
struct row_head {
    uint16_t event; /* its number in the script */
    uint16_t is_narrow;
    int32_t cpu; /* 0 unless it is needed */
    int32_t tid, pid;
};

enum part_use {
    PART_UNUSED,
    PART_AS_NUMBER,
    PART_AS_BAR, /* a number that is in the same bar of a histogram */
    PART_AS_TEXT,
    PART_AS_BYTES,
};

struct row_layout {
    const struct tracepoint_format *format;
    uint32_t point;
    uint8_t *uses; /* an enum part_use for each field */
    /*
     * Or NULL. Its low half is added up and its high half ends the key, so that no sum overflows.
     */
    const struct tracepoint_field *summed;
    bool has_cpu;
};

/* The error says what a key cannot hold. */
struct sonde_error *row_lay_out(const struct channel *channel, const struct tally_request *request,
                                const struct catalog *catalog, struct pool *pool,
                                struct row_layout *out);

/* Appends the statement that adds a hit to its row. The names of its maps start with ROW_MAP. */
#define ROW_MAP "@rows_"
void row_write_statement(const struct row_layout *layout, uint16_t event, struct buffer *out);

/* Each steps over its part of a key, as a script's store has it. The caller frees the name. */
struct row_head row_take_head(struct cursor *key, char **thread_name);
/* `value` is the count and the sum. */
void row_take_tally(const struct row_layout *layout, struct cursor *key, const uint64_t *value,
                    struct field_context *context, struct buffer *payload);

#endif

/* The rows that eBPF adds up: the statements that do it, and the rows as sonde reads them. */
#ifndef SOURCE_TALLIES_ROW_H
#define SOURCE_TALLIES_ROW_H

#include "source/kernel/decode/decoder.h"
#include "source/script/machine.h"
#include "source/tallies/layout.h"

/*
 * Appends the statements that add a hit to its row, once its parts have been read. `head` is an
 * expression without the faults, and `thread` is the next two parts of the key. A task with times
 * has its frame in $top and its duration in $time.
 */
void row_write_statements(const struct tally_task *task, const char *head, const char *thread,
                          struct buffer *out);

struct row {
    const struct tally_task *task;
    struct head head;
    uint64_t ids;
    const char *thread_name;
    uint64_t start;     /* of a pair that is long, and alone in its row; else 0 */
    struct tally tally; /* its sums are by the index of their part */
    uint64_t inner_ns;
    struct part_value *values;

    const uint64_t *key;
    size_t key_words;
};

/* All zero is none. */
struct rows {
    VECTOR(struct row *) all;
    struct map by_key;
    struct pool pool;
};

/* Empties the machine's maps of rows, and joins the measures of each. */
void rows_take(struct rows *rows, struct machine *machine, const tally_tasks *tasks);
void rows_free(struct rows *rows);

uint32_t thread_context(struct tasks *tasks, uint64_t ids, uint16_t cpu, const char *name);

/* Gives the decoder the row's tally. */
void row_give(const struct row *row, const tally_tasks *tasks, struct perf_decoder *decoder);

/* Steps over a text of a key or a value, as a script's store has it. */
struct cursor take_packed_text(struct cursor *words);

#endif

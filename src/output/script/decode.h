/* From the words of a script's values to what is shown. The words are not trusted. */
#ifndef OUTPUT_SCRIPT_DECODE_H
#define OUTPUT_SCRIPT_DECODE_H

#include "output/script/naming.h"

struct word_cursor {
    const uint64_t *at, *end;
};

/* Starts as zeros, with its first two members set. */
struct decoder_of_words {
    struct naming *naming;
    int64_t epoch_offset_ns; /* from the script's time to that since 1970 */
    struct pool pool;        /* what it gives is here, or among the words */
    struct map users;        /* their names */
    struct map cgroups;      /* their paths */
    struct pool lasting;
};

/* The next value, as a pack has it. Words that are missing count as zero. */
struct shown decode_value(struct decoder_of_words *decoder, const struct script_type *type,
                          struct word_cursor *words);

/* Puts the machine's own number in the place of each stack of the next value, and steps over it. */
void decode_unify_stacks(struct naming *naming, const struct script_type *type,
                         struct word_cursor *words);
bool type_has_stack(const struct script_type *type);

/* As strftime, in local time, with %f for microseconds. */
void decode_append_time(const struct decoder_of_words *decoder, struct buffer *out,
                        const char *format, uint64_t ns);

void decoder_of_words_free(struct decoder_of_words *decoder);

#endif

/* From what the target copied of an argument, to its value in an event. */
#ifndef SOURCE_SYSTEM_CALLS_ARGUMENTS_H
#define SOURCE_SYSTEM_CALLS_ARGUMENTS_H

#include "source/system_calls/calls.h"

struct value_writer {
    struct buffer *payload;
    struct buffer *scratch;
};

/* Writes one value of stream/value.h, which is absent if the call does not use the argument. */
void argument_write(struct value_writer writer, const struct made_call *call,
                    const struct parameter *parameter);

/* The same for a number of the form's size, such as a call's result. */
void number_write(struct value_writer writer, const struct form *form, uint64_t number);

#endif

/* What the libFuzzer targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "base/error.h"
#include "base/memory.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Frees the error, if there is one. Any input may be refused, but only with a reason. */
static inline bool refused(struct sonde_error *error)
{
    if (!error)
        return false;
    if (strlen(sonde_error_message(error)) == 0)
        abort();
    sonde_error_free(error);
    return true;
}

#endif

/* Files and pipes written by perf. */
#include "consume.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    consume(data, size);
    return 0;
}

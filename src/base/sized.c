#include "base/sized.h"

#include "base/memory.h"

enum {
    MOST_GROWTH = 4096
};

struct sonde_error *sized_copy(void *ours, size_t our_size, const void *theirs)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;
    memset(ours, 0, our_size);
    if (size)
        memcpy(ours, theirs, MIN(our_size, size));
    if (size > our_size + MOST_GROWTH)
        return error_hint(error_new("a struct's `size` is %zu, which none has", size),
                          "Zero the struct, and set `size` to its sizeof.");
    for (size_t at = our_size; at < size; at++)
        if (((const uint8_t *)theirs)[at])
            return error_hint(
                error_new("a struct of `size` %zu has a member set, at byte %zu, that "
                          "libsonde " SONDE_VERSION " does not know",
                          size, at),
                "The program was built for a newer libsonde.");
    return NULL;
}

struct sonde_error *sized_explain(struct sonde_error *error, const void *theirs)
{
    if (!error || !theirs || *(const size_t *)theirs > sizeof(size_t))
        return error;
    return error_prefix(error,
                        "the options were ignored, since their `size` is %zu rather than "
                        "their sizeof",
                        *(const size_t *)theirs);
}

/*
 * HotSpot frees compiled code and unloaded classes, and uses their memory again. sonde reads that
 * memory after a stack was taken. What it finds names the stack only if nothing was freed in
 * between.
 */
#ifndef LANGUAGES_JVM_REUSE_H
#define LANGUAGES_JVM_REUSE_H

#include "base/clock.h"
#include "languages/machine.h"

/* Too short for code that is running to be retired, collected, and replaced by a new compilation.
 */
#define TOO_SHORT_FOR_REUSE_NS (20 * NS_PER_MS)

/* What is known of the frees in one kind of memory: there was none between these times. */
struct quiet_time {
    uint64_t since;
    uint64_t until;
};

/* When something that was read is known to have been at its address. */
struct tenure {
    uint64_t from;
    uint64_t until;
};

/* False if it must be read again to know whether it was still there at the moment. */
static inline bool tenure_reaches(struct tenure *tenure, struct quiet_time quiet,
                                  struct moment moment)
{
    if (quiet.since <= tenure->until)
        tenure->until = MAX(tenure->until, quiet.until);
    return moment.until <= tenure->until;
}

/* For when it cannot be read again, as after the program's exit. */
static inline bool tenure_nearly_reaches(struct tenure tenure, struct moment moment)
{
    return moment.until <= tenure.until + TOO_SHORT_FOR_REUSE_NS;
}

#endif

/* What `view` and `export` share: a stream that is read once, into a file. */
#ifndef CLI_CONVERSION_H
#define CLI_CONVERSION_H

#include "cli/input.h"

/*
 * Opens the whole of a run or a recording, so that the library can cut the range out with the
 * calls around it. Refuses an output that is the recording.
 */
struct sonde_error *conversion_open(struct input *input, const struct invocation *invocation,
                                    const char *output);

#endif

#include "cli/conversion.h"

#include "cli/signals.h"

#include <string.h>

struct sonde_error *conversion_open(struct input *input, const struct invocation *invocation,
                                    const char *output)
{
    bool live = input_has_sources(input) || input_has_target(input, invocation);
    if (live)
        return input_open(input, invocation);
    TRY(input_protect(input, output));
    TRY(input_open_recording(input));
    /* Ctrl-C then removes the unfinished file. On a pipe it ends the writer, and so the stream. */
    signals_catch(false);
    if (!input->path || strcmp(input->path, "-") != 0)
        signals_set_stream(input->stream);
    return NULL;
}

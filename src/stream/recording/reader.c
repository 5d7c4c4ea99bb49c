#include "base/error.h"

#include <sonde/recording.h>

struct sonde_error *sonde_recording_open(const struct sonde_reading_options *options,
                                         struct sonde_stream **out)
{
    (void)out;
    return error_new("cannot read %s: this build does not read recordings", options->path);
}

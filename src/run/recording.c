/* The formats that -i reads. */
#include "source/kernel/perf_data/reader.h"

struct sonde_error *sonde_recording_open(const struct sonde_reading_options *options,
                                         struct sonde_stream **out)
{
    return recording_open(options, &perf_data_format, out);
}

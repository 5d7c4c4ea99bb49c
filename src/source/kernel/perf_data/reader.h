/* A file or a pipe that perf wrote, as a stream. */
#ifndef SOURCE_KERNEL_PERF_DATA_READER_H
#define SOURCE_KERNEL_PERF_DATA_READER_H

#include "stream/recording/reader.h"

extern const struct foreign_format perf_data_format;

#endif

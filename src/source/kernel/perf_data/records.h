/* The layout of a perf.data, as a file or as a pipe: from its bytes to the kernel's records. */
#ifndef SOURCE_KERNEL_PERF_DATA_RECORDS_H
#define SOURCE_KERNEL_PERF_DATA_RECORDS_H

#include "source/kernel/perf_data/description.h"

#include <zstd.h>

#define PERF_DATA_MAGIC "PERFILE2"
/* Every record before one of these is earlier than any after the next. */
#define RECORD_FINISHED_ROUND 68

/* Bytes that have been read, of which the first `used` are done with. */
struct backlog {
    struct buffer bytes;
    size_t used;
};

struct perf_records {
    struct description description;
    int fd;
    uint64_t file_size; /* 0 for a pipe */
    uint64_t unread;    /* of the records; UINT64_MAX if they last to the end of the input */
    uint64_t offset;    /* of the next record */
    const char *damage; /* such as "is cut short", or NULL */
    bool holds_counts;  /* of perf stat, instead of samples */
    bool ended;
    struct backlog plain, expanded;
    ZSTD_DStream *expander;
    ZSTD_inBuffer compressed; /* in `plain` */
    bool expander_is_full;
};

/* Takes `fd`, from which `start` has been read. Must be closed even after a failure. */
struct sonde_error *perf_records_open(struct perf_records *records, int fd, struct cursor start);
void perf_records_close(struct perf_records *records);

/*
 * The next record of the kernel, or the end of a round; borrowed until the next call. Empty at the
 * end. What perf says in between goes to the description.
 */
struct cursor perf_records_next(struct perf_records *records);

#endif

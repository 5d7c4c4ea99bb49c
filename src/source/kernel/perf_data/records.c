#include "source/kernel/perf_data/records.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define FEATURE_BITS 256
#define SECTION_SIZE 16
#define READ_SIZE ((size_t)256 << 10)
#define LARGEST_SECTION ((size_t)64 << 20)
#define CUT "is cut short"
#define DAMAGED "is damaged"

enum perf_own_record {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE = 71,
    RECORD_STAT_CONFIG = 75,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_ALIGNED = 83,
};

#define UPDATE_OF_NAME 2

static size_t backlog_size(const struct backlog *backlog)
{
    return backlog->bytes.size - backlog->used;
}

static uint8_t *backlog_reserve(struct backlog *backlog, size_t extra)
{
    if (backlog->used) {
        memmove(backlog->bytes.data, backlog->bytes.data + backlog->used, backlog_size(backlog));
        backlog->bytes.size -= backlog->used;
        backlog->used = 0;
    }
    return buffer_reserve(&backlog->bytes, extra);
}

static struct cursor backlog_take(struct backlog *backlog, size_t size)
{
    backlog->used += size;
    return cursor_over(size ? backlog->bytes.data + backlog->used - size : NULL, size);
}

/* The size that the next record says it has; that of a header while there is less than one. */
static size_t backlog_record_size(const struct backlog *backlog)
{
    struct perf_event_header header = {.size = sizeof header};
    if (backlog_size(backlog) >= sizeof header)
        memcpy(&header, backlog->bytes.data + backlog->used, sizeof header);
    return header.size;
}

static ssize_t read_some(int fd, void *to, size_t size)
{
    ssize_t got;
    while ((got = read(fd, to, size)) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    return got;
}

static bool fill(struct perf_records *records, size_t wanted)
{
    struct backlog *plain = &records->plain;
    while (backlog_size(plain) < wanted) {
        size_t size = MIN(READ_SIZE, records->unread);
        ssize_t got = size ? read_some(records->fd, backlog_reserve(plain, size), size) : 0;
        if (got <= 0)
            return false;
        plain->bytes.size += (size_t)got;
        if (records->unread != UINT64_MAX)
            records->unread -= (size_t)got;
    }
    return true;
}

static void give_up(struct perf_records *records, const char *damage)
{
    if (!records->damage)
        records->damage = damage;
    records->ended = true;
}

static struct cursor take_plain(struct perf_records *records, size_t size)
{
    if (size > LARGEST_SECTION || !fill(records, size)) {
        give_up(records, size > LARGEST_SECTION ? DAMAGED : CUT);
        return (struct cursor){.failed = true};
    }
    records->offset += size;
    return backlog_take(&records->plain, size);
}

/* A record can start in one compressed record and end in the next. */
static bool expand_more(struct perf_records *records)
{
    if (records->compressed.pos == records->compressed.size && !records->expander_is_full)
        return false;
    ZSTD_outBuffer out = {backlog_reserve(&records->expanded, READ_SIZE), READ_SIZE, 0};
    if (!records->expander)
        records->expander = ZSTD_createDStream();
    if (!records->expander ||
        ZSTD_isError(ZSTD_decompressStream(records->expander, &out, &records->compressed)))
        give_up(records, DAMAGED);
    records->expanded.bytes.size += out.pos;
    records->expander_is_full = out.pos == out.size;
    return !records->ended;
}

static struct cursor next_of_any_kind(struct perf_records *records, bool *was_compressed)
{
    struct backlog *expanded = &records->expanded;
    while (backlog_size(expanded) < backlog_record_size(expanded) && expand_more(records))
        continue;
    *was_compressed = backlog_size(expanded) >= backlog_record_size(expanded);
    if (!*was_compressed && !fill(records, sizeof(struct perf_event_header))) {
        bool whole = !backlog_size(&records->plain) && !backlog_size(expanded) &&
                     (!records->unread || records->unread == UINT64_MAX);
        give_up(records, whole ? NULL : CUT);
    }
    size_t size = backlog_record_size(*was_compressed ? expanded : &records->plain);
    if (size < sizeof(struct perf_event_header))
        give_up(records, DAMAGED);
    if (records->ended)
        return (struct cursor){0};
    return *was_compressed ? backlog_take(expanded, size) : take_plain(records, size);
}

static bool take_attr(struct description *description, struct cursor body)
{
    struct cursor peek = body;
    cursor_take(&peek, offsetof(struct perf_event_attr, size));
    struct cursor attr = cursor_part(&body, cursor_u32(&peek));
    return description_add_event(description, attr, body);
}

static bool step_over_trace(struct perf_records *records, uint64_t size)
{
    catalog_warn_of_omission(records->description.catalog, "the processor's own trace is not read");
    for (; size && !records->ended; size -= MIN(size, READ_SIZE))
        take_plain(records, MIN(size, READ_SIZE));
    return true;
}

/* False if it is damaged. */
static bool take_own_record(struct perf_records *records, uint32_t type, struct cursor record)
{
    struct description *description = &records->description;
    struct cursor body = record;
    cursor_take(&body, sizeof(struct perf_event_header));
    struct cursor rest = body;
    uint64_t first = cursor_u64(&rest);
    switch (type) {
    case RECORD_ATTR:
        return take_attr(description, body);
    case RECORD_TRACING_DATA:
        return description_add_tracing_data(description, take_plain(records, cursor_u32(&body)));
    case RECORD_BUILD_ID:
        return description_add_build_id(description, record);
    case RECORD_AUXTRACE:
        return step_over_trace(records, first);
    case RECORD_STAT_CONFIG:
        records->holds_counts = true;
        return true;
    case RECORD_EVENT_UPDATE: {
        uint64_t id = cursor_u64(&rest);
        if (first == UPDATE_OF_NAME)
            description_name_event(description, id, cursor_string(&rest));
        return true;
    }
    case RECORD_FEATURE:
        return description_add_feature(description, first, rest);
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED_ALIGNED:
        if (type == RECORD_COMPRESSED_ALIGNED)
            body = cursor_part(&rest, first);
        records->compressed = (ZSTD_inBuffer){body.at, cursor_left(&body), 0};
        return !body.failed;
    default:
        return true;
    }
}

static bool moves_the_input(uint32_t type)
{
    return type == RECORD_TRACING_DATA || type == RECORD_AUXTRACE || type == RECORD_COMPRESSED ||
           type == RECORD_COMPRESSED_ALIGNED;
}

struct cursor perf_records_next(struct perf_records *records)
{
    while (!records->ended) {
        bool was_compressed;
        struct cursor record = next_of_any_kind(records, &was_compressed), peek = record;
        uint32_t type = cursor_u32(&peek);
        if (records->ended)
            break;
        if (type < RECORD_ATTR || type == RECORD_FINISHED_ROUND)
            return record;
        if ((was_compressed && moves_the_input(type)) || !take_own_record(records, type, record))
            give_up(records, DAMAGED);
    }
    return (struct cursor){0};
}

/* The bytes that an offset and a size at `place` point to, in `room`. */
static struct cursor read_section(const struct perf_records *records, struct cursor *place,
                                  struct buffer *room)
{
    uint64_t offset = cursor_u64(place), size = cursor_u64(place);
    if (place->failed || size > MIN(LARGEST_SECTION, records->file_size) ||
        offset > records->file_size)
        return (struct cursor){.failed = true};
    room->size = 0;
    uint8_t *bytes = buffer_reserve(room, size);
    if (pread(records->fd, bytes, size, (off_t)offset) != (ssize_t)size)
        return (struct cursor){.failed = true};
    return cursor_over(bytes, size);
}

static bool read_events(struct perf_records *records, struct cursor *header)
{
    SCOPED_BUFFER table_room = {0};
    SCOPED_BUFFER ids_room = {0};
    uint64_t entry_size = cursor_u64(header), ids_size = 0;
    struct cursor table = read_section(records, header, &table_room);
    while (cursor_left(&table)) {
        struct cursor attr = cursor_part(&table, entry_size - SECTION_SIZE);
        struct cursor ids = read_section(records, &table, &ids_room);
        /* Lists that overlap could make a small file take very long. */
        ids_size += cursor_left(&ids);
        if (ids_size > records->file_size ||
            !description_add_event(&records->description, attr, ids))
            return false;
    }
    return !table.failed;
}

/* Their table follows the records, with an entry for each bit that is set. */
static bool read_features(struct perf_records *records, uint64_t offset, struct cursor bits)
{
    SCOPED_BUFFER room = {0};
    bool whole = true;
    for (unsigned feature = 0; cursor_left(&bits) > feature / 8; feature++) {
        if (!(bits.at[feature / 8] >> feature % 8 & 1))
            continue;
        uint8_t entry[SECTION_SIZE];
        if (pread(records->fd, entry, sizeof entry, (off_t)offset) != sizeof entry)
            return false;
        offset += sizeof entry;
        struct cursor place = cursor_over(entry, sizeof entry);
        whole &= description_add_feature(&records->description, feature,
                                         read_section(records, &place, &room));
    }
    return whole;
}

/* A file has its descriptions after its records, so one that comes through a pipe is kept first. */
static struct sonde_error *make_seekable(struct perf_records *records)
{
    const char *folder = secure_getenv("TMPDIR");
    SCOPED_FD int copy = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    records->plain.used = 0;
    while (fill(records, 1)) {
        struct cursor bytes = backlog_take(&records->plain, backlog_size(&records->plain));
        size_t size = cursor_left(&bytes);
        if (copy < 0 || write(copy, bytes.at, size) != (ssize_t)size)
            return error_hint(error_new("it cannot be kept in a temporary file"),
                              "Give its path to -i.");
        records->file_size += size;
    }
    close(records->fd);
    records->fd = take_fd(&copy);
    return NULL;
}

static struct sonde_error *read_file_header(struct perf_records *records)
{
    if (!records->file_size)
        TRY(make_seekable(records));
    uint8_t bytes[FILE_HEADER_SIZE];
    if (pread(records->fd, bytes, sizeof bytes, 0) != sizeof bytes)
        return error_new("it " CUT " in its header");
    struct cursor header = cursor_over(bytes + PIPE_HEADER_SIZE, sizeof bytes - PIPE_HEADER_SIZE);
    bool has_events = read_events(records, &header);
    uint64_t offset = cursor_u64(&header), size = cursor_u64(&header);
    cursor_take(&header, SECTION_SIZE);
    if (!has_events || offset > records->file_size ||
        lseek(records->fd, (off_t)offset, SEEK_SET) < 0)
        return error_new("its header " DAMAGED " or cut short");

    /* perf fills in the size as it ends. */
    if (!size || size > records->file_size - offset)
        records->damage = size ? CUT : "was never finished";
    else if (!read_features(records, offset + size, cursor_part(&header, FEATURE_BITS / 8)))
        records->damage = "has lost some of the descriptions at its end";
    records->plain.used = records->plain.bytes.size = 0;
    records->offset = offset;
    records->unread = size ? size : UINT64_MAX;
    return NULL;
}

struct sonde_error *perf_records_open(struct perf_records *records, int fd, struct cursor start)
{
    struct stat status;
    records->fd = fd;
    records->file_size =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    records->unread = UINT64_MAX;
    buffer_append(&records->plain.bytes, start.at, cursor_left(&start));

    struct cursor header = take_plain(records, PIPE_HEADER_SIZE);
    const uint8_t *magic = cursor_take(&header, strlen(PERF_DATA_MAGIC));
    uint64_t size = cursor_u64(&header);
    if (header.failed)
        return error_new("it " CUT " in its header");
    if (memcmp(magic, PERF_DATA_MAGIC, strlen(PERF_DATA_MAGIC)) != 0)
        return error_hint(error_new("it is from a big-endian machine, or a perf older than 3.4"),
                          "`perf inject` can rewrite it.");
    return size == PIPE_HEADER_SIZE ? NULL : read_file_header(records);
}

void perf_records_close(struct perf_records *records)
{
    cleanup_fd(&records->fd);
    buffer_free(&records->plain.bytes);
    buffer_free(&records->expanded.bytes);
    ZSTD_freeDStream(records->expander);
    description_free(&records->description);
}

#include "stream/recording/reader.h"

#include "base/sized.h"
#include "base/units.h"
#include "stream/recording/catalog_codec.h"
#include "stream/recording/chunk.h"
#include "stream/recording/event_codec.h"
#include "stream/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

/* Small enough that a batch is still in the first-level cache when its consumer reads it. */
#define BATCH_EVENTS 384
/* Consumers keep each open call, so a small file may not open vastly more than a real run. */
#define MOST_OPEN_CALLS 2000000
#define PROGRESS_STEP_BYTES (1U << 18)

struct reader {
    struct sonde_stream stream;
    struct sonde_reading_options options;
    char *name;
    int fd;
    uint64_t file_size; /* 0 for a pipe */
    uint64_t offset;
    uint64_t chunk_offset;
    uint64_t progress_offset;
    bool ended;

    uint64_t time; /* of the last chunk */
    /* For a lead-in: where decoding starts, which is at a checkpoint or else at the beginning. */
    uint64_t lead_in_offset;
    bool past_range;
    bool stepped_over_events;
    uint64_t event_count;

    ZSTD_DCtx *expander;
    struct buffer body;
    struct buffer blocks[COLUMN_COUNT];
    struct pool names;
    struct event_decoder decoder;
    VECTOR(struct total) totals;
    struct event events[BATCH_EVENTS];
};

static void end_reading(struct reader *reader)
{
    reader->ended = true;
    reader->decoder.left = 0;
    reader->stream.last_ns = reader->time;
    reader->stream.end_ns =
        MAX(MIN(reader->time, reader->stream.until_ns), reader->stream.start_ns);
    if (reader->options.progress)
        reader->options.progress(reader->options.progress_data, NULL);
}

static void give_up(struct reader *reader, const char *what)
{
    if (reader->ended)
        return;
    catalog_warn(reader->stream.catalog,
                 "%s is incomplete: it %s at byte %" PRIu64 ", and is read up to there",
                 reader->name, what, reader->chunk_offset);
    /* A range that has been read to its end is whole, whatever follows. */
    reader->stream.incomplete = !reader->past_range;
    end_reading(reader);
}

#define DAMAGED "is damaged"
#define CUT "is cut short"

/* Fewer than `size` at the end of the file; -1, with errno, on failure. */
static ssize_t read_fully(struct reader *reader, void *to, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t part = read(reader->fd, (char *)to + done, size - done);
        if (part == 0)
            break;
        if (part < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = reader->fd, .events = POLLIN}, 1, -1);
        else if (part < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(part, 0);
    }
    reader->offset += done;
    return (ssize_t)done;
}

static bool read_or_give_up(struct reader *reader, void *to, size_t size)
{
    ssize_t got = read_fully(reader, to, size);
    if (got != (ssize_t)size)
        give_up(reader, got < 0 ? "cannot be read" : CUT);
    return !reader->ended;
}

static bool read_body(struct reader *reader, const struct chunk_header *header)
{
    reader->body.size = 0;
    uint8_t *body = buffer_reserve(&reader->body, header->size);
    if (read_or_give_up(reader, body, header->size) &&
        chunk_checksum(body, header->size) != header->checksum)
        give_up(reader, DAMAGED);
    return !reader->ended;
}

static void step_over_body(struct reader *reader, const struct chunk_header *header)
{
    if (reader->offset + header->size <= reader->file_size &&
        lseek(reader->fd, header->size, SEEK_CUR) >= 0)
        reader->offset += header->size;
    else
        read_body(reader, header);
}

static bool take_events(struct reader *reader, struct cursor body,
                        const struct chunk_header *header)
{
    uint64_t count = cursor_varint(&body);
    uint64_t base_time = cursor_varint(&body);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        reader->decoder.columns[i] =
            block_read(&body, reader->expander, CHUNK_MOST_BYTES, &reader->blocks[i]);
    if (body.failed)
        return false;
    event_decoder_start_chunk(&reader->decoder, count, base_time, header->time,
                              &reader->stream.inherited_depths);
    reader->event_count += header->type == CHUNK_EVENTS ? count : 0;
    return !reader->decoder.failed;
}

static bool take_tally(struct reader *reader, struct cursor tally, uint64_t time, struct batch *out)
{
    uint64_t lost = cursor_varint(&tally);
    reader->totals.count = 0;
    while (cursor_left(&tally)) {
        uint64_t point = cursor_varint(&tally);
        struct total total = {.point = (uint32_t)point, .count = cursor_varint(&tally)};
        total.enabled_ns = cursor_varint(&tally);
        total.running_ns = cursor_varint(&tally);
        if (!point || point >= catalog_point_end(reader->stream.catalog))
            return false;
        VECTOR_PUSH(&reader->totals, total);
    }
    if (tally.failed)
        return false;
    out->lost = lost;
    out->totals = reader->totals.items;
    if (time >= reader->stream.from_ns && time <= reader->stream.until_ns)
        out->total_count = reader->totals.count;
    return true;
}

static bool take_end(struct reader *reader, struct cursor end)
{
    uint64_t event_count = cursor_varint(&end);
    reader->stream.exit_status = (int)cursor_varint(&end);
    reader->stream.incomplete = cursor_varint(&end) != 0;
    if (end.failed || (event_count != reader->event_count && !reader->stepped_over_events))
        return false;
    end_reading(reader);
    return true;
}

static bool take_chunk(struct reader *reader, const struct chunk_header *header, struct batch *out)
{
    struct cursor body = cursor_over(reader->body.data, header->size);
    if (header->type == CHUNK_EVENTS || header->type == CHUNK_CHECKPOINT)
        return take_events(reader, body, header);

    size_t most = CHUNK_MOST_BYTES;
    if (header->type == CHUNK_CATALOG)
        most = MIN(most, (size_t)header->size * CATALOG_MOST_EXPANSION);
    struct cursor content = block_read(&body, reader->expander, most, &reader->blocks[0]);
    if (header->type == CHUNK_CATALOG)
        return catalog_decode(reader->stream.catalog, &reader->names, content);
    return header->type == CHUNK_TALLY ? take_tally(reader, content, header->time, out)
                                       : take_end(reader, content);
}

static void show_progress(struct reader *reader)
{
    if (!reader->options.progress || !reader->file_size ||
        reader->offset - reader->progress_offset < PROGRESS_STEP_BYTES)
        return;
    reader->progress_offset = reader->offset;
    SCOPED_FREE char *text = text_format("reading %s: %s", reader->name,
                                         units_share(reader->offset, reader->file_size).text);
    reader->options.progress(reader->options.progress_data, text);
}

/* The offset of the last checkpoint before the range. Without one, or in a pipe, the next chunk's.
 */
static uint64_t find_lead_in(const struct reader *reader)
{
    uint64_t found = reader->offset;
    uint8_t bytes[CHUNK_HEADER_SIZE];
    struct chunk_header header;
    off_t position = reader->file_size ? lseek(reader->fd, 0, SEEK_CUR) : -1;
    for (uint64_t ahead = 0;
         position >= 0 &&
         pread(reader->fd, bytes, sizeof bytes, position + (off_t)ahead) == sizeof bytes &&
         chunk_header_decode(bytes, &header) && header.time < reader->stream.from_ns;
         ahead += sizeof bytes + header.size)
        if (header.type == CHUNK_CHECKPOINT)
            found = reader->offset + ahead;
    return found;
}

static bool is_wanted(const struct reader *reader, const struct chunk_header *header)
{
    if (header->type == CHUNK_CHECKPOINT)
        return reader->chunk_offset == reader->lead_in_offset;
    if (header->type != CHUNK_EVENTS)
        return true;
    if (reader->past_range)
        return false;
    return reader->stream.gives_lead_in ? reader->chunk_offset >= reader->lead_in_offset
                                        : header->time >= reader->stream.from_ns;
}

/* The times in the headers are the index: events far from the range are never read. */
static void read_chunk(struct reader *reader, struct batch *out)
{
    show_progress(reader);
    reader->chunk_offset = reader->offset;
    uint8_t bytes[CHUNK_HEADER_SIZE];
    struct chunk_header header;
    if (!read_or_give_up(reader, bytes, sizeof bytes))
        return;
    if (!chunk_header_decode(bytes, &header) || header.time < reader->time) {
        give_up(reader, DAMAGED);
        return;
    }
    if (header.type < CHUNK_CATALOG || header.type > CHUNK_CHECKPOINT) {
        if (header.flags & CHUNK_REQUIRED)
            give_up(reader, "needs a newer sonde");
        else
            step_over_body(reader, &header);
    } else if (!is_wanted(reader, &header)) {
        reader->stepped_over_events |= header.type == CHUNK_EVENTS;
        reader->time = header.time;
        step_over_body(reader, &header);
    } else if (read_body(reader, &header)) {
        reader->time = header.time;
        if (!take_chunk(reader, &header, out))
            give_up(reader, DAMAGED);
    }
}

static void deliver_events(struct reader *reader, struct batch *out)
{
    const struct event *events = reader->events;
    size_t count = event_decoder_take(&reader->decoder, reader->events, BATCH_EVENTS);
    if (reader->decoder.failed || reader->decoder.open_calls > MOST_OPEN_CALLS + reader->offset)
        give_up(reader, DAMAGED);
    for (; count && !reader->stream.gives_lead_in && events->time < reader->stream.from_ns; count--)
        stream_pass_before_range(&reader->stream, events++);
    for (; count && events[count - 1].time > reader->stream.until_ns; count--) {
        reader->past_range = true;
        reader->decoder.left = 0;
    }
    out->events = events;
    out->event_count = count;
}

static struct sonde_error *reader_read(struct sonde_stream *stream, struct batch *out)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);
    if (stream->stop_requested)
        give_up(reader, "was interrupted");
    if (stream->gives_lead_in && !reader->lead_in_offset)
        reader->lead_in_offset =
            stream->leads_in_from_start ? reader->offset : find_lead_in(reader);
    if (reader->decoder.left)
        deliver_events(reader, out);
    else if (!reader->ended)
        read_chunk(reader, out);
    out->watermark = MIN(reader->decoder.time, reader->stream.until_ns);
    out->last = reader->ended;
    return NULL;
}

static void reader_close(struct sonde_stream *stream)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);
    cleanup_fd(&reader->fd);
    ZSTD_freeDCtx(reader->expander);
    buffer_free(&reader->body);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buffer_free(&reader->blocks[i]);
    pool_free(&reader->names);
    nesting_free(&reader->decoder.nesting);
    VECTOR_FREE(&reader->totals);
    map_free(&stream->inherited_depths);
    free(reader->name);
    free(reader);
}

static struct sonde_error *open_file(struct reader *reader, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    reader->name = text_copy(is_stdin ? "the standard input" : path);
    reader->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                          : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status) < 0) {
        bool is_missing = errno == ENOENT;
        struct sonde_error *error = error_from_errno("cannot open %s", reader->name);
        return is_missing ? error_hint(error, "`sonde record` makes a recording.") : error;
    }
    if (isatty(reader->fd))
        return error_new("%s is a terminal, not a recording", reader->name);
    reader->stream.is_pipe = !S_ISREG(status.st_mode);
    reader->file_size = reader->stream.is_pipe ? 0 : (uint64_t)status.st_size;
    return NULL;
}

static struct sonde_error *read_header(struct reader *reader, const struct foreign_format *other,
                                       struct sonde_stream **foreign)
{
    uint8_t bytes[RECORDING_HEADER_SIZE];
    ssize_t size = read_fully(reader, bytes, sizeof bytes);
    if (size < 0)
        return error_from_errno("cannot read %s", reader->name);
    struct cursor header = cursor_over(bytes, (size_t)size);
    if (other->recognises(header))
        return other->open(&reader->options, reader->name, take_fd(&reader->fd), header, foreign);
    if (!size || memcmp(bytes, RECORDING_MAGIC, MIN((size_t)size, RECORDING_MAGIC_SIZE)) != 0)
        return error_hint(error_new("%s is %snot a recording", reader->name, size ? "" : "empty, "),
                          "`sonde record` makes a recording.");
    cursor_take(&header, RECORDING_MAGIC_SIZE);
    uint32_t version = cursor_u32(&header);
    if (!header.failed && version != RECORDING_VERSION)
        return error_hint(error_new("%s is in version %" PRIu32 " of the format, and this sonde "
                                    "reads version %d",
                                    reader->name, version, RECORDING_VERSION),
                          "It is damaged, or needs a newer sonde.");
    return NULL;
}

/* The first chunk's time is the start of the run. */
static void read_start(struct reader *reader)
{
    struct batch tally = {0};
    read_chunk(reader, &tally);
    if (tally.totals || tally.lost)
        give_up(reader, DAMAGED);
    stream_set_range(&reader->stream, reader->time, &reader->options);
}

struct sonde_error *recording_open(const struct sonde_reading_options *options,
                                   const struct foreign_format *other, struct sonde_stream **out)
{
    static const struct stream_operations operations = {reader_read, reader_close};
    struct sonde_reading_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    struct reader *reader = NEW(struct reader);
    stream_init(&reader->stream, &operations);
    reader->options = chosen;
    reader->stream.catalog->view = (enum sonde_frames)chosen.frames;
    reader->decoder.catalog = reader->stream.catalog;
    reader->expander = ZSTD_createDCtx();
    *out = NULL;
    struct sonde_error *error = open_file(reader, reader->options.path);
    if (!error)
        error = reader->expander ? read_header(reader, other, out) : error_new("out of memory");
    if (error || *out) {
        sonde_stream_close(&reader->stream);
        return sized_explain(error, options);
    }
    read_start(reader);
    *out = &reader->stream;
    return NULL;
}

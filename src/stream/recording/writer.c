#include "base/clock.h"
#include "base/staged_file.h"
#include "base/thread.h"
#include "base/units.h"
#include "stream/recording/catalog_codec.h"
#include "stream/recording/checkpoint.h"
#include "stream/recording/chunk.h"
#include "stream/recording/flight.h"
#include "stream/recording/packer.h"
#include "stream/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sonde/recording.h>

/* How far a pipe's reader lags, and how much a killed recorder loses. */
#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)

#define FLOOD_INTERVAL_NS 100ULL

/* A flight recorder overwrites a chunk at a time, so each is only this part of its memory. */
#define CHUNKS_IN_FLIGHT 16

/* A cut loses a whole chunk, so they start small, and grow with the recording. */
#define SMALLEST_CHUNK_BYTES 4096
#define EVENTS_PER_CHUNK_BYTE 4

struct sonde_recorder {
    struct staged_file file;
    char *name;
    uint64_t size;

    struct sonde_stream *stream;
    struct catalog_extent written;
    struct event_encoder encoder;
    struct checkpoints checkpoints; /* a flight recorder writes none, but follows the waits */
    uint64_t event_count;
    uint64_t lost; /* since the last tally */
    uint64_t time; /* of the last chunk */
    uint64_t flush_time;

    uint64_t flight_bytes; /* 0 unless it is a flight recorder */
    char *trigger;
    struct flight flight;
    struct event_encoder bridge_encoder;
    atomic_bool snapshot_wanted;
    uint64_t answered_crash_ns;
    uint64_t interim_end_size; /* of the chunk that ends the file until more is written */

    struct packer packer;
    ZSTD_CCtx *compressor;
    struct buffer content;
    struct buffer chunk;
};

static struct sonde_error *write_all(struct sonde_recorder *recorder, const void *data, size_t size)
{
    if (recorder->interim_end_size) {
        recorder->size -= recorder->interim_end_size;
        recorder->interim_end_size = 0;
        if (lseek(recorder->file.fd, (off_t)recorder->size, SEEK_SET) < 0)
            return error_from_errno("cannot write %s", recorder->name);
    }
    for (size_t done = 0; done < size;) {
        ssize_t part = write(recorder->file.fd, (const char *)data + done, size - done);
        if (part < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = recorder->file.fd, .events = POLLOUT}, 1, -1);
        else if (part < 0 && errno != EINTR)
            return error_from_errno("cannot write %s", recorder->name);
        done += (size_t)MAX(part, 0);
    }
    recorder->size += size;
    return NULL;
}

static struct sonde_error *write_chunk(struct sonde_recorder *recorder, struct buffer *chunk,
                                       enum chunk_type type, uint64_t time)
{
    if (chunk->size - CHUNK_HEADER_SIZE > CHUNK_MOST_BYTES)
        return error_new("cannot write %s: an event or a name is too large", recorder->name);
    recorder->time = MAX(recorder->time, time);
    chunk_seal(chunk, type, recorder->time);
    return write_all(recorder, chunk->data, chunk->size);
}

/* Those that are ready; and all, or enough to leave room for another. */
static struct sonde_error *write_packed(struct sonde_recorder *recorder, bool all)
{
    struct packer *packer = &recorder->packer;
    for (struct packed_chunk *chunk; (chunk = packer_take(packer, all || packer_is_full(packer)));)
        TRY(write_chunk(recorder, &chunk->bytes, chunk->type, chunk->time));
    return NULL;
}

/* Writes `content` as a chunk of one block, and empties it. */
static struct sonde_error *write_content(struct sonde_recorder *recorder, enum chunk_type type,
                                         uint64_t time)
{
    chunk_begin(&recorder->chunk);
    block_append(&recorder->chunk, recorder->compressor, &recorder->content,
                 type == CHUNK_CATALOG ? BLOCK_CATALOG : BLOCK_PATTERNED);
    recorder->content.size = 0;
    return write_chunk(recorder, &recorder->chunk, type, time);
}

/* It may overtake events that are being packed, since those need none of it. */
static struct sonde_error *flush_catalog(struct sonde_recorder *recorder)
{
    const struct catalog *catalog = recorder->stream->catalog;
    struct catalog_extent goal = catalog_measure(catalog);
    for (;;) {
        catalog_encode(catalog, &recorder->written, &goal, &recorder->content);
        if (!recorder->content.size)
            return NULL;
        TRY(write_content(recorder, CHUNK_CATALOG, 0));
    }
}

/* Values that come this fast would have the program wait for their compression, unless it is busy
 * unwinding stacks. */
static bool is_flooded(const struct sonde_recorder *recorder, const struct event_encoder *encoder)
{
    const struct buffer *columns = encoder->columns;
    size_t rest = columns[COLUMN_STRUCTURE].size + columns[COLUMN_TIMES].size;
    return recorder->stream->live && !recorder->flight_bytes && !encoder->has_stacks &&
           columns[COLUMN_VALUES].size > 3 * rest &&
           encoder->time - encoder->base_time < encoder->count * FLOOD_INTERVAL_NS;
}

static void pack_events(struct sonde_recorder *recorder, struct event_encoder *encoder,
                        enum chunk_type type, uint64_t time)
{
    packer_add(&recorder->packer, recorder->compressor, encoder, type, time,
               is_flooded(recorder, encoder));
}

static struct sonde_error *write_encoded(struct sonde_recorder *recorder,
                                         struct event_encoder *encoder)
{
    TRY(flush_catalog(recorder));
    if (!encoder->count)
        return NULL;
    pack_events(recorder, encoder, CHUNK_EVENTS, encoder->time);
    recorder->event_count += encoder->count;
    event_encoder_start_chunk(encoder);
    return write_packed(recorder, false);
}

static struct sonde_error *write_checkpoint(struct sonde_recorder *recorder)
{
    struct event_encoder *encoder = checkpoints_take(&recorder->checkpoints);
    if (!encoder)
        return NULL;
    pack_events(recorder, encoder, CHUNK_CHECKPOINT, 0);
    return write_packed(recorder, false);
}

static struct sonde_error *write_bridge(struct sonde_recorder *recorder)
{
    struct event_encoder *encoder = &recorder->bridge_encoder;
    struct event_list bridge =
        flight_bridge(&recorder->flight, &recorder->checkpoints.waits, encoder);
    struct sonde_error *error = NULL;
    for (size_t done = 0; done < bridge.events.count && !error;) {
        done += event_encoder_add(encoder, bridge.events.items + done, bridge.events.count - done);
        error = write_encoded(recorder, encoder);
    }
    VECTOR_FREE(&bridge.events);
    return error;
}

static struct sonde_error *write_held(struct sonde_recorder *recorder)
{
    struct flight *flight = &recorder->flight;
    if (flight_has_gap(flight)) {
        SCOPED_FREE char *time = text_format("%" PRIu64, MAX(flight->file_time, 1));
        catalog_set_property(recorder->stream->catalog, PROPERTY_GAP, time);
    }
    TRY(flush_catalog(recorder));
    TRY(write_bridge(recorder));
    for (; flight->oldest; flight_release(flight, true)) {
        recorder->chunk.size = 0;
        buffer_append(&recorder->chunk, flight->oldest->bytes.data, flight->oldest->bytes.size);
        recorder->event_count += flight->oldest->event_count;
        TRY(write_chunk(recorder, &recorder->chunk, CHUNK_EVENTS, flight->oldest->time));
    }
    flight_note_written(flight, recorder->encoder.time);
    return NULL;
}

/* Nothing is overwritten while a snapshot is wanted. */
static struct sonde_error *end_chunk(struct sonde_recorder *recorder, bool must_write)
{
    struct event_encoder *encoder = &recorder->encoder;
    struct flight *flight = &recorder->flight;
    if (!recorder->flight_bytes) {
        encoder->most_bytes = SMALLEST_CHUNK_BYTES + recorder->event_count / EVENTS_PER_CHUNK_BYTE;
        TRY(write_encoded(recorder, encoder));
        return write_checkpoint(recorder);
    }
    if (encoder->count) {
        size_t weight = event_encoder_size(encoder);
        pack_events(recorder, encoder, CHUNK_EVENTS, encoder->time);
        flight_hold(flight, &packer_take(&recorder->packer, true)->bytes, encoder, weight);
        event_encoder_start_chunk(encoder);
    }
    if (must_write || (recorder->snapshot_wanted && flight->weight > recorder->flight_bytes))
        return write_held(recorder);
    while (flight->weight > recorder->flight_bytes && flight->oldest->next)
        flight_release(flight, false);
    return NULL;
}

/* Writes the events so far, then the losses since the last tally and the batch's totals. */
static struct sonde_error *flush(struct sonde_recorder *recorder, const struct batch *batch)
{
    TRY(end_chunk(recorder, true));
    TRY(write_packed(recorder, true));
    recorder->flush_time = batch->watermark;
    struct buffer *content = &recorder->content;
    for (size_t done = 0; recorder->lost || done < batch->total_count; recorder->lost = 0) {
        buffer_varint(content, recorder->lost);
        for (; done < batch->total_count && content->size < CHUNK_USUAL_BYTES; done++) {
            buffer_varint(content, batch->totals[done].point);
            buffer_varint(content, batch->totals[done].count);
            buffer_varint(content, batch->totals[done].enabled_ns);
            buffer_varint(content, batch->totals[done].running_ns);
        }
        TRY(write_content(recorder, CHUNK_TALLY,
                          batch->last ? recorder->stream->end_ns : batch->watermark));
    }
    return NULL;
}

static struct sonde_error *write_end(struct sonde_recorder *recorder, uint64_t time)
{
    buffer_varint(&recorder->content, recorder->event_count);
    buffer_varint(&recorder->content, (uint32_t)recorder->stream->exit_status);
    buffer_varint(&recorder->content, recorder->stream->incomplete);
    return write_content(recorder, CHUNK_END, time);
}

/* A file is whole after each snapshot: it ends with a chunk that the next one replaces. */
static struct sonde_error *take_snapshot(struct sonde_recorder *recorder, const struct batch *batch)
{
    recorder->snapshot_wanted = false;
    TRY(flush(recorder, batch));
    if (batch->last || !recorder->file.path)
        return NULL;
    uint64_t size = recorder->size;
    TRY(write_end(recorder, 0));
    recorder->interim_end_size = recorder->size - size;
    return NULL;
}

/* The events that led to it are still to come, until the watermark has passed it. */
static void note_crash(struct sonde_recorder *recorder, uint64_t watermark)
{
    uint64_t crash_ns = recorder->stream->latest_crash_ns;
    if (crash_ns == recorder->answered_crash_ns)
        return;
    recorder->snapshot_wanted = true;
    if (watermark >= crash_ns)
        recorder->answered_crash_ns = crash_ns;
}

static struct sonde_error *add_batch(struct sonde_recorder *recorder, const struct batch *batch)
{
    struct catalog *catalog = recorder->stream->catalog;
    if (recorder->trigger &&
        flight_is_triggered(&recorder->flight, catalog, recorder->trigger, batch))
        recorder->snapshot_wanted = true;
    note_crash(recorder, batch->watermark);
    uint64_t size_before = recorder->size;
    for (size_t done = 0; done < batch->event_count;) {
        size_t taken =
            event_encoder_add(&recorder->encoder, batch->events + done, batch->event_count - done);
        if (recorder->flight_bytes)
            waits_add(&recorder->checkpoints.waits, batch->events + done, taken);
        else
            checkpoints_follow(&recorder->checkpoints, batch->events + done, taken);
        done += taken;
        if (done < batch->event_count)
            TRY(end_chunk(recorder, false));
    }
    recorder->lost += batch->lost;
    if (batch->last && recorder->flight.overwritten)
        catalog_warn_of_omission(catalog, GAPS_WARNING " %s events, so there are gaps",
                                 units_count(recorder->flight.overwritten).text);

    bool is_due = batch->watermark - recorder->flush_time >= FLUSH_INTERVAL_NS;
    bool is_forced = batch->total_count || batch->last;
    /* A snapshot waits for the interval too, unless it has had to begin for lack of memory. */
    bool has_begun = recorder->size != size_before;
    if (recorder->flight_bytes)
        return is_forced || has_begun || (is_due && recorder->snapshot_wanted)
                   ? take_snapshot(recorder, batch)
                   : NULL;
    return is_forced || (is_due && recorder->stream->live) ? flush(recorder, batch) : NULL;
}

static struct sonde_error *write_events(struct sonde_recorder *recorder)
{
    if (!recorder->flight_bytes)
        TRY(flush_catalog(recorder));
    for (struct batch batch = {0}; !batch.last;) {
        struct sonde_error *error = stream_read(recorder->stream, &batch);
        if (error)
            return error_first(error, flush(recorder, &(struct batch){0}));
        TRY(add_batch(recorder, &batch));
    }
    return write_end(recorder, recorder->stream->end_ns);
}

void sonde_recorder_keep_latest(struct sonde_recorder *recorder, uint64_t bytes,
                                const char *trigger)
{
    recorder->flight_bytes = bytes;
    recorder->encoder.most_bytes = MAX(bytes / CHUNKS_IN_FLIGHT, 1);
    free(recorder->trigger);
    recorder->trigger = trigger ? text_copy(trigger) : NULL;
}

void sonde_recorder_snapshot(struct sonde_recorder *recorder)
{
    recorder->snapshot_wanted = true;
}

struct sonde_error *sonde_recorder_write(struct sonde_recorder *recorder,
                                         struct sonde_stream *stream)
{
    if (recorder->stream)
        return error_new("%s holds a stream already", recorder->name);
    recorder->stream = stream;
    stream->is_being_recorded = true;
    stream->can_wait = !recorder->flight_bytes && lseek(recorder->file.fd, 0, SEEK_CUR) >= 0;
    /* A core is left for the stream's reader, and another for a program that is being traced. */
    size_t cores = core_count(), busy = stream->live ? 2 : 1;
    packer_start(&recorder->packer, recorder->flight_bytes ? 0 : cores - MIN(busy, cores));
    recorder->encoder.catalog = recorder->bridge_encoder.catalog = stream->catalog;
    event_encoder_start_chunk(&recorder->encoder);
    checkpoints_init(&recorder->checkpoints, stream->catalog);
    TRY(write_content(recorder, CHUNK_CATALOG, stream->start_ns));
    TRY(staged_file_commit(&recorder->file));
    TRY(error_hint(write_events(recorder), "The recording holds what came before."));
    /* A network file system may report a full disk only now. */
    if (close(take_fd(&recorder->file.fd)) < 0 && errno != EINTR)
        return error_from_errno("cannot write %s", recorder->name);
    return NULL;
}

static struct sonde_error *open_file(struct sonde_recorder *recorder, const char *path)
{
    if (strcmp(path, "-") != 0) {
        recorder->name = text_copy(path);
        TRY(staged_file_open(&recorder->file, path, 0600, ".old"));
    } else {
        recorder->name = text_copy("the standard output");
        recorder->file.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    }
    if (isatty(recorder->file.fd))
        return error_new("a recording is not text, so it cannot go to a terminal");
    uint8_t header[RECORDING_HEADER_SIZE] = RECORDING_MAGIC;
    header[RECORDING_MAGIC_SIZE] = RECORDING_VERSION;
    return write_all(recorder, header, sizeof header);
}

struct sonde_error *sonde_recorder_open(const char *path, struct sonde_recorder **out)
{
    struct sonde_recorder *recorder = NEW(struct sonde_recorder);
    recorder->file.fd = -1;
    recorder->encoder.most_bytes = SMALLEST_CHUNK_BYTES;
    recorder->compressor = ZSTD_createCCtx();
    struct sonde_error *error =
        recorder->compressor ? open_file(recorder, path) : error_new("out of memory");
    if (error)
        sonde_recorder_close(TAKE(recorder));
    *out = recorder;
    return error;
}

uint64_t sonde_recorder_size(const struct sonde_recorder *recorder)
{
    return recorder->size;
}

uint64_t sonde_recorder_events(const struct sonde_recorder *recorder)
{
    return recorder->event_count;
}

void sonde_recorder_close(struct sonde_recorder *recorder)
{
    if (!recorder)
        return;
    staged_file_close(&recorder->file);
    event_encoder_free(&recorder->encoder);
    event_encoder_free(&recorder->bridge_encoder);
    checkpoints_free(&recorder->checkpoints);
    flight_free(&recorder->flight);
    packer_free(&recorder->packer);
    free(recorder->trigger);
    ZSTD_freeCCtx(recorder->compressor);
    buffer_free(&recorder->content);
    buffer_free(&recorder->chunk);
    free(recorder->name);
    free(recorder);
}

#include "source/kernel/perf_data/reader.h"

#include "base/trust.h"
#include "base/units.h"
#include "source/kernel/decode/decoder.h"
#include "source/kernel/decode/queue.h"
#include "source/kernel/images/images.h"
#include "source/kernel/perf_data/records.h"
#include "stream/names.h"
#include "stream/stream.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define RECORDS_A_BATCH 1024
/* In a file without rounds, records further apart than this may come out of order. */
#define MOST_QUEUED_BYTES ((size_t)256 << 20)
#define PROGRESS_STEP_BYTES (4U << 20)

struct perf_reader {
    struct sonde_stream stream;
    struct sonde_reading_options options;
    char *name;
    struct perf_records records;
    struct record_queue queue;
    struct perf_decoder decoder;
    struct map deferred_chains; /* buffers, by the number that their samples have instead */

    uint64_t latest;     /* of all records so far */
    uint64_t round_end;  /* what that was at the end of the last round */
    uint64_t releasable; /* and of the one before */
    uint64_t first_sample;
    uint64_t progress_offset;
};

/* perf keeps a copy of each file that it has seen, which outlives the file's next build. */
static char *cached_path(struct perf_reader *reader, const char *build_id, const char *file)
{
    const char *home = secure_getenv("HOME");
    if (!home || !build_id)
        return NULL;
    char *path = text_format("%s/.debug/.build-id/%.2s/%s/%s", home, build_id, build_id + 2, file);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        if (user_is_trusted(status.st_uid))
            return path;
        catalog_warn(reader->stream.catalog, "%s is not used: it belongs to user %u", path,
                     status.st_uid);
    }
    free(path);
    return NULL;
}

static bool is_running_kernel(const struct perf_reader *reader, const char *build_id)
{
    SCOPED_FREE char *running = kernel_running_build_id(NULL);
    if (build_id && running)
        return strcmp(build_id, running) == 0;
    const char *release = catalog_find_property(reader->stream.catalog, PROPERTY_KERNEL);
    struct utsname machine;
    return release && uname(&machine) == 0 && strcmp(release, machine.release) == 0;
}

/* The kernel's mapping is named after a symbol, and has that symbol's address for an offset. */
static void find_kernel(struct perf_reader *reader, const struct code_mapping *mapping)
{
    const char *build_id = mapping->build_id;
    if (!build_id)
        build_id = description_build_id(&reader->records.description, KERNEL_OBJECT);
    SCOPED_FREE char *cached = cached_path(reader, build_id, "kallsyms");
    const char *path = cached ? cached : is_running_kernel(reader, build_id) ? KALLSYMS_PATH : NULL;
    kernel_symbols_use_file(reader->decoder.places.kernel, path, mapping->offset);
    if (build_id || catalog_find_property(reader->stream.catalog, PROPERTY_KERNEL))
        kernel_symbols_explain(reader->decoder.places.kernel,
                               "the events are of another kernel than this one");
}

/* Its mapping is named as in [nf_nat], or /lib/modules/6.1/kernel/nf-nat.ko.xz. */
static void add_module(struct perf_reader *reader, const struct code_mapping *mapping)
{
    const char *file = path_file_name(mapping->path), *suffix = strstr(file, ".ko");
    if (!suffix && file[0] != '[')
        return;
    SCOPED_FREE char *name = suffix ? text_copy_part(file, (size_t)(suffix - file))
                                    : text_copy_part(file + 1, strcspn(file + 1, "]"));
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    kernel_symbols_add_module(reader->decoder.places.kernel, name, mapping->start.value,
                              mapping->size);
}

static int find_file(void *data, struct code_mapping *mapping, bool is_in_kernel)
{
    struct perf_reader *reader = data;
    if (strncmp(mapping->path, KERNEL_OBJECT, strlen(KERNEL_OBJECT)) == 0) {
        find_kernel(reader, mapping);
        return -1;
    }
    if (is_in_kernel) {
        add_module(reader, mapping);
        return -1;
    }
    if (!mapping->build_id)
        mapping->build_id = description_build_id(&reader->records.description, mapping->path);
    /* The same build is as good on another machine, or after it was installed again. */
    if (mapping->build_id)
        mapping->inode = 0;
    SCOPED_FREE char *cached = cached_path(reader, mapping->build_id, "elf");
    return cached ? open(cached, O_RDONLY | O_CLOEXEC) : -1;
}

static struct channel *find_channel(void *data, uint64_t id)
{
    const struct perf_reader *reader = data;
    struct described_event *event = map_get_pointer(&reader->records.description.events_by_id, id);
    return event ? &event->channel : NULL;
}

static void keep_deferred_chain(struct perf_reader *reader, struct cursor body)
{
    uint64_t number = cursor_u64(&body), count = cursor_u64(&body);
    if (!number || map_get(&reader->deferred_chains, number))
        return;
    struct buffer *chain = NEW(struct buffer);
    for (uint64_t address; count-- && (address = cursor_u64(&body), !body.failed);)
        if (address < (uint64_t)PERF_CONTEXT_MAX)
            buffer_append(chain, &address, sizeof address);
    map_put_pointer(&reader->deferred_chains, number, chain);
}

static void free_chain(struct buffer *chain)
{
    if (chain)
        buffer_free(chain);
    free(chain);
}

static void queue_next(struct perf_reader *reader)
{
    struct cursor bytes = perf_records_next(&reader->records), peek = bytes;
    if (cursor_u32(&peek) == RECORD_FINISHED_ROUND) {
        reader->releasable = reader->round_end;
        reader->round_end = reader->latest;
        return;
    }
    if (peek.failed)
        return;
    struct channel *channel = description_channel(&reader->records.description, bytes);
    struct perf_record record;
    if (!channel || !record_parse(&channel->attr, bytes, &record)) {
        reader->records.damage = "has damaged records";
        return;
    }
    if (!record.time)
        record.time = reader->latest;
    reader->latest = MAX(reader->latest, record.time);
    if (record.type == PERF_RECORD_SAMPLE)
        reader->first_sample = MIN(reader->first_sample, record.time);
    if (record.type == PERF_RECORD_CALLCHAIN_DEFERRED)
        keep_deferred_chain(reader, record.body);
    queue_add(&reader->queue, channel, bytes, &record);
}

static struct queued_record *take_in_order(struct perf_reader *reader)
{
    for (;;) {
        bool all = reader->records.ended || reader->queue.bytes > MOST_QUEUED_BYTES;
        struct queued_record *record =
            queue_take(&reader->queue, all ? UINT64_MAX : reader->releasable);
        if (record || reader->records.ended)
            return record;
        queue_next(reader);
    }
}

/* The kernel writes it as the thread returns to user space, which may be after a long sleep. */
static struct cursor find_deferred_chain(struct perf_reader *reader, uint64_t number)
{
    const struct buffer *chain;
    while (!(chain = map_get_pointer(&reader->deferred_chains, number)) && !reader->records.ended &&
           reader->queue.bytes <= MOST_QUEUED_BYTES)
        queue_next(reader);
    return chain ? cursor_over(chain->data, chain->size) : (struct cursor){0};
}

static void decode(struct perf_reader *reader, const struct queued_record *queued)
{
    const struct perf_event_attr *attr = &queued->channel->attr;
    struct perf_record record;
    if (!record_parse(attr, cursor_over(queued->bytes, queued->size), &record))
        return;
    bool is_event = record.type == PERF_RECORD_SAMPLE || record.type == PERF_RECORD_SWITCH ||
                    record.type == PERF_RECORD_SWITCH_CPU_WIDE;
    uint64_t time = MAX(record.time, reader->decoder.floor);
    bool is_early = time < reader->stream.from_ns && !reader->stream.gives_lead_in;
    if (is_event && (is_early || time > reader->stream.until_ns))
        return;
    if (record_deferral(&record))
        record.deferred_chain = find_deferred_chain(reader, record_deferral(&record));
    /* All of its samples have come before it. */
    uint64_t spent = record.type == PERF_RECORD_CALLCHAIN_DEFERRED ? cursor_u64(&record.body) : 0;
    if (spent)
        free_chain(map_value_pointer(map_remove(&reader->deferred_chains, spent)));
    if (is_event)
        description_settle(&reader->records.description);
    perf_decoder_add_record(&reader->decoder, queued->channel, &record);
}

static void show_progress(struct perf_reader *reader, bool over)
{
    const struct perf_records *records = &reader->records;
    if (!reader->options.progress || !records->file_size ||
        (!over && records->offset - reader->progress_offset < PROGRESS_STEP_BYTES))
        return;
    reader->progress_offset = records->offset;
    SCOPED_FREE char *text = text_format("reading %s: %s", reader->name,
                                         units_share(records->offset, records->file_size).text);
    reader->options.progress(reader->options.progress_data, over ? NULL : text);
}

static void finish(struct perf_reader *reader, struct batch *out)
{
    struct sonde_stream *stream = &reader->stream;
    description_settle(&reader->records.description);
    out->last = true;
    /* perf adds up each event's losses as it ends, and those cover the rings' own notes. */
    out->lost = MAX(reader->decoder.lost_samples, reader->decoder.lost);
    stream->end_ns = MAX(stream->start_ns, MIN(reader->decoder.floor, reader->stream.until_ns));
    const char *damage = stream->stop_requested ? "was interrupted" : reader->records.damage;
    stream->incomplete = damage != NULL;
    if (damage)
        catalog_warn(stream->catalog, "%s is incomplete: it %s, and is read up to byte %" PRIu64,
                     reader->name, damage, reader->records.offset);
}

static struct sonde_error *reader_read(struct sonde_stream *stream, struct batch *out)
{
    struct perf_reader *reader = CONTAINER_OF(stream, struct perf_reader, stream);
    for (size_t i = 0; i < RECORDS_A_BATCH && !out->last; i++) {
        SCOPED_FREE struct queued_record *record =
            stream->stop_requested ? NULL : take_in_order(reader);
        if (record)
            decode(reader, record);
        else
            finish(reader, out);
    }
    show_progress(reader, out->last);
    perf_decoder_give(&reader->decoder, out);
    out->watermark = MIN(reader->decoder.floor, reader->stream.until_ns);
    return NULL;
}

static void reader_close(struct sonde_stream *stream)
{
    struct perf_reader *reader = CONTAINER_OF(stream, struct perf_reader, stream);
    perf_decoder_free(&reader->decoder);
    queue_free(&reader->queue);
    MAP_EACH (entry, &reader->deferred_chains)
        free_chain(map_value_pointer(entry->value));
    map_free(&reader->deferred_chains);
    perf_records_close(&reader->records);
    free(reader->name);
    free(reader);
}

/* Reads on until no earlier sample can come, since a range may be counted from the first. */
static void find_start(struct perf_reader *reader)
{
    reader->first_sample = UINT64_MAX;
    while (!reader->records.ended && reader->first_sample > reader->releasable &&
           reader->queue.bytes <= MOST_QUEUED_BYTES)
        queue_next(reader);
    uint64_t start = MIN(reader->first_sample, reader->latest);
    VECTOR_EACH (entry, &reader->queue.heap) {
        if (entry->time)
            start = MIN(start, entry->time);
    }
    stream_set_range(&reader->stream, start, &reader->options);
}

static void check_architecture(struct perf_reader *reader)
{
    const char *theirs = catalog_find_property(reader->stream.catalog, PROPERTY_ARCHITECTURE);
    struct utsname machine;
    if (!theirs || uname(&machine) < 0 || strcmp(theirs, machine.machine) == 0)
        return;
    reader->decoder.foreign_registers = true;
    VECTOR_EACH (event, &reader->records.description.events) {
        if ((*event)->channel.attr.sample_type & PERF_SAMPLE_REGS_USER)
            catalog_warn(reader->stream.catalog, "stacks of %s programs are not unwound", theirs);
    }
}

static struct sonde_error *open_perf_data(const struct sonde_reading_options *options,
                                          const char *name, int fd, struct cursor start,
                                          struct sonde_stream **out)
{
    static const struct stream_operations operations = {reader_read, reader_close};
    struct perf_reader *reader = NEW(struct perf_reader);
    stream_init(&reader->stream, &operations);
    reader->options = *options;
    reader->name = text_copy(name);
    reader->records.description.catalog = reader->stream.catalog;
    perf_decoder_init(&reader->decoder, reader->stream.catalog, false);
    reader->decoder.find_file = find_file;
    reader->decoder.find_channel = find_channel;
    reader->decoder.owner = reader;
    kernel_symbols_use_file(reader->decoder.places.kernel, NULL, 0);
    kernel_symbols_explain(reader->decoder.places.kernel,
                           "the file does not say which kernel ran, as perf writes that last");

    struct sonde_error *error = perf_records_open(&reader->records, fd, start);
    if (!error)
        find_start(reader);
    if (!error && reader->records.holds_counts)
        error = error_hint(error_new("it has the counts of `perf stat record`, and no samples"),
                           "`perf stat report` shows it. For sonde, record with `perf record`.");
    if (error) {
        error = error_prefix(error, "cannot read %s, a perf.data", name);
        sonde_stream_close(&reader->stream);
        return error;
    }
    check_architecture(reader);
    *out = &reader->stream;
    return NULL;
}

static bool is_perf_data(struct cursor start)
{
    static const char *const magics[] = {PERF_DATA_MAGIC, "2ELIFREP", "PERFFILE"};
    const uint8_t *magic = cursor_take(&start, strlen(PERF_DATA_MAGIC));
    for (size_t i = 0; magic && i < COUNT_OF(magics); i++) {
        if (memcmp(magic, magics[i], strlen(magics[i])) == 0)
            return true;
    }
    return false;
}

const struct foreign_format perf_data_format = {is_perf_data, open_perf_data};

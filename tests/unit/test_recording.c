#include "unit.h"

#include "scripted_stream.h"
#include "stream/languages.h"
#include "stream/recording/chunk.h"
#include "stream/recording/event_codec.h"
#include "stream/value.h"

#include <fcntl.h>
#include <sonde/event.h>
#include <sonde/recording.h>
#include <sys/mman.h>

enum {
    CONTEXTS = 5,
    FUNCTIONS = 300,
};

static void add_catalog(struct script *script)
{
    struct catalog *catalog = script->stream.catalog;
    for (int i = 0; i < FUNCTIONS; i++) {
        SCOPED_FREE char *name = text_format("function_%d", i);
        script_function(script, name);
    }
    catalog_add_context(catalog, 10, 11, 0, 0, "worker");
    uint32_t fiber = catalog_add_context(catalog, 10, 10, 7, 0, "app");
    catalog_add_context(catalog, 10, 11, 7, fiber, "worker");
    catalog_add_context(catalog, -1, -1, 0, 0, "");
    catalog_rename(catalog, 2, "renamed");
    catalog_skip(catalog, FUNCTIONS, "no room");
    catalog_warn(catalog, "a warning");
    catalog_set_property(catalog, PROPERTY_COMMAND, "app 'a b'");
    for (uint32_t i = 1; i <= 3; i++) {
        struct frame frame = {{UINT64_MAX / i}, i % 2 ? "f" : NULL, "f.c", i, 1, i - 1, 0};
        catalog_intern_stack(catalog, catalog_intern_frame(catalog, &frame), i - 1);
    }
}

static void add_rare_parts(struct script *script, uint64_t random)
{
    struct event *event = VECTOR_LAST(&script->events);
    if (random % 31 == 0) {
        event->stack = (random >> 8) % 4;
        event->frame = (random >> 12) % 4;
        event->cpu = (int16_t)((random >> 16) % 300 - 1);
        event->flags = (random >> 28) % 8;
    }
    if (random % 37 == 0)
        event->value = random;
    if (random % 23 == 0) {
        SCOPED_BUFFER payload = {0};
        value_write_number(&payload, VALUE_SIGNED, random);
        script_set_payload(script, &payload);
    }
}

/* Calls that nest within each of several threads and fibers, with other events among them. */
static struct script *varied_script(size_t count)
{
    struct script *script = script_new();
    add_catalog(script);
    VECTOR(struct event) open[CONTEXTS + 1] = {0};
    uint32_t context = 1;
    for (uint64_t step = 0, time = 0; step < count; step++) {
        uint64_t random = hash_number(step);
        time += random % 101 ? random >> 57 : random >> 40;
        context = random % 7 ? context : 1 + (random >> 8) % CONTEXTS;
        __auto_type calls = &open[catalog_context(script->stream.catalog, context)->first];
        uint32_t point = 1 + (random >> 16) % FUNCTIONS;
        unsigned choice = (random >> 32) % 100;
        if (choice < 4) {
            script_add(script, choice % 2 ? EVENT_SAMPLE : EVENT_POINT, context, point, time, 0);
        } else if (choice < 53 || !calls->count) {
            VECTOR_PUSH(calls, *script_add(script, EVENT_ENTER, context, point, time, 0));
        } else {
            const struct event *enter = &calls->items[--calls->count];
            script_add(script, EVENT_EXIT, context, enter->point, time,
                       SCRIPT_START_NS + time - enter->time);
        }
        add_rare_parts(script, hash_number(random));
    }
    for (size_t i = 0; i < COUNT_OF(open); i++)
        VECTOR_FREE(&open[i]);
    VECTOR_PUSH(&script->totals, (struct total){3, 1000, 20, 10});
    script->lost = 42;
    script->stream.exit_status = 7;
    return script;
}

static char *path_of(int fd)
{
    return text_format("/proc/self/fd/%d", fd);
}

static struct buffer flight_recording_of(struct script *script, uint64_t memory)
{
    SCOPED_FD int fd = memfd_create("recording", MFD_CLOEXEC);
    SCOPED_FREE char *path = path_of(fd);
    struct sonde_recorder *recorder = NULL;
    assert_no_error(sonde_recorder_open(path, &recorder));
    if (memory)
        sonde_recorder_keep_latest(recorder, memory, "trigger");
    assert_no_error(sonde_recorder_write(recorder, &script->stream));
    struct buffer bytes = {0};
    assert_true(buffer_read_file(&bytes, path));
    assert_int_equal(sonde_recorder_size(recorder), bytes.size);
    sonde_recorder_close(recorder);
    return bytes;
}

static struct buffer recording_of(struct script *script)
{
    return flight_recording_of(script, 0);
}

/* NULL if it is refused. */
static struct sonde_stream *open_bytes(const uint8_t *bytes, size_t size, uint64_t from_ns,
                                       uint64_t until_ns)
{
    SCOPED_FD int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    SCOPED_FREE char *path = path_of(fd);
    struct sonde_reading_options options = {
        .size = sizeof options, .path = path, .from_ns = from_ns, .until_ns = until_ns};
    struct sonde_stream *stream = NULL;
    sonde_error_free(sonde_recording_open(&options, &stream));
    return stream;
}

static void assert_same_event(const struct event *a, const struct event *b)
{
    size_t ids = offsetof(struct event, payload_size);
    assert_int_equal(a->time, b->time);
    assert_int_equal(a->value, b->value);
    assert_memory_equal((const char *)a + ids, (const char *)b + ids, sizeof *a - ids);
    if (a->payload_size)
        assert_memory_equal(a->payload, b->payload, a->payload_size);
}

/* Reads to the end, checks that the events are the script's from `first` on, and counts them. */
static size_t read_matching(struct sonde_stream *stream, const struct script *script, size_t first)
{
    size_t next = first;
    for (struct batch batch = {0}; !batch.last;) {
        assert_no_error(stream_read(stream, &batch));
        assert_true(next + batch.event_count <= script->events.count);
        for (size_t i = 0; i < batch.event_count; i++)
            assert_same_event(&batch.events[i], &script->events.items[next++]);
        for (size_t i = 0; i < batch.total_count; i++) {
            assert_int_equal(batch.totals[i].point, script->totals.items[i].point);
            assert_int_equal(total_scaled(&batch.totals[i]), 2000);
        }
    }
    return next - first;
}

static void assert_same_catalog(const struct catalog *read, const struct catalog *written)
{
    assert_int_equal(catalog_point_end(read), catalog_point_end(written));
    for (uint32_t id = 1; id < catalog_point_end(read); id++) {
        assert_string_equal(catalog_point(read, id)->symbol, catalog_point(written, id)->symbol);
        assert_int_equal(catalog_point(read, id)->address.value,
                         catalog_point(written, id)->address.value);
    }
    for (uint32_t id = 1; id <= CONTEXTS; id++) {
        assert_memory_equal(catalog_context(read, id), catalog_context(written, id),
                            offsetof(struct context, comm));
        assert_string_equal(catalog_context(read, id)->comm, catalog_context(written, id)->comm);
    }
    assert_string_equal(catalog_type(read, 1)->field_names[1], "$retval");
    assert_string_equal(catalog_object(read, 1)->build_id, "abcd");
    assert_string_equal(catalog_skipped(read, 1)->reason, "no room");
    assert_string_equal(*catalog_warning(read, 1), "a warning");
    assert_string_equal(catalog_find_property(read, PROPERTY_COMMAND), "app 'a b'");
    assert_int_equal(catalog_stack(read, 3)->caller, 2);
    assert_int_equal(catalog_frame(read, 1)->address.value, UINT64_MAX);
    assert_null(catalog_frame(read, 2)->symbol);
    assert_int_equal(catalog_frame(read, 2)->flags, FRAME_INLINED);
}

TEST(everything_written_is_read_back)
{
    struct script *script = varied_script(2 * CHUNK_MOST_EVENTS + 1000);
    SCOPED_BUFFER bytes = recording_of(script);
    struct sonde_stream *stream = open_bytes(bytes.data, bytes.size, 0, 0);
    assert_int_equal(read_matching(stream, script, 0), script->events.count);
    assert_same_catalog(stream->catalog, script->stream.catalog);

    struct sonde_summary read = {.size = sizeof read}, written = read;
    sonde_stream_summary(stream, &read);
    sonde_stream_summary(&script->stream, &written);
    assert_memory_equal(&read, &written, offsetof(struct sonde_summary, complete));
    assert_true(read.complete);
    sonde_stream_close(stream);
    sonde_stream_close(&script->stream);
}

TEST(a_range_gives_its_events_and_the_depth_at_its_start)
{
    struct script *script = varied_script(3 * CHUNK_MOST_EVENTS);
    SCOPED_BUFFER bytes = recording_of(script);
    const struct event *events = script->events.items;
    size_t first = CHUNK_MOST_EVENTS + 5000, end = 2 * CHUNK_MOST_EVENTS + 9;
    while (events[first - 1].time == events[first].time)
        first++;
    while (events[end - 1].time == events[end].time)
        end++;
    uint64_t depths[CONTEXTS + 1] = {0};
    for (size_t i = 0; i < first; i++)
        depths[catalog_context(script->stream.catalog, events[i].context)->first] +=
            (events[i].kind == EVENT_ENTER) - (events[i].kind == EVENT_EXIT);

    /* Damage in an earlier chunk of events shows that it is never read. */
    bytes.data[bytes.size / 6] ^= 1;
    struct sonde_stream *stream = open_bytes(bytes.data, bytes.size, events[first].time,
                                             events[end - 1].time - SCRIPT_START_NS);
    assert_int_equal(read_matching(stream, script, first), end - first);
    assert_false(stream->incomplete);
    for (uint32_t context = 1; context <= CONTEXTS; context++)
        assert_int_equal(map_get(&stream->inherited_depths, context), depths[context]);
    sonde_stream_close(stream);
    sonde_stream_close(&script->stream);
}

static void assert_good_as_far_as_it_goes(const struct script *script, const uint8_t *bytes,
                                          size_t size, bool may_be_refused)
{
    struct sonde_stream *stream = open_bytes(bytes, size, 0, 0);
    if (!stream) {
        assert_true(may_be_refused);
        return;
    }
    read_matching(stream, script, 0);
    assert_true(stream->incomplete);
    assert_non_null(strstr(
        *catalog_warning(stream->catalog, catalog_warning_end(stream->catalog) - 1), "incomplete"));
    sonde_stream_close(stream);
}

TEST(a_cut_or_a_flipped_bit_anywhere_is_noticed)
{
    struct script *script = varied_script(150);
    SCOPED_BUFFER bytes = recording_of(script);
    for (size_t at = 0; at < bytes.size; at++) {
        assert_good_as_far_as_it_goes(script, bytes.data, at, at == 0);
        bytes.data[at] ^= 1 << at % 8;
        assert_good_as_far_as_it_goes(script, bytes.data, bytes.size, at < RECORDING_HEADER_SIZE);
        bytes.data[at] ^= 1 << at % 8;
    }
    sonde_stream_close(&script->stream);
}

static size_t end_of_chunk(const struct buffer *bytes, size_t start)
{
    struct chunk_header header;
    assert_true(chunk_header_decode(bytes->data + start, &header));
    return start + CHUNK_HEADER_SIZE + header.size;
}

TEST(an_unknown_chunk_is_stepped_over_unless_it_is_required)
{
    struct script *script = varied_script(150);
    SCOPED_BUFFER bytes = recording_of(script);
    size_t split = end_of_chunk(&bytes, RECORDING_HEADER_SIZE);
    for (uint8_t flags = 0; flags <= CHUNK_REQUIRED; flags++) {
        SCOPED_BUFFER chunk = {0};
        chunk_begin(&chunk);
        buffer_text(&chunk, "from the future");
        chunk_seal(&chunk, 200, SCRIPT_START_NS);
        chunk.data[1] = flags;
        uint32_t checksum = chunk_checksum(chunk.data, CHUNK_HEADER_SIZE - sizeof checksum);
        memcpy(chunk.data + CHUNK_HEADER_SIZE - sizeof checksum, &checksum, sizeof checksum);

        SCOPED_BUFFER file = {0};
        buffer_append(&file, bytes.data, split);
        buffer_append(&file, chunk.data, chunk.size);
        buffer_append(&file, bytes.data + split, bytes.size - split);
        struct sonde_stream *stream = open_bytes(file.data, file.size, 0, 0);
        assert_int_equal(read_matching(stream, script, 0), flags ? 0 : script->events.count);
        assert_int_equal(stream->incomplete, flags);
        sonde_stream_close(stream);
    }
    sonde_stream_close(&script->stream);
}

TEST(a_catalog_that_compresses_very_well_and_large_payloads_are_read_back)
{
    struct script *script = script_new();
    for (int i = 0; i < 300000; i++)
        script_function(script, "the_same_name_every_time");
    SCOPED_BUFFER payload = {0};
    for (int i = 0; i < 40; i++) {
        script_add(script, EVENT_POINT, script->thread, 300000, (uint64_t)i, 0);
        memset(buffer_reserve(&payload, 600000), i, 600000);
        payload.size = 600000;
        script_set_payload(script, &payload);
    }
    SCOPED_BUFFER bytes = recording_of(script);
    struct sonde_stream *stream = open_bytes(bytes.data, bytes.size, 0, 0);
    assert_int_equal(read_matching(stream, script, 0), 40);
    assert_false(stream->incomplete);
    sonde_stream_close(stream);
    sonde_stream_close(&script->stream);
}

struct replay {
    VECTOR(struct event) open[CONTEXTS + 1];
    uint64_t time;
    size_t triggers;
};

static void replay_event(struct replay *replay, const struct catalog *catalog,
                         const struct event *event)
{
    __auto_type calls = &replay->open[catalog_context(catalog, event->context)->first];
    assert_true(event->time >= replay->time);
    replay->time = event->time;
    replay->triggers += event->point > FUNCTIONS;
    if (event->kind == EVENT_ENTER)
        VECTOR_PUSH(calls, *event);
    if (event->kind != EVENT_EXIT)
        return;
    assert_true(calls->count > 0);
    const struct event *enter = &calls->items[--calls->count];
    assert_int_equal(enter->point, event->point);
    /* add_rare_parts gives some events a random value. */
    assert_true(event->value == event->time - enter->time || event->value >> 40);
}

TEST(a_flight_recording_has_its_triggers_and_its_end_and_nests_across_gaps)
{
    struct script *script = varied_script(400000);
    struct catalog *catalog = script->stream.catalog;
    uint32_t type = catalog_add_type(catalog, &(struct event_type){.name = "trigger"});
    uint32_t trigger = catalog_add_point(catalog, &(struct point){.type = type});
    for (size_t at = 100000; at < 400000; at += 100000) {
        struct event *event = &script->events.items[at];
        while (event->kind != EVENT_POINT)
            event++;
        event->point = trigger;
    }
    SCOPED_BUFFER bytes = flight_recording_of(script, 40000);
    struct sonde_stream *stream = open_bytes(bytes.data, bytes.size, 0, 0);
    struct replay replay = {0};
    for (struct batch batch = {0}; !batch.last;) {
        assert_no_error(stream_read(stream, &batch));
        for (size_t i = 0; i < batch.event_count; i++)
            replay_event(&replay, stream->catalog, &batch.events[i]);
    }
    assert_false(stream->incomplete);
    assert_int_equal(replay.triggers, 3);
    assert_int_equal(replay.time, VECTOR_LAST(&script->events)->time);
    assert_between(stream->events, 20000, 200000);
    for (size_t i = 0; i < COUNT_OF(replay.open); i++)
        VECTOR_FREE(&replay.open[i]);
    sonde_stream_close(stream);
    sonde_stream_close(&script->stream);
}

TEST(a_system_call_is_known_by_its_mark_or_else_by_the_kernels_name)
{
    static const struct {
        struct event_type written;
        const char *system_call;
        bool ends;
    } cases[] = {
        {{"begin", .system_call = "read"}, "read", false},
        {{"end", .system_call = "read", .ends_system_call = true}, "read", true},
        {{.name = "syscalls:sys_enter_write"}, "write", false},
        {{.name = "raw_syscalls:sys_exit"}, "syscall", true},
        {{"syscalls:sys_enter_write", .role = ROLE_COUNTER}, "", false},
        {{.name = "sched:sched_waking"}, "", false},
    };
    struct script *script = varied_script(10);
    uint32_t first = catalog_type_end(script->stream.catalog);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        catalog_add_type(script->stream.catalog, &cases[i].written);
    SCOPED_BUFFER bytes = recording_of(script);
    struct sonde_stream *stream = open_bytes(bytes.data, bytes.size, 0, 0);
    read_matching(stream, script, 0);
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        const struct event_type *type = catalog_type(stream->catalog, first + i);
        assert_string_equal(type->system_call ? type->system_call : "", cases[i].system_call);
        assert_int_equal(type->ends_system_call, cases[i].ends);
    }
    sonde_stream_close(stream);
    sonde_stream_close(&script->stream);
}

/* Reads a recording in a view, as "sampled function: its stack, innermost first" for each event. */
static void assert_viewed(const struct buffer *bytes, enum sonde_frames view, const char *expected)
{
    SCOPED_FD int fd = memfd_create("recording", MFD_CLOEXEC);
    SCOPED_FREE char *path = path_of(fd);
    assert_int_equal(write(fd, bytes->data, bytes->size), bytes->size);
    struct sonde_stream *stream = NULL;
    assert_no_error(sonde_recording_open(
        &(struct sonde_reading_options){sizeof(struct sonde_reading_options), path, .frames = view},
        &stream));
    struct sonde_reader *reader = sonde_reader_new(stream);
    SCOPED_BUFFER text = {0};
    for (const struct sonde_event *event; !sonde_reader_next(reader, &event) && event;) {
        buffer_format(&text, "%s:", event->place.symbol);
        for (size_t i = 0; i < event->stack_depth; i++)
            buffer_format(&text, " %s%s", event->stack[i].symbol,
                          sonde_place_language(&event->stack[i]) ? "*" : "");
        buffer_byte(&text, ';');
    }
    assert_string_equal(buffer_string(&text), expected);
    sonde_reader_free(reader);
    sonde_stream_close(stream);
}

static void a_recording_of_an_interpreter_reads_in_each_view(void **state)
{
    (void)state;
    struct script *script = script_new();
    struct catalog *catalog = script->stream.catalog;
    script->stream.live = true;
    uint32_t type = catalog_add_type(catalog, &(struct event_type){"cpu", .role = ROLE_COUNTER});
    /* Capitals are Python's functions, and digits the interpreter's. Each is a sample's, root
     * first. */
    static const char *const stacks[] = {"m12", "m12F34", "m12F34c", "m12F35", "m12F3c12G"};
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        uint32_t stack = 0, native = 0;
        for (const char *at = stacks[i]; *at; at++) {
            const char name[] = {*at, 0};
            bool is_python = *at >= 'A' && *at <= 'Z';
            uint32_t frame =
                is_python
                    ? catalog_language_frame(catalog, LANGUAGE_PYTHON, name, "a.py", 1)
                    : catalog_intern_frame(
                          catalog, &(struct frame){.symbol = name,
                                                   .object = script->object,
                                                   .flags = *at <= '9' ? FRAME_OF_INTERPRETER : 0});
            native = is_python ? native : frame;
            stack = catalog_intern_stack(catalog, frame, stack);
        }
        struct point point = {.symbol = catalog_frame(catalog, native)->symbol,
                              .object = script->object,
                              .type = type,
                              .implicit = true};
        struct event *event = script_add(script, EVENT_SAMPLE, script->thread,
                                         catalog_add_point(catalog, &point), i, 1);
        event->stack = stack;
        event->frame = native;
    }
    SCOPED_BUFFER bytes = recording_of(script);
    assert_viewed(
        &bytes, SONDE_FRAMES_ALL,
        "2: 2 1 m;F: 4 3 F* 2 1 m;c: c 4 3 F* 2 1 m;F: 5 3 F* 2 1 m;G: G* 2 1 c 3 F* 2 1 m;");
    assert_viewed(&bytes, SONDE_FRAMES_FOLDED, "2: 2 1 m;F: F* m;c: c F* m;F: F* m;G: G* c F* m;");
    assert_viewed(&bytes, SONDE_FRAMES_NATIVE,
                  "2: 2 1 m;4: 4 3 2 1 m;c: c 4 3 2 1 m;5: 5 3 2 1 m;2: 2 1 c 3 2 1 m;");
    sonde_stream_close(&script->stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_written_is_read_back),
        cmocka_unit_test(a_range_gives_its_events_and_the_depth_at_its_start),
        cmocka_unit_test(a_cut_or_a_flipped_bit_anywhere_is_noticed),
        cmocka_unit_test(an_unknown_chunk_is_stepped_over_unless_it_is_required),
        cmocka_unit_test(a_catalog_that_compresses_very_well_and_large_payloads_are_read_back),
        cmocka_unit_test(a_flight_recording_has_its_triggers_and_its_end_and_nests_across_gaps),
        cmocka_unit_test(a_recording_of_an_interpreter_reads_in_each_view),
        cmocka_unit_test(a_system_call_is_known_by_its_mark_or_else_by_the_kernels_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

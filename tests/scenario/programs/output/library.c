/* Uses of the public API that the examples do not show. The first argument picks one. */
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(struct sonde_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    exit(1);
}

static void record(struct sonde_stream *stream, const char *path)
{
    struct sonde_recorder *recorder;
    check(sonde_recorder_open(path, &recorder));
    check(sonde_recorder_write(recorder, stream));
    sonde_recorder_close(recorder);
    sonde_stream_close(stream);
}

static struct sonde_error *forward(void *reader, struct sonde_sink *sink, bool *ended)
{
    const struct sonde_event *event;
    check(sonde_reader_next(reader, &event));
    *ended = !event;
    return event ? sonde_sink_add(sink, event) : NULL;
}

/* Whatever a reader gives, a source can take. */
static void copy(const char *from, const char *to)
{
    struct sonde_stream *original, *copied;
    check(sonde_recording_open(
        &(struct sonde_reading_options){sizeof(struct sonde_reading_options), from}, &original));
    struct sonde_reader *reader = sonde_reader_new(original);
    struct sonde_source source = {sizeof source, forward, reader};
    check(sonde_source_open(&source, &copied));
    record(copied, to);
    sonde_reader_free(reader);
    sonde_stream_close(original);
}

static struct sonde_error *tick(void *count, struct sonde_sink *sink, bool *ended)
{
    (void)ended;
    ++*(unsigned *)count;
    return sonde_sink_add(sink, &(struct sonde_event){sizeof(struct sonde_event), .name = "tick"});
}

static void beside_probes(const char *probe, char **command)
{
    unsigned ticks = 0;
    struct sonde_run_options options = {
        .size = sizeof options,
        .probes = (const char *[]){probe, NULL},
        .source = &(struct sonde_source){sizeof(struct sonde_source), tick, &ticks},
        .command = command,
    };
    struct sonde_stream *stream;
    check(sonde_run_start(&options, &stream));
    record(stream, "sonde.data");
    printf("%u\n", ticks);
}

static void show(struct sonde_error *error)
{
    puts(error ? sonde_error_message(error) : "accepted");
    sonde_error_free(error);
}

static struct sonde_error *misbehave(void *data, struct sonde_sink *sink, bool *ended)
{
    const size_t size = sizeof(struct sonde_event);
    const struct sonde_field field = {"x", SONDE_FIELD_SIGNED};
    const struct sonde_event events[] = {
        {0, .name = "no size"},
        {size, SONDE_EVENT_POINT},
        {size, SONDE_EVENT_EXIT},
        {size, SONDE_EVENT_ENTER, "left open", .time_ns = 2000},
        {size, SONDE_EVENT_EXIT, .fields = &field, .field_count = 1},
        {size, SONDE_EVENT_POINT, "late", .time_ns = 1000},
        {size, SONDE_EVENT_TOTAL, "counted", .value = 7},
    };
    (void)data;
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        show(sonde_sink_add(sink, &events[i]));
    *ended = true;
    return NULL;
}

__attribute__((noipa)) void work(void)
{
    static volatile unsigned done;
    done++;
}

/* More events than any ring or pipe holds, twice, with a failed start between. */
static void on_itself(unsigned calls)
{
    struct sonde_run_options options = {.size = sizeof options};
    struct sonde_self *self;
    for (int round = 0; round < 2; round++) {
        options.probes = (const char *[]){"wrok", NULL};
        show(sonde_self_start(&options, &self));
        options.probes = (const char *[]){"work%call", NULL};
        check(sonde_self_start(&options, &self));
        for (unsigned i = 0; i < calls; i++)
            work();
        struct sonde_stream *stream;
        check(sonde_self_finish(self, &stream));
        work();
        record(stream, "sonde.data");
    }
    printf("children: %d\n", wait(NULL));
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "copy") == 0) {
        copy(argv[2], argv[3]);
    } else if (argc > 3 && strcmp(argv[1], "beside") == 0) {
        beside_probes(argv[2], argv + 3);
    } else if (argc == 3 && strcmp(argv[1], "self") == 0) {
        on_itself(atoi(argv[2]));
    } else {
        struct sonde_stream *stream;
        struct sonde_source source = {sizeof source, misbehave};
        check(sonde_source_open(&source, &stream));
        record(stream, "sonde.data");
    }
    return 0;
}

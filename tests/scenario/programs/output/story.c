/*
 * Records a made-up server through the public API, so that every time and total is known.
 *
 *   story OUTPUT REQUESTS PARSE_US
 *
 * Thread 100 is in `serve` throughout. Each millisecond it handles one request:
 *
 *   0 handle ................................................................ 800 us
 *     0 parse (PARSE_US), 300 HOSTILE 400, 400 reply 800 (with a write from 500 to 700)
 *
 * and thread 101 is sampled once, at 900 us, and passes line 5 of this file.
 */
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>

#define HOSTILE "</script><img src=x onerror=alert(1)>;\"q'\n<!--\\,\xff"
#define START_NS 5000000000000ULL
#define PROGRAM "/opt/story"

struct story {
    struct sonde_sink *sink;
    unsigned request, requests, parse_us;
};

static void check(struct sonde_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    exit(1);
}

static void add(struct story *story, unsigned us, struct sonde_event event)
{
    event.size = sizeof event;
    event.time_ns = START_NS + (story->request * 1000ULL + us) * 1000;
    event.pid = 100;
    event.tid = event.tid ? event.tid : 100;
    event.comm = event.tid == 100 ? "server" : HOSTILE;
    check(sonde_sink_add(story->sink, &event));
}

static void enter(struct story *story, unsigned us, const char *name,
                  const struct sonde_field *fields, size_t count)
{
    add(story, us,
        (struct sonde_event){.kind = SONDE_EVENT_ENTER,
                             .name = name,
                             .place = {name, PROGRAM},
                             .fields = fields,
                             .field_count = count});
}

static void leave(struct story *story, unsigned us)
{
    add(story, us, (struct sonde_event){.kind = SONDE_EVENT_EXIT});
}

static void handle_request(struct story *story)
{
    struct sonde_field fields[] = {
        {"id", SONDE_FIELD_UNSIGNED, .natural = story->request},
        {"path", SONDE_FIELD_TEXT, .text = HOSTILE},
    };
    enter(story, 0, "handle", fields, 2);
    enter(story, 0, "parse", NULL, 0);
    leave(story, story->parse_us);
    add(story, 300,
        (struct sonde_event){.kind = SONDE_EVENT_ENTER,
                             .name = HOSTILE,
                             .place = {HOSTILE, PROGRAM, 0x20, "story.c", 9}});
    leave(story, 400);
    enter(story, 400, "reply", NULL, 0);
    add(story, 500, (struct sonde_event){.name = "syscalls:sys_enter_write"});
    add(story, 700, (struct sonde_event){.name = "syscalls:sys_exit_write"});
    leave(story, 800);
    leave(story, 800);
}

static void sample_worker(struct story *story)
{
    struct sonde_place stack[] = {
        {story->request % 4 ? "compress" : HOSTILE, "/opt/libzip.so", 0x40},
        {"work", PROGRAM, 0x80},
    };
    add(story, 900,
        (struct sonde_event){.kind = SONDE_EVENT_SAMPLE,
                             .name = "cpu-clock",
                             .unit = "ns",
                             .value = 500000,
                             .tid = 101,
                             .place = stack[0],
                             .stack = stack,
                             .stack_depth = 2});
    add(story, 900,
        (struct sonde_event){
            .name = "story.c:5", .tid = 101, .place = {"work", PROGRAM, 0x90, "story.c", 5}});
}

static struct sonde_error *tell(void *data, struct sonde_sink *sink, bool *ended)
{
    struct story *story = data;
    story->sink = sink;
    if (story->request == 0)
        enter(story, 0, "serve", NULL, 0);
    *ended = story->request == story->requests;
    if (*ended) {
        leave(story, 0);
        return NULL;
    }
    handle_request(story);
    sample_worker(story);
    story->request++;
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct story story = {.requests = atoi(argv[2]), .parse_us = atoi(argv[3])};
    struct sonde_stream *stream;
    check(sonde_source_open(&(struct sonde_source){sizeof(struct sonde_source), tell, &story},
                            &stream));
    struct sonde_recorder *recorder;
    check(sonde_recorder_open(argv[1], &recorder));
    check(sonde_recorder_write(recorder, stream));
    sonde_recorder_close(recorder);
    sonde_stream_close(stream);
    return 0;
}

/*
 * A source of its own: makes a recording of a build from Ninja's log, for `sonde report`,
 * `sonde view` and the rest. Steps that overlap go on different threads.
 *
 *   cc ninja_log.c -o ninja_log $(pkg-config --cflags --libs sonde)
 *   ./ninja_log build.data < build/.ninja_log && sonde view -i build.data
 */
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_EDGES 100000
#define MOST_JOBS 1024
/* A time of 0 would mean now. */
#define ORIGIN_NS 1000000000

/* The start or the end of a step. An end follows its start in `edges` until they are sorted. */
struct edge {
    unsigned long ms;
    int index;
    char *output;
};

static struct edge edges[MOST_EDGES];

static void check(struct sonde_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    exit(1);
}

static int earlier_first(const void *first, const void *second)
{
    const struct edge *a = first, *b = second;
    return a->ms != b->ms ? (a->ms < b->ms ? -1 : 1) : a->index - b->index;
}

static int read_edges(FILE *log)
{
    int count = 0;
    char line[4096], output[4096];
    for (unsigned long start, end; count < MOST_EDGES && fgets(line, sizeof line, log);) {
        if (sscanf(line, "%lu %lu %*s %4095[^\t]", &start, &end, output) != 3)
            continue;
        edges[count] = (struct edge){start, count, strdup(output)};
        edges[count + 1] = (struct edge){end, count + 1, edges[count].output};
        count += 2;
    }
    qsort(edges, count, sizeof *edges, earlier_first);
    return count;
}

static struct sonde_error *read_log(void *log, struct sonde_sink *sink, bool *ended)
{
    const char *running[MOST_JOBS] = {0};
    for (int i = 0, count = read_edges(log); i < count; i++) {
        bool starts = edges[i].index % 2 == 0;
        int job = 0;
        while (job < MOST_JOBS && running[job] != (starts ? NULL : edges[i].output))
            job++;
        if (job == MOST_JOBS)
            return sonde_error_new("the log is damaged, or has too many steps at once");
        running[job] = starts ? edges[i].output : NULL;

        struct sonde_event event = {
            .size = sizeof event,
            .kind = starts ? SONDE_EVENT_ENTER : SONDE_EVENT_EXIT,
            .name = edges[i].output,
            .time_ns = ORIGIN_NS + edges[i].ms * 1000000,
            .pid = 1,
            .tid = job + 1,
            .comm = "job",
        };
        check(sonde_sink_add(sink, &event));
    }
    *ended = true;
    return NULL;
}

int main(int argc, char **argv)
{
    struct sonde_source source = {.size = sizeof source, .read = read_log, .data = stdin};
    struct sonde_stream *stream;
    struct sonde_recorder *recorder;
    check(sonde_recorder_open(argc > 1 ? argv[1] : "sonde.data", &recorder));
    check(sonde_source_open(&source, &stream));
    check(sonde_recorder_write(recorder, stream));
    sonde_recorder_close(recorder);
    sonde_stream_close(stream);
    return 0;
}

/*
 * Runs a command, and prints each call of a function that took longer than a limit.
 *
 *   cc slow_calls.c -o slow_calls $(pkg-config --cflags --libs sonde)
 *   ./slow_calls nanosleep 10 sleep 0.1
 */
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>

static void check(struct sonde_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: %s FUNCTION MILLISECONDS COMMAND...\n", argv[0]);
        return 2;
    }
    char probe[256];
    snprintf(probe, sizeof probe, "%s%%call result=$retval", argv[1]);
    double limit_ms = atof(argv[2]);

    struct sonde_run_options options = {
        .size = sizeof options,
        .probes = (const char *[]){probe, NULL},
        .command = argv + 3,
    };
    struct sonde_stream *stream;
    check(sonde_run_start(&options, &stream));

    struct sonde_reader *reader = sonde_reader_new(stream);
    for (;;) {
        const struct sonde_event *event;
        check(sonde_reader_next(reader, &event));
        if (!event)
            break;
        double ms = event->value / 1e6;
        if (event->kind != SONDE_EVENT_EXIT || ms < limit_ms)
            continue;
        const struct sonde_field *result = sonde_event_field(event, "result");
        printf("%s took %.1f ms in thread %d", event->place.symbol, ms, event->tid);
        if (result && (result->kind == SONDE_FIELD_SIGNED || result->kind == SONDE_FIELD_UNSIGNED))
            printf(" and returned %lld", (long long)result->integer);
        printf("\n");
    }
    sonde_reader_free(reader);

    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(stream, &summary);
    sonde_stream_close(stream);
    return summary.exit_status;
}

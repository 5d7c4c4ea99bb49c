/*
 * Probes itself around one piece of work, as a test of an algorithm's cost might.
 *
 *   cc count_own_calls.c -o count_own_calls $(pkg-config --cflags --libs sonde)
 *   ./count_own_calls
 */
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 1000

static void check(struct sonde_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    exit(1);
}

static unsigned long comparisons;

static int compare_numbers(const void *a, const void *b)
{
    comparisons++;
    return *(const int *)a - *(const int *)b;
}

int main(void)
{
    int numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i * 7919 % COUNT;

    struct sonde_run_options options = {
        .size = sizeof options,
        .probes = (const char *[]){"compare_numbers", NULL},
        .counts_suffice = true,
    };
    struct sonde_self *self;
    struct sonde_stream *stream;
    check(sonde_self_start(&options, &self));
    qsort(numbers, COUNT, sizeof *numbers, compare_numbers);
    check(sonde_self_finish(self, &stream));

    unsigned long calls = 0;
    struct sonde_reader *reader = sonde_reader_new(stream);
    for (;;) {
        const struct sonde_event *event;
        check(sonde_reader_next(reader, &event));
        if (!event)
            break;
        calls += event->kind == SONDE_EVENT_TOTAL ? event->value : 1;
    }
    sonde_reader_free(reader);
    sonde_stream_close(stream);
    printf("sonde counted %lu comparisons, and the program %lu\n", calls, comparisons);
    return 0;
}

/* Gives the library structs of the wrong size, and prints what it says; then an event's marks. */
#include <sonde/sonde.h>
#include <stdio.h>

static void show(const char *what, struct sonde_error *error)
{
    printf("%s: %s\n", what, error ? sonde_error_message(error) : "fine");
    sonde_error_free(error);
}

int main(int count, char **words)
{
    struct sonde_stream *stream = NULL;
    struct {
        struct sonde_reading_options known;
        long added;
    } newer = {.known = {.size = sizeof newer, .path = words[count - 1]}, .added = 1};
    show("newer, set", sonde_recording_open(&newer.known, &stream));
    show("run, 0", sonde_run_start(&(struct sonde_run_options){.command = words}, &stream));
    show("export, 0", sonde_export_check(&(struct sonde_export_options){.format = "folded"}));
    show("report, 0", sonde_report_check(&(struct sonde_report_options){0}));
    newer.added = 0;
    show("newer, unset", sonde_recording_open(&newer.known, &stream));

    struct sonde_reader *reader = sonde_reader_new(stream);
    for (const struct sonde_event *event; !sonde_reader_next(reader, &event) && event;)
        printf("%d %d %d %d\n", event->cpu, event->tail, event->unwound, event->unfinished);
    sonde_reader_free(reader);
    sonde_stream_close(stream);
    return 0;
}

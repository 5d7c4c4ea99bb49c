/* use_library SCRIPT PARAMETER RECORDING, or use_library SCRIPT PARAMETER -- COMMAND... */
#include <sonde/sonde.h>
#include <string.h>

#include "check.h"

static void check(struct sonde_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    exit(1);
}

static void say_attached(void *file, const char *probe, enum sonde_script_side side)
{
    if (side == SONDE_SCRIPT_IN_PROGRAM)
        fprintf(file, "attached %s\n", probe);
}

int main(int argc, char **argv)
{
    CHECK(argc > 3);
    bool is_live = strcmp(argv[3], "--") == 0;
    const char *parameters[] = {argv[2], NULL};
    struct sonde_script_options options = {.size = sizeof options,
                                           .text = argv[1],
                                           .parameters = parameters,
                                           .over_recording = !is_live,
                                           .quiet = true,
                                           .has_attached = say_attached,
                                           .data = stderr};
    struct sonde_run_options run = {.size = sizeof run, .command = (void *)(argv + 4)};
    struct sonde_reading_options reading = {.size = sizeof reading, .path = argv[3]};
    struct sonde_script *script;
    struct sonde_stream *stream;
    check(sonde_script_open(&options, &script));
    check(is_live ? sonde_script_start(script, &run, stdout, &stream)
                  : sonde_recording_open(&reading, &stream));
    check(sonde_script_run(script, stream, stdout));
    printf("status %d\n", sonde_script_exit_status(script));

    struct sonde_error *again =
        sonde_script_start(script, &run, stdout, &(struct sonde_stream *){0});
    CHECK(again);
    sonde_error_free(again);
    sonde_stream_close(stream);
    sonde_script_close(script);
    return 0;
}

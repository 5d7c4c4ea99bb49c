#include "cli/console.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

#include <pthread.h>
#include <sys/ioctl.h>

#define PROGRESS_DELAY_NS (300 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

static struct {
    pthread_mutex_t lock;
    uint64_t started;
    bool shown;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void draw_progress(const char *text)
{
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    SCOPED_BUFFER line = {0};
    text_append_fitted(&line, text, size.ws_col > 1 ? size.ws_col - 1U : SIZE_MAX);
    (void)fprintf(stderr, ERASE_LINE "%s", buffer_string(&line));
    progress.shown = true;
}

void console_progress(void *unused, const char *text)
{
    (void)unused;
    pthread_mutex_lock(&progress.lock);
    if (!text) {
        if (progress.shown)
            (void)fputs(ERASE_LINE, stderr);
        progress.shown = false;
        progress.started = 0;
    } else if (!progress.started) {
        progress.started = clock_now();
    } else if (clock_now() - progress.started >= PROGRESS_DELAY_NS) {
        draw_progress(text);
    }
    pthread_mutex_unlock(&progress.lock);
}

void console_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);

    SCOPED_BUFFER safe = {0};
    for (char *rest = text; rest;) {
        text_append_safe(&safe, strsep(&rest, "\n"));
        buffer_byte(&safe, '\n');
    }
    console_progress(NULL, NULL);
    (void)fprintf(stderr, "sonde: %s", buffer_string(&safe));
}

void console_error(const struct sonde_error *error)
{
    console_note("%s", sonde_error_message(error));
}

static bool hides_warnings;

void console_hide_warnings(void)
{
    hides_warnings = true;
}

void console_warnings(const struct sonde_stream *stream, bool is_run)
{
    static struct map printed;
    const char *text;
    for (size_t index = 0; !hides_warnings && (text = sonde_stream_warning(stream, index));
         index++) {
        uint64_t hash = hash_bytes(text, strlen(text));
        if (!map_get(&printed, hash) &&
            (is_run || strcmp(text, SONDE_WARNING_OF_KERNEL_SHARE) != 0))
            console_note("warning: %s", text);
        map_put(&printed, hash, 1);
    }
}

static struct sonde_error *open_in_mode(const char *path, const char *mode, FILE *fallback,
                                        FILE **out)
{
    if (!path || strcmp(path, "-") == 0) {
        *out = path ? stdout : fallback;
        return NULL;
    }
    *out = fopen(path, mode);
    if (!*out)
        return error_hint(error_from_errno("cannot write %s", path), "Name another file with -o.");
    return NULL;
}

struct sonde_error *output_open(const char *path, FILE *fallback, FILE **out)
{
    return open_in_mode(path, "we", fallback, out);
}

struct sonde_error *output_open_at_end(const char *path, FILE *fallback, FILE **out)
{
    return open_in_mode(path, "ae", fallback, out);
}

struct sonde_error *output_close(FILE *file, const char *path, struct sonde_error *error)
{
    if (file == stdout || file == stderr) {
        if (fflush(file) != 0)
            error = error_first(error, error_from_errno("cannot write the output"));
        clearerr(file);
        return error;
    }
    bool has_failed = ferror(file);
    if (fclose(file) != 0) {
        has_failed = true;
        error = error_first(error, error_from_errno("cannot write the output"));
    }
    if (!has_failed)
        return error;
    error = error_prefix(error ? error : error_new("cannot write all of the output"), "%s", path);
    return error_hint(error, "Name another file with -o.");
}

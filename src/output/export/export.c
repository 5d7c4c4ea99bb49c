#include "base/sized.h"
#include "output/export/format.h"

#define FORMAT_NAMES "perfetto, chrome, pprof, folded, callgrind and lcov"

static const struct format {
    const char *name;
    exporter *write;
    bool binary;
    bool measured;
} formats[] = {
    {"perfetto", export_perfetto, .binary = true},
    {"chrome", export_chrome, .binary = false},
    {"pprof", export_pprof, .binary = true, .measured = true},
    {"folded", export_folded, .measured = true},
    {"callgrind", export_callgrind, .measured = true},
    {"lcov", export_lcov, .binary = false},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

struct sonde_error *sonde_export_check(const struct sonde_export_options *options)
{
    struct sonde_export_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    const struct format *format = find_format(chosen.format);
    if (!format)
        return error_hint(chosen.format ? error_new("there is no format '%s'", chosen.format)
                                        : sized_explain(error_new("no format was given"), options),
                          "--format takes one of " FORMAT_NAMES ".");
    if (chosen.measure && !format->measured)
        return error_hint(error_new("the %s format has no choice of measure", format->name),
                          "--measure goes with folded, pprof and callgrind.");
    if (format->binary && (!chosen.path || strcmp(chosen.path, "-") == 0) && isatty(STDOUT_FILENO))
        return error_hint(error_new("the %s format is binary, not for a terminal", format->name),
                          "Name a file with -o.");
    return NULL;
}

struct sonde_error *sonde_export(struct sonde_stream *stream,
                                 const struct sonde_export_options *options)
{
    TRY(sonde_export_check(options));
    struct sonde_export_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    struct destination destination;
    TRY(destination_open(&destination, chosen.path));
    SCOPED_WINDOW *window =
        window_open(stream, &(struct window_options){chosen.from_ns, .until_ns = chosen.until_ns});
    SCOPED_NOTES notes = {0};
    struct export_job job = {window,       &window->stream,      &notes,
                             &destination, &destination.printer, &chosen};
    struct sonde_error *error = find_format(chosen.format)->write(&job);
    if (window->stream.ended)
        error = error_first(window_check_range(window), error);
    for (size_t i = 0; i < notes.all.count && !error; i++)
        catalog_warn(stream->catalog, "%s", notes.all.items[i].text);
    return destination_close(&destination, error);
}

/* The formats that -i reads, and the spans that are made of a recording's events. */
#include "base/sized.h"
#include "base/text.h"
#include "source/kernel/perf_data/reader.h"
#include "spans/spans.h"

static void describe_derivation(struct sonde_stream *stream,
                                const struct sonde_reading_options *options)
{
    SCOPED_BUFFER words = {0};
    for (const char *const *span = options->spans; span && *span; span++) {
        buffer_text(&words, " --span ");
        text_append_shell_word(&words, *span);
    }
    if (options->within) {
        buffer_text(&words, " --within ");
        text_append_shell_word(&words, options->within);
    }
    if (words.size)
        stream->derivation = catalog_string(stream->catalog, buffer_string(&words));
}

struct sonde_error *sonde_recording_open(const struct sonde_reading_options *options,
                                         struct sonde_stream **out)
{
    struct sonde_reading_options chosen;
    SCOPED(span_list_free) struct span_list spans = {0};
    TRY(SIZED_COPY(&chosen, options));
    TRY(span_list_add_all(&spans, chosen.spans));
    TRY(recording_open(options, &perf_data_format, out));
    if (spans.all.count)
        *out = spans_over_recording(*out, &spans);
    if (chosen.within)
        *out = within_over(*out, chosen.within);
    describe_derivation(*out, &chosen);
    return NULL;
}

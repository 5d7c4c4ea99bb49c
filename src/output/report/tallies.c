#include "output/report/tallies.h"

#include "analysis/grouping.h"
#include "base/sized.h"
#include "run/run.h"

static bool names_duration(const char *const *fields)
{
    for (; fields && *fields; fields++)
        if (field_built_in(*fields) == FIELD_DURATION)
            return true;
    return false;
}

/* Where points are joined, a call's own thread cannot tell if it is inside another of its row. */
static struct tally_request request_for(const struct sonde_report_options *options)
{
    return (struct tally_request){
        {options->by, options->per, options->sums, options->histogram},
        .takes_hits = !options->slow,
        .takes_calls = !options->slow && options->view != SONDE_REPORT_TREE &&
                       !options->min_duration_ns && !options->per && !names_duration(options->by),
    };
}

struct sonde_error *sonde_report_start_run(const struct sonde_report_options *options,
                                           const struct sonde_run_options *run,
                                           struct sonde_stream **out)
{
    struct sonde_report_options ours;
    TRY(SIZED_COPY(&ours, options));
    struct tally_request request = request_for(&ours);
    return run_start(run, &request, out);
}

void stream_confirm_tallies(struct sonde_stream *stream, const struct sonde_report_options *options,
                            bool needs_callers)
{
    struct tally_request *asked = &stream->tallies, own = request_for(options);
    asked->is_confirmed = asked->takes_hits && own.takes_hits &&
                          (own.takes_calls || !asked->takes_calls) &&
                          memcmp(&asked->fields, &own.fields, sizeof own.fields) == 0;
    asked->needs_callers = needs_callers;
}

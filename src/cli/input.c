#include "cli/input.h"

#include "base/buffer.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/options.h"
#include "cli/signals.h"

#include <string.h>
#include <sys/stat.h>

static size_t count_events(const struct sonde_event_selection *events)
{
    size_t count = 0;
    while (events && events[count].names)
        count++;
    return count;
}

static struct sonde_error *option_event(void *member, const char *text)
{
    struct sonde_event_selection **events = member;
    size_t count = count_events(*events);
    *events = memory_resize(*events, count + 2, sizeof **events);
    (*events)[count] = (struct sonde_event_selection){.names = text};
    (*events)[count + 1] = (struct sonde_event_selection){0};
    return NULL;
}

static struct sonde_error *option_filter(void *member, const char *text)
{
    struct sonde_event_selection *events = *(struct sonde_event_selection **)member;
    size_t count = count_events(events);
    if (!count)
        return error_hint(error_new("it must follow the -e that it filters"),
                          "A probe takes its condition after `if`: -P 'read if $arg3 > 4096'");
    const char **filter = &events[count - 1].filter;
    *filter = *filter ? text_format("(%s) && (%s)", *filter, text) : text;
    return NULL;
}

static struct sonde_error *option_off_cpu(void *member, const char *text)
{
    struct sonde_run_options *run = member;
    run->stacks = true;
    return option_flag(&run->switches, text);
}

static struct sonde_error *option_duration(void *member, const char *text)
{
    TRY(option_seconds(member, text));
    return *(uint64_t *)member ? NULL : error_new("it must be more than 0");
}

#define RUN(member) offsetof(struct input, run.member)

static struct sonde_error *option_frequency(void *member, const char *text)
{
    *(uint64_t *)member = SONDE_HIGHEST_FREQUENCY;
    return strcmp(text, "max") == 0 ? NULL : option_positive(member, text);
}

const struct cli_option way_options[] = {
    {0, "no-bpf", NULL, option_flag, offsetof(struct input, no_bpf),
     "copy each hit out of the kernel, rather than add up there with eBPF"},
    {'v', "verbose", NULL, option_flag, offsetof(struct input, is_verbose),
     "say how each of the kernel's events is collected"},
    {0},
};

const struct cli_option source_options[] = {
    {'P', "probe", "PROBE", option_list, RUN(probes),
     "probe a function or line: FUNC, FUNC%return, FUNC%call, FUNC@plt or FILE:LINE, with globs, "
     "OBJECT! "
     "before it, and values and `if CONDITION` after it"},
    {0, "probes", "FILE", option_list, RUN(probe_files), "read probes from a file, one a line"},
    {0, "exclude", "GLOB", option_list, RUN(excludes), "leave these functions out"},
    {0, "no-inlines", NULL, option_flag, RUN(no_inlines), "leave inlined copies out"},
    {'e', "event", "EVENT,...", option_event, RUN(events),
     "counters, tracepoints, named probes, syscalls, wall, locks, signals, processes, heap, fds, "
     "mmap and kernel-heap; see `sonde list`"},
    {0, "filter", "EXPR", option_filter, RUN(events), "a condition on the -e before it"},
    {0, "allocator", "FUNC,...", option_list, RUN(allocators),
     "for -e heap, the program's own: PyObject_Malloc, or pool_get(_,size),pool_put(_,ptr)"},
    {0, "heap-sample", "BYTES", option_bytes, RUN(heap_sample_bytes),
     "for -e heap, keep one allocation in about this many bytes, and estimate the rest"},
    {0, "failed", NULL, option_flag, RUN(failed_only),
     "for -e syscalls, keep only those that fail"},
    {0, "buffer-size", "BYTES", option_bytes, RUN(buffer_bytes),
     "for -e syscalls, how much of each buffer to keep (default 64, at most 16K)"},
    {0, "switch-events", NULL, option_flag, RUN(switches),
     "add an event whenever a thread leaves or regains a CPU"},
    {0, "off-cpu", NULL, option_off_cpu, offsetof(struct input, run),
     "the same with stacks, to show where threads wait"},
    {'g', "stacks", NULL, option_flag, RUN(stacks), "take the stack of each event"},
    {0, "call-graph", "METHOD", option_flag, RUN(stacks), NULL},
    {'F', "freq", "HZ", option_frequency, RUN(frequency), "sample counters this often, or `max`"},
    {'c', "count", "PERIOD", option_positive, RUN(period), "sample counters every PERIOD counts"},
    {0, "stack-size", "BYTES", option_bytes, RUN(stack_bytes),
     "how much of a stack the kernel copies for each of its events; at most 64K"},
    {0, "uretprobes", NULL, option_flag, RUN(uretprobes),
     "with -a, -C or -G, allow %return and %call in programs, at the risk of aborting one that "
     "throws"},
    {'k', "vmlinux", "FILE", option_text, RUN(vmlinux), "the kernel's debug information"},
    {0, "lossy", NULL, option_flag, RUN(lossy),
     "drop and count events rather than make the program wait"},
    {0},
};

static struct sonde_error *option_within(void *member, const char *text)
{
    return *(const char **)member ? error_new("it can be given only once")
                                  : option_text(member, text);
}

const struct cli_option span_options[] = {
    {0, "span", "'START .. END'", option_list, RUN(spans),
     "time from one event to another, as a call; each side is a probe or a tracepoint. They pair "
     "within a thread or, if both have a field `key`, by that"},
    {0, "within", "NAME", option_within, RUN(within),
     "keep only the events inside this span or %call, and lend them its fields"},
    {0},
};

const struct cli_option target_options[] = {
    {'p', "pid", "PID,...", option_ids, RUN(pids), "attach to running processes"},
    {'t', "tid", "TID,...", option_ids, RUN(tids), "only these threads"},
    {'a', "all-cpus", NULL, option_flag, RUN(all_cpus), "the whole system"},
    {'C', "cpu", "CPUS", option_text, RUN(cpus), "whatever runs on these CPUs, as in 0,2-3"},
    {'G', "cgroup", "CGROUP", option_text, RUN(cgroup), "whatever runs in this control group"},
    {0, "descendants", NULL, option_flag, RUN(descendants),
     "with -p, also the processes below those that already run"},
    {0, "no-inherit", NULL, option_flag, RUN(no_inherit), "leave child processes out"},
    {0, "duration", "SECONDS", option_duration, RUN(duration_ns), "end the run after this long"},
    {0, "strict", NULL, option_flag, offsetof(struct input, strict), STRICT_HELP},
    {0},
};

const struct cli_option recording_options[] = {
    {'i', "input", "FILE", option_text, offsetof(struct input, path),
     "the recording to read (default " DEFAULT_RECORDING "; - is stdin)"},
    {0},
};

static struct sonde_error *option_range(void *member, const char *text)
{
    struct time_range *range = member;
    const char *comma = strchrnul(text, ',');
    SCOPED_FREE char *from = text_copy_part(text, (size_t)(comma - text));
    if (*from)
        TRY(option_seconds(&range->from_ns, from));
    if (!*comma || !comma[1])
        return NULL;
    TRY(option_seconds(&range->until_ns, comma + 1));
    if (!range->until_ns || range->until_ns < range->from_ns)
        return error_new("the range '%s' ends before it starts", text);
    return NULL;
}

const struct cli_option range_options[] = {
    {0, "time", "FROM,UNTIL", option_range, offsetof(struct input, range),
     "only this part of a recording, in seconds as trace prints them, or since its start; "
     "either may be left out"},
    {0},
};

const struct cli_option name_options[] = {
    {0, "full-names", NULL, option_flag, offsetof(struct input, full_names),
     "do not shorten long lists of template arguments in names"},
    {0},
};

const struct cli_option frame_options[] = {
    {0, "native", NULL, option_flag, offsetof(struct input, native),
     "native stacks alone, without the frames of Python, Java or JavaScript"},
    {0},
};

static enum sonde_frames frames_of(const struct input *input)
{
    return input->native           ? SONDE_FRAMES_NATIVE
           : input->has_all_frames ? SONDE_FRAMES_ALL
                                   : SONDE_FRAMES_FOLDED;
}

bool input_has_sources(const struct input *input)
{
    const struct sonde_run_options *run = &input->run;
    /* A span is made of a recording's events, unless there is a process to arm it in. */
    return run->probes || run->probe_files || run->events || run->switches ||
           (run->spans && !input->path && (run->pids || run->tids));
}

bool input_has_target(const struct input *input, const struct invocation *invocation)
{
    const struct sonde_run_options *run = &input->run;
    return invocation->operands[0] || run->pids || run->tids || run->all_cpus || run->cpus ||
           run->cgroup;
}

static void show_way(void *unused, const char *event, const char *way)
{
    (void)unused;
    console_note("%s is %s", event, way);
}

struct sonde_error *input_start_run(struct input *input, const struct invocation *invocation)
{
    if (!input_has_target(input, invocation) && !input->script)
        return error_hint(error_new("there is nothing to trace"),
                          "Give a command after --, a process with -p PID, or -a for the system.");
    input->run.size = sizeof input->run;
    input->run.frames = frames_of(input);
    input->run.command = invocation->operands[0] ? invocation->operands : NULL;
    if (!input->run.progress)
        input->run.progress = console_progress;
    const char *no_bpf = getenv("SONDE_NO_BPF");
    input->run.adds_up_in_kernel = input->report && !input->no_bpf && !(no_bpf && *no_bpf);
    input->run.tell_way = input->is_verbose ? show_way : NULL;
    signals_catch(input->run.command != NULL);
    if (input->script)
        TRY(sonde_script_start(input->script, &input->run, input->script_output, &input->stream));
    else if (input->report)
        TRY(sonde_report_start_run(input->report, &input->run, &input->stream));
    else
        TRY(sonde_run_start(&input->run, &input->stream));
    if (input->full_names)
        sonde_stream_keep_names_whole(input->stream);
    signals_set_stream(input->stream);
    console_warnings(input->stream, input->run.size != 0);
    if (!input->run.command && !input->run.duration_ns && !input->quiet && isatty(STDERR_FILENO))
        console_note("tracing; Ctrl-C ends it");
    return NULL;
}

/* Without sources, these would do nothing, and the user would take it that they had. */
static struct sonde_error *refuse_options_of_runs(const struct sonde_run_options *run)
{
    const struct {
        bool given;
        const char *name;
    } options[] = {
        {run->excludes, "--exclude"},
        {run->no_inlines, "--no-inlines"},
        {run->allocators, "--allocator"},
        {run->heap_sample_bytes, "--heap-sample"},
        {run->failed_only, "--failed"},
        {run->buffer_bytes, "--buffer-size"},
        {run->frequency, "-F"},
        {run->period, "-c"},
        {run->descendants, "--descendants"},
        {run->no_inherit, "--no-inherit"},
        {run->duration_ns, "--duration"},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].given)
            return error_hint(error_new("%s is for a run, not for a recording", options[i].name),
                              "Give sources and a target, or leave it out.");
    return NULL;
}

struct sonde_error *input_open_recording(struct input *input)
{
    TRY(refuse_options_of_runs(&input->run));
    struct sonde_reading_options options = {
        .size = sizeof options,
        .path = input->path ? input->path : DEFAULT_RECORDING,
        .from_ns = input->range.from_ns,
        .until_ns = input->range.until_ns,
        .progress = input->quiet ? NULL : console_progress,
        .spans = input->run.spans,
        .within = input->run.within,
        .frames = frames_of(input),
    };
    struct stat status;
    if (strcmp(options.path, "-") == 0 && fstat(STDIN_FILENO, &status) == 0 &&
        S_ISFIFO(status.st_mode))
        signals_outlast_writer();
    TRY(sonde_recording_open(&options, &input->stream));
    if (input->full_names)
        sonde_stream_keep_names_whole(input->stream);
    return NULL;
}

struct sonde_error *input_open(struct input *input, const struct invocation *invocation)
{
    if (!input_has_sources(input) && !input_has_target(input, invocation))
        return input_open_recording(input);
    if (input->path)
        return error_new("-i reads a recording, so it cannot go with sources or a target");
    if (input->range.from_ns || input->range.until_ns)
        return error_hint(error_new("--time selects part of a recording, not of a run"),
                          "--duration ends a run early.");
    return input_start_run(input, invocation);
}

struct sonde_error *input_check_function_names(const struct input *input, const char *command,
                                               char **words)
{
    for (; *words && !input->path; words++)
        if (strstr(*words, ".data") && access(*words, F_OK) == 0)
            return error_hint(error_new("'%s' would be taken for the name of a function", *words),
                              "Name a recording with -i: sonde %s -i %s", command, *words);
    return NULL;
}

struct sonde_error *input_protect(const struct input *input, const char *path)
{
    struct stat recording, output;
    if (path && stat(input->path ? input->path : DEFAULT_RECORDING, &recording) == 0 &&
        stat(path, &output) == 0 && S_ISREG(output.st_mode) && output.st_dev == recording.st_dev &&
        output.st_ino == recording.st_ino)
        return error_hint(error_new("-o %s would overwrite the recording", path),
                          "A recording is named with -i.");
    return NULL;
}

struct sonde_error *output_open_for(const struct input *input, const char *path, FILE **out)
{
    TRY(input_protect(input, path));
    return output_open(path, stdout, out);
}

static struct sonde_error *check_strictly(const struct sonde_summary *summary)
{
    const struct {
        uint64_t count;
        const char *what;
    } faults[] = {
        {summary->skipped, "points skipped"},
        {summary->lost, "events lost"},
        {summary->undecided, "hits undecided"},
        {summary->omissions, "warnings of something not found or left out"},
        {!summary->complete, "incomplete recordings"},
    };
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (faults[i].count)
            buffer_format(&text, "%s%s: %s", text.size ? "; " : "", faults[i].what,
                          units_count(faults[i].count).text);
    return text.size ? error_new("--strict: the results are not whole (%s)", buffer_string(&text))
                     : NULL;
}

void input_close(struct input *input, struct invocation *invocation)
{
    console_progress(NULL, NULL);
    if (!input->stream)
        return;
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(input->stream, &summary);
    if (input->run.command)
        invocation->exit_status = summary.exit_status;
    /* Nobody has asked for the default counters by name. */
    if (input->run.size && !input->run.events && !input->run.probes && !input->run.probe_files &&
        !input->run.spans && !input->script)
        summary.skipped = 0;
    if (input->strict)
        invocation->failure = error_first(invocation->failure, check_strictly(&summary));
    console_warnings(input->stream, input->run.size != 0);
    signals_set_stream(NULL);
    sonde_stream_close(TAKE(input->stream));
}

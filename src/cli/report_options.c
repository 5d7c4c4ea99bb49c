#include "cli/report_options.h"

#include "base/vector.h"
#include "cli/options.h"

#define REPORT(member) offsetof(struct sonde_report_options, member)

const struct cli_option grouping_options[] = {
    {0, "by", "FIELD,...", option_comma_list, REPORT(by),
     "a row for each value of a probe's argument, a tracepoint's field, or pid, tid, comm, cpu, "
     "stack, duration, object, line or address; shape(FIELD) is its text without the numbers, "
     "quoted "
     "strings and ids"},
    {0, "per", "FIELD,...", option_comma_list, REPORT(per),
     "the same, with all the functions of a probe or event in one row"},
    {0, "sum", "FIELD", option_comma_list, REPORT(sums), "add a field up"},
    {0, "hist", "FIELD", option_text, REPORT(histogram), "draw a field's distribution"},
    {0},
};

struct sonde_error *option_limit(void *member, const char *text)
{
    uint64_t *limit = member;
    TRY(option_number(limit, text));
    *limit = *limit ? *limit : UINT64_MAX;
    return NULL;
}

/* perf's sort keys that name something other than a function are a grouping here. */
static struct sonde_error *option_sort(void *member, const char *text)
{
    static const char *const groupings[][2] = {
        {"dso", "object"}, {"object", "object"}, {"srcline", "line"}, {"line", "line"},
        {"comm", "comm"},  {"pid", "pid"},       {"tid", "tid"},      {"thread", "tid"},
        {"cpu", "cpu"},    {"symbol", NULL},     {"sym", NULL},
    };
    struct sonde_report_options *options = member;
    SCOPED_VECTOR(const char *) fields = {0};
    bool by_symbol = false;
    for (char *rest = text_copy(text); rest;) {
        const char *key = strsep(&rest, ",");
        size_t i = 0;
        while (i < COUNT_OF(groupings) && strcmp(key, groupings[i][0]) != 0)
            i++;
        if (i == COUNT_OF(groupings))
            options->sort = options->sort ? options->sort : key;
        else if (groupings[i][1])
            VECTOR_PUSH(&fields, groupings[i][1]);
        else
            by_symbol = true;
    }
    VECTOR_EACH (field, &fields)
        TRY(option_list(by_symbol ? &options->by : &options->per, *field));
    return NULL;
}

const struct cli_option table_options[] = {
    {'s', "sort", "KEY", option_sort, 0,
     "count, total, self, mean, min, max, p50, p99, sum, key or name; or as in perf, dso, comm, "
     "pid, tid, cpu or srcline, for a row each"},
    {0, "limit", "N", option_limit, REPORT(limit),
     "at most this many rows; 0 for all (default: a screenful on a terminal, else all)"},
    {0, "all", NULL, option_flag, REPORT(all), "show rows of 0, and every skipped point"},
    WRAPPER_OPTIONS(REPORT(wrappers), REPORT(no_fold)),
    {0, "json", NULL, option_flag, REPORT(json), "print JSON Lines"},
    {0},
};

#define VIEW_OPTION(name, view)                              \
    struct sonde_error *name(void *member, const char *text) \
    {                                                        \
        (void)text;                                          \
        *(enum sonde_report_view *)member = (view);          \
        return NULL;                                         \
    }

VIEW_OPTION(option_tree, SONDE_REPORT_TREE)
VIEW_OPTION(option_callers, SONDE_REPORT_CALLERS)
VIEW_OPTION(option_callees, SONDE_REPORT_CALLEES)

static struct sonde_error *option_percent(void *member, const char *text)
{
    char *end = NULL;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        return error_new("'%s' is not a percentage from 0 to 100", text);
    *(double *)member = percent > 0 ? percent : -1;
    return NULL;
}

const struct cli_option graph_options[] = {
    {0, "tree", NULL, option_tree, REPORT(view), "the call tree; ↻ marks recursion"},
    {0, "callers", NULL, option_callers, REPORT(view), "each function with its callers"},
    {0, "callees", NULL, option_callees, REPORT(view), "each function with what it calls"},
    {0, "depth", "N", option_positive, REPORT(depth), "at most this many levels of the tree"},
    {0, "min-percent", "P", option_percent, REPORT(min_percent),
     "hide smaller branches (default: 1 for a large tree on a terminal, else 0)"},
    {0, "percent-limit", "P", option_percent, REPORT(min_percent), NULL},
    {0},
};

static bool has_field(const char *const *fields, const char *name)
{
    for (; fields && *fields; fields++)
        if (strcmp(*fields + (strncmp(*fields, "common_", 7) == 0 ? 7 : 0), name) == 0)
            return true;
    return false;
}

struct sonde_error *report_options_settle(struct sonde_report_options *options)
{
    options->size = sizeof *options;
    return sonde_report_check(options);
}

static bool probes_may_have(const struct sonde_run_options *run, const char *field)
{
    static const char *const wildcards[] = {"params", "vars", "sdt_"};
    const char *name = field + (*field == '$' || *field == '%');
    /* Such as shape(q) or within.id, which only the analysis can take apart. */
    if (strncmp(name, "shape(", strlen("shape(")) == 0 || (run->within && strchr(name, '.')))
        return true;
    bool is_result = strcmp(name, "retval") == 0 || strcmp(name, "rv") == 0;
    for (const char *const *probe = run->probes; probe && *probe; probe++) {
        if (strstr(*probe, name) ||
            (is_result && (strstr(*probe, "rv") || strstr(*probe, "retval"))))
            return true;
        if (strstr(field, "duration") && strstr(*probe, "%call"))
            return true;
        for (size_t i = 0; i < COUNT_OF(wildcards); i++)
            if (strstr(*probe, wildcards[i]))
                return true;
    }
    return false;
}

/* Fields are known for sure only as code is loaded, but a slip should not cost a whole run. */
static struct sonde_error *check_fields(const char *const *fields,
                                        const struct sonde_run_options *run)
{
    static const char *const everywhere[] = {"pid",   "tid",    "comm", "cpu",
                                             "stack", "object", "line", "address"};
    if (!run->probes || run->probe_files || run->events || run->spans)
        return NULL;
    for (; fields && *fields; fields++) {
        bool possible = probes_may_have(run, *fields);
        for (size_t i = 0; i < COUNT_OF(everywhere); i++)
            possible |= has_field((const char *[]){*fields, NULL}, everywhere[i]);
        if (possible)
            continue;
        if (strstr(*fields, "duration"))
            return error_hint(error_new("none of these probes has a duration"),
                              "A probe measures one with %%call, as in -P 'FUNC%%call'.");
        return error_hint(error_new("no probe has a field '%s'", *fields),
                          "Fetch it, as in -P 'FUNC %s', or use pid, tid, comm, cpu or stack.",
                          *fields);
    }
    return NULL;
}

struct sonde_error *report_prepare_run(const struct sonde_report_options *options,
                                       struct sonde_run_options *run)
{
    run->stacks |= has_field(options->by, "stack") || has_field(options->per, "stack");
    run->counts_suffice =
        !sonde_report_needs_events(options) && !run->stacks && !run->frequency && !run->period;
    run->totals_interval_ns = options->interval_ns;
    TRY(check_fields(options->by, run));
    TRY(check_fields(options->per, run));
    TRY(check_fields(options->sums, run));
    return check_fields((const char *[]){options->histogram, NULL}, run);
}

/* `sonde probe`: hands each of its questions to the part that answers it. */
#include "explore/explorer.h"

#include "base/sized.h"
#include "spec/saved.h"

struct sonde_error *sonde_probe(const struct sonde_probe_options *options, FILE *to)
{
    static struct sonde_error *(*const actions[])(struct explorer *) = {
        [SONDE_PROBE_ADD] = named_probes_add,       [SONDE_PROBE_LIST] = named_probes_list,
        [SONDE_PROBE_DELETE] = named_probes_delete, [SONDE_PROBE_FUNCTIONS] = explore_functions,
        [SONDE_PROBE_LINES] = explore_lines,        [SONDE_PROBE_VARIABLES] = explore_variables,
        [SONDE_PROBE_DEFINE] = explore_definitions};
    static const char *const no_words[] = {NULL};
    struct explorer explorer = {.printer = printer_on(to)};
    TRY(SIZED_COPY(&explorer.options, options));
    const struct sonde_probe_options *given = options;
    options = &explorer.options;
    if (!options->words)
        explorer.options.words = no_words;
    explorer.hosts.choice =
        (struct kernel_choice){options->vmlinux, options->release, options->module,
                               options->action != SONDE_PROBE_ADD || options->dry_run};
    struct sonde_error *error = (size_t)options->action < COUNT_OF(actions)
                                    ? actions[options->action](&explorer)
                                    : error_new("this libsonde does not know that action");
    return sized_explain(explorer_finish(&explorer, error), given);
}

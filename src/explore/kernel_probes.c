/* The named probes that are the kernel's own, and so are kept by it. */
#include "explore/explorer.h"
#include "source/kernel/features/features.h"
#include "source/kernel/probes/named.h"

#include <inttypes.h>

#define SCOPED_SITES SCOPED(named_sites_free) struct named_sites

static void print_json(struct explorer *explorer, const char *type, const struct named_site *site)
{
    struct buffer *out = &explorer->printer.text;
    json_open_line(out, type);
    json_string(out, "event", pool_format(&explorer->pool, "%s:%s", site->group, site->event));
    json_string(out, "definition", site->definition);
    json_string(out, "place", site->place);
    json_close_line(out);
    printer_end_line(&explorer->printer);
}

static void print_site(struct explorer *explorer, const char *type, const char *opening,
                       const struct named_site *site)
{
    if (explorer->options.json) {
        print_json(explorer, type, site);
        return;
    }
    const char *source =
        site->file ? pool_format(&explorer->pool, ", %s:%" PRIu32, site->file, site->line) : "";
    printer_line(&explorer->printer, STYLE_PLAIN, "%s%s:%s (at %s%s%s%s%s)", opening, site->group,
                 site->event, site->at_return ? "the return of " : "", site->place, source,
                 *site->arguments ? ", with " : "", site->arguments);
}

/* Leaves the others in the explorer's list. */
static struct sonde_error *take_kernel_probes(struct explorer *explorer, struct named_sites *sites)
{
    const struct sonde_probe_options *options = &explorer->options;
    bool is_meant = options->vmlinux || options->release || options->module;
    size_t others = 0;
    VECTOR_EACH (each, &explorer->probes.probes) {
        const struct probe *probe = *each;
        if (!explorer_is_for_kernel(explorer, probe)) {
            explorer->probes.probes.items[others++] = probe;
            continue;
        }
        struct sonde_error *error = options->dry_run ? NULL : feature_check(FEATURE_KPROBES);
        if (!error)
            error = named_sites_resolve(sites, &explorer->hosts, probe);
        if (error && !is_meant && !probe->object.text)
            return error_hint(error, "For a program or a library, name it with -x.");
        TRY(error);
    }
    explorer->probes.probes.count = others;
    return NULL;
}

struct sonde_error *kernel_probes_add(struct explorer *explorer)
{
    const struct sonde_probe_options *options = &explorer->options;
    SCOPED_SITES sites = {0};
    TRY(take_kernel_probes(explorer, &sites));
    if (sites.count && !options->dry_run)
        TRY(named_sites_add(&sites, options->force));
    for (size_t i = 0; options->warn && i < sites.warnings.count; i++)
        options->warn(options->warn_data, sites.warnings.items[i]);
    VECTOR_EACH (site, &sites)
        print_site(explorer, "added", "Adding new event: ", site);
    if (sites.count && !options->json && !options->dry_run)
        printer_line(&explorer->printer, STYLE_FAINT, "Use it as in: sonde trace -e %s:%s -a",
                     sites.items[0].group, sites.items[0].event);
    return NULL;
}

/* A user who may not read the kernel's probes has none there to list or to delete. */
static void find(struct named_sites *sites, const char *glob)
{
    sonde_error_free(named_sites_find(sites, glob));
}

void kernel_probes_list(struct explorer *explorer)
{
    SCOPED_SITES sites = {0};
    if (!*explorer->options.words)
        find(&sites, "*");
    for (const char *const *glob = explorer->options.words; *glob; glob++)
        find(&sites, *glob);
    VECTOR_EACH (site, &sites)
        print_site(explorer, "probe", "# ", site);
}

struct sonde_error *kernel_probes_delete(struct explorer *explorer, const char *glob, bool *found)
{
    SCOPED_SITES sites = {0};
    find(&sites, glob);
    *found = sites.count > 0;
    if (!explorer->options.dry_run)
        TRY(named_sites_remove(&sites));
    VECTOR_EACH (site, &sites)
        print_site(explorer, "removed", "Removed event: ", site);
    return NULL;
}

void kernel_probe_show(struct explorer *explorer, const struct probe *probe)
{
    SCOPED_SITES sites = {0};
    struct sonde_error *error = named_sites_resolve(&sites, &explorer->hosts, probe);
    const char *why = error ? sonde_error_message(error) : NULL;
    if (why && !explorer->options.json)
        printer_line(&explorer->printer, STYLE_FAINT, "# not as a named probe: %.*s",
                     (int)strcspn(why, "\n"), why);
    for (size_t i = 0; !why && i < sites.count; i++) {
        if (explorer->options.json)
            print_json(explorer, "kprobe", &sites.items[i]);
        else
            printer_line(&explorer->printer, STYLE_PLAIN, "# %s", sites.items[i].definition);
    }
    sonde_error_free(error);
}

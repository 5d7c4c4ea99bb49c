/* Chooses where to look for a probe of the kernel. */
#include "source/kernel/probes/host.h"
#include "source/kernel/system/settings.h"

struct kernel_symbols *hosts_symbols(struct hosts *hosts)
{
    if (!hosts->symbols)
        hosts->symbols = kernel_symbols_new(NULL);
    return hosts->symbols;
}

/* That there is none is an error only if it is `needed`, or was named. */
static struct sonde_error *find_vmlinux(struct hosts *hosts, bool needed)
{
    needed |= hosts->choice.vmlinux || hosts->choice.release;
    if (hosts->vmlinux || (hosts->looked_for_vmlinux && !needed))
        return NULL;
    hosts->looked_for_vmlinux = true;
    struct object *object = NULL;
    struct sonde_error *error = kernel_image_open(&hosts->choice, &object);
    if (!error)
        hosts->vmlinux = hosts_add(hosts, HOST_VMLINUX, object, -1);
    if (needed)
        return error;
    sonde_error_free(error);
    return NULL;
}

static struct sonde_error *find_module(struct hosts *hosts, const char *module, struct host **out)
{
    uint64_t key = hash_bytes(module, strlen(module));
    *out = map_get_pointer(&hosts->by_identity, key);
    if (*out)
        return NULL;
    struct object *object = NULL;
    TRY(kernel_module_open(&hosts->choice, module, &object));
    hosts_symbols(hosts);
    *out = hosts_add(hosts, HOST_MODULE, object, -1);
    map_put_pointer(&hosts->by_identity, key, *out);
    return NULL;
}

static struct sonde_error *find_running(struct hosts *hosts, bool with_types, struct host **out)
{
    struct host **kept =
        with_types || hosts->running_with_types ? &hosts->running_with_types : &hosts->running;
    if (!*kept) {
        struct object *object = NULL;
        TRY(kernel_running_open(hosts_symbols(hosts), hosts->loaded_module, with_types, &object));
        *kept = hosts_add(hosts, HOST_RUNNING_KERNEL, object, -1);
    }
    *out = *kept;
    return NULL;
}

/* A module that was named, is loaded and has no file with DWARF is still known to the kernel. */
static struct sonde_error *find_chosen_module(struct hosts *hosts, bool needs_lines,
                                              struct host **out)
{
    const char *module = hosts->choice.module;
    struct sonde_error *error = find_module(hosts, module, out);
    SCOPED_FREE char *name = kernel_module_name(module);
    if (!error || needs_lines || hosts->choice.release || strpbrk(module, "/.") ||
        !kernel_has_module(hosts_symbols(hosts), name))
        return error;
    sonde_error_free(error);
    if (!hosts->loaded_module)
        hosts->loaded_module = TAKE(name);
    return find_running(hosts, true, out);
}

static bool needs_lines(const struct probe *probe)
{
    enum place_kind kind = probe->place.kind;
    return probe->place.source.text ||
           (kind != PLACE_FUNCTION && kind != PLACE_OFFSET && kind != PLACE_ADDRESS);
}

static struct sonde_error *try_host(const struct host *host, struct resolve_request *request,
                                    host_notice *notice, bool *found)
{
    request->object = host->object;
    notice(request->data, host);
    return resolve_probe(request, found);
}

/* The loaded module that has the probe's function, or NULL. */
static const char *module_with(struct hosts *hosts, const struct probe *probe)
{
    const struct pattern *function = &probe->place.function;
    if (!function->text || function->is_glob)
        return NULL;
    const struct kernel_symbol *symbol = kernel_symbol_named(hosts_symbols(hosts), function->text);
    return symbol ? symbol->module : NULL;
}

/* For a place that only DWARF knows, such as a line. Those without DWARF are passed over. */
static struct sonde_error *try_loaded_modules(struct hosts *hosts, struct resolve_request *request,
                                              host_notice *notice, bool *found)
{
    SCOPED_FREE char *list = setting_text("/proc/modules");
    for (char *rest = list, *line; (line = strsep(&rest, "\n")) && *line;) {
        struct host *host = NULL;
        bool found_here = false;
        sonde_error_free(find_module(hosts, strsep(&line, " "), &host));
        if (host)
            TRY(try_host(host, request, notice, &found_here));
        *found |= found_here;
    }
    return NULL;
}

static struct sonde_error *try_without_vmlinux(struct hosts *hosts, struct resolve_request *request,
                                               host_notice *notice, bool *found)
{
    const struct probe *probe = request->probe;
    const char *module = module_with(hosts, probe);
    struct host *host = NULL;
    struct sonde_error *no_dwarf = module ? find_module(hosts, module, &host) : NULL;
    if (!host && needs_lines(probe) && module)
        return no_dwarf;
    if (!host && needs_lines(probe)) {
        TRY(try_loaded_modules(hosts, request, notice, found));
        return *found ? NULL : find_vmlinux(hosts, true);
    }
    sonde_error_free(no_dwarf);
    if (!host)
        TRY(find_running(hosts, probe->argument_count || probe->condition || request->inspect,
                         &host));
    struct sonde_error *error = try_host(host, request, notice, found);
    if (host->kind == HOST_MODULE)
        return error;
    return error_hint(error, "Without the kernel's DWARF (-k), only parameters are known.");
}

struct sonde_error *hosts_resolve_in_kernel(struct hosts *hosts, struct resolve_request *request,
                                            host_notice *notice)
{
    const struct kernel_choice *choice = &hosts->choice;
    struct host *host = NULL;
    if (choice->module) {
        TRY(find_chosen_module(hosts, needs_lines(request->probe), &host));
    } else {
        TRY(find_vmlinux(hosts, false));
        host = hosts->vmlinux;
    }
    bool found = false;
    if (host)
        TRY(try_host(host, request, notice, &found));
    bool is_running =
        !choice->module && !(choice->may_differ && (choice->release || choice->vmlinux));
    if (!found && is_running)
        TRY(try_without_vmlinux(hosts, request, notice, &found));
    return found ? NULL
                 : resolve_not_found(request->probe, host ? &host->object : &request->object, 1);
}

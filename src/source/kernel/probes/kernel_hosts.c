/* Chooses where to look for a probe of the kernel. */
#include "source/kernel/probes/host.h"

static struct kernel_symbols *symbols_of(struct hosts *hosts)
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
        TRY(kernel_running_open(symbols_of(hosts), with_types, &object));
        *kept = hosts_add(hosts, HOST_RUNNING_KERNEL, object, -1);
    }
    *out = *kept;
    return NULL;
}

struct sonde_error *hosts_best(struct hosts *hosts, bool needs_lines, const struct host **out)
{
    struct host *host = NULL;
    if (hosts->choice.module) {
        TRY(find_module(hosts, hosts->choice.module, &host));
    } else {
        TRY(find_vmlinux(hosts, needs_lines));
        host = hosts->vmlinux;
    }
    if (!host)
        TRY(find_running(hosts, true, &host));
    *out = host;
    return NULL;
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
    const struct kernel_symbol *symbol = kernel_symbol_named(symbols_of(hosts), function->text);
    return symbol ? symbol->module : NULL;
}

static struct sonde_error *try_without_vmlinux(struct hosts *hosts, struct resolve_request *request,
                                               host_notice *notice, bool *found)
{
    const struct probe *probe = request->probe;
    const char *module = module_with(hosts, probe);
    struct host *host = NULL;
    struct sonde_error *no_dwarf = module ? find_module(hosts, module, &host) : NULL;
    if (!host && needs_lines(probe))
        return module ? no_dwarf : find_vmlinux(hosts, true);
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
        TRY(find_module(hosts, choice->module, &host));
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

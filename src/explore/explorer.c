#include "explore/explorer.h"

#include "base/demangle.h"
#include "spec/saved.h"
#include "stream/names.h"

#include <inttypes.h>

bool explorer_is_for_kernel(const struct explorer *explorer, const struct probe *probe)
{
    return probe->object.text ? probe_is_for_kernel(probe) : !explorer->options.object;
}

static void note_host(void *data, const struct host *host)
{
    ((struct explorer *)data)->host = host;
}

static void pass_warning(void *data, const char *text, bool is_omission)
{
    (void)is_omission;
    const struct sonde_probe_options *options = &((struct explorer *)data)->options;
    if (options->warn)
        options->warn(options->warn_data, text);
}

static bool is_path(const char *object)
{
    return strchr(object, '/') || access(object, F_OK) == 0;
}

struct sonde_error *explorer_resolve(struct explorer *explorer, const struct probe *probe,
                                     point_visitor *visit, point_inspector *inspect)
{
    const struct sonde_probe_options *options = &explorer->options;
    struct resolve_request request = {.probe = probe,
                                      .may_hook_calls = true,
                                      .pool = &explorer->pool,
                                      .excludes = options->excludes,
                                      .no_inlines = options->no_inlines,
                                      .visit = visit,
                                      .warn = pass_warning,
                                      .inspect = inspect,
                                      .data = explorer};
    if (explorer_is_for_kernel(explorer, probe)) {
        bool is_meant =
            probe->object.text || options->vmlinux || options->release || options->module;
        struct sonde_error *error = hosts_resolve_in_kernel(&explorer->hosts, &request, note_host);
        return is_meant ? error
                        : error_hint(
                              error,
                              "That was the kernel. For a program or a library, name it with -x.");
    }
    if (probe->object.text || is_path(options->object))
        return hosts_resolve_in_programs(&explorer->hosts, options->object, &request, note_host);

    struct probe *installed = pool_copy(&explorer->pool, probe, sizeof *probe);
    installed->object = (struct pattern){.text = options->object};
    request.probe = installed;
    explorer->host = NULL;
    struct sonde_error *error =
        hosts_resolve_in_programs(&explorer->hosts, NULL, &request, note_host);
    if (explorer->host)
        return error;
    sonde_error_free(error);
    return error_new("there is no file %s here, and no installed program or library of that name",
                     options->object);
}

struct sonde_error *explorer_read_definitions(struct explorer *explorer, const char *wanted)
{
    TRY(probe_list_add_all(&explorer->probes, explorer->options.words,
                           explorer->options.probe_files));
    if (explorer->probes.probes.count)
        return NULL;
    return error_hint(error_new("%s", wanted), "`sonde probe --help` shows how it is used.");
}

void explorer_write_probe(const struct explorer *explorer, const struct probe *probe,
                          struct buffer *out)
{
    const struct pattern *object = &probe->object;
    const char *path = NULL;
    if (explorer_is_for_kernel(explorer, probe))
        path = "kernel";
    else if (!object->text || (!object->is_glob && strchr(object->text, '/')))
        path = object_path(explorer->host->object);
    probe_write_unnamed(probe, path, out);
}

void explorer_print_definition(struct explorer *explorer, const char *definition)
{
    SCOPED_FREE char *text = text_copy(definition);
    bool is_quoted = false;
    for (char *at = text; *at; at++) {
        is_quoted ^= *at == '"';
        if (*at == '\t' && !is_quoted)
            *at = ' ';
    }
    printer_line(&explorer->printer, STYLE_HEADING, "%s", text);
}

void explorer_name_site(const struct explorer *explorer, struct file_address address,
                        struct buffer *out)
{
    struct object *object = explorer->host->object;
    const struct function *function = object_function_at(object, address);
    const char *symbol = function ? object_function_name(object, function) : NULL;
    SCOPED_BUFFER scratch = {0};
    if (symbol)
        buffer_format(out, "%s+0x%" PRIx64, demangle(symbol, &scratch),
                      address.value - function->address.value);
    else
        buffer_format(out, "%s[+0x%" PRIx64 "]", path_file_name(object_path(object)),
                      address.value);
}

void explorer_json_place(struct explorer *explorer, const struct resolved_point *point)
{
    struct buffer *out = &explorer->printer.text;
    SCOPED_BUFFER scratch = {0};
    if (point->symbol)
        json_string(out, "symbol", demangle(point->symbol, &scratch));
    json_string(out, "object", object_path(explorer->host->object));
    json_hex(out, "address", point->address.value);
    if (point->file) {
        json_string(out, "file", point->file);
        json_unsigned(out, "line", point->line);
    }
    if (point->is_approximate)
        json_bool(out, "approximate", true);
}

struct sonde_error *explorer_finish(struct explorer *explorer, struct sonde_error *error)
{
    error = error_first(error, printer_finish(&explorer->printer));
    hosts_free(&explorer->hosts);
    probe_list_free(&explorer->probes);
    pool_free(&explorer->pool);
    return error;
}

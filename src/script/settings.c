/* A script's `config`, and the variables of the environment that say the same. */
#include "base/nearest.h"
#include "runtime/script/code.h"
#include "script/script.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum {
    USUAL_STRING_SIZE = 64,
    USUAL_MOST_KEYS = 1 << 24,
    USUAL_MAP_BYTES = 256 << 20,
    USUAL_CAT_BYTES = 10240,
};

static const struct limit {
    const char *name, *older_name;
    size_t offset;
    uint64_t usual, most;
} limits[] = {
    {"max_strlen", "strlen", offsetof(struct script, string_size), USUAL_STRING_SIZE,
     SCRIPT_MAX_TEXT},
    {"max_map_keys", "map_keys_max", offsetof(struct script, most_keys), USUAL_MOST_KEYS,
     UINT32_MAX},
    {"max_map_bytes", "map_bytes_max", offsetof(struct script, most_map_bytes), USUAL_MAP_BYTES,
     16ULL << 30},
    {"max_cat_bytes", "cat_bytes_max", offsetof(struct script, most_cat_bytes), USUAL_CAT_BYTES,
     1 << 30},
};

/* These tune what sonde does not have, or choose what it always does. */
static const char *const needless[] = {
    "cache_user_symbols", "cpp_demangle",  "lazy_symbolication", "license",
    "log_size",           "max_bpf_progs", "max_probes",         "missing_probes",
    "on_stack_limit",     "perf_rb_pages", "show_debug_info",    "str_trunc_trailer",
    "symbol_source",
};

static uint64_t *member_of(struct script *script, const struct limit *limit)
{
    return (uint64_t *)((char *)script + limit->offset);
}

static struct sonde_error *read_variable(struct script *script, const struct limit *limit,
                                         const char *name)
{
    SCOPED_FREE char *variable = text_format("BPFTRACE_%s", name);
    for (char *at = variable; *at; at++)
        *at = (char)toupper(*at);
    const char *text = getenv(variable);
    if (!text)
        return NULL;
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    if (*end || !value || value > limit->most)
        return error_new("%s must be a number from 1 to %" PRIu64, variable, limit->most);
    *member_of(script, limit) = value;
    return NULL;
}

static bool has_text(const struct node *value, const char *text)
{
    return value->kind != NODE_INTEGER && value->text && strcmp(value->text, text) == 0;
}

static struct sonde_error *apply(struct script *script, const struct script_setting *setting)
{
    const struct node *value = setting->value;
    struct nearest nearest = {.wanted = setting->name};
    for (const struct limit *limit = limits; limit < limits + COUNT_OF(limits); limit++) {
        if (strcmp(setting->name, limit->name) != 0 &&
            strcmp(setting->name, limit->older_name) != 0)
            continue;
        if (value->kind != NODE_INTEGER || !value->number || value->number > limit->most)
            return script_error(&script->tree, value->span,
                                "%s must be a number from 1 to %" PRIu64, limit->name, limit->most);
        *member_of(script, limit) = value->number;
        return NULL;
    }
    if (strcmp(setting->name, "stack_mode") == 0) {
        script->is_perf_style = has_text(value, "perf");
        return script->is_perf_style || has_text(value, "bpftrace")
                   ? NULL
                   : script_error(&script->tree, value->span, "the modes are bpftrace and perf");
    }
    if (strcmp(setting->name, "print_maps_on_exit") == 0) {
        script->prints_maps_at_end =
            value->kind == NODE_INTEGER ? value->number : !has_text(value, "false");
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(needless); i++)
        if (strcmp(setting->name, needless[i]) == 0)
            return NULL;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        nearest_offer(&nearest, limits[i].name);
    nearest_offer(&nearest, "stack_mode");
    nearest_offer(&nearest, "print_maps_on_exit");
    return nearest_hint(&nearest, script_error(&script->tree, setting->span,
                                               "there is no setting %s", setting->name));
}

struct sonde_error *script_read_settings(struct script *script)
{
    script->prints_maps_at_end = true;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        *member_of(script, &limits[i]) = limits[i].usual;
    for (uint32_t i = 0; i < script->tree.setting_count; i++)
        TRY(apply(script, &script->tree.settings[i]));
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        TRY(read_variable(script, &limits[i], limits[i].older_name));
        TRY(read_variable(script, &limits[i], limits[i].name));
    }
    script->has_key_limit = script->most_keys != USUAL_MOST_KEYS;
    return NULL;
}

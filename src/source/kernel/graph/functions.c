#include "source/kernel/graph/functions.h"

#include "base/sort.h"

static uint64_t key_of(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static struct listed_function *line_at(const struct function_list *list, uint64_t number)
{
    return &list->lines.items[number - 1];
}

/* The last line with its name, or 0. */
static uint32_t line_of(const struct function_list *list, const struct kernel_symbol *symbol)
{
    if (!symbol->is_code)
        return 0;
    SCOPED_FREE char *in_module =
        symbol->module ? text_format("%s [%s]", symbol->name, symbol->module) : NULL;
    return (uint32_t)map_get(&list->by_name, key_of(in_module ? in_module : symbol->name));
}

/* The lines of the kernel, and those of each module, are in the order of their addresses. */
static bool may_be_at(const struct function_list *list, uint32_t line,
                      const struct kernel_symbol *symbol)
{
    for (int step = -1; step <= 1; step += 2) {
        uint32_t near = line + (uint32_t)step;
        while (near && near <= list->lines.count && !line_at(list, near)->only_symbol)
            near += (uint32_t)step;
        const struct kernel_symbol *known =
            near && near <= list->lines.count ? line_at(list, near)->only_symbol : NULL;
        if (known && !known->module == !symbol->module &&
            (!known->module || strcmp(known->module, symbol->module) == 0) &&
            COMPARE(known->address, symbol->address) == -step)
            return false;
    }
    return true;
}

static void match_symbols(struct function_list *list, const struct kernel_symbol *all, size_t count)
{
    SCOPED_FREE uint32_t *lines = NEW_ARRAY(uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!(lines[i] = line_of(list, &all[i])))
            continue;
        struct listed_function *last = line_at(list, lines[i]);
        last->only_symbol = ++last->symbols == 1 && last->lines == 1 ? &all[i] : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (!lines[i])
            continue;
        struct listed_function *last = line_at(list, lines[i]);
        uint32_t line = lines[i];
        while (line && last->symbols > last->lines && !may_be_at(list, line, &all[i]))
            line = line_at(list, line)->next;
        if (line)
            map_put(&list->by_address, all[i].address, lines[i]);
        else
            last->symbols--;
    }
}

struct sonde_error *function_list_read(struct function_list *list, const char *root,
                                       struct kernel_symbols *symbols)
{
    size_t count;
    const struct kernel_symbol *all = kernel_symbols_all(symbols, &count);
    if (!count || !all[count - 1].address)
        return error_new("the kernel hides its addresses");
    list->text = setting_text("%s/available_filter_functions", root);
    if (!list->text)
        return error_from_errno("cannot read ftrace's available_filter_functions");
    for (char *rest = list->text, *text; (text = strsep(&rest, "\n"));) {
        uint32_t before = (uint32_t)map_get(&list->by_name, key_of(text));
        uint32_t lines = before ? line_at(list, before)->lines + 1 : 1;
        VECTOR_PUSH(&list->lines,
                    (struct listed_function){.text = text, .next = before, .lines = lines});
        map_put(&list->by_name, key_of(text), list->lines.count);
    }
    match_symbols(list, all, count);
    return NULL;
}

void function_list_free(struct function_list *list)
{
    free(list->text);
    VECTOR_FREE(&list->lines);
    map_free(&list->by_name);
    map_free(&list->by_address);
}

enum hook function_list_choose(struct function_list *list, uint64_t address)
{
    uint64_t line = map_get(&list->by_address, address);
    if (!line)
        return HOOK_NONE;
    if (line_at(list, line)->symbols > line_at(list, line)->lines)
        return HOOK_IN_DOUBT;
    for (; line; line = line_at(list, line)->next)
        line_at(list, line)->is_chosen = true;
    return HOOK_THERE;
}

/* For each name the kernel would look through all its functions; a line's number it finds at once.
 */
struct sonde_error *function_list_apply(const struct function_list *list,
                                        const struct tracer *tracer)
{
    SCOPED_BUFFER numbers = {0};
    SCOPED_BUFFER names = {0};
    for (size_t line = 1; line <= list->lines.count; line++) {
        if (!line_at(list, line)->is_chosen)
            continue;
        buffer_format(&numbers, "%zu\n", line);
        buffer_format(&names, "%s%s", names.size ? "\n" : "", line_at(list, line)->text);
    }
    if (!numbers.size)
        return error_new("ftrace can hook none of them");
    TRY(tracer_set(tracer, "set_ftrace_filter", buffer_string(&numbers)));
    /* The numbers change when a module comes or goes. */
    SCOPED_FREE char *taken = setting_text("%s/set_ftrace_filter", tracer->folder);
    if (!taken || strcmp(taken, buffer_string(&names)) != 0)
        return error_new("ftrace took other functions than it was given");
    return NULL;
}

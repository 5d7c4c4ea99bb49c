#include "source/kernel/events/variable.h"

#include "base/demangle.h"
#include "base/nearest.h"
#include "base/trust.h"
#include "process/mapped_file.h"
#include "source/kernel/decode/tasks.h"
#include "source/kernel/features/features.h"
#include "source/kernel/system/kernel_symbols.h"

#include <linux/hw_breakpoint.h>

/* Offers the other names to `nearest`. */
static const struct symbol *find_symbol(struct object *object, struct nearest *nearest)
{
    const struct symbol *exact = object_find_symbol(object, nearest->wanted);
    if (exact)
        return exact;
    SCOPED_BUFFER scratch = {0};
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = demangle(symbols[i].name, &scratch);
        if (strcmp(name, nearest->wanted) == 0)
            return &symbols[i];
        nearest_offer(nearest, name);
    }
    return NULL;
}

static struct sonde_error *aim(struct perf_event_attr *attr, const struct symbol *symbol,
                               uint64_t address)
{
    if (symbol->kind == SYMBOL_TLS)
        return error_new("%s is thread-local, so it has no one address to watch", symbol->name);
    attr->bp_addr = address;
    if (symbol->kind == SYMBOL_FUNCTION && attr->bp_type == HW_BREAKPOINT_RW)
        attr->bp_type = HW_BREAKPOINT_X;
    if (attr->bp_type == HW_BREAKPOINT_X)
        attr->bp_len = sizeof(long);
    if (attr->bp_len)
        return NULL;
    attr->bp_len = symbol->size;
    if (symbol->size > HW_BREAKPOINT_LEN_8 || __builtin_popcount(symbol->size) != 1)
        return error_hint(error_new("%s has %u bytes, and a breakpoint watches 1, 2, 4 or 8",
                                    symbol->name, symbol->size),
                          "To watch its start, write mem:%s/8.", symbol->name);
    return NULL;
}

/* Sets `*found` if the file has the name. `mapping` is NULL for a file that is not running. */
static struct sonde_error *look_in(int fd, const char *path, const struct code_mapping *mapping,
                                   struct nearest *nearest, struct perf_event_attr *attr,
                                   bool *found)
{
    struct object *object = NULL;
    sonde_error_free(object_open_fd(fd, path, &object));
    const struct symbol *symbol = object ? find_symbol(object, nearest) : NULL;
    struct sonde_error *error = NULL;
    if (symbol) {
        uint64_t bias = mapping ? code_mapping_bias(object, mapping) : 0;
        error = aim(attr, symbol, address_to_live(symbol->address, bias).value);
    }
    *found = symbol != NULL;
    object_close(object);
    return error;
}

struct sonde_error *variable_check(const char *name, const char *program,
                                   struct perf_event_attr attr)
{
    struct nearest nearest = {.wanted = name};
    bool found;
    SCOPED_FD int fd = open_regular_file(program, 0);
    struct sonde_error *error = look_in(fd, program, NULL, &nearest, &attr, &found);
    struct sonde_error *missing =
        nearest_hint(&nearest, found ? NULL : error_new("%s has no variable %s", program, name));
    return found ? error
                 : error_hint(missing, "For one of a library, attach with -p; for the kernel's, "
                                       "write mem:kernel!NAME.");
}

struct sonde_error *variable_in_process(const char *name, pid_t pid, struct perf_event_attr *attr)
{
    struct nearest nearest = {.wanted = name};
    SCOPED_PROCESS_MAPS maps = {0};
    pid_t tid = process_maps_read_living(&maps, pid);
    struct sonde_error *error = NULL;
    bool found = false;
    for (size_t i = 0; i < maps.mappings.count && !found; i++) {
        const struct process_mapping *mapping = &maps.mappings.items[i];
        struct code_mapping code = code_mapping_of(mapping);
        SCOPED_FD int fd = mapping->executable ? mapped_file_open(tid, mapping) : -1;
        if (fd >= 0)
            error = look_in(fd, code.path, &code, &nearest, attr, &found);
    }
    struct sonde_error *missing = nearest_hint(
        &nearest, found ? NULL : error_new("process %d has no variable %s", pid, name));
    return found ? error : missing;
}

struct sonde_error *variable_find_if_in_kernel(struct kernel_event *event, bool by_default)
{
    static const char prefix[] = "kernel!";
    bool has_prefix = event->variable && strncmp(event->variable, prefix, strlen(prefix)) == 0;
    if (!event->variable || !(has_prefix || by_default))
        return NULL;
    const char *name = TAKE(event->variable) + (has_prefix ? strlen(prefix) : 0);
    TRY(feature_check(FEATURE_KERNEL_SYMBOLS));
    struct kernel_symbols *symbols = kernel_symbols_new(NULL);
    const struct kernel_symbol *known = kernel_symbol_named(symbols, name);
    struct sonde_error *error;
    if (known) {
        /* kallsyms has no sizes. */
        struct symbol symbol = {.name = name,
                                .size = HW_BREAKPOINT_LEN_4,
                                .kind = known->is_code ? SYMBOL_FUNCTION : SYMBOL_DATA};
        error = aim(&event->attr, &symbol, known->address);
    } else {
        error = error_new("the kernel lists no variable %s", name);
        if (!has_prefix)
            error = error_hint(error, "With -a, -C and -G a name is the kernel's; for a "
                                      "program's, use -p.");
    }
    kernel_symbols_free(symbols);
    return error;
}

#include "source/kernel/probes/host.h"

#include "base/sort.h"

#include <inttypes.h>

bool host_file_offset(const struct host *host, struct file_address address, uint64_t *out)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(host->object, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t within = address.value - segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && within < segments[i].p_filesz) {
            *out = segments[i].p_offset + within;
            return true;
        }
    }
    return false;
}

/* A function's own name may be one of several, and the address changes with each boot. */
static bool name_from_text(const struct host *host, struct file_address address, struct buffer *out)
{
    const struct symbol *text = object_find_symbol(host->object, "_text");
    if (!text || address.value < text->address.value)
        return false;
    buffer_format(out, "_text+%" PRIu64, address.value - text->address.value);
    return true;
}

/* The symbols of one name in the running kernel. */
struct namesakes {
    size_t count;
    size_t in_module;
    uint64_t address; /* of the last in the module */
};

static struct namesakes find_namesakes(const struct host *host, const char *module,
                                       const char *name)
{
    struct namesakes found = {0};
    size_t count;
    const struct kernel_symbol *all = kernel_symbols_all(host->symbols, &count);
    for (const struct kernel_symbol *each = all; each < all + count; each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        found.count++;
        if (module && each->module && strcmp(each->module, module) == 0) {
            found.in_module++;
            found.address = each->address;
        }
    }
    return found;
}

/*
 * The kernel takes the first symbol of a name, and the name of data cannot have a module before it.
 * So where that would be another symbol, an address is given. `live` is 0 if it is not known.
 */
static bool name_by_symbol(const struct host *host, const char *module, struct file_address address,
                           uint64_t live, bool is_code, struct buffer *out)
{
    size_t count;
    const struct symbol *symbols = object_symbols(host->object, &count);
    size_t before = count_keys_up_to(symbols, count, sizeof *symbols, address.value);
    if (!before)
        return false;
    const struct symbol *symbol = &symbols[before - 1];
    uint64_t offset = address.value - symbol->address.value;
    struct namesakes namesakes = find_namesakes(host, module, symbol->name);
    bool has_module = module && is_code;
    if (has_module ? namesakes.in_module <= 1
                   : namesakes.count == (module ? MIN(namesakes.in_module, 1) : 1)) {
        buffer_format(out, "%s%s%s+%" PRIu64, has_module ? module : "", has_module ? ":" : "",
                      symbol->name, offset);
        return true;
    }
    if (!live && namesakes.in_module == 1 && namesakes.address)
        live = namesakes.address + offset;
    if (live)
        buffer_format(out, "0x%" PRIx64, live);
    return live != 0;
}

static char *module_of(const struct host *host)
{
    const char *name = object_path(host->object) + strlen("[");
    return text_copy_part(name, strcspn(name, "]"));
}

uint64_t host_live_address(const struct host *host, struct kernel_symbols *symbols,
                           struct file_address function)
{
    if (host->kind != HOST_MODULE)
        return function.value + kernel_symbols_slide(symbols);
    size_t count;
    const struct symbol *all = object_symbols(host->object, &count);
    size_t before = count_keys_up_to(all, count, sizeof *all, function.value);
    if (!before || all[before - 1].address.value != function.value)
        return 0;
    SCOPED_FREE char *module = module_of(host);
    struct namesakes namesakes = find_namesakes(host, module, all[before - 1].name);
    return namesakes.in_module == 1 ? namesakes.address : 0;
}

static bool name_in_kernel(const struct host *host, struct file_address address, bool is_code,
                           struct buffer *out)
{
    if (host->kind == HOST_VMLINUX)
        return name_from_text(host, address, out);
    if (host->kind == HOST_MODULE) {
        SCOPED_FREE char *module = module_of(host);
        return name_by_symbol(host, module, address, 0, is_code, out);
    }
    uint64_t live = address.value + kernel_symbols_slide(host->symbols);
    const struct kernel_symbol *symbol = kernel_symbol_at(host->symbols, live);
    if (symbol && !symbol->module && name_from_text(host, address, out))
        return true;
    return name_by_symbol(host, symbol ? symbol->module : NULL, address, symbol ? live : 0, is_code,
                          out);
}

bool host_name_code(const struct host *host, struct file_address address, struct buffer *out)
{
    if (host->kind != HOST_PROGRAM)
        return name_in_kernel(host, address, true, out);
    uint64_t offset;
    if (!host_file_offset(host, address, &offset))
        return false;
    /* The file's own path may have a space in it, or be in another mount namespace. */
    buffer_format(out, "/proc/self/fd/%d:0x%" PRIx64, host->fd, offset);
    return true;
}

bool host_name_data(const struct host *host, struct file_address address, struct file_address site,
                    struct buffer *out)
{
    if (host->kind != HOST_PROGRAM)
        return name_in_kernel(host, address, false, out);
    /* The kernel counts from the probe's own place, as if the whole file were mapped in one piece.
     */
    uint64_t offset;
    if (!host_file_offset(host, site, &offset))
        return false;
    buffer_format(out, "+%" PRId64, (int64_t)(offset + address.value - site.value));
    return true;
}

struct host *hosts_add(struct hosts *hosts, enum host_kind kind, struct object *object, int fd)
{
    struct host *host = NEW(struct host);
    *host = (struct host){kind, object, hosts->symbols, fd};
    VECTOR_PUSH(&hosts->all, host);
    return host;
}

void hosts_free(struct hosts *hosts)
{
    VECTOR_EACH (each, &hosts->all) {
        object_close((*each)->object);
        cleanup_fd(&(*each)->fd);
        free(*each);
    }
    VECTOR_FREE(&hosts->all);
    map_free(&hosts->by_identity);
    kernel_symbols_free(hosts->symbols);
    free(hosts->loaded_module);
}

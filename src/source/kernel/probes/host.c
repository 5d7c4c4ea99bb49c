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

static bool name_by_symbol(const struct host *host, struct file_address address, struct buffer *out)
{
    size_t count;
    const struct symbol *symbols = object_symbols(host->object, &count);
    size_t before = count_keys_up_to(symbols, count, sizeof *symbols, address.value);
    if (!before)
        return false;
    const struct symbol *symbol = &symbols[before - 1];
    buffer_format(out, "%s+%" PRIu64, symbol->name, address.value - symbol->address.value);
    return true;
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

static bool name_in_kernel(const struct host *host, struct file_address address, bool is_code,
                           struct buffer *out)
{
    if (host->kind == HOST_VMLINUX)
        return name_from_text(host, address, out);
    const char *module = object_path(host->object) + 1;
    if (host->kind == HOST_RUNNING_KERNEL) {
        uint64_t live = address.value + kernel_symbols_slide(host->symbols);
        const struct kernel_symbol *symbol = kernel_symbol_at(host->symbols, live);
        if (symbol && !symbol->module && name_from_text(host, address, out))
            return true;
        module = symbol ? symbol->module : NULL;
    }
    if (module && is_code)
        buffer_format(out, "%.*s:", (int)strcspn(module, "]"), module);
    return name_by_symbol(host, address, out);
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
}

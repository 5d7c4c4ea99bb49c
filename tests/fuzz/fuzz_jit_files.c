/* A perf map, a jitdump file, and the names in either. */
#include "fuzz.h"
#include "languages/machine.h"
#include "unwind/jit_entries.h"

static void read_in_two_parts(bool (*add)(struct jit_entries *, struct cursor *),
                              const uint8_t *data, size_t size)
{
    SCOPED(jit_entries_free) struct jit_entries entries = {0};
    struct cursor bytes = cursor_over(data, size / 2);
    if (add(&entries, &bytes)) {
        bytes.end = data + size;
        add(&entries, &bytes);
    }
    struct catalog *catalog = catalog_new();
    for (size_t i = 0; i < entries.all.count; i++) {
        struct jit_entry entry = entries.all.items[i];
        struct jit_function function;
        language_read_jit_name(catalog, entry.name, &function);
        jit_entry_line(&entry, entry.start + entry.size / 2);
        jit_entries_find(&entries, entry.start, entry.time);
    }
    catalog_free(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_in_two_parts(jit_entries_add_map, data, size);
    read_in_two_parts(jit_entries_add_dump, data, size);
    return 0;
}

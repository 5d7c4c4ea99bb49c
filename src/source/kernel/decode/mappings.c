#include "source/kernel/decode/mappings.h"

#include "source/kernel/settings.h"

/* START-END ACCESS OFFSET DEVICE INODE PATH */
static bool parse_line(char *line, struct code_mapping *out)
{
    char *words[5];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = strsep(&line, " ");
    if (!line || !strchr(words[1], 'x'))
        return false;
    char *dash;
    uint64_t start = strtoull(words[0], &dash, 16);
    *out = (struct code_mapping){
        .start = LIVE_ADDRESS(start),
        .size = strtoull(dash + 1, NULL, 16) - start,
        .offset = strtoull(words[2], NULL, 16),
        .inode = strtoull(words[4], NULL, 10),
        .path = line + strspn(line, " "),
    };
    return true;
}

struct code_mappings code_mappings_read(pid_t pid)
{
    struct code_mappings mappings = {.text = setting_text("/proc/%d/maps", pid)};
    for (char *rest = mappings.text, *line; (line = strsep(&rest, "\n"));) {
        struct code_mapping mapping;
        if (parse_line(line, &mapping))
            VECTOR_PUSH(&mappings, mapping);
    }
    return mappings;
}

void code_mappings_free(struct code_mappings *mappings)
{
    free(mappings->items);
    free(mappings->text);
}

#include "languages/go/layout.h"

#include "object/go_types.h"

#define MOST_FIELDS 256
#define MOST_DATA (64 << 20)
#define LONGEST_TEXT 64
/* The first of the wait reasons is empty, and this is the second. */
#define SECOND_REASON "GC assist marking"

struct go_slice {
    struct live_address items;
    uint64_t count;
};

static const char *const field_names[GOROUTINE_FIELD_COUNT] = {
    "stack", "sched",      "syscallsp", "syscallpc", "atomicstatus",
    "goid",  "waitreason", "gopc",      "startpc",
};

static bool read_memory(const struct task_request *request, uint64_t address, void *to, size_t size)
{
    return request->reader.read(request->reader.data, LIVE_ADDRESS(address), to, size);
}

static bool read_text(const struct task_request *request, struct go_slice text,
                      char out[LONGEST_TEXT + 1])
{
    memset(out, 0, LONGEST_TEXT + 1);
    return text.count <= LONGEST_TEXT && read_memory(request, text.items.value, out, text.count);
}

static bool read_offsets(const struct task_request *request, uint64_t type, struct go_layout *out)
{
    struct go_slice list;
    struct go_field fields[MOST_FIELDS];
    if (!read_memory(request, type + request->bias + GO_TYPE_FIELDS, &list, sizeof list) ||
        list.count > MOST_FIELDS ||
        !read_memory(request, list.items.value, fields, list.count * sizeof *fields))
        return false;
    unsigned found = 0;
    for (const struct go_field *field = fields; field < fields + list.count; field++) {
        uint8_t length;
        char name[LONGEST_TEXT + 1];
        if (field->offset > LARGEST_GOROUTINE - 2 * sizeof(uint64_t) ||
            !read_memory(request, field->name + 1, &length, 1) ||
            !read_text(request, (struct go_slice){{field->name + 2}, length}, name))
            continue;
        for (unsigned i = 0; i < GOROUTINE_FIELD_COUNT; i++) {
            if (strcmp(name, field_names[i]) == 0) {
                out->offsets[i] = field->offset;
                found |= 1U << i;
            }
        }
    }
    /* Go 1.18 keeps a flag in the lowest bit of each offset, which would put this further on. */
    const uint64_t latest_saved = 64;
    return found == (1U << GOROUTINE_FIELD_COUNT) - 1 &&
           out->offsets[GOROUTINE_SAVED] <= latest_saved;
}

static struct live_address find_wait_reasons(const struct task_request *request,
                                             struct go_range data)
{
    size_t count = MIN(data.end - data.start, MOST_DATA) / sizeof(uint64_t);
    uint64_t start = data.start + request->bias;
    SCOPED_FREE uint64_t *words = NEW_ARRAY(uint64_t, count);
    if (!read_memory(request, start, words, count * sizeof *words))
        return LIVE_ADDRESS(0);
    for (size_t i = 0; i + 3 < count; i++) {
        char text[LONGEST_TEXT + 1];
        if (!words[i + 1] && words[i + 3] == strlen(SECOND_REASON) &&
            read_text(request, (struct go_slice){{words[i + 2]}, words[i + 3]}, text) &&
            strcmp(text, SECOND_REASON) == 0)
            return LIVE_ADDRESS(start + i * sizeof *words);
    }
    return LIVE_ADDRESS(0);
}

bool go_read_layout(const struct task_request *request, struct go_layout *out)
{
    uint64_t type;
    *out = (struct go_layout){0};
    if (!go_find_types(request->object, "*runtime.g", GO_KIND_STRUCT, &type, 1) ||
        !read_offsets(request, type, out))
        return false;
    out->wait_reasons = find_wait_reasons(request, object_go_module(request->object)->data);
    return true;
}

const char *go_wait_reason(const struct task_request *request, const struct go_layout *layout,
                           uint8_t number)
{
    struct go_slice reason;
    char text[LONGEST_TEXT + 1];
    if (!layout->wait_reasons.value ||
        !read_memory(request, layout->wait_reasons.value + number * sizeof reason, &reason,
                     sizeof reason) ||
        !read_text(request, reason, text) || !*text)
        return NULL;
    return pool_text(request->pool, text, strlen(text));
}

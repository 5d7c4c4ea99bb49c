/* The runtime's list of all goroutines. */
#include "arch/instruction.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"
#include "languages/go/go.h"
#include "languages/go/layout.h"
#include "object/go_module.h"

/* Of a goroutine that changes while its stack is being copied. */
#define MOST_TRIES 8
#define MOST_STACK_BYTES (16 << 20)

enum status {
    RUNNABLE = 1,
    RUNNING,
    IN_SYSTEM_CALL,
    WAITING,
    COPYING_STACK = 8,
    PREEMPTED,
    LEAKED,
    STATUS_COUNT,
    IS_BEING_SCANNED = 0x1000,
};

/* As the runtime's own dump has them. The others are of goroutines that have ended or not begun. */
static const char *const states[STATUS_COUNT] = {
    [RUNNABLE] = "runnable", [RUNNING] = "running",         [IN_SYSTEM_CALL] = "syscall",
    [WAITING] = "waiting",   [COPYING_STACK] = "copystack", [PREEMPTED] = "preempted",
    [LEAKED] = "leaked",
};

typedef VECTOR(struct live_address) address_list;

/*
 * Without its symbol, the list is known by the function that appends to it: it is the only variable
 * there that holds pointers and has three words, as a slice does.
 */
static struct file_address find_appended_slice(struct object *object)
{
    const struct go_module *module = object_go_module(object);
    const struct symbol *appender = object_find_symbol(object, "runtime.allgadd");
    if (!module || !appender)
        return FILE_ADDRESS(0);
    SCOPED(map_free) struct map used = {0};
    struct decoder decoder = {0};
    struct cursor code = object_bytes_in(object, appender->address, appender->size);
    for (uint64_t at = appender->address.value; cursor_left(&code);) {
        struct instruction step = instruction_decode(&decoder, code.at, cursor_left(&code));
        uint64_t address =
            step.reference == REFERENCE_MEMORY ? instruction_reference(step, code.at, at) : 0;
        if (address >= module->zeroed_data.start && address < module->zeroed_data.end)
            map_put(&used, address, true);
        at += step.length;
        cursor_take(&code, MAX(step.length, 1));
    }
    VECTOR_FREE(&decoder.entries);
    uint64_t slice = 0;
    unsigned count = 0;
    MAP_EACH (entry, &used) {
        if (map_get(&used, entry->key + sizeof(uint64_t)) &&
            map_get(&used, entry->key + 2 * sizeof(uint64_t))) {
            slice = entry->key;
            count++;
        }
    }
    return FILE_ADDRESS(count == 1 ? slice : 0);
}

struct file_address go_find_goroutines(struct object *object)
{
    const struct symbol *symbol = object_find_symbol(object, "runtime.allgs");
    return symbol ? symbol->address : find_appended_slice(object);
}

/* The list is a slice of pointers. Gives how many there are, of which it reads at most `most`. */
static uint64_t read_list(struct process_reader reader, struct live_address list, size_t most,
                          address_list *out)
{
    struct {
        struct live_address items;
        uint64_t count;
    } all;
    if (!reader.read(reader.data, list, &all, sizeof all))
        return 0;
    VECTOR_EXTEND(out, MIN(all.count, most));
    return reader.read(reader.data, all.items, out->items, out->count * sizeof *out->items)
               ? all.count
               : 0;
}

/* A goroutine starts with its stack's bounds. */
bool go_list_stacks(struct process_reader reader, struct live_address list, size_t most,
                    task_stack_list *out)
{
    SCOPED_FREE address_list goroutines = {0};
    uint64_t count = read_list(reader, list, most, &goroutines);
    if (!count || count > most)
        return false;
    VECTOR_EACH (goroutine, &goroutines) {
        struct task_stack stack = {0};
        if (goroutine->value && !reader.read(reader.data, *goroutine, &stack, sizeof stack))
            return false;
        VECTOR_PUSH(out, stack);
    }
    return true;
}

struct listing {
    const struct task_request *request;
    struct go_layout layout;
    const char *reasons[UINT8_MAX + 1];
    struct buffer stack;
};

/* The first two words of each field. */
struct goroutine {
    uint64_t fields[GOROUTINE_FIELD_COUNT][2];
};

static bool read_goroutine(const struct listing *listing, struct live_address address,
                           struct goroutine *out)
{
    const struct process_reader *reader = &listing->request->reader;
    const uint64_t *offsets = listing->layout.offsets;
    uint8_t bytes[LARGEST_GOROUTINE];
    uint64_t size = 0;
    for (size_t i = 0; i < GOROUTINE_FIELD_COUNT; i++)
        size = MAX(size, offsets[i] + sizeof out->fields[i]);
    if (!reader->read(reader->data, address, bytes, size))
        return false;
    for (size_t i = 0; i < GOROUTINE_FIELD_COUNT; i++)
        memcpy(out->fields[i], bytes + offsets[i], sizeof out->fields[i]);
    return true;
}

static bool is_of_runtime(const struct task_request *request, uint64_t start)
{
    const struct function *function =
        object_function_at(request->object, FILE_ADDRESS(start - request->bias));
    const char *name = function ? object_function_name(request->object, function) : NULL;
    return name && text_starts_with(name, "runtime.") && strcmp(name, "runtime.main") != 0 &&
           strcmp(name, "runtime.corostart") != 0;
}

static struct task describe(struct listing *listing, const struct goroutine *goroutine)
{
    const uint64_t(*fields)[2] = goroutine->fields;
    uint32_t status = (uint32_t)fields[GOROUTINE_STATUS][0] & ~(uint32_t)IS_BEING_SCANNED;
    uint64_t creator = fields[GOROUTINE_CREATOR][0];
    struct task task = {
        .id = fields[GOROUTINE_ID][0],
        .state = status < STATUS_COUNT ? states[status] : NULL,
        .stack = {{fields[GOROUTINE_STACK][0]}, {fields[GOROUTINE_STACK][1]}},
        .has_thread = status == RUNNING || status == IN_SYSTEM_CALL,
        .is_of_runtime = is_of_runtime(listing->request, fields[GOROUTINE_START][0]),
    };
    task.creator.value = creator && task.id != 1 ? creator - 1 : 0;
    if (status == WAITING || status == LEAKED) {
        uint8_t reason = (uint8_t)fields[GOROUTINE_WAIT_REASON][0];
        if (!listing->reasons[reason])
            listing->reasons[reason] = go_wait_reason(listing->request, &listing->layout, reason);
        task.wait_reason = listing->reasons[reason];
    }
    bool is_in_call = fields[GOROUTINE_CALL_SP][0];
    uint64_t sp = is_in_call ? fields[GOROUTINE_CALL_SP][0] : fields[GOROUTINE_SAVED][0];
    uint64_t pc = is_in_call ? fields[GOROUTINE_CALL_PC][0] : fields[GOROUTINE_SAVED][1];
    if (status != RUNNING && status != COPYING_STACK && pc && sp >= task.stack.start.value &&
        sp < task.stack.end.value) {
        task.sp.value = sp;
        task.pc.value = pc - (pc != fields[GOROUTINE_START][0]); /* else it has yet to run */
    }
    return task;
}

static bool is_unchanged(const struct task *a, const struct task *b)
{
    return a->id == b->id && a->state == b->state && a->wait_reason == b->wait_reason &&
           a->pc.value == b->pc.value && a->sp.value == b->sp.value;
}

/* The copy of a stack counts only if the goroutine stands in one place before it and after. */
static bool visit_goroutine(struct listing *listing, struct live_address address)
{
    const struct task_request *request = listing->request;
    struct task task = {0};
    bool is_copied = false;
    size_t size = 0;
    for (int tries = 0;; tries++) {
        struct goroutine goroutine;
        if (!read_goroutine(listing, address, &goroutine))
            return false;
        struct task before = task;
        task = describe(listing, &goroutine);
        if (!task.state)
            return true;
        if (is_copied && is_unchanged(&before, &task))
            break;
        if (tries == MOST_TRIES || !task.pc.value) {
            task.pc.value = size = 0;
            break;
        }
        size = MIN(task.stack.end.value - task.sp.value, MOST_STACK_BYTES);
        is_copied = request->reader.read(request->reader.data, task.sp,
                                         buffer_reserve(&listing->stack, size), size);
    }
    request->visit(request->data, &task, cursor_over(listing->stack.data, size));
    return true;
}

const char *go_list_goroutines(const struct task_request *request)
{
    struct listing listing = {.request = request};
    struct file_address list = go_find_goroutines(request->object);
    if (!list.value || !go_read_layout(request, &listing.layout))
        return "sonde does not know where this release of Go keeps them";
    SCOPED_FREE address_list goroutines = {0};
    uint64_t count = read_list(request->reader, address_to_live(list, request->bias), request->most,
                               &goroutines);
    bool is_whole = count;
    for (size_t i = 0; count && i < goroutines.count; i++)
        is_whole &= visit_goroutine(&listing, goroutines.items[i]);
    buffer_free(&listing.stack);
    if (!is_whole)
        return "their list is empty or cannot be read";
    return count > request->most
               ? pool_format(request->pool, "there are more than %zu", request->most)
               : NULL;
}

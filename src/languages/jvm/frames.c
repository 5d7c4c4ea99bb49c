/* From a frame on a thread's stack to Java's methods and lines, and to the frame's caller. */
#include "arch/hotspot.h"
#include "arch/snapshot.h"
#include "base/sort.h"
#include "languages/jvm/jvm.h"
#include "runtime/unwind_table.h"
#include "stream/languages.h"

#define WATCH_PERIOD_NS (2 * NS_PER_MS)
/* How far above its stack pointer the frame of a native method is looked for. */
#define FRAME_SEARCH_BYTES 1024
#define UNNAMED "[unnamed Java code]"

struct walk {
    struct jvm *jvm;
    struct moment moment;
    struct machine_frames *out;
};

/* The methods that are active at a place in compiled code: the innermost first. */
struct scopes {
    size_t count;
    struct scope {
        uint64_t method;
        uint32_t bytecode;
    } items[MOST_MACHINE_FRAMES];
};

bool jvm_start(struct jvm *jvm)
{
    if (!code_cache_init(&jvm->cache, &jvm->layout, jvm->catalog))
        return false;
    jvm->java_object = catalog_language_object(jvm->catalog, LANGUAGE_JAVA);
    jvm->stub_object = catalog_intern_object(jvm->catalog, GENERATED_OBJECT, NULL);
    jvm->records_all_places = jvm_flag(&jvm->layout, "DebugNonSafepoints");
    jvm->keeps_frame_pointers = jvm_flag(&jvm->layout, "PreserveFramePointer");
    jvm_methods_init(&jvm->methods, &jvm->layout, jvm->catalog);
    return true;
}

void jvm_free(struct jvm *jvm)
{
    code_cache_free(&jvm->cache);
    jvm_methods_free(&jvm->methods);
}

/* Each look at the JVM vouches for the stacks up to then, even if it has exited by their turn. */
static void watch(struct jvm *jvm, struct moment moment)
{
    uint64_t now = clock_now();
    if (moment.until <= jvm->watched_at && now - jvm->watched_at < WATCH_PERIOD_NS)
        return;
    jvm->watched_at = now;
    code_cache_watch(&jvm->cache);
    jvm_methods_watch(&jvm->methods);
}

static void add_frame(const struct walk *walk, struct frame frame)
{
    walk->out->frames[walk->out->count++] = catalog_intern_frame(walk->jvm->catalog, &frame);
}

static void add_stub(const struct walk *walk, const char *name)
{
    add_frame(walk, (struct frame){.symbol = name,
                                   .object = walk->jvm->stub_object,
                                   .flags = FRAME_OF_INTERPRETER});
}

/* Inlined methods get no mark: the JVM inlines and recompiles as it goes, and each is one row. */
static void add_method(const struct walk *walk, const struct jvm_method *method, uint32_t line)
{
    if (!method)
        catalog_warn(walk->jvm->catalog,
                     "some Java frames are " UNNAMED ": before sonde could read their code, the "
                     "JVM had exited, or had freed code that may have been theirs");
    add_frame(walk, (struct frame){
                        .symbol = method ? method->symbol : UNNAMED,
                        .file = method ? method->file : NULL,
                        .line = line,
                        .object = walk->jvm->java_object,
                        .flags = FRAME_AT_HOME,
                    });
}

/* False unless the records are whole, and end in the blob's own method. */
static bool read_scopes(const struct jvm *jvm, const struct blob *blob, uint64_t offset,
                        struct scopes *out)
{
    for (out->count = 0; offset && out->count < MOST_MACHINE_FRAMES;) {
        struct cursor record = cursor_over(blob->scopes.data, blob->scopes.size);
        struct cursor metadata = cursor_over(blob->metadata.data, blob->metadata.size);
        cursor_take(&record, offset);
        offset = jvm_next_number(&jvm->layout, &record);
        cursor_take(&metadata, (jvm_next_number(&jvm->layout, &record) - 1ULL) * sizeof(uint64_t));
        /* The index is stored plus one, so that 0 can stand for a method's entry. */
        uint32_t bytecode = jvm_next_number(&jvm->layout, &record);
        out->items[out->count++] = (struct scope){cursor_u64(&metadata), bytecode - !!bytecode};
        if (record.failed || metadata.failed)
            return false;
    }
    return !offset && out->count && out->items[out->count - 1].method == blob->method;
}

/* Drops the inlined calls that the other place is not in. */
static void keep_common_scopes(struct scopes *scopes, const struct scopes *other)
{
    size_t common = 1;
    for (; common < MIN(scopes->count, other->count); common++) {
        const struct scope *ours = &scopes->items[scopes->count - common];
        const struct scope *theirs = &other->items[other->count - common];
        if (ours->bytecode != theirs->bytecode || ours[-1].method != theirs[-1].method)
            break;
    }
    memmove(scopes->items, scopes->items + scopes->count - common, common * sizeof(struct scope));
    scopes->count = common;
}

static void warn_of_estimates(struct jvm *jvm)
{
    if (!jvm->has_warned_of_estimates)
        catalog_warn(
            jvm->catalog,
            "in running Java code, the innermost line and inlined calls are estimated from "
            "the nearest safepoints: for exact ones, start java with "
            "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
    jvm->has_warned_of_estimates = true;
}

/* A record describes the code that ends at its address. Usually only safepoints have one. */
static bool find_scopes(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_exact,
                        struct scopes *out)
{
    const struct blob_place *places = blob->places.items;
    size_t next = count_keys_up_to(places, blob->places.count, sizeof *places, pc - !is_exact);
    if (next == blob->places.count || !read_scopes(jvm, blob, places[next].scope, out))
        return false;
    if (places[next].pc == pc || jvm->records_all_places)
        return true;
    struct scopes before;
    if (!next || !read_scopes(jvm, blob, places[next - 1].scope, &before))
        before.count = 0;
    keep_common_scopes(out, &before);
    warn_of_estimates(jvm);
    return true;
}

static void add_compiled(const struct walk *walk, const struct blob *blob, uint64_t pc,
                         bool is_exact)
{
    struct jvm_methods *methods = &walk->jvm->methods;
    struct scopes scopes;
    if (pc < blob->frame_ready || !find_scopes(walk->jvm, blob, pc, is_exact, &scopes))
        return add_method(walk, jvm_method_at(methods, blob->method, walk->moment), 0);
    for (size_t i = 0; i < scopes.count; i++) {
        const struct jvm_method *method =
            jvm_method_at(methods, scopes.items[i].method, walk->moment);
        add_method(walk, method, method ? jvm_method_line(method, scopes.items[i].bytecode) : 0);
    }
}

static bool is_in_interpreter(void *data, uint64_t address)
{
    const struct walk *walk = data;
    const struct blob *blob = code_cache_find(&walk->jvm->cache, address, walk->moment);
    return blob && blob->kind == BLOB_INTERPRETER;
}

static bool is_deoptimizer(const struct blob *blob, uint64_t address)
{
    return address == blob->deoptimizers[0] || address == blob->deoptimizers[1];
}

static bool is_return_address(void *data, uint64_t address)
{
    const struct walk *walk = data;
    struct code_cache *cache = &walk->jvm->cache;
    if (address == cache->call_stub_return)
        return true;
    const struct blob *blob = code_cache_find(cache, address, walk->moment);
    if (!blob)
        return code_cache_heap(cache, address);
    if (blob->kind == BLOB_INTERPRETER || is_deoptimizer(blob, address))
        return true;
    uint8_t bytes[HOTSPOT_CALL_BYTES];
    if (blob->kind == BLOB_STUBS)
        return !jvm_read(cache->layout, address - sizeof bytes, bytes, sizeof bytes) ||
               hotspot_ends_with_call(bytes);
    const struct blob_place *places = blob->places.items;
    size_t before = count_keys_up_to(places, blob->places.count, sizeof *places, address);
    struct cursor code = cursor_over(blob->code.data, blob->code.size);
    cursor_take(&code, address - blob->code_start - sizeof bytes);
    const uint8_t *call = cursor_take(&code, sizeof bytes);
    return (before && places[before - 1].pc == address) || (call && hotspot_ends_with_call(call));
}

static bool holds_bytecode(const struct jvm_method *method, uint64_t address)
{
    return address - method->bytecode < method->bytecode_size;
}

/* NULL unless the frame and the method agree. */
static const struct jvm_method *method_of(const struct walk *walk,
                                          const struct interpreted_frame *frame)
{
    const struct jvm_method *method =
        jvm_method_at(&walk->jvm->methods, frame->method, walk->moment);
    return method && method->pool_cache == frame->pool_cache &&
                   (!method->bytecode_size || holds_bytecode(method, frame->saved_bytecode))
               ? method
               : NULL;
}

/* A thread that sleeps is read without its frame pointer, which its C code need not have saved. */
static void search_for_frame(const struct walk *walk, const struct hotspot_view *view,
                             struct unwind_frame *frame)
{
    struct unwind_frame candidate = *frame;
    for (candidate.fp = frame->sp; candidate.fp - frame->sp < FRAME_SEARCH_BYTES;
         candidate.fp += UNWIND_WORD) {
        struct interpreted_frame slots;
        if (hotspot_read_interpreted(view, &candidate, &slots) && method_of(walk, &slots)) {
            *frame = candidate;
            return;
        }
    }
}

static bool cross_interpreted(const struct walk *walk, const struct hotspot_view *view,
                              struct unwind_frame *frame)
{
    if (frame->fp == UNWIND_NO_VALUE)
        search_for_frame(walk, view, frame);
    struct interpreted_frame slots;
    bool is_whole = hotspot_read_interpreted(view, frame, &slots);
    const struct jvm_method *method = is_whole ? method_of(walk, &slots) : NULL;
    bool is_running = method && holds_bytecode(method, slots.current_bytecode);
    if (unwind_is_exact(frame)) {
        add_stub(walk, "Interpreter");
        if (!is_running && hotspot_leave_unbuilt(view, frame))
            return true;
    }
    if (!is_whole)
        return false;
    uint64_t bytecode = is_running ? slots.current_bytecode : slots.saved_bytecode;
    add_method(walk, method,
               method ? jvm_method_line(method, (uint32_t)(bytecode - method->bytecode)) : 0);
    return hotspot_leave_interpreted(view, frame);
}

static bool cross_compiled(const struct walk *walk, const struct hotspot_view *view,
                           const struct blob *blob, struct unwind_frame *frame)
{
    uint64_t pc = frame->pc;
    if (!unwind_is_exact(frame) && is_deoptimizer(blob, pc))
        stack_read(view->stack, frame->sp + blob->original_pc_offset, &pc);
    add_compiled(walk, blob, pc, unwind_is_exact(frame));
    return hotspot_leave_compiled(
        view, frame, blob->frame_size, cursor_over(blob->code.data, blob->code.size),
        frame->pc - blob->code_start, blob->frame_ready - blob->code_start);
}

enum machine_step jvm_cross(struct jvm *jvm, struct moment moment, struct unwind_frame *frame,
                            struct stack_window *stack, struct machine_frames *out)
{
    if (!code_cache_heap(&jvm->cache, frame->pc))
        return MACHINE_STEP_NOT_OURS;
    watch(jvm, moment);
    struct walk walk = {jvm, moment, out};
    struct hotspot_view view = {stack, is_return_address, is_in_interpreter, &walk};
    const struct blob *blob = code_cache_find(&jvm->cache, frame->pc, moment);
    bool is_done = false;
    out->count = 0;
    if (frame->pc == jvm->cache.call_stub_return) {
        add_stub(&walk, "call_stub");
        is_done = unwind_step(frame, unwind_rule_by_frame_pointer(), stack);
    } else if (!blob) {
        add_method(&walk, NULL, 0);
    } else if (blob->kind == BLOB_INTERPRETER) {
        is_done = cross_interpreted(&walk, &view, frame);
    } else if (blob->kind == BLOB_METHOD) {
        is_done = cross_compiled(&walk, &view, blob, frame);
    } else {
        add_stub(&walk, blob->name);
        /* The JVM's C++ calls this one, so it does not return to generated code. */
        is_done = strcmp(blob->name, "flush_icache_stub") == 0
                      ? unwind_step(frame, unwind_rule_at_entry(), stack)
                      : hotspot_leave_stub(&view, frame, blob->frame_size);
    }
    return is_done ? MACHINE_STEP_DONE : MACHINE_STEP_STUCK;
}

bool jvm_name(struct jvm *jvm, struct moment moment, uint64_t item, struct machine_frames *out)
{
    uint64_t pc = item & ~STACK_EXACT;
    if (!code_cache_heap(&jvm->cache, pc))
        return false;
    watch(jvm, moment);
    struct walk walk = {jvm, moment, out};
    const struct blob *blob = code_cache_find(&jvm->cache, pc, moment);
    bool is_call_stub = pc == jvm->cache.call_stub_return;
    out->count = 0;
    out->keeps_frame_pointer =
        jvm->keeps_frame_pointers || is_call_stub || (blob && blob->kind == BLOB_INTERPRETER);
    if (!blob)
        add_method(&walk, NULL, 0);
    else if (blob->kind == BLOB_METHOD)
        add_compiled(&walk, blob, pc, item & STACK_EXACT);
    else if (blob->kind == BLOB_INTERPRETER && !(item & STACK_EXACT))
        add_frame(&walk,
                  (struct frame){.symbol = "[interpreted Java]", .object = jvm->java_object});
    else
        add_stub(&walk, is_call_stub ? "call_stub" : blob->name);
    /* The wrapper of a native method builds its frame as C does. */
    out->keeps_frame_pointer |= blob && blob->is_wrapper;
    return true;
}

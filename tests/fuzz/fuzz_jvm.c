/* The memory of a JVM, which starts at address 0 and repeats. It is also the stack that is walked.
 */
#include "fuzz.h"
#include "languages/jvm/jvm.h"
#include "runtime/unwind_table.h"

#define MEMORY_SIZE (1U << 16)
#define MOST_FRAMES 32

static bool read_memory(const void *data, struct live_address from, void *to, size_t size)
{
    const struct cursor *memory = data;
    if (from.value >= MEMORY_SIZE || size > MEMORY_SIZE - from.value)
        return false;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = memory->at[(from.value + i) % cursor_left(memory)];
    return true;
}

/* Every field is two bytes, so that most pointers lead somewhere. The first bytes choose a version.
 */
static void make_layout(struct jvm_layout *layout, struct cursor *choices)
{
    uint32_t absent = cursor_u32(choices);
    for (size_t i = 0; i < JVM_FIELDS; i++) {
        layout->fields[i].place = 2 * i;
        layout->fields[i].size = i > FIELD_LAST_NEEDED && (absent >> i % 32 & 1) ? 0 : 2;
    }
    for (size_t i = 0; i < JVM_TYPES; i++)
        layout->sizes[i] = 2ULL * JVM_FIELDS;
    layout->avoids_zero_bytes = absent & 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct cursor memory = cursor_over(data, size), choices = memory;
    struct jvm jvm = {catalog_new(), .layout.reader = {read_memory, &memory}};
    uint64_t roots[JVM_ROOTS], registers[UNWIND_REGISTERS];
    for (size_t i = 0; i < JVM_ROOTS; i++)
        roots[i] = cursor_u16(&choices);
    if (size % 16 == 1)
        jvm_layout_read(&jvm.layout, roots);
    make_layout(&jvm.layout, &choices);
    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        registers[i] = cursor_u16(&choices);

    const struct moment moment = {UINT64_MAX, 1};
    if (jvm_start(&jvm)) {
        struct unwind_frame frame = unwind_first_frame(registers);
        struct stack_window stack = {0, size, (uintptr_t)data, 0};
        struct machine_frames frames;
        jvm_name(&jvm, moment, frame.pc, &frames);
        jvm_name(&jvm, moment, frame.pc | STACK_EXACT, &frames);
        for (size_t i = 0; i < MOST_FRAMES; i++)
            if (jvm_cross(&jvm, moment, &frame, &stack, &frames) != MACHINE_STEP_DONE)
                break;
        const struct jvm_method *method = jvm_method_at(&jvm.methods, registers[0], moment);
        if (method)
            jvm_method_line(method, (uint32_t)registers[1]);
    }
    jvm_free(&jvm);
    catalog_free(jvm.catalog);
    return 0;
}

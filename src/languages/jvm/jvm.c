/* HotSpot, the usual Java virtual machine. */
#include "languages/jvm/jvm.h"

#include "languages/known.h"

#define RETRY_NS (2 * NS_PER_MS)
/* The tables are filled in as the library is loaded, so at first they may lack anything. */
#define PATIENCE_NS NS_PER_SECOND

struct machine {
    struct jvm jvm;
    uint64_t root_addresses[JVM_ROOTS];
    bool has_layout;
    bool is_started;
    uint64_t first_failure;
    uint64_t retry_time;
};

static bool read_layout(struct machine *machine, uint64_t now)
{
    struct jvm *jvm = &machine->jvm;
    uint64_t roots[JVM_ROOTS];
    for (size_t i = 0; i < JVM_ROOTS; i++)
        roots[i] = jvm_word(&jvm->layout, machine->root_addresses[i]);
    if (!roots[ROOT_FIELD_STRIDE] || !roots[ROOT_TYPE_STRIDE])
        return false;
    const char *missing = jvm_layout_read(&jvm->layout, roots);
    if (!missing)
        return true;
    machine->first_failure = machine->first_failure ? machine->first_failure : now;
    if (now - machine->first_failure < PATIENCE_NS)
        return false;
    catalog_warn(jvm->catalog, "Java's frames have no names: the tables of this JVM lack %s",
                 missing);
    machine->retry_time = UINT64_MAX;
    return false;
}

static bool is_started(struct machine *machine)
{
    if (machine->is_started)
        return true;
    uint64_t now = clock_now();
    if (now < machine->retry_time)
        return false;
    machine->has_layout = machine->has_layout || read_layout(machine, now);
    machine->is_started = machine->has_layout && jvm_start(&machine->jvm);
    if (machine->first_failure && !machine->has_layout)
        machine->retry_time = MAX(machine->retry_time, now + PATIENCE_NS / 10);
    else if (!machine->has_layout)
        machine->retry_time = now + RETRY_NS;
    return machine->is_started;
}

static struct machine *open_machine(struct catalog *catalog, struct object *library, uint64_t bias,
                                    struct process_reader reader)
{
    struct machine *machine = NEW(struct machine);
    machine->jvm.catalog = catalog;
    machine->jvm.layout.reader = reader;
    for (size_t i = 0; i < JVM_ROOTS; i++) {
        const struct symbol *symbol = object_find_symbol(library, jvm_root_names[i]);
        if (symbol)
            machine->root_addresses[i] = symbol->address.value + bias;
        else
            machine->retry_time = UINT64_MAX;
    }
    /* The sooner its frees are watched, the more of the first stacks can be named. */
    is_started(machine);
    return machine;
}

static void close_machine(struct machine *machine)
{
    jvm_free(&machine->jvm);
    free(machine);
}

static bool name(struct machine *machine, struct moment moment, uint64_t item,
                 struct machine_frames *out)
{
    return is_started(machine) && jvm_name(&machine->jvm, moment, item, out);
}

static enum machine_step cross(struct machine *machine, struct moment moment,
                               struct unwind_frame *frame, struct stack_window *stack,
                               struct machine_frames *out)
{
    return is_started(machine) ? jvm_cross(&machine->jvm, moment, frame, stack, out)
                               : MACHINE_STEP_NOT_OURS;
}

static bool is_in(const struct object *object)
{
    return strstr(object_path(object), "/libjvm.so");
}

const struct language jvm_language = {
    .is_in = is_in,
    .traits = {.own_locks = "Java's monitors and java.util.concurrent's locks"},
    .generator_name = "the JVM",
    .generator_symbol = "gHotSpotVMStructs",
    .machine =
        &(const struct machine_operations){"libjvm.so", open_machine, close_machine, name, cross},
};

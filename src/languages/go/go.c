/* Go, from 1.17 on, which passes the running goroutine in a register. */
#include "languages/known.h"

#include "arch/inline.h"

/* `runtime.allgs` is a slice of pointers to goroutines, each of which starts with its stack's
 * bounds. */
static bool list_stacks(struct process_reader reader, struct live_address list, size_t most,
                        task_stack_list *out)
{
    struct {
        struct live_address items;
        uint64_t count;
    } all;
    if (!reader.read(reader.data, list, &all, sizeof all) || !all.count || all.count > most)
        return false;
    SCOPED_FREE struct live_address *goroutines = NEW_ARRAY(struct live_address, all.count);
    if (!reader.read(reader.data, all.items, goroutines, all.count * sizeof *goroutines))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct task_stack stack = {0};
        if (goroutines[i].value && !reader.read(reader.data, goroutines[i], &stack, sizeof stack))
            return false;
        VECTOR_PUSH(out, stack);
    }
    return true;
}

static const struct scheduler scheduler = {
    .resumer = "gogo",
    .leavers = (const char *const[]){"runtime.mcall", "runtime.morestack.abi0", NULL},
    .task_register = GOROUTINE_REGISTER,
    .stack_top_offset = offsetof(struct task_stack, end),
    .list_symbol = "runtime.allgs",
    .list_stacks = list_stacks,
};

const struct language go_language = {
    .is_in = object_is_go,
    .traits =
        {
            .untouchable_functions =
                (const char *const[]){"runtime.goexit", "runtime.goexit.abi0", NULL},
            .root_functions =
                (const char *const[]){"runtime.goexit.abi0", "runtime.goexit",
                                      "runtime.mstart.abi0", "runtime.rt0_go.abi0", NULL},
            /* Once it has grown its stack. */
            .retries_from_start = true,
            /* After a recovered panic, at a call of deferreturn that only its own tables name. */
            .resumes_at_any_call = true,
            /* Its table knows neither frame pointers nor the switches between its stacks. */
            .unwinds_by_frame_pointer = true,
            .scheduler = &scheduler,
            .own_locks = "Go's sync.Mutex and its relatives",
            .own_heap = "Go's own heap",
        },
};

/* Go, from 1.17 on, which passes the running goroutine in a register. The symbols of its assembly
 * end in .abi0, but not those that a stripped program has in its table of functions. */
#include "languages/go/go.h"

#include "arch/inline.h"
#include "languages/known.h"

static const struct scheduler scheduler = {
    .resumer = "gogo",
    .leavers =
        (const char *const[]){"runtime.mcall", "runtime.morestack.abi0", "runtime.morestack", NULL},
    .task_register = GOROUTINE_REGISTER,
    .stack_top_offset = offsetof(struct task_stack, end),
    .find_list = go_find_goroutines,
    .list_stacks = go_list_stacks,
    .task_noun = "goroutine",
    .list_tasks = go_list_goroutines,
};

static const struct collected_heap heap = {
    .name = "Go's own heap",
    .allocator = "runtime.mallocgc",
    .variants =
        (const char *const[]){"runtime.mallocgcSmallScanNoHeaderSC",
                              "runtime.mallocgcSmallNoScanSC", "runtime.mallocgcTinyS", NULL},
    .size_register = RESULT_REGISTER, /* which is also that of Go's first argument */
};

const struct language go_language = {
    .is_in = object_is_go,
    .traits =
        {
            .untouchable_functions =
                (const char *const[]){"runtime.goexit", "runtime.goexit.abi0", NULL},
            .root_functions = (const char *const[]){"runtime.goexit.abi0", "runtime.goexit",
                                                    "runtime.mstart.abi0", "runtime.mstart",
                                                    "runtime.rt0_go.abi0", "runtime.rt0_go", NULL},
            /* Once it has grown its stack. */
            .retries_from_start = true,
            /* After a recovered panic, at a call of deferreturn that only its own tables name. */
            .resumes_at_any_call = true,
            /* Its .debug_frame knows neither frame pointers nor the switches between stacks. */
            .describe_frames = go_describe_frames,
            .scheduler = &scheduler,
            .own_locks = "Go's sync.Mutex and its relatives",
            .collected_heap = &heap,
        },
};

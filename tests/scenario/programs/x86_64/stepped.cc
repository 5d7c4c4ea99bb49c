/*
 * With the trap flag, a signal lands on every instruction in turn. Its handler takes the stack, and
 * at one of them leaves in the way that argv[1] names: return, throw, exit or cancel. With nest, it
 * steps through the same code itself before it returns.
 */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unwind.h>

#include "check.h"

extern "C" {
int stepped(int);
extern const char stepped_return[];
}

static const char *way;
static int steps, last_step, cleaned;
static bool finished, nests, is_nested;

static void *function_of(void *address)
{
    return _Unwind_FindEnclosingFunction(static_cast<char *>(address) + 1);
}

static void check_stack()
{
    void *frames[16];
    int depth = backtrace(frames, 16), count = 1;
    while (count <= depth && frames[count - 1] != stepped_return)
        count++;
    CHECK(count <= depth);
    /* A return address that is taken for the frame's own would show its function twice. */
    for (int i = 1; i < count; i++)
        CHECK(function_of(frames[i]) != function_of(frames[i - 1]));
}

static void step_again()
{
    is_nested = true;
    CHECK(stepped(5) == 23);
    is_nested = finished = false;
    steps++;
}

static void on_step(int, siginfo_t *, void *context)
{
    greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    if (registers[REG_RIP] == reinterpret_cast<greg_t>(stepped_return)) {
        registers[REG_EFL] &= ~0x100;
        finished = true;
    } else if (!strcmp(way, "return")) {
        check_stack();
        if (nests && !is_nested)
            step_again();
    } else if (steps++ == last_step) {
        if (!strcmp(way, "throw"))
            throw 1;
        if (!strcmp(way, "exit"))
            pthread_exit(nullptr);
        pthread_cancel(pthread_self());
        pthread_testcancel();
    }
}

static void *run(void *)
{
    struct Guard {
        ~Guard()
        {
            cleaned++;
        }
    };
    try {
        Guard guard;
        CHECK(stepped(5) == 23);
    } catch (int) {
    }
    return nullptr;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    nests = !strcmp(argv[1], "nest");
    way = nests ? "return" : argv[1];
    void *frame;
    backtrace(&frame, 1); /* which loads the unwinder */
    struct sigaction action = {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGTRAP, &action, nullptr);
    for (; !finished; last_step++) {
        pthread_t thread;
        steps = 0;
        CHECK(pthread_create(&thread, nullptr, run, nullptr) == 0);
        CHECK(pthread_join(thread, nullptr) == 0 && cleaned == last_step + 1);
    }
    if (nests)
        fprintf(stderr, "rounds=%d\n", steps + 1);
}

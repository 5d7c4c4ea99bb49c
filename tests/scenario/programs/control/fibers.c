/* Two fibers take turns, yielding inside calls. With an argument, one ends on another thread. */
#include <pthread.h>
#include <ucontext.h>

#include "check.h"

enum {
    STEPS = 4,
    STACK_SIZE = 1 << 18
};

struct fiber {
    ucontext_t context, resumer;
    int steps, finished;
};

static struct fiber fibers[2];

TRACED void yield(struct fiber *fiber)
{
    CHECK(swapcontext(&fiber->context, &fiber->resumer) == 0);
}

TRACED void tally(struct fiber *fiber)
{
    fiber->steps++;
}

TRACED void step(struct fiber *fiber)
{
    yield(fiber);
    tally(fiber);
    BARRIER();
}

TRACED void fiber_main(int index)
{
    for (int i = 0; i < STEPS; i++)
        step(&fibers[index]);
    fibers[index].finished = 1;
}

TRACED void resume(struct fiber *fiber)
{
    CHECK(swapcontext(&fiber->resumer, &fiber->context) == 0);
}

static void *finish(void *argument)
{
    struct fiber *fiber = argument;
    while (!fiber->finished)
        resume(fiber);
    CHECK(fiber->steps == STEPS);
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; i < 2; i++) {
        CHECK(getcontext(&fibers[i].context) == 0);
        fibers[i].context.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
        fibers[i].context.uc_link = &fibers[i].resumer;
        makecontext(&fibers[i].context, (void (*)(void))fiber_main, 1, i);
    }
    for (int turn = 0; turn < 4; turn++)
        resume(&fibers[turn % 2]);
    finish(&fibers[0]);
    if (argc > 1) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, finish, &fibers[1]) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    } else {
        finish(&fibers[1]);
    }
    return 0;
}

/*
 * Makes the same calls in every run, in all the ways that calls can nest and end. `explore` makes
 * all the others, and each of those that recurse is called from one place only.
 *
 *   maze ROUNDS [fibers]
 */
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "check.h"

static volatile long steps;
static jmp_buf way_out;
static ucontext_t own, fiber;
static char fiber_stack[65536];

TRACED long step(long n)
{
    return steps += n;
}

TRACED long branch(int depth)
{
    long sum = depth < 2 ? step(1) : branch(depth - 1) + branch(depth - 2);
    BARRIER();
    return sum;
}

TRACED void enter_branches(int depth)
{
    branch(depth);
    BARRIER();
}

TRACED long pong(int left);

/* These two only ever jump to each other. */
TRACED long ping(int left)
{
    return left ? pong(left - 1) : step(1);
}

TRACED long pong(int left)
{
    return left ? ping(left - 1) : step(2);
}

TRACED void enter_ping(int left)
{
    ping(left);
    BARRIER();
}

static long (*volatile ways[])(long) = {step, labs};

TRACED long choose(int way)
{
    step(1);
    return ways[way](1);
}

TRACED size_t measure(const char *text)
{
    return strlen(text);
}

TRACED void fall(int depth)
{
    if (depth < 0)
        return;
    step(1);
    if (!depth)
        longjmp(way_out, 1);
    fall(depth - 1);
    BARRIER();
}

TRACED void descend(int depth, int pause_us)
{
    if (depth)
        descend(depth - 1, pause_us);
    else if (pause_us)
        usleep(pause_us);
    step(1);
    BARRIER();
}

TRACED void enter_descent(int depth, int pause_us)
{
    descend(depth, pause_us);
    BARRIER();
}

/* It is open for long enough to be told of, and then jumps. */
TRACED long linger(int pause_us)
{
    step(1);
    usleep(pause_us);
    step(1);
    return ping(0);
}

TRACED void wander(void)
{
    for (;;) {
        enter_branches(4);
        swapcontext(&fiber, &own);
    }
}

TRACED void take_round(int round)
{
    enter_branches(round % 9);
    enter_ping(round % 7);
    choose(round % 2);
    measure("dead end");
    if (round % 97 == 0 && !setjmp(way_out))
        fall(round % 5);
    if (round % 1000 == 500)
        enter_descent(round % 3000 == 500 ? 30000 : 40, 1500);
    if (round % 1000 == 700)
        linger(1500);
    BARRIER();
}

TRACED void explore(int rounds, int with_fibers)
{
    for (int round = 0; round < rounds; round++) {
        take_round(round);
        if (with_fibers && round % 50 == 0)
            swapcontext(&own, &fiber);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2 && getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){fiber_stack, 0, sizeof fiber_stack};
    makecontext(&fiber, wander, 0);
    usleep(5000);
    explore(atoi(argv[1]), argc > 2);
    return 0;
}

// Threads that sleep on futexes in C++20's ways, none of which is a wait for a lock.
#include <barrier>
#include <latch>

#include "duel.h"

static std::latch gate(1);
static std::barrier<> meeting(2);

static void wait_at_gate(void *)
{
    gate.wait();
}

static void wait_at_meeting(void *)
{
    meeting.arrive_and_wait();
}

/* These may sleep on a futex of the library's, rather than on a part of the object. */
static pthread_t put_to_sleep(duel *idler)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, challenge, idler) == 0);
    await_sleep(&idler->tid, nullptr);
    return thread;
}

int main()
{
    duel first = {nullptr, 0, 0, 0, wait_at_gate}, second = {nullptr, 0, 0, 0, wait_at_meeting};
    pthread_t threads[] = {put_to_sleep(&first), put_to_sleep(&second)};
    gate.count_down();
    meeting.arrive_and_wait();
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

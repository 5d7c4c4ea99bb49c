#include "target/stop_desk.h"

#include "base/clock.h"
#include "process/bell.h"

#define PATIENCE_NS NS_PER_SECOND

void stop_desk_init(struct stop_desk *desk)
{
    *desk =
        (struct stop_desk){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void stop_desk_free(struct stop_desk *desk)
{
    VECTOR_EACH (answer, &desk->answers)
        snapshot_free(answer);
    VECTOR_FREE(&desk->answers);
    VECTOR_FREE(&desk->asked);
}

void stop_desk_open(struct stop_desk *desk, volatile uint32_t *summons)
{
    struct timespec until = timespec_of(clock_now() + PATIENCE_NS);
    pthread_mutex_lock(&desk->lock);
    desk->tracer = gettid();
    desk->summons = summons;
    desk->is_attaching = true;
    while (desk->is_visiting &&
           pthread_cond_clockwait(&desk->changed, &desk->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    pthread_mutex_unlock(&desk->lock);
}

void stop_desk_note_attached(struct stop_desk *desk)
{
    pthread_mutex_lock(&desk->lock);
    desk->is_attaching = false;
    pthread_mutex_unlock(&desk->lock);
}

void stop_desk_close(struct stop_desk *desk)
{
    pthread_mutex_lock(&desk->lock);
    desk->summons = NULL;
    pthread_mutex_unlock(&desk->lock);
}

pid_list stop_desk_take_questions(struct stop_desk *desk)
{
    pthread_mutex_lock(&desk->lock);
    pid_list asked = desk->asked;
    desk->asked = (pid_list){0};
    pthread_mutex_unlock(&desk->lock);
    return asked;
}

void stop_desk_answer(struct stop_desk *desk, struct snapshot *snapshot)
{
    pthread_mutex_lock(&desk->lock);
    snapshot->time = clock_now();
    VECTOR_PUSH(&desk->answers, *snapshot);
    pthread_mutex_unlock(&desk->lock);
}

bool stop_desk_serves(struct stop_desk *desk, pid_t tracer)
{
    pthread_mutex_lock(&desk->lock);
    bool serves = tracer && tracer == desk->tracer;
    pthread_mutex_unlock(&desk->lock);
    return serves;
}

void stop_desk_ask(struct stop_desk *desk, const pid_list *tids)
{
    pthread_mutex_lock(&desk->lock);
    desk->asked.count = 0;
    VECTOR_EACH (tid, tids)
        VECTOR_PUSH(&desk->asked, *tid);
    if (desk->summons && tids->count)
        bell_ring(desk->summons);
    pthread_mutex_unlock(&desk->lock);
}

snapshot_list stop_desk_take_answers(struct stop_desk *desk, uint64_t *now)
{
    pthread_mutex_lock(&desk->lock);
    snapshot_list answers = desk->answers;
    desk->answers = (snapshot_list){0};
    *now = clock_now();
    pthread_mutex_unlock(&desk->lock);
    return answers;
}

bool stop_desk_set_visiting(struct stop_desk *desk, bool is_visiting)
{
    pthread_mutex_lock(&desk->lock);
    bool is_allowed = !is_visiting || !desk->is_attaching;
    if (is_allowed)
        desk->is_visiting = is_visiting;
    pthread_cond_broadcast(&desk->changed);
    pthread_mutex_unlock(&desk->lock);
    return is_allowed;
}

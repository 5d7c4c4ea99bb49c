#include "run/merge.h"
#include "unit.h"

#define MOST_EVENTS 4

/* Gives `step` more of time at each read, with an event at every multiple of `period`. */
struct ticker {
    struct source source;
    uint64_t period, step, end, now;
    struct event events[MOST_EVENTS];
    uint64_t payloads[MOST_EVENTS];
};

static struct sonde_error *tick(struct source *source, struct batch *out)
{
    struct ticker *ticker = CONTAINER_OF(source, struct ticker, source);
    assert_true(ticker->now < ticker->end);
    for (uint64_t until = MIN(ticker->now + ticker->step, ticker->end); ticker->now < until;) {
        if (++ticker->now % ticker->period)
            continue;
        size_t i = out->event_count++;
        ticker->payloads[i] = ticker->now;
        ticker->events[i] = (struct event){.time = ticker->now,
                                           .payload = (const uint8_t *)&ticker->payloads[i],
                                           .payload_size = sizeof(uint64_t)};
    }
    out->events = ticker->events;
    out->lost = 1;
    out->watermark = ticker->now;
    out->last = ticker->now == ticker->end;
    return NULL;
}

static const struct source_operations ticking = {.read = tick};

TEST(sources_at_different_speeds_come_out_in_order)
{
    struct ticker fast = {.source.operations = &ticking, .period = 3, .step = 10, .end = 300};
    struct ticker slow = {.source.operations = &ticking, .period = 2, .step = 1, .end = 200};
    struct ticker idle = {.source.operations = &ticking, .period = 1000, .step = 5, .end = 250};
    struct source *sources[] = {&fast.source, &slow.source, &idle.source};
    struct merge *merge = merge_new(sources, COUNT_OF(sources));
    uint64_t time = 0, count = 0, lost = 0;
    for (bool last = false, busy; !last;) {
        struct batch batch = {0};
        assert_no_error(merge_read(merge, &batch, &busy));
        for (size_t i = 0; i < batch.event_count; i++, count++) {
            assert_true(batch.events[i].time >= time);
            time = batch.events[i].time;
            assert_memory_equal(batch.events[i].payload, &time, sizeof time);
        }
        time = MAX(time, batch.watermark);
        lost += batch.lost;
        last = batch.last;
    }
    assert_int_equal(count, 300 / 3 + 200 / 2);
    assert_int_equal(lost, 300 / 10 + 200 + 250 / 5);
    merge_free(merge);
}

TEST(a_lone_source_is_not_copied)
{
    struct ticker only = {.source.operations = &ticking, .period = 1, .step = 2, .end = 2};
    struct merge *merge = merge_new((struct source *[]){&only.source}, 1);
    struct batch batch = {0};
    bool busy;
    assert_no_error(merge_read(merge, &batch, &busy));
    assert_ptr_equal(batch.events, only.events);
    assert_true(batch.last);
    merge_free(merge);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_at_different_speeds_come_out_in_order),
        cmocka_unit_test(a_lone_source_is_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

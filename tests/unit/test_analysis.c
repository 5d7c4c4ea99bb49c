#include "unit.h"

#include "analysis/aggregate.h"
#include "analysis/profile.h"
#include "analysis/window.h"
#include "base/sort.h"
#include "scripted_stream.h"

static void enter(struct script *script, uint32_t context, uint32_t point, uint64_t time)
{
    script_add(script, EVENT_ENTER, context, point, time, 0);
}

static void leave(struct script *script, uint32_t context, uint32_t point, uint64_t time,
                  uint64_t since)
{
    script_add(script, EVENT_EXIT, context, point, time, time - since);
}

/* As a consumer gets them: through a window, which ends the calls that are left open. */
static event_vector events_of(struct script *script)
{
    event_vector events = {0};
    script->given = 0;
    script->stream.ended = false;
    SCOPED_WINDOW *window = window_open(&script->stream, NULL);
    for (struct batch batch = {0}; !batch.last;) {
        assert_null(stream_read(&window->stream, &batch));
        for (size_t i = 0; i < batch.event_count; i++)
            VECTOR_PUSH(&events, batch.events[i]);
    }
    return events;
}

static struct aggregate *aggregate_of(struct script *script, const struct grouping_fields *fields)
{
    struct aggregate *aggregate = aggregate_new(script->stream.catalog, fields);
    SCOPED_FREE event_vector events = events_of(script);
    aggregate_add_events(aggregate, events.items, events.count);
    aggregate_join_names(aggregate);
    return aggregate;
}

static void assert_row(const struct row *row, uint64_t count, uint64_t total_ns, uint64_t self_ns)
{
    assert_int_equal(row->count, count);
    assert_int_equal(row_measures(row)->total_ns, total_ns);
    assert_int_equal(row_measures(row)->self_ns, self_ns);
}

TEST(percentiles_are_near_those_of_the_sorted_durations)
{
    for (size_t count = 1; count < 20000; count = count * 3 / 2 + 1) {
        SCOPED_FREE uint64_t *all = NEW_ARRAY(uint64_t, count);
        struct durations halves[2] = {0};
        for (size_t i = 0; i < count; i++) {
            all[i] = hash_number(i + count) >> hash_number(i) % 64;
            durations_add(&halves[i % 3 == 1], all[i]);
        }
        durations_merge(&halves[0], &halves[1]);
        sort_by_key(all, count, sizeof *all);
        assert_int_equal(halves[0].min, all[0]);
        assert_int_equal(halves[0].max, all[count - 1]);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t truth = all[(count * percent + 99) / 100 - 1];
            uint64_t found = durations_percentile(&halves[0], percent);
            assert_true(MAX(found, truth) - MIN(found, truth) <= truth / 32);
        }
        durations_free(&halves[0]);
        durations_free(&halves[1]);
    }
}

TEST(a_bucket_counts_past_32_bits)
{
    struct durations durations = {0};
    for (int i = 0; i < 16; i++)
        durations_add(&durations, 20);
    durations.counts[20 - durations.first_bucket] = UINT32_MAX - 1;
    durations.count = UINT32_MAX - 1;
    for (int i = 0; i < 5; i++)
        durations_add(&durations, 20);
    durations_add(&durations, 1000000);
    assert_int_equal(durations_in_bucket(&durations, 20), (1ULL << 32) + 3);
    assert_int_equal(durations_percentile(&durations, 99), 20);
    durations_free(&durations);
}

TEST(every_number_lies_within_its_bucket)
{
    for (int power = 0; power < 64; power++) {
        for (int step = -1; step <= 1; step++) {
            for (int sign = -1; sign <= 1; sign += 2) {
                __int128_t number = sign * ((__int128_t)1 << power) + step;
                int bucket = histogram_bucket(number);
                assert_true(histogram_bucket_low(bucket) <= number);
                assert_true(number < histogram_bucket_low(bucket + 1));
            }
        }
    }
}

TEST(recursion_counts_its_time_once_in_each_thread)
{
    struct script *script = script_new();
    uint32_t f = script_function(script, "f"), g = script_function(script, "g");
    uint32_t a = script->thread, b = catalog_add_context(script->stream.catalog, 10, 11, 0, 0, "b");
    enter(script, a, f, 0);
    enter(script, b, f, 1);
    enter(script, a, g, 10);
    enter(script, a, f, 20);
    leave(script, a, f, 50, 20);
    leave(script, a, g, 60, 10);
    leave(script, a, f, 100, 0);
    enter(script, b, f, 200);
    leave(script, b, f, 300, 200);
    leave(script, b, f, 1001, 1);
    struct aggregate *aggregate = aggregate_of(script, NULL);
    assert_row(&aggregate->rows.items[f], 4, 100 + 1000, 30 + 50 + 100 + 900);
    assert_row(&aggregate->rows.items[g], 1, 50, 20);
    aggregate_free(aggregate);
    sonde_stream_close(&script->stream);
}

TEST(a_fiber_keeps_its_calls_on_another_thread_and_open_calls_end_with_the_events)
{
    struct script *script = script_new();
    uint32_t f = script_function(script, "f"), g = script_function(script, "g");
    uint32_t here = catalog_add_context(script->stream.catalog, 10, 10, 1, 0, "app");
    uint32_t there = catalog_add_context(script->stream.catalog, 10, 11, 1, here, "app");
    leave(script, script->thread, g, 0, 0);
    enter(script, script->thread, g, 0);
    enter(script, here, f, 10);
    enter(script, there, f, 20);
    leave(script, there, f, 30, 20);
    leave(script, there, f, 70, 10);
    struct aggregate *aggregate = aggregate_of(script, NULL);
    assert_row(&aggregate->rows.items[f], 2, 60, 60);
    assert_row(&aggregate->rows.items[g], 1, 70, 70);
    aggregate_free(aggregate);
    sonde_stream_close(&script->stream);
}

TEST(threads_are_grouped_by_the_names_that_they_end_with)
{
    struct script *script = script_new();
    struct catalog *catalog = script->stream.catalog;
    uint32_t f = script_function(script, "f");
    for (uint32_t thread = 1; thread <= 3; thread++) {
        if (thread > 1)
            catalog_add_context(catalog, 10, 10 + (int32_t)thread, 0, 0, "app");
        enter(script, thread, f, 100 * thread);
        leave(script, thread, f, 101 * thread, 100 * thread);
    }
    struct aggregate *aggregate =
        aggregate_new(catalog, &(struct grouping_fields){.by = (const char *[]){"comm", NULL}});
    aggregate_add_events(aggregate, script->events.items, script->events.count);
    catalog_rename(catalog, 2, "worker");
    catalog_rename(catalog, 3, "worker");
    aggregate_join_names(aggregate);
    assert_row(&aggregate->rows.items[0], 1, 1, 1);
    assert_row(&aggregate->rows.items[1], 2, 5, 5);
    assert_row(&aggregate->rows.items[2], 0, 0, 0);
    aggregate_free(aggregate);
    sonde_stream_close(&script->stream);
}

static struct call_graph *graph_of(struct script *script, enum graph_shape shape)
{
    struct call_graph *graph = call_graph_new(script->stream.catalog, shape);
    SCOPED_FREE event_vector events = events_of(script);
    call_graph_add_events(graph, events.items, events.count);
    return graph;
}

TEST(deep_mutual_recursion_makes_a_small_tree)
{
    const uint64_t depth = 100000;
    struct script *script = script_new();
    uint32_t points[] = {script_function(script, "even"), script_function(script, "odd")};
    for (uint64_t level = 0; level < depth; level++)
        enter(script, script->thread, points[level % 2], level);
    for (uint64_t level = depth; level-- > 0;)
        leave(script, script->thread, points[level % 2], 2 * depth - level, level);

    struct call_graph *tree = graph_of(script, GRAPH_TREE);
    const struct graph_node *nodes = tree->nodes.items;
    assert_int_equal(tree->nodes.count, 4);
    assert_int_equal(nodes[1].total, 2 * depth);
    assert_int_equal(nodes[2].total, 2 * depth - 2);
    assert_int_equal(nodes[3].continues, 1);
    assert_int_equal(nodes[1].count + nodes[2].count + nodes[3].count, depth);
    assert_int_equal(nodes[1].self + nodes[2].self, 2 * depth);
    call_graph_free(tree);
    sonde_stream_close(&script->stream);
}

TEST(calls_beyond_the_depth_of_a_tree_are_counted)
{
    struct script *script = script_new();
    for (uint64_t level = 0; level < GRAPH_MOST_DEPTH + 25; level++)
        enter(script, script->thread, script_function(script, "f"), level);
    struct call_graph *tree = graph_of(script, GRAPH_TREE);
    assert_int_equal(tree->left_out, 25);
    call_graph_free(tree);
    sonde_stream_close(&script->stream);
}

TEST(a_sample_counts_once_for_each_function_on_its_stack)
{
    struct script *script = script_new();
    struct catalog *catalog = script->stream.catalog;
    uint32_t type =
        catalog_add_type(catalog, &(struct event_type){.name = "cycles", .role = ROLE_COUNTER});
    const char *const names[] = {"main", "f", "g", "f"};
    uint32_t stack = 0, points[COUNT_OF(names)];
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        struct frame frame = {.address = {i}, .symbol = names[i], .object = script->object};
        stack = catalog_intern_stack(catalog, catalog_intern_frame(catalog, &frame), stack);
        points[i] = catalog_add_point(
            catalog, &(struct point){.symbol = names[i], .type = type, .object = script->object});
        script_add(script, EVENT_SAMPLE, script->thread, points[i], i, 1 << i)->stack = stack;
    }
    struct profile *profile = profile_new(catalog);
    profile_add_events(profile, script->events.items, script->events.count);
    assert_int_equal(profile_weigh(profile, type), 15);
    const uint64_t self[] = {1, 2 + 8, 4}, inclusive[] = {15, 14, 12};
    for (size_t i = 0; i < COUNT_OF(self); i++) {
        uint32_t function = function_of_point(&profile->functions, points[i]);
        assert_int_equal(profile->weights.items[function].self, self[i]);
        assert_int_equal(profile->weights.items[function].inclusive, inclusive[i]);
    }
    profile_free(profile);
    sonde_stream_close(&script->stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_near_those_of_the_sorted_durations),
        cmocka_unit_test(a_bucket_counts_past_32_bits),
        cmocka_unit_test(every_number_lies_within_its_bucket),
        cmocka_unit_test(recursion_counts_its_time_once_in_each_thread),
        cmocka_unit_test(
            a_fiber_keeps_its_calls_on_another_thread_and_open_calls_end_with_the_events),
        cmocka_unit_test(threads_are_grouped_by_the_names_that_they_end_with),
        cmocka_unit_test(deep_mutual_recursion_makes_a_small_tree),
        cmocka_unit_test(calls_beyond_the_depth_of_a_tree_are_counted),
        cmocka_unit_test(a_sample_counts_once_for_each_function_on_its_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

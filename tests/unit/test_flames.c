/* What must stay exact when flames and timelines give up detail to stay small. */
#include "analysis/flame/flames.h"
#include "analysis/timeline/timeline.h"
#include "unit.h"

enum {
    FUNCTIONS = 20,
    THREADS = 3,
    DEEPEST = 30,
    BATCH = 500,
    ROOM = 3000
};

struct walker {
    uint32_t context;
    uint32_t points[FLAME_MOST_DEPTH * 2];
    size_t depth;
    uint64_t since;
};

/* Makes calls at random, and adds them up in the plainest way. */
struct world {
    struct catalog *catalog;
    struct flames *flames;
    struct timeline *timeline;
    struct walker walkers[THREADS];
    struct weight expected[FUNCTIONS + 1]; /* by point */
    VECTOR(struct event) pending;
    uint64_t time, random;
};

static struct world *world_new(size_t room)
{
    struct world *world = NEW(struct world);
    struct catalog *catalog = world->catalog = catalog_new();
    uint32_t type = catalog_add_type(catalog, &(struct event_type){"%call", .role = ROLE_CALL});
    for (int i = 0; i < FUNCTIONS; i++) {
        const char *symbol = catalog_string(catalog, (char[]){(char)('a' + i), 0});
        catalog_add_point(catalog, &(struct point){.symbol = symbol, .type = type});
    }
    for (int i = 0; i < THREADS; i++)
        world->walkers[i].context = catalog_thread_context(catalog, 1, i + 1, "thread");
    struct flames_options options = {.timed = true, .most_nodes = room, .most_cells = room};
    world->flames = flames_new(catalog, &options);
    world->timeline = timeline_new(&world->flames->places, &world->flames->input.threads, room);
    return world;
}

static void world_free(struct world *world)
{
    timeline_free(world->timeline);
    flames_free(world->flames);
    catalog_free(world->catalog);
    VECTOR_FREE(&world->pending);
    free(world);
}

static uint32_t below(struct world *world, uint32_t limit)
{
    return (uint32_t)(hash_number(++world->random) % limit);
}

static void flush(struct world *world)
{
    struct batch batch = {world->pending.items, .event_count = world->pending.count};
    flames_add(world->flames, &batch);
    timeline_add(world->timeline, &batch);
    world->pending.count = 0;
}

/* Enters a point, or with 0 leaves the innermost call. */
static void step(struct world *world, struct walker *walker, uint32_t point)
{
    world->time += below(world, 100);
    if (walker->depth)
        world->expected[walker->points[walker->depth - 1]].value += world->time - walker->since;
    walker->since = world->time;
    struct event event = {world->time, .context = walker->context};
    if (point) {
        event.kind = EVENT_ENTER;
        event.point = walker->points[walker->depth++] = point;
        world->expected[point].count++;
    } else {
        event.kind = EVENT_EXIT;
        event.point = walker->points[--walker->depth];
    }
    VECTOR_PUSH(&world->pending, event);
    if (world->pending.count == BATCH)
        flush(world);
}

static void finish(struct world *world)
{
    for (struct walker *walker = world->walkers; walker < world->walkers + THREADS; walker++)
        while (walker->depth)
            step(world, walker, 0);
    flush(world);
    flames_finish(world->flames);
    timeline_finish(world->timeline);
}

/* Every thread stays in point 1, which nothing else calls. */
static void wander(struct world *world, unsigned steps)
{
    for (int i = 0; i < THREADS; i++)
        step(world, &world->walkers[i], 1);
    while (steps--) {
        struct walker *walker = &world->walkers[below(world, THREADS)];
        bool enters = walker->depth == 1 || below(world, DEEPEST) >= walker->depth + DEEPEST / 3;
        step(world, walker, enters ? 2 + below(world, FUNCTIONS - 1) : 0);
    }
    finish(world);
}

static struct weight expected_in_all(const struct world *world)
{
    struct weight whole = {0};
    for (size_t point = 1; point <= FUNCTIONS; point++)
        weight_add(&whole, world->expected[point]);
    return whole;
}

static void assert_weights_equal(struct weight found, struct weight expected)
{
    assert_int_equal(found.count, expected.count);
    assert_int_equal(found.value, expected.value);
}

static void assert_functions_exact(struct world *world)
{
    const struct flame *flame = &world->flames->standard[TIME_IN_CALLS]->flame;
    for (uint32_t point = 1; point <= FUNCTIONS; point++) {
        struct weight own = {0};
        VECTOR_EACH (node, &flame->nodes)
            if (node->place == place_of_point(&world->flames->places, point))
                weight_add(&own, node->own);
        assert_weights_equal(own, world->expected[point]);
    }
}

static void assert_cells_add_up(const struct world *world)
{
    const struct subject *calls = world->flames->standard[TIME_IN_CALLS];
    struct weight whole = {0};
    VECTOR_EACH (cell, &calls->cells.cells) {
        assert_true(cell->node < calls->flame.nodes.count);
        assert_true(cell->weight.value <= cell->end - cell->start);
        weight_add(&whole, cell->weight);
    }
    assert_weights_equal(whole, expected_in_all(world));
}

static uint64_t calls_on_timeline(const struct timeline *timeline)
{
    uint64_t calls = 0;
    VECTOR_EACH (track, &timeline->tracks) {
        VECTOR_EACH (row, &track->rows[LANE_CALLS]) {
            VECTOR_EACH (span, &row->spans) {
                assert_true(span == row->spans.items || span[-1].end <= span->start);
                calls += span->count;
            }
        }
    }
    return calls;
}

TEST(with_room_nothing_is_merged)
{
    struct world *world = world_new(1000000);
    wander(world, 20000);
    const struct subject *calls = world->flames->standard[TIME_IN_CALLS];
    assert_functions_exact(world);
    assert_cells_add_up(world);
    VECTOR_EACH (cell, &calls->cells.cells)
        assert_int_equal(cell->weight.value, cell->end - cell->start);
    assert_false(calls->flame.pruned);
    size_t spans = 0;
    VECTOR_EACH (track, &world->timeline->tracks)
        VECTOR_EACH (row, &track->rows[LANE_CALLS])
            spans += row->spans.count;
    assert_int_equal(spans, expected_in_all(world).count);
    world_free(world);
}

TEST(without_room_totals_stay_exact)
{
    struct world *world = world_new(ROOM);
    wander(world, 400000);
    struct subject *calls = world->flames->standard[TIME_IN_CALLS];
    assert_true(calls->flame.pruned);
    assert_between(calls->flame.nodes.count, FUNCTIONS, 2 * ROOM);
    assert_between(calls->cells.cells.count, ROOM / 10, ROOM);
    assert_between(world->timeline->span_count, ROOM / 10, ROOM + BATCH);

    assert_functions_exact(world);
    assert_cells_add_up(world);
    assert_int_equal(calls_on_timeline(world->timeline), expected_in_all(world).count);
    uint32_t outermost = flame_child(&calls->flame, 0, place_of_point(&world->flames->places, 1));
    SCOPED_FREE struct weight *totals = flame_totals(&calls->flame);
    assert_weights_equal(totals[outermost], expected_in_all(world));
    world_free(world);
}

TEST(deep_recursion_is_shortened)
{
    struct world *world = world_new(1000000);
    for (uint32_t depth = 0; depth < 2 * FLAME_MOST_DEPTH; depth++)
        step(world, world->walkers, 1 + depth % FUNCTIONS);
    finish(world);
    assert_functions_exact(world);
    assert_true(world->flames->standard[TIME_IN_CALLS]->flame.too_deep);
    assert_int_equal(calls_on_timeline(world->timeline), TIMELINE_MOST_DEPTH);
    assert_int_equal(world->timeline->too_deep, 2 * FLAME_MOST_DEPTH - TIMELINE_MOST_DEPTH);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_room_nothing_is_merged),
        cmocka_unit_test(without_room_totals_stay_exact),
        cmocka_unit_test(deep_recursion_is_shortened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

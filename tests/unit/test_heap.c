#include "unit.h"

#include "analysis/heap/sites.h"
#include "stream/allocation.h"

static struct catalog *catalog;
static struct heap *heap;
static uint32_t point;
static uint64_t now;

/* Two threads of one process, and one of another. */
enum {
    FIRST = 1,
    SECOND,
    STRANGER,
};

static int set_up(void **state)
{
    (void)state;
    catalog = catalog_new();
    uint32_t type =
        catalog_add_type(catalog, &(struct event_type){.name = "heap", .role = ROLE_ALLOCATION});
    point = catalog_add_point(catalog, &(struct point){.type = type});
    catalog_thread_context(catalog, 10, 10, "first");
    catalog_thread_context(catalog, 10, 11, "second");
    catalog_thread_context(catalog, 20, 20, "stranger");
    heap = heap_new(catalog, RESOURCE_HEAP);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    heap_free(heap);
    catalog_free(catalog);
    return 0;
}

static void feed(uint32_t context, uint32_t stack, struct allocation call)
{
    SCOPED_BUFFER payload = {0};
    allocation_write_op(&payload, "call", call.action, call.own_allocator);
    uint8_t rest[ALLOCATION_MAX_REST];
    buffer_append(&payload, rest, (size_t)(allocation_write_rest(rest, &call) - rest));
    heap_add(heap, &(struct event){.time = now += 100,
                                   .payload = payload.data,
                                   .payload_size = (uint32_t)payload.size,
                                   .point = point,
                                   .context = context,
                                   .stack = stack});
}

static void allocate(uint32_t context, uint32_t stack, uint64_t pointer, uint64_t size)
{
    feed(context, stack, (struct allocation){pointer, size, .action = HEAP_ALLOCATE});
}

static void reallocate(uint32_t context, uint64_t old, uint64_t pointer, uint64_t size)
{
    feed(context, 1, (struct allocation){pointer, size, old, .action = HEAP_REALLOCATE});
}

static void release(uint32_t context, uint64_t pointer)
{
    feed(context, 9, (struct allocation){pointer, .action = HEAP_FREE});
}

static size_t misuse_count(void)
{
    size_t count;
    heap_misuses(heap, &count);
    return count;
}

TEST(random_traffic_matches_plain_bookkeeping)
{
    enum {
        SLOTS = 5000,
        STACKS = 7
    };
    static uint64_t sizes[SLOTS];
    static uint32_t stacks[SLOTS];
    uint64_t live[STACKS + 1] = {0};
    uint64_t at_peak[STACKS + 1] = {0};
    for (uint64_t i = 0; i < 200000; i++) {
        uint64_t random = hash_number(i);
        size_t slot = random % SLOTS;
        if (sizes[slot]) {
            release(FIRST, 16 * (slot + 1));
            live[0] -= sizes[slot];
            live[stacks[slot]] -= sizes[slot];
            sizes[slot] = 0;
            continue;
        }
        sizes[slot] = 1 + (random >> 20) % 1000;
        stacks[slot] = 1 + (random >> 40) % STACKS;
        allocate(FIRST, stacks[slot], 16 * (slot + 1), sizes[slot]);
        live[0] += sizes[slot];
        live[stacks[slot]] += sizes[slot];
        if (live[0] > at_peak[0])
            memcpy(at_peak, live, sizeof live);
    }
    assert_int_equal(heap_row_count(heap), STACKS);
    for (size_t i = 0; i < STACKS; i++) {
        struct heap_row row = heap_row(heap, i);
        assert_int_equal(row.leaked_bytes, live[row.stack]);
        assert_int_equal(row.peak_bytes, at_peak[row.stack]);
    }
    const struct heap_timeline *timeline = heap_timeline(heap);
    uint64_t largest = 0;
    for (size_t i = 0; i < timeline->count; i++)
        largest = MAX(largest, timeline->bytes[i]);
    assert_int_equal(largest, at_peak[0]);
    assert_between(now - timeline->start, (timeline->count - 1) * timeline->step_ns,
                   timeline->count * timeline->step_ns);
    assert_int_equal(misuse_count(), 0);
}

TEST(a_temporary_goes_before_its_own_threads_next_allocation)
{
    allocate(FIRST, 1, 0x10, 1);
    allocate(SECOND, 2, 0x20, 1);
    release(SECOND, 0x10);
    allocate(SECOND, 2, 0x30, 1);
    release(SECOND, 0x20);
    assert_int_equal(heap_row(heap, 0).temporary, 1);
    assert_int_equal(heap_row(heap, 1).temporary, 0);
}

TEST(a_realloc_may_be_heard_of_after_its_old_block_is_reused)
{
    allocate(FIRST, 1, 0x10, 100);
    allocate(SECOND, 2, 0x10, 7);
    reallocate(SECOND, 0x10, 0x10, 8);
    reallocate(FIRST, 0x10, 0x20, 200);
    assert_int_equal(heap_live_bytes(heap), 208);
    release(FIRST, 0x10);
    release(FIRST, 0x20);
    assert_int_equal(heap_live_bytes(heap), 0);
    assert_int_equal(misuse_count(), 0);
}

TEST(a_failed_realloc_keeps_the_block_and_one_to_zero_frees_it)
{
    allocate(FIRST, 1, 0x10, 100);
    reallocate(FIRST, 0x10, 0, UINT64_MAX);
    assert_int_equal(heap_live_bytes(heap), 100);
    reallocate(FIRST, 0x10, 0, 0);
    assert_int_equal(heap_live_bytes(heap), 0);
    assert_int_equal(heap_summary(heap).failed, 1);
    assert_int_equal(heap_summary(heap).all.count, 1);
}

TEST(processes_and_own_allocators_have_addresses_of_their_own)
{
    allocate(FIRST, 1, 0x10, 100);
    allocate(STRANGER, 1, 0x10, 20);
    feed(FIRST, 2, (struct allocation){0x10, 3, .action = HEAP_ALLOCATE, .own_allocator = true});
    assert_int_equal(heap_live_bytes(heap), 123);
    feed(STRANGER, 0, (struct allocation){.action = HEAP_EXIT});
    assert_int_equal(heap_live_bytes(heap), 103);
    assert_int_equal(heap_summary(heap).all.leaked_bytes, 123);
}

TEST(bad_frees_are_told_apart_but_not_from_inherited_blocks)
{
    allocate(FIRST, 5, 0x10, 1);
    release(FIRST, 0x10);
    release(FIRST, 0x10);
    release(SECOND, 0x10);
    release(FIRST, 0x20);
    feed(STRANGER, 0, (struct allocation){.action = HEAP_INHERIT});
    release(STRANGER, 0x10);

    size_t count;
    const struct heap_misuse *misuses = heap_misuses(heap, &count);
    assert_int_equal(count, 2);
    assert_true(misuses[0].is_double_free);
    assert_int_equal(misuses[0].count, 2);
    assert_int_equal(misuses[0].allocation_stack, 5);
    assert_false(misuses[1].is_double_free);
    assert_int_equal(heap_summary(heap).unseen_frees, 1);
}

TEST(a_sample_stands_for_the_inverse_of_its_chance)
{
    catalog_set_property(catalog, PROPERTY_HEAP_SAMPLE_BYTES, "4096");
    allocate(FIRST, 1, 0x10, 16);
    allocate(FIRST, 2, 0x20, 1 << 20);
    assert_int_equal(heap_row(heap, 0).count, 257);
    assert_int_equal(heap_row(heap, 0).bytes, 4104);
    assert_int_equal(heap_row(heap, 1).count, 1);
    release(FIRST, 0x10);
    assert_int_equal(heap_live_bytes(heap), 1 << 20);
}

static uint32_t call(uint32_t caller, const char *symbol)
{
    uint32_t frame = catalog_intern_frame(catalog, &(struct frame){.symbol = symbol});
    return catalog_intern_stack(catalog, frame, caller);
}

TEST(wrappers_are_folded_into_their_caller)
{
    uint32_t load = call(call(0, "main"), "load");
    allocate(FIRST, call(load, "xmalloc"), 0x10, 1);
    allocate(FIRST, call(call(load, "_ZNSt6vectorIiSaIiEE7reserveEm"), "_Znwm"), 0x20, 1);
    allocate(FIRST, call(load, "grab"), 0x30, 1);
    const char *const globs[] = {"gr*", NULL};
    const struct wrappers choices[] = {
        {.catalog = catalog, .globs = globs},
        {.catalog = catalog},
        {.catalog = catalog, .keep = true},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct wrappers wrappers = choices[i];
        struct heap_rows rows = heap_folded_rows(heap, &wrappers);
        assert_int_equal(rows.all.count, i + 1);
        assert_int_equal(rows.all.items[0].stack == load, !wrappers.keep);
        VECTOR_FREE(&rows.all);
        wrappers_free(&wrappers);
    }
}

#define WITH_HEAP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_HEAP(random_traffic_matches_plain_bookkeeping),
        WITH_HEAP(a_temporary_goes_before_its_own_threads_next_allocation),
        WITH_HEAP(a_realloc_may_be_heard_of_after_its_old_block_is_reused),
        WITH_HEAP(a_failed_realloc_keeps_the_block_and_one_to_zero_frees_it),
        WITH_HEAP(processes_and_own_allocators_have_addresses_of_their_own),
        WITH_HEAP(bad_frees_are_told_apart_but_not_from_inherited_blocks),
        WITH_HEAP(a_sample_stands_for_the_inverse_of_its_chance),
        WITH_HEAP(wrappers_are_folded_into_their_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

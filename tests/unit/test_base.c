#include "unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/demangle.h"
#include "base/map.h"
#include "base/nearest.h"
#include "base/sort.h"
#include "base/stable_array.h"

TEST(a_map_agrees_with_an_array)
{
    enum {
        KEYS = 500
    };
    uint64_t expected[KEYS] = {0};
    struct map map = {0};
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = hash_number(step) % KEYS;
        if (step % 3) {
            map_put(&map, key, step);
            expected[key] = step;
        } else {
            assert_int_equal(map_remove(&map, key), expected[key]);
            expected[key] = 0;
        }
    }
    for (uint64_t key = 0; key < KEYS; key++)
        assert_int_equal(map_get(&map, key), expected[key]);
    map_free(&map);
}

TEST(stable_items_stay_where_they_are)
{
    struct stable_array array = {0};
    const uint32_t *first = NULL;
    for (uint32_t i = 0; i < 100000; i++) {
        assert_int_equal(stable_append(&array, &i, sizeof i), i);
        first = first ? first : stable_at(&array, 0, sizeof i);
    }
    assert_ptr_equal(first, stable_at(&array, 0, sizeof *first));
    for (uint32_t i = 0; i < 100000; i++)
        assert_int_equal(*(uint32_t *)stable_at(&array, i, sizeof i), i);
    stable_free(&array);
}

TEST(a_cursor_reads_the_examples_of_dwarf_and_stops_at_the_end)
{
    static const uint8_t bytes[] = {0xb9, 0x64, 0xff, 0x7e, 0x80};
    struct cursor cursor = cursor_over(bytes, sizeof bytes);
    assert_int_equal(cursor_varint(&cursor), 12857);
    assert_int_equal(cursor_sleb128(&cursor), -129);
    assert_false(cursor.failed);
    assert_int_equal(cursor_varint(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(names_are_demangled_without_parameters)
{
    SCOPED_BUFFER scratch = {0};
    assert_string_equal(demangle("_ZN2ns4Type6methodEi", &scratch), "ns::Type::method");
    assert_string_equal(demangle("_ZN3app4work17h0123456789abcdefE", &scratch), "app::work");
    assert_string_equal(demangle("_Zbroken", &scratch), "_Zbroken");
}

TEST(the_nearest_name_comes_first)
{
    struct nearest nearest = {.wanted = "mallco"};
    nearest_offer(&nearest, "calloc");
    nearest_offer(&nearest, "malloc");
    nearest_offer(&nearest, "printf");
    struct sonde_error *error = nearest_hint(&nearest, error_new("no such name"));
    assert_string_equal(sonde_error_message(error), "no such name\nDid you mean: malloc, calloc?");
    sonde_error_free(error);
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(a_table_with_strays_is_sorted_as_qsort_does)
{
    enum {
        COUNT = 4000
    };
    static uint64_t ours[COUNT], theirs[COUNT];
    for (size_t strays = 0; strays < 80; strays++) {
        for (size_t i = 0; i < COUNT; i++) {
            bool is_stray = i < strays / 3 || i + strays - strays / 3 >= COUNT;
            ours[i] = theirs[i] = is_stray ? hash_number(i + strays) % (COUNT + 99) : 50 + i;
        }
        sort_by_key(ours, COUNT, sizeof *ours);
        qsort(theirs, COUNT, sizeof *theirs, compare_numbers);
        assert_memory_equal(ours, theirs, sizeof ours);
    }
}

TEST(an_address_reads_back_whatever_its_length)
{
    for (unsigned i = 0; i < 64 * 50; i++) {
        uint64_t address = hash_number(i) >> i % 64;
        uint8_t bytes[VARINT_MAX_SIZE];
        size_t size = (size_t)(varint_write_address(bytes, address) - bytes);
        struct cursor cursor = cursor_over(bytes, size);
        assert_int_equal(cursor_varint(&cursor), address);
        assert_false(cursor.failed || cursor_left(&cursor));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(stable_items_stay_where_they_are),
        cmocka_unit_test(a_cursor_reads_the_examples_of_dwarf_and_stops_at_the_end),
        cmocka_unit_test(names_are_demangled_without_parameters),
        cmocka_unit_test(a_table_with_strays_is_sorted_as_qsort_does),
        cmocka_unit_test(an_address_reads_back_whatever_its_length),
        cmocka_unit_test(the_nearest_name_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

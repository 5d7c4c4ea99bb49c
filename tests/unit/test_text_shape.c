/* The shapes of queries, URLs and paths. */
#include "runtime/text_shape.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

static void assert_shape(const char *text, const char *expected)
{
    char shape[200];
    shape[text_shape(shape, text, strlen(text))] = 0;
    assert_string_equal(shape, expected);
}

TEST(literals_of_sql_are_replaced)
{
    assert_shape("UPDATE t SET b = b + -4021 WHERE aid = 7;",
                 "UPDATE t SET b = b + ? WHERE aid = ?;");
    assert_shape("select 1.5e-3, x-1, y, .5 from t1", "select ?, x-?, y, ? from t1");
    assert_shape("SELECT 'it''s' || 'a\\'b' || E'\\n' || x'ff'", "SELECT ? || ? || ? || ?");
    assert_shape("SELECT f('C:\\', a), $$it's$$ FROM t", "SELECT f(?, a), ? FROM t");
    assert_shape("SELECT a FROM t WHERE name = \"bob\"", "SELECT a FROM t WHERE name = ?");
    assert_shape("SELECT a FROM t WHERE b = 'was cu", "SELECT a FROM t WHERE b = ?");
}

TEST(names_are_kept)
{
    const char *const texts[] = {
        "SELECT \"u\".\"id\" FROM \"u\" JOIN \"v2\" ON \"u\".\"a\" = \"v2\".\"a\" WHERE c = $12",
        "/api/v2/facade/2fa/index.html",
        "can't open sbtest1",
        "",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_shape(texts[i], texts[i]);
}

TEST(lists_of_any_length_have_one_shape)
{
    assert_shape("SELECT a WHERE b IN (1, -2,'c' , 4)", "SELECT a WHERE b IN (?)");
    assert_shape("INSERT INTO t VALUES (1, 'a'), (2, 'b'),(3, 'c');", "INSERT INTO t VALUES (?);");
    assert_shape("INSERT INTO t VALUES (1, 2, now())", "INSERT INTO t VALUES (?, now())");
}

TEST(ids_in_urls_and_paths_are_replaced)
{
    assert_shape("/users/42/files/9f86d081884c.png", "/users/?/files/?.png");
    assert_shape("/o/123e4567-e89b-12d3-a456-426614174000/item-7", "/o/?/item-?");
    assert_shape("GET /find?q=a+b&empty=&page=2 now", "GET /find?q=?&empty=&page=? now");
    assert_shape("from 10.0.0.12 at 0x7f00", "from ? at ?");
    assert_shape("{\"name\": \"bob\", \"ids\": [1, 2]}", "{\"name\": ?, \"ids\": [?]}");
}

/* The buffers have the exact size, so that the sanitizers see any step beyond them. */
TEST(any_text_fits_and_can_be_shaped_in_place)
{
    static const char alphabet[] = "''\"\\$$?=&,,() -.01ex\0";
    unsigned seed = 1;
    for (int round = 0; round < 100000; round++) {
        size_t length = 8 + (size_t)rand_r(&seed) % 16;
        char *text = malloc(length), *shape = malloc(length);
        for (size_t i = 0; i < length; i++)
            text[i] = alphabet[(size_t)rand_r(&seed) % (sizeof alphabet - 1)];
        for (size_t i = 0; round % 2 && i < strlen("with "); i++)
            text[i] = "with "[i];
        size_t shaped = text_shape(shape, text, length);
        assert_true(shaped <= length);
        assert_int_equal(text_shape(text, text, length), shaped);
        assert_memory_equal(text, shape, shaped);
        free(text);
        free(shape);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_of_sql_are_replaced),
        cmocka_unit_test(names_are_kept),
        cmocka_unit_test(lists_of_any_length_have_one_shape),
        cmocka_unit_test(ids_in_urls_and_paths_are_replaced),
        cmocka_unit_test(any_text_fits_and_can_be_shaped_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

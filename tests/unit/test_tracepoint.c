#include "unit.h"

#include "output/trace/tracepoint_text.h"

/* The text of an event with a signed `n`, an unsigned `u`, a `name` and four `bytes`; or NULL. */
static char *printed(const char *format)
{
    static const char *const names[] = {"n", "u", "name", "bytes"};
    static const struct event_type type = {.field_names = names, .field_count = COUNT_OF(names)};
    SCOPED_BUFFER payload = {0};
    value_write_number(&payload, VALUE_SIGNED, (uint64_t)-6);
    value_write_number(&payload, VALUE_UNSIGNED, UINT64_MAX - 1);
    value_write_text(&payload, VALUE_STRING, "a\033b", 3);
    value_write_number(&payload, VALUE_ARRAY, 4);
    for (uint64_t byte = 10; byte < 14; byte++)
        value_write_number(&payload, VALUE_UNSIGNED, byte);

    SCOPED(pool_free) struct pool pool = {0};
    const struct print_piece *pieces = print_format_parse(&pool, format);
    SCOPED_BUFFER text = {0};
    if (!pieces ||
        !tracepoint_text_append(&text, pieces, &type, cursor_over(payload.data, payload.size)))
        return NULL;
    return text_copy(buffer_string(&text));
}

static void assert_printed(const char *format, const char *expected)
{
    SCOPED_FREE char *text = printed(format);
    assert_non_null(text);
    assert_string_equal(text, expected);
}

/* The compiler and the C library say what the text must be. */
#define ASSERT_AS_IN_C(...)                                    \
    do {                                                       \
        SCOPED_FREE char *expected = text_format(__VA_ARGS__); \
        assert_printed(#__VA_ARGS__, expected);                \
    } while (0)

TEST(expressions_and_conversions_are_those_of_c)
{
    const struct {
        long n;
        unsigned long u;
        unsigned char bytes[4];
    } fields = {-6, UINT64_MAX - 1, {10, 11, 12, 13}}, *REC = &fields;
    ASSERT_AS_IN_C("%ld|%-5d|%05x|%#lo|%hhu|100%%", REC->n, (int)REC->n, 255, 8UL, (char)REC->n);
    ASSERT_AS_IN_C("%ld %ld %ld", REC->n / 4, REC->n >> 1, 1 + 2 * REC->n - (3 << 2));
    ASSERT_AS_IN_C("%d %d %lu", REC->n<0, REC->u> 0, REC->u >> 60);
    ASSERT_AS_IN_C("%d", (unsigned long)REC->bytes[0] >= (unsigned long)-4095);
    ASSERT_AS_IN_C("%s%c", REC->n && !REC->u ? "yes" : "no", REC->bytes[1] & 1 ? '+' : '-');
    ASSERT_AS_IN_C("%*d %.*s %zu", 4, (short)0x18000, 2, "abc", sizeof(unsigned short));
}

TEST(the_kernels_helpers)
{
    assert_printed("\"%s\", __print_flags(7, \"|\", {1, \"A\"}, {NAMED, \"B\"}, {4, \"C\"}, {})",
                   "A|C|0x2");
    assert_printed("\"%s\", __print_symbolic(REC->n, {-6, \"six\"}, {-1, ((void *)0)})", "six");
    assert_printed("\"%s %pI4\", __print_hex(REC->bytes, 2), REC->bytes", "0a 0b 10.11.12.13");
    assert_printed("\"%s\", __print_dynamic_array(bytes, 1)", "{0xa,0xb,0xc,0xd}");
    assert_printed("\"age=%lu\", jiffies - REC->u", "age=?");
}

TEST(a_format_cannot_steer_a_terminal_or_read_what_is_not_there)
{
    SCOPED_FREE char *text = printed("\"\033%s\", __get_str(name)");
    assert_null(strchr(text, '\033'));
    static const char *const refused[] = {
        "\"%n\", REC->n",
        "\"%d\"",
        "\"%d\", REC->other",
        "\"%d\", REC->bytes[4]",
        "\"%pI6\", REC->bytes",
        "\"%s\", __print_hex(REC->bytes, 5)",
        "\"%u\", jiffies_to_msecs(REC->u)",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_null(printed(refused[i]));
    SCOPED_BUFFER deep = {0};
    buffer_text(&deep, "\"%d\", ");
    for (int i = 0; i < 100000; i++)
        buffer_text(&deep, "-(");
    assert_null(printed(buffer_string(&deep)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_and_conversions_are_those_of_c),
        cmocka_unit_test(the_kernels_helpers),
        cmocka_unit_test(a_format_cannot_steer_a_terminal_or_read_what_is_not_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

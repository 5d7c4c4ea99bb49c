/* What scripts print. Outside the tests of additions, each expected text is bpftrace 0.17's. */
#include "unit.h"

#include "output/script/lines.h"
#include "runtime/script/bars.h"
#include "script/format.h"

#include <math.h>

#define LIST(...) ((const struct shown[]){__VA_ARGS__})
#define INT(value)                                           \
    {                                                        \
        SHOWN_SIGNED, .number = (uint64_t)(value), .size = 8 \
    }
#define UINT(value)                                            \
    {                                                          \
        SHOWN_UNSIGNED, .number = (uint64_t)(value), .size = 8 \
    }
#define POINTER(value)                   \
    {                                    \
        SHOWN_POINTER, .number = (value) \
    }
#define REAL(value)                 \
    {                               \
        SHOWN_REAL, .real = (value) \
    }
#define TEXT(kind, literal)                                    \
    {                                                          \
        kind, .text = (literal), .length = sizeof(literal) - 1 \
    }
#define STRING(literal) TEXT(SHOWN_STRING, literal)
#define MEMBERS(...) .members = LIST(__VA_ARGS__), .count = COUNT_OF(LIST(__VA_ARGS__))
#define ROWS(...)                            \
    .rows = (struct map_row[]){__VA_ARGS__}, \
    .row_count = COUNT_OF(((struct map_row[]){__VA_ARGS__}))
#define SHEET(...) (&(struct map_sheet){__VA_ARGS__})

#define FULL " |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n"
#define THIRD " |@@@@@@@@@@@@@@@@@                                   |\n"
#define EMPTY " |                                                    |\n"
#define LINE(type, data) "{\"type\": \"" type "\", \"data\": " data "}\n"

static void assert_printed(struct buffer *out, const char *expected)
{
    assert_string_equal(buffer_string(out), expected);
    buffer_free(out);
}

static void assert_format(const char *format, const struct shown *values, const char *expected)
{
    conversion_list kinds = {0};
    assert_null(format_check(format, &kinds));
    VECTOR_FREE(&kinds);
    struct buffer out = {0};
    format_apply(&out, format, values, false);
    assert_printed(&out, expected);
}

static void assert_value(const struct shown *value, const char *text, const char *json)
{
    for (int is_json = 0; is_json < 2; is_json++) {
        struct script_lines lines = {.is_json = is_json};
        lines_value(&lines, value);
        assert_printed(&lines.out, is_json ? json : text);
    }
}

/* `json` is NULL to check only the text. */
static void assert_map(struct map_sheet *sheet, const char *text, const char *json)
{
    for (int is_json = 0; is_json < (json ? 2 : 1); is_json++) {
        struct script_lines lines = {.is_json = is_json};
        lines_map(&lines, sheet);
        assert_printed(&lines.out, is_json ? json : text);
    }
}

TEST(integers_are_cut_to_the_size_that_the_format_names)
{
    assert_format("%d %ld %hhd %hd %u %lu",
                  LIST(INT(-1), INT(-1), INT(511), INT(70000), INT(-1), INT(-1)),
                  "-1 -1 -1 4464 4294967295 18446744073709551615");
    assert_format("%x %lx %hhx %p %p %d",
                  LIST(INT(-1), INT(-1), INT(-1), INT(-1), INT(0), INT(0x100000002)),
                  "ffffffff ffffffffffffffff ff 0xffffffffffffffff (nil) 2");
}

TEST(widths_and_precisions)
{
    assert_format("%5s|%-5s|%.2s|%05s|%5s",
                  LIST(STRING("abc"), STRING("abc"), STRING("abc"), STRING("abc"), STRING("é")),
                  "  abc|abc  |ab|  abc|   é");
    assert_format("%3c|%-3c|%c|%05c", LIST(INT(0), INT(0), INT(0x141), INT(65)), "  ||A|    A");
    assert_format("%.0d|%08.3d|%05d|%-05d", LIST(INT(0), INT(5), INT(-5), INT(65)),
                  "|     005|-0005|65   ");
    assert_format("%10p|%020p|%.8p|%hhp", LIST(INT(0), INT(65), INT(65), INT(0x12345678)),
                  "     (nil)|0x000000000000000041|0x00000041|0x12345678");
}

TEST(buffers_and_percent_signs)
{
    const struct shown bytes = TEXT(SHOWN_BUFFER, "a\\\"\n\xff ~\x7f\0");
    assert_format("%r", &bytes, "a\\\"\\x0a\\xff ~\\x7f\\x00");
    assert_format("%rx", &bytes, "\\x61\\x5c\\x22\\x0a\\xff\\x20\\x7e\\x7f\\x00");
    assert_format("%rh", &bytes, "61 5c 22 0a ff 20 7e 7f 00");
    assert_format("%%%d|%%%%%d %y %", LIST(INT(1), INT(2)), "%1|%%2 %y %");
}

TEST(additions_to_formats_are_as_in_c)
{
    static const char *const flags[] = {"", "+", "#", "-", "0", "+#0", "-0"};
    static const char *const amounts[] = {"", "14", ".0", "14.3", "2.12"};
    static const int numbers[] = {0, 1, -8, 255, INT32_MIN};
    for (size_t i = 0; i < COUNT_OF(flags) * COUNT_OF(amounts) * COUNT_OF(numbers); i++) {
        const int number = numbers[i / COUNT_OF(flags) / COUNT_OF(amounts)];
        const double real = number == 255 ? -INFINITY : number / 3.0;
        for (const char *letter = "diuxXofFeEgGaA"; *letter; letter++) {
            SCOPED_FREE char *format =
                text_format("%%%s%s%c", flags[i % COUNT_OF(flags)],
                            amounts[i / COUNT_OF(flags) % COUNT_OF(amounts)], *letter);
            bool is_integer = strchr("diuxXo", *letter);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
            SCOPED_FREE char *expected =
                is_integer ? text_format(format, number) : text_format(format, real);
#pragma GCC diagnostic pop
            assert_format(format, is_integer ? LIST(INT(number)) : LIST(REAL(real)), expected);
        }
    }
    assert_format("%.1f%% done", LIST(INT(-2)), "-2.0% done");
}

TEST(additions_keep_formats_and_terminals_safe)
{
    assert_format("%n %*d %1$s 100% done", NULL, "%n %*d %1$s 100% done");
    conversion_list kinds = {0};
    SCOPED_FREE char *wide = format_check("%99999999999999999999d", &kinds);
    SCOPED_FREE char *precise = format_check("%.4097f", &kinds);
    assert_true(wide && precise && !kinds.count);
    struct buffer out = {0};
    format_apply(&out, "\033%s%c", LIST(STRING("\033[2J\t\r\n"), INT(7)), true);
    assert_printed(&out, "\033\\x1b[2J\t\\r\n\\x07");
}

TEST(values)
{
    assert_value(LIST(UINT(-1)), "18446744073709551615\n", LINE("value", "18446744073709551615"));
    assert_value(LIST({SHOWN_TUPLE, MEMBERS(INT(1), POINTER(16))}), "(1, 16)\n",
                 LINE("value", "[1,16]"));
    assert_value(LIST({SHOWN_TUPLE, MEMBERS(INT(1), TEXT(SHOWN_BUFFER, "a\n"))}), "(1, a\\x0a)\n",
                 LINE("value", "[1,\"a\\\\x0a\"]"));
    assert_value(LIST({SHOWN_ARRAY, MEMBERS(INT(1), INT(-2), INT(3))}), "[1,-2,3]\n",
                 LINE("value", "[1,-2,3]"));
    assert_value(LIST(STRING("a\"\\\n\t\r\1\x7f\b")), "a\"\\\n\t\r\1\x7f\b\n",
                 LINE("value", "\"a\\\"\\\\\\n\\t\\r\\u0001\x7f\\u0008\""));
}

TEST(additions_to_values_are_valid_json)
{
    assert_value(LIST(STRING("é\xff")), "é\xff\n", LINE("value", "\"é\\udcff\""));
    assert_value(LIST({SHOWN_TUPLE, MEMBERS(REAL(0.1), REAL(NAN), REAL(-INFINITY))}),
                 "(0.1, nan, -inf)\n", LINE("value", "[0.1,\"nan\",\"-inf\"]"));
    assert_map(SHEET("@", .kind = MAP_STATS, ROWS({.value = REAL(-3), .count = 2})),
               "@: count 2, average -1.5, total -3.0\n\n",
               LINE("stats", "{\"@\": {\"count\": 2, \"average\": -1.5, \"total\": -3.0}}"));
}

TEST(structs_and_stacks_differ_in_keys)
{
    const struct shown inner = {
        SHOWN_STRUCT,
        MEMBERS({SHOWN_SIGNED, "x", .number = 5}, {SHOWN_STRING, "s", .text = "in", .length = 2})};
    assert_map(SHEET("@c", ROWS({.value = inner})), "@c: { .x = 5, .s = in }\n",
               LINE("map", "{\"@c\": { \"x\": 5, \"s\": \"in\" }}"));
    assert_map(SHEET("@b", .key_count = 1, ROWS({&inner, .value = INT(1)})),
               "@b[{.x=5,.s=in}]: 1\n", LINE("map", "{\"@b\": {\"{.x=5,.s=in}\": 1}}"));

    const struct shown stack = {SHOWN_STACK, MEMBERS(TEXT(SHOWN_NAME, "0x401106"))};
    assert_map(SHEET("@v", .key_count = 1,
                     ROWS({LIST(INT(216)), .value = stack}, {LIST(INT(75)), .value = stack})),
               "@v[75]: \n        0x401106\n@v[216]: \n        0x401106\n\n", NULL);
    assert_map(SHEET("@h", .kind = MAP_HIST, .key_count = 1, ROWS({&stack, .count = 1, .bar = 2})),
               "@h[\n    0x401106\n]: \n[1]                    1" FULL "\n", NULL);
    struct shown frame = TEXT(SHOWN_NAME, "f+0 (/bin/p)");
    frame.number = 0x401106;
    assert_format("%s", LIST({SHOWN_STACK, .members = &frame, .count = 1, .is_perf_style = true}),
                  "\n\t401106 f+0 (/bin/p)\n");
}

TEST(maps_are_in_the_order_of_their_numbers_or_else_their_keys)
{
    struct map_sheet *sheet =
        SHEET("@a", .key_count = 1,
              ROWS({LIST(INT(2)), .value = INT(25)}, {LIST(INT(3)), .value = INT(-37)},
                   {LIST(INT(1)), .value = INT(10)}));
    sheet->divisor = 10;
    assert_map(sheet, "@a[3]: -3\n@a[1]: 1\n@a[2]: 2\n",
               LINE("map", "{\"@a\": {\"3\": -3, \"1\": 1, \"2\": 2}}"));
    sheet->divisor = 0;
    sheet->top = 2;
    assert_map(sheet, "@a[1]: 10\n@a[2]: 25\n", NULL);
    assert_map(SHEET("@i", .key_count = 3,
                     ROWS({LIST(STRING("b"), INT(2), INT(3)), .value = STRING("a")},
                          {LIST(STRING("a\""), INT(2), INT(-3)), .value = STRING("z")})),
               "@i[a\", 2, -3]: z\n@i[b, 2, 3]: a\n",
               LINE("map", "{\"@i\": {\"a\\\",2,-3\": \"z\", \"b,2,3\": \"a\"}}"));
    assert_map(SHEET("@j", .key_count = 1, ROWS({LIST(POINTER(4096)), .value = INT(1)})),
               "@j[0x1000]: 1\n", NULL);
}

/* The keys agree for every length up to one that is beyond all rounds of ranks. */
TEST(additions_order_ties_by_key)
{
    enum {
        COUNT = 600
    };
    static char letters[COUNT];
    static struct shown keys[COUNT];
    static struct map_row rows[COUNT];
    memset(letters, 'a', COUNT);
    SCOPED_BUFFER expected = {0};
    for (size_t i = 0; i < COUNT; i++) {
        keys[i] = (struct shown){SHOWN_STRING, .text = letters, .length = i * 7 % COUNT};
        rows[i] = (struct map_row){&keys[i], .value = INT(1)};
        buffer_format(&expected, "@[%.*s]: 1\n", (int)i, letters);
    }
    assert_map(SHEET("@", .key_count = 1, .rows = rows, .row_count = COUNT),
               buffer_string(&expected), NULL);
}

TEST(averages)
{
    assert_map(SHEET("@st", .kind = MAP_STATS, ROWS({.value = INT(-7), .count = 2})),
               "@st: count 2, average -3, total -7\n\n",
               LINE("stats", "{\"@st\": {\"count\": 2, \"average\": -3, \"total\": -7}}"));
    assert_map(SHEET("@v", .kind = MAP_AVG, .key_count = 1, .top = 1, .divisor = 10,
                     ROWS({LIST(INT(2)), .value = INT(255), .count = 1},
                          {LIST(INT(1)), .value = INT(100), .count = 1})),
               "@v[2]: 25\n\n", LINE("stats", "{\"@v\": {\"2\": 25}}"));
}

TEST(maps_that_are_empty_or_zero)
{
    assert_map(SHEET("@", .kind = MAP_SUM), "\n", "");
    assert_map(SHEET("@", .kind = MAP_HIST), "\n", "");
    assert_map(SHEET("@", .kind = MAP_AVG), "\n\n", "");
    assert_map(SHEET("@h", .kind = MAP_STATS, ROWS({.value = INT(0)})),
               "@h: count 0, average 0, total 0\n\n", NULL);
    assert_map(SHEET("@j", .kind = MAP_HIST, .key_count = 1, ROWS({LIST(INT(1)), .bar = 2})),
               "@j[1]: \n\n", LINE("hist", "{\"@j\": {\"1\": []}}"));
}

TEST(hist)
{
    assert_map(SHEET("@h", .kind = MAP_HIST,
                     ROWS({.count = 1, .bar = 4}, {.count = 1, .bar = 0}, {.count = 3, .bar = 1})),
               "@h: \n"
               "(..., 0)               1" THIRD "[0]                    3" FULL
               "[1]                    0" EMPTY "[2, 4)                 0" EMPTY
               "[4, 8)                 1" THIRD "\n",
               LINE("hist", "{\"@h\": [{\"max\": -1, \"count\": 1}, "
                            "{\"min\": 0, \"max\": 0, \"count\": 3}, "
                            "{\"min\": 1, \"max\": 1, \"count\": 0}, "
                            "{\"min\": 2, \"max\": 3, \"count\": 0}, "
                            "{\"min\": 4, \"max\": 7, \"count\": 1}]}"));
    assert_map(SHEET("@k", .kind = MAP_HIST, .key_count = 2,
                     ROWS({LIST(INT(1), STRING("a")), .count = 1, .bar = 12},
                          {LIST(INT(2), STRING("b")), .count = 1, .bar = 22},
                          {LIST(INT(1), STRING("a")), .count = 1, .bar = 11})),
               "@k[2, b]: \n[1M, 2M)               1" FULL "\n"
               "@k[1, a]: \n[512, 1K)              1" FULL "[1K, 2K)               1" FULL "\n",
               NULL);
}

TEST(additions_to_hist)
{
    assert_map(
        SHEET("@", .kind = MAP_HIST, ROWS({.count = 1, .bar = (uint32_t)hist_bar(UINT64_MAX, 0)})),
        "@: \n[8E, 16E)              1" FULL "\n",
        LINE("hist", "{\"@\": [{\"min\": 9223372036854775808, "
                     "\"max\": 18446744073709551615, \"count\": 1}]}"));
    assert_map(SHEET("@", .kind = MAP_HIST, .bars = {.bits = 2},
                     ROWS({.count = 1, .bar = 8}, {.count = 1, .bar = 9})),
               "@: \n[7]                    1" FULL "[8, 10)                1" FULL "\n", NULL);
    assert_map(SHEET("@", .kind = MAP_HIST, .bars = {.bits = 2},
                     ROWS({.count = 1, .bar = (uint32_t)hist_bar(4095, 2)})),
               "@: \n[3584, 4K)             1" FULL "\n", NULL);
}

TEST(lhist)
{
    assert_map(SHEET("@l", .kind = MAP_LHIST, .bars = {.max = 30, .step = 10},
                     ROWS({.count = 1}, {.count = 1, .bar = 4})),
               "@l: \n"
               "(..., 0)               1" FULL "[0, 10)                0" EMPTY
               "[10, 20)               0" EMPTY "[20, 30)               0" EMPTY
               "[30, ...)              1" FULL "\n",
               LINE("hist", "{\"@l\": [{\"max\": -1, \"count\": 1}, "
                            "{\"min\": 0, \"max\": 9, \"count\": 0}, "
                            "{\"min\": 10, \"max\": 19, \"count\": 0}, "
                            "{\"min\": 20, \"max\": 29, \"count\": 0}, "
                            "{\"min\": 30, \"count\": 1}]}"));
    assert_map(SHEET("@o", .kind = MAP_LHIST, .bars = {.max = 2097152, .step = 524288},
                     ROWS({.count = 1, .bar = 3})),
               "@o: \n[1M, 1536K)            1" FULL "\n", NULL);
    assert_map(SHEET("@u", .kind = MAP_LHIST, .bars = {.max = 2000000, .step = 10000},
                     ROWS({.count = 1, .bar = 101})),
               "@u: \n[1000000, 1010000)       1" FULL "\n", NULL);
}

TEST(messages)
{
    for (int is_json = 0; is_json < 2; is_json++) {
        struct script_lines lines = {.is_json = is_json};
        lines_attached(&lines, 2);
        lines_message(&lines, "printf", "a\n", 2);
        lines_message(&lines, "join", "./p a b\n", is_json ? 7 : 8);
        lines_lost(&lines, 1);
        lines_ending(&lines);
        const char *json = LINE("attached_probes", "{\"probes\": 2}") LINE("printf", "\"a\\n\"")
            LINE("join", "\"./p a b\"") LINE("lost_events", "{\"events\": 1}") "\n\n";
        assert_printed(&lines.out,
                       is_json ? json : "Attaching 2 probes...\na\n./p a b\nLost 1 events\n\n\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_cut_to_the_size_that_the_format_names),
        cmocka_unit_test(widths_and_precisions),
        cmocka_unit_test(buffers_and_percent_signs),
        cmocka_unit_test(additions_to_formats_are_as_in_c),
        cmocka_unit_test(additions_keep_formats_and_terminals_safe),
        cmocka_unit_test(values),
        cmocka_unit_test(additions_to_values_are_valid_json),
        cmocka_unit_test(structs_and_stacks_differ_in_keys),
        cmocka_unit_test(maps_are_in_the_order_of_their_numbers_or_else_their_keys),
        cmocka_unit_test(additions_order_ties_by_key),
        cmocka_unit_test(averages),
        cmocka_unit_test(maps_that_are_empty_or_zero),
        cmocka_unit_test(hist),
        cmocka_unit_test(additions_to_hist),
        cmocka_unit_test(lhist),
        cmocka_unit_test(messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

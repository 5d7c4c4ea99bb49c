#include "unit.h"

#include "base/json.h"
#include "base/units.h"
#include "output/fields.h"
#include "output/table.h"
#include "scripted_stream.h"

#include <math.h>
#include <sonde/report.h>
#include <sonde/trace.h>

struct capture {
    FILE *file;
    char *text;
    size_t size;
};

static void capture_begin(struct capture *capture)
{
    capture->file = open_memstream(&capture->text, &capture->size);
}

static char *capture_end(struct capture *capture)
{
    assert_int_equal(fclose(capture->file), 0);
    return capture->text;
}

/* These close the script. */
static char *trace_of(struct script *script, struct sonde_trace_options options)
{
    struct capture capture;
    capture_begin(&capture);
    options.size = sizeof options;
    assert_no_error(sonde_trace(&script->stream, &options, capture.file));
    sonde_stream_close(&script->stream);
    return capture_end(&capture);
}

static char *report_of(struct script *script, struct sonde_report_options options)
{
    struct capture capture;
    capture_begin(&capture);
    options.size = sizeof options;
    assert_no_error(sonde_report(&script->stream, &options, capture.file));
    sonde_stream_close(&script->stream);
    return capture_end(&capture);
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in:\n%s", part, text);
}

static void assert_value(struct buffer *payload, const char *json, const char *text)
{
    SCOPED_BUFFER out = {0};
    value_as_json(&out, NULL, (struct cursor[]){cursor_over(payload->data, payload->size)});
    assert_string_equal(buffer_string(&out), json);
    out.size = 0;
    value_as_text(&out, (struct cursor[]){cursor_over(payload->data, payload->size)});
    assert_string_equal(buffer_string(&out), text);
    payload->size = 0;
}

TEST(strings_are_valid_json_and_cannot_steer_a_terminal)
{
    static const char *const cases[][3] = {
        {"é\"\\\n", "\"é\\\"\\\\\\n\"", "\"é\\\"\\\\\\n\""},
        {"\033[2J\x7f", "\"\\u001b[2J\\u007f\"", "\"\\x1b[2J\\x7f\""},
        {"\xc2\x9b", "\"\\u009b\"", "\"\\xc2\\x9b\""},
        {"\xff\xc3", "\"\\udcff\\udcc3\"", "\"\\xff\\xc3\""},
        {"\xc0\x80", "\"\\udcc0\\udc80\"", "\"\\xc0\\x80\""},
        {"\xed\xa0\x80", "\"\\udced\\udca0\\udc80\"", "\"\\xed\\xa0\\x80\""},
    };
    SCOPED_BUFFER payload = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        value_write_text(&payload, VALUE_STRING, cases[i][0], strlen(cases[i][0]));
        assert_value(&payload, cases[i][1], cases[i][2]);
    }
}

TEST(each_kind_of_value_has_its_json_and_its_text)
{
    static const struct {
        struct value value;
        const char *json, *text;
    } cases[] = {
        {{.kind = VALUE_NULL}, "null", "NULL"},
        {{.kind = VALUE_UNSIGNED, .number = UINT64_MAX}, "18446744073709551615", NULL},
        {{.kind = VALUE_SIGNED, .number = 1ULL << 63}, "-9223372036854775808", NULL},
        {{.kind = VALUE_HEX, .number = 0x1a2b}, "\"0x1a2b\"", "0x1a2b"},
        {{.kind = VALUE_BOOL, .number = 1}, "true", NULL},
        {{.kind = VALUE_CHAR, .number = 'a'}, "97", "'a'"},
        {{.kind = VALUE_DOUBLE, .real = 0.1}, "0.1", NULL},
        {{.kind = VALUE_DOUBLE, .real = 3}, "3.0", NULL},
        {{.kind = VALUE_FLOAT, .real = 0.1F}, "0.1", NULL},
        {{.kind = VALUE_DOUBLE, .real = -INFINITY}, "\"-inf\"", "-inf"},
        {{.kind = VALUE_CUT_STRING, .text = "ab", .length = 2}, "\"ab…\"", "\"ab\"…"},
        {{.kind = VALUE_NAME, .text = "RED", .length = 3}, "\"RED\"", "RED"},
        {{.kind = VALUE_DIGITS, .text = "-12", .length = 3}, "-12", NULL},
        {{.kind = VALUE_DIGITS, .text = "1}", .length = 2}, "\"1}\"", "1}"},
        {{.kind = VALUE_UNAVAILABLE, .number = 1}, "{\"unavailable\":\"fault\"}", "<fault>"},
    };
    SCOPED_BUFFER payload = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        value_write(&payload, &cases[i].value);
        assert_value(&payload, cases[i].json, cases[i].text ? cases[i].text : cases[i].json);
    }
    value_write_number(&payload, VALUE_STRUCT, 1);
    value_write_text(&payload, VALUE_STRING, "a", 1);
    value_write_number(&payload, VALUE_ARRAY, 2);
    value_write_number(&payload, VALUE_BOOL, 0);
    value_write_number(&payload, VALUE_SIGNED, 2);
    assert_value(&payload, "{\"a\":[false,2]}", "{a=[false, 2]}");
}

TEST(numbers_and_widths_are_as_people_read_them)
{
    assert_string_equal(units_time(0).text, "0 ns");
    assert_string_equal(units_rounded(0.05).text, "0.05");
    assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(units_time(999).text, "999 ns");
    assert_string_equal(units_time(1234).text, "1.23 us");
    assert_string_equal(units_time(9996).text, "10.0 us");
    assert_string_equal(units_time(999600).text, "1.00 ms");
    assert_string_equal(units_time(4000000000000).text, "4000 s");
    assert_int_equal(text_width("a←日"), 4);
    assert_string_equal(units_bytes(1536).text, "1.50 KiB");
    assert_string_equal(units_count(1234567).text, "1,234,567");
}

TEST(a_table_cuts_names_to_fit_a_terminal_and_leaves_empty_columns_out)
{
    struct capture capture;
    capture_begin(&capture);
    struct printer printer = {.file = capture.file, .columns = 20, .is_terminal = true};
    struct table table = {.printer = &printer};
    table_column(&table, "N", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Empty", COLUMN_TEXT, STYLE_PLAIN);
    table_column(&table, "Name", COLUMN_TEXT, STYLE_PLAIN);
    const char *const cells[] = {"1,000", NULL, "a::very::long::name", "2", NULL, "\033"};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        table_cell(&table, cells[i]);
    table_finish(&table);
    assert_no_error(printer_finish(&printer));
    SCOPED_FREE char *text = capture_end(&capture);
    assert_string_equal(text, "    N  Name\n"
                              "1,000  a::ve…g::name\n"
                              "    2  \\x1b\n");
}

static void add_call_event(struct script *script, uint32_t context, uint32_t point, uint64_t us,
                           uint64_t since_us, int n, int result)
{
    bool is_exit = us != since_us;
    script_add(script, is_exit ? EVENT_EXIT : EVENT_ENTER, context, point, us * 1000,
               (us - since_us) * 1000);
    SCOPED_BUFFER payload = {0};
    value_write_number(&payload, VALUE_SIGNED, (uint64_t)n);
    if (is_exit)
        value_write_number(&payload, VALUE_SIGNED, (uint64_t)result);
    script_set_payload(script, &payload);
}

static struct script *two_threads(void)
{
    struct script *script = script_new();
    uint32_t outer = script_function(script, "outer"), inner = script_function(script, "inner");
    uint32_t a = script->thread, b = catalog_add_context(script->stream.catalog, 10, 11, 0, 0, "b");
    add_call_event(script, a, outer, 1, 1, 5, 0);
    add_call_event(script, a, inner, 2, 2, 6, 0);
    add_call_event(script, a, inner, 3, 2, 6, -1);
    add_call_event(script, b, inner, 4, 4, 7, 0);
    add_call_event(script, a, inner, 5, 5, 8, 0);
    add_call_event(script, a, inner, 7, 5, 8, -1);
    add_call_event(script, b, inner, 24, 4, 7, 1);
    add_call_event(script, a, outer, 31, 1, 5, 0);
    VECTOR_LAST(&script->events)->flags = EVENT_UNWOUND;
    return script;
}

TEST(a_trace_indents_calls_and_joins_the_ends_of_a_leaf)
{
    SCOPED_FREE char *text = trace_of(two_threads(), (struct sonde_trace_options){0});
    assert_string_equal(text, "app 10 1000.000001:           outer(n=5) {\n"
                              "app 10 1000.000002:  1.00 us    inner(n=6) = -1\n"
                              "b   11 1000.000004:           inner(n=7) {\n"
                              "app 10 1000.000005:  2.00 us    inner(n=8) = -1\n"
                              "b   11 1000.000024:  20.0 us  } inner = 1\n"
                              "app 10 1000.000031:  30.0 us  } outer = 0 [unwound]\n");
}

TEST(short_calls_are_left_out_and_the_rest_stay_in_order)
{
    SCOPED_FREE char *text =
        trace_of(two_threads(), (struct sonde_trace_options){.min_duration_ns = 20000});
    assert_string_equal(text, "app 10 1000.000001:           outer(n=5) {\n"
                              "b   11 1000.000004:  20.0 us  inner(n=7) = 1\n"
                              "app 10 1000.000031:  30.0 us  } outer = 0 [unwound]\n");
}

TEST(calls_are_grouped_by_a_result_with_sums_and_histograms_of_an_argument)
{
    SCOPED_FREE char *text = report_of(two_threads(), (struct sonde_report_options){
                                                          .by = (const char *[]){"retval", NULL},
                                                          .sums = (const char *[]){"n", NULL},
                                                          .histogram = "n",
                                                          .json = true,
                                                      });
    assert_contains(text, "\"key\":{\"retval\":-1},\"count\":2,\"total_ns\":3000,");
    assert_contains(text, "\"sum\":{\"n\":14},\"hist\":[{\"low\":4,\"high\":8,\"count\":1},"
                          "{\"low\":8,\"high\":16,\"count\":1}]");
}

static struct script *three_counters(void)
{
    struct script *script = script_new();
    struct catalog *catalog = script->stream.catalog;
    const char *const names[] = {"cycles", "instructions", "branches"};
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        struct event_type type = {.name = names[i], .role = ROLE_COUNTER};
        uint32_t point =
            catalog_add_point(catalog, &(struct point){.type = catalog_add_type(catalog, &type)});
        VECTOR_PUSH(&script->totals, (struct total){point, i < 2 ? 1000 : 0, 100, 50 - 25 * i});
    }
    return script;
}

TEST(a_multiplexed_counter_is_scaled_and_one_that_never_ran_is_not_zero)
{
    SCOPED_FREE char *text = report_of(three_counters(), (struct sonde_report_options){0});
    assert_contains(text, "2,000  cycles        scaled from 50.0% of the time\n");
    assert_contains(text, "4,000  instructions  2.00 a cycle, scaled from 25.0% of the time\n");
    assert_contains(text, "not counted  branches");
    SCOPED_FREE char *json =
        report_of(three_counters(), (struct sonde_report_options){.json = true, .all = true});
    assert_contains(json, "\"event\":\"cycles\",\"count\":2000,\"raw_count\":1000,");
    assert_contains(json, "{\"type\":\"skipped\",\"event\":\"branches\"");
    assert_null(strstr(json, "\"count\":0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_valid_json_and_cannot_steer_a_terminal),
        cmocka_unit_test(each_kind_of_value_has_its_json_and_its_text),
        cmocka_unit_test(numbers_and_widths_are_as_people_read_them),
        cmocka_unit_test(a_table_cuts_names_to_fit_a_terminal_and_leaves_empty_columns_out),
        cmocka_unit_test(a_trace_indents_calls_and_joins_the_ends_of_a_leaf),
        cmocka_unit_test(short_calls_are_left_out_and_the_rest_stay_in_order),
        cmocka_unit_test(calls_are_grouped_by_a_result_with_sums_and_histograms_of_an_argument),
        cmocka_unit_test(a_multiplexed_counter_is_scaled_and_one_that_never_ran_is_not_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

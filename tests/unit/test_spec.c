#include "unit.h"

#include "base/buffer.h"
#include "spec/probe.h"

static struct probe_list list;

static const struct probe *parse(const char *definition)
{
    assert_no_error(probe_list_add(&list, definition, NULL));
    return *VECTOR_LAST(&list.probes);
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

TEST(every_kind_of_point_is_told_apart)
{
    static const struct {
        const char *definition, *object, *function, *source;
        enum place_kind kind;
        enum trigger trigger;
        uint64_t number;
    } cases[] = {
        {"main", "-", "main", "-", PLACE_FUNCTION, TRIGGER_HIT, 0},
        {"*!*%call", "*", "*", "-", PLACE_FUNCTION, TRIGGER_CALL, 0},
        {"libstdc++!f@a.c%return", "libstdc++", "f", "a.c", PLACE_FUNCTION, TRIGGER_RETURN, 0},
        {"ns::T::f:12", "-", "ns::T::f", "-", PLACE_FUNCTION_LINE, TRIGGER_HIT, 12},
        {"f@a.c:0", "-", "f", "a.c", PLACE_FUNCTION_LINE, TRIGGER_HIT, 0},
        {"parse.c:285", "-", "-", "parse.c", PLACE_SOURCE_LINE, TRIGGER_HIT, 285},
        {"@Makefile:3", "-", "-", "Makefile", PLACE_SOURCE_LINE, TRIGGER_HIT, 3},
        {"c++/vector:*", "-", "-", "c++/vector", PLACE_EVERY_LINE, TRIGGER_HIT, 0},
        {"f+0x10", "-", "f", "-", PLACE_OFFSET, TRIGGER_HIT, 16},
        {"./a.out!0x1a2b", "./a.out", "-", "-", PLACE_ADDRESS, TRIGGER_HIT, 0x1a2b},
        {"libz.so.1[+0xd370]%call", "libz.so.1", "-", "-", PLACE_ADDRESS, TRIGGER_CALL, 0xd370},
        {"f;x!=*(", "-", "f", "-", PLACE_TEXT, TRIGGER_HIT, 0},
        {"sdt_python:gc__start", "-", "-", "-", PLACE_MARKER, TRIGGER_HIT, 0},
        {"\"operator*\"%call", "-", "operator*", "-", PLACE_FUNCTION, TRIGGER_CALL, 0},
        {"T::operator!=", "-", "T::operator!=", "-", PLACE_FUNCTION, TRIGGER_HIT, 0},
        {"T::operator<<%call", "-", "T::operator<<", "-", PLACE_FUNCTION, TRIGGER_CALL, 0},
        {"<A as B>::f x", "-", "<A as B>::f", "-", PLACE_FUNCTION, TRIGGER_HIT, 0},
        {"p:3 x", "-", "p", "-", PLACE_FUNCTION_LINE, TRIGGER_HIT, 3},
        {"r:done libc!read $rv", "libc", "read", "-", PLACE_FUNCTION, TRIGGER_RETURN, 0},
        {"p:g/e @src/read.c:285 a", "-", "-", "src/read.c", PLACE_SOURCE_LINE, TRIGGER_HIT, 285},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct probe *probe = parse(cases[i].definition);
        assert_string_equal(or_dash(probe->object.text), cases[i].object);
        assert_string_equal(or_dash(probe->place.function.text), cases[i].function);
        assert_string_equal(or_dash(probe->place.source.text), cases[i].source);
        assert_int_equal(probe->place.kind, cases[i].kind);
        assert_int_equal(probe->place.trigger, cases[i].trigger);
        assert_int_equal(probe->place.number, cases[i].number);
    }
}

TEST(both_spellings_name_an_event)
{
    const char *definitions[] = {"p:app/start main", "app:start=main"};
    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        const struct probe *probe = parse(definitions[i]);
        assert_string_equal(probe->group, "app");
        assert_string_equal(probe->event, "start");
    }
    assert_string_equal(parse("p:start=main")->group, "p");
}

TEST(arguments_are_split_and_named)
{
    const struct probe *probe =
        parse("f p->f n=a[i + 1..j]:x8 (struct s *)v s==\"a b\" $vars p->f:x8 v@a.c.x if a && !b");
    const char *names[] = {"p->f",  "n",       "(struct s *)v", "s==\"a b\"",
                           "$vars", "p->f:x8", "v@a.c.x"};
    assert_int_equal(probe->argument_count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(probe->arguments[i].name, names[i]);
    assert_int_equal(probe->arguments[1].expression->kind, EXPRESSION_SLICE);
    assert_string_equal(probe->arguments[2].expression->text, "struct s");
    assert_string_equal(probe->arguments[6].expression->operands[0]->source.text, "a.c");
    assert_int_equal(probe->condition->operation, OPERATION_AND);
}

TEST(operators_bind_as_in_c)
{
    const struct expression *top = parse("f if a + b * c % 2 == -8(%bp) & 1")->condition;
    assert_int_equal(top->operation, OPERATION_BIT_AND);
    const struct expression *equal = top->operands[0];
    assert_int_equal(equal->operands[0]->operands[1]->operation, OPERATION_REMAINDER);
    assert_int_equal(equal->operands[1]->kind, EXPRESSION_FETCH);
    assert_int_equal(equal->operands[1]->number, -8);
}

static void assert_refused(const char *definition, const char *ending)
{
    struct sonde_error *error = probe_list_add(&list, definition, NULL);
    assert_non_null(error);
    if (!strstr(sonde_error_message(error), ending))
        fail_msg("%s", sonde_error_message(error));
    sonde_error_free(error);
}

TEST(a_mistake_is_underlined)
{
    assert_refused("f%retrun", "\n    f%retrun\n     ^~~~~~~");
    assert_refused("f x:u31 y", "\n    f x:u31 y\n        ^~~\n");
    assert_refused("f a[1", "\n    f a[1\n       ^");
    assert_refused("f if", "\n    f if\n        ^");
    assert_refused("f a + b", "White space separates");
    assert_refused("f if a = 1", "write ==");
    assert_refused("a.c:0", "numbered from 1");
    assert_refused("", "expected a function");
}

TEST(nesting_is_limited)
{
    const char *pieces[] = {"(", "-", "a+", "a?a:"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        SCOPED_BUFFER text = {0};
        buffer_text(&text, "f if ");
        for (int count = 0; count < 1000; count++)
            buffer_text(&text, pieces[i]);
        assert_refused(buffer_string(&text), "nest at most");
    }
}

TEST(an_untidy_file_reads_like_a_clean_one)
{
    static const char text[] =
        "\xef\xbb\xbf# it's\r\n\r\n\tf\tx # why\r\n g if s==\" #\"\r\nh{c#0}";
    SCOPED_PROBE_LIST file = {0};
    assert_no_error(probe_list_add_lines(&file, text, sizeof text - 1, "probes"));
    assert_int_equal(file.probes.count, 3);
    assert_string_equal(file.probes.items[0]->text, "f\tx");
    assert_string_equal(file.probes.items[1]->origin, "probes:4");
    assert_string_equal(file.probes.items[1]->condition->operands[1]->text, " #");
    assert_string_equal(file.probes.items[2]->place.function.text, "h{c#0}");
}

TEST(objects_and_sources_match_as_people_write_them)
{
    assert_true(pattern_matches_object(&parse("libc!f")->object, "/lib/libc.so.6"));
    assert_true(pattern_matches_object(&parse("libc!f")->object, "/lib/libc-2.17.so"));
    assert_true(pattern_matches_object(&parse("libz.so.1!f")->object, "/lib/libz.so.1.2.13"));
    assert_false(pattern_matches_object(&parse("libc!f")->object, "/lib/libcap.so.2"));
    assert_false(pattern_matches_object(&parse("*lib*!f")->object, "/lib/program"));
    assert_true(pattern_matches_source(&parse("b/c.c:1")->place.source, "/a/b/c.c"));
    assert_false(pattern_matches_source(&parse("c.c:1")->place.source, "/a/bc.c"));
    assert_false(pattern_matches(&parse("\"a*\"")->place.function, "ab"));
    assert_true(pattern_matches(&parse("*::\"operator*\"")->place.function, "T::operator*"));
    assert_false(pattern_matches(&parse("*::\"operator*\"")->place.function, "T::operator+"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_point_is_told_apart),
        cmocka_unit_test(both_spellings_name_an_event),
        cmocka_unit_test(arguments_are_split_and_named),
        cmocka_unit_test(operators_bind_as_in_c),
        cmocka_unit_test(a_mistake_is_underlined),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(an_untidy_file_reads_like_a_clean_one),
        cmocka_unit_test(objects_and_sources_match_as_people_write_them),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    probe_list_free(&list);
    return failures;
}

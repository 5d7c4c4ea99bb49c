/* The syntax of scripts: clauses, attach points, the preprocessor and C's declarations. */
#include "unit.h"

#include "base/buffer.h"
#include "base/nearest.h"
#include "script/syntax/tree.h"

#include <inttypes.h>
#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#define SCOPED_TREE SCOPED(script_tree_free) struct script_tree

static struct sonde_error *parse(const char *text, struct script_tree *tree)
{
    struct script_source source = {
        .text = text, .size = strlen(text), .parameters = (const char *[]){"7", "./app", NULL}};
    return script_parse(&source, tree);
}

/* Writes a node as (LABEL CHILD...), or as its label alone if it has no children. */
static void show(const struct node *node, struct buffer *out)
{
    static const char *const signs[] = {
        "neg", "!",  "~", "deref", "addr", "*",  "/", "%", "+", "-",  "<<", ">>",
        "<",   "<=", ">", ">=",    "==",   "!=", "&", "^", "|", "&&", "||"};
    static const char *const labels[NODE_RETURN + 1] = {
        [NODE_STRING] = "'",         [NODE_PARAMETER] = "$",   [NODE_CALL] = "call:",
        [NODE_TUPLE] = "tuple",      [NODE_INDEX] = "[]",      [NODE_SIZEOF] = "sizeof",
        [NODE_OFFSETOF] = "offset:", [NODE_CONDITIONAL] = "?", [NODE_BLOCK] = "{}",
        [NODE_ASSIGN] = "=",         [NODE_LET] = "let",       [NODE_IF] = "if",
        [NODE_WHILE] = "while",      [NODE_UNROLL] = "unroll", [NODE_FOR_MAP] = "each",
        [NODE_FOR_RANGE] = "for",    [NODE_BREAK] = "break",   [NODE_CONTINUE] = "continue",
        [NODE_RETURN] = "return",
    };
    buffer_text(out, node->count ? "(" : "");
    if (node->kind == NODE_UNARY || node->kind == NODE_BINARY || node->is_compound)
        buffer_text(out, signs[node->operation]);
    else if (node->kind == NODE_STEP)
        buffer_format(out, "%s%s", node->is_postfix ? "post" : "pre", signs[node->operation]);
    else if (node->kind == NODE_INTEGER)
        buffer_format(out, "%" PRIu64, node->number);
    else if (node->kind == NODE_REAL)
        buffer_format(out, "%gf", node->real);
    else if (node->kind == NODE_MEMBER)
        buffer_text(out, node->is_arrow ? "->" : ".");
    buffer_text(out, labels[node->kind] ? labels[node->kind] : "");
    buffer_text(out, node->text ? node->text : "");
    if (node->type.text)
        buffer_format(out, "<%s%.*s>", node->type.text, (int)node->type.stars, "****");
    if (node->type.is_array)
        buffer_format(out, "[%" PRIu64 "]", node->type.count);
    for (uint32_t i = 0; i < node->count; i++) {
        buffer_byte(out, ' ');
        show(node->children[i], out);
    }
    buffer_text(out, node->count ? ")" : "");
}

static void assert_statements(const char *preamble, const char *body, const char *expected)
{
    SCOPED_FREE char *text = text_format("%s\nBEGIN { %s }", preamble, body);
    SCOPED_TREE tree = {0};
    SCOPED_BUFFER shown = {0};
    assert_no_error(parse(text, &tree));
    for (uint32_t i = 0; i < tree.clauses->body->count; i++) {
        buffer_text(&shown, i ? " " : "");
        show(tree.clauses->body->children[i], &shown);
    }
    assert_string_equal(buffer_string(&shown), expected);
}

static void assert_error_has(struct sonde_error *error, const char *part)
{
    const char *message = error ? sonde_error_message(error) : "no error";
    if (!strstr(message, part))
        fail_msg("expected \"%s\" in: %s", part, message);
    sonde_error_free(error);
}

static void assert_refused(const char *text, const char *part)
{
    SCOPED_TREE tree = {0};
    assert_error_has(parse(text, &tree), part);
}

TEST(expressions_and_statements_have_their_shapes)
{
    static const char *const cases[][2] = {
        {"1 | 2 & 3 ^ 4 == 5 << 1", "(| 1 (^ (& 2 3) (== 4 (<< 5 1))))"},
        {"1 - 2 - 3 * -4 || !a && ~b", "(|| (- (- 1 2) (* 3 (neg 4))) (&& (! a) (~ b)))"},
        {"1?2:3?4:5", "(? 1 2 (? 3 4 5))"},
        {"1e6; 1_000; 0x1e+1; 010; 7ULL; 'a'", "1000000 1000 (+ 30 1) 8 7 97"},
        {"1.5; 2.5e3; 1e-2; 5ms; 1.5us; 2m", "1.5f 2500f 0.01f 5000000 1500 120000000000"},
        {"18446744073709551615", "18446744073709551615"},
        {"\"a\\t\\x41\\101\" \"\\\"\"", "'a\tAA\""},
        {"$1; $3; $#; @; @m[1, 2][3]", "$7 $ 2 @ ([] (@m 1 2) 3)"},
        {"$t.0.1; *args->a.if; &ns::v", "(.1 (.0 $t)) (deref (.if (->a args))) (addr ns::v)"},
        {"f(); g(1, (2,), (3, 4), (5))", "call:f (call:g 1 (tuple 2) (tuple 3 4) 5)"},
        {"$a++; --@b; $a <<= 1;; @ = 2", "(post+ $a) (pre- @b) (<<= $a 1) (= @ 2)"},
        {"(int8)1 + 2; (uint64)-1", "(+ (<int8> 1) 2) (<uint64> (neg 1))"},
        {"(const struct a *)x; (b **)x; (c)x", "(<struct a*> x) (<b**> x) (<c> x)"},
        {"(unsigned long)*p; (off_t)-1", "(<unsigned long> (deref p)) (<off_t> (neg 1))"},
        {"(pid) * 2; (n) - 1; (a * b); (v[2])", "(* pid 2) (- n 1) (* a b) ([] v 2)"},
        {"(int8[4])x; (uint8[])x", "(<int8>[4] x) (<uint8>[0] x)"},
        {"sizeof(int); sizeof(x); sizeof(x *)", "sizeof<int> (sizeof x) sizeof<x*>"},
        {"offsetof(struct a, b.c); offsetof(*p, d)", "offset:b.c<struct a> (offset:d (deref p))"},
        {"let $a; let $b: uint8 = 1", "let$a (let$b<uint8> 1)"},
        {"if (a) {} else if b { 1 } else { 2 } 3", "(if a {} ({} (if b ({} 1) ({} 2)))) 3"},
        {"while (1) { break } unroll(2) { return; }",
         "(while 1 ({} break)) (unroll 2 ({} return))"},
        {"for ($k : @m) {} for $i : 0..$n { continue }",
         "(each$k @m {}) (for$i 0 $n ({} continue))"},
        {"1 /* a */ + // b\n 2", "(+ 1 2)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_statements("", cases[i][0], cases[i][1]);
}

TEST(clauses_have_points_predicates_and_settings)
{
    SCOPED_TREE tree = {0};
    SCOPED_BUFFER shown = {0};
    assert_no_error(parse("\xef\xbb\xbf#!/usr/bin/env sonde\r\n#define HALF(x) \\\r\n x / 2\r\n"
                          "config = { BPFTRACE_MAX_STRLEN = 64; stack_mode = perf }\r\n"
                          "let @m = hash(10);\r\n"
                          "begin,\r\n#if 0\r\nkprobe:f,\r\n#endif\r\n i:s:1/HALF(pid)/{} END{}",
                          &tree));
    assert_int_equal(tree.clause_count, 2);
    assert_int_equal(tree.clauses[0].point_count, 2);
    show(tree.clauses[0].predicate, &shown);
    assert_string_equal(buffer_string(&shown), "(/ pid 2)");
    struct span span = tree.clauses[0].predicate->span;
    assert_int_equal(span.length, strlen("HALF(pid)"));
    assert_memory_equal(tree.text + span.start, "HALF(pid)", span.length);
    assert_null(tree.clauses[1].predicate);
    assert_int_equal(tree.setting_count, 2);
    assert_string_equal(tree.settings[0].name, "max_strlen");
    assert_string_equal(tree.settings[1].value->text, "perf");
}

TEST(attach_points_are_taken_apart)
{
    static const char *const cases[][2] = {
        {"end", "END"},
        {"u:/lib/*:ma*", "uprobe:/lib/*:ma* object=/lib/* function=ma*"},
        {"uprobe:$2:f+$1", "uprobe:./app:f+7 object=./app function=f offset=7"},
        {"ur:a:0x10", "uretprobe:a:0x10 object=a address=16"},
        {"u::\"operator+(a, b)\"", "uprobe::operator+(a, b) function=operator+(a, b)"},
        {"u:libstdc++:cpp:n::f", "uprobe:libstdc++:cpp:n::f object=libstdc++ function=n::f"},
        {"u:a:net/http.(*T).Get", "uprobe:a:net/http.(*T).Get object=a function=net/http.(*T).Get"},
        {"u:a@src/b.c:12", "uprobe:a@src/b.c:12 object=a file=src/b.c line=12"},
        {"u:LIB:f", "uprobe:libc:f object=libc function=f"},
        {"U:*:p:n", "usdt:*:p:n object=* provider=p function=n"},
        {"usdt::n", "usdt::n function=n"},
        {"i:ms:$1", "interval:ms:7 period_ns=7000000"},
        {"p:hz:100", "profile:hz:100 period_ns=10000000"},
        {"interval:1s", "interval:1s period_ns=1000000000"},
        {"at:\"f:1 if s == \\\"a\\\"\"", "at:f:1 if s == \"a\" definition=f:1 if s == \"a\""},
        {"event:\"heap\"", "event:heap definition=heap"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *text = text_format("#define LIB \"libc\"\n%s{}", cases[i][0]);
        SCOPED_TREE tree = {0};
        SCOPED_BUFFER shown = {0};
        assert_no_error(parse(text, &tree));
        const struct attach_point *point = tree.clauses->points;
        buffer_text(&shown, point->name);
#define SHOW(member, format) \
    (point->member ? buffer_format(&shown, " " #member "=%" format, point->member) : (void)0)
        SHOW(object, "s");
        SHOW(provider, "s");
        SHOW(function, "s");
        SHOW(file, "s");
        SHOW(definition, "s");
        SHOW(offset, PRIu64);
        SHOW(address, PRIu64);
        SHOW(line, PRIu64);
        SHOW(period_ns, PRIu64);
        assert_string_equal(buffer_string(&shown), cases[i][1]);
    }
}

TEST(macros_expand_as_in_c)
{
    static const char *const cases[][3] = {
        {"#define X 1 + 2", "X * 3", "(+ 1 (* 2 3))"},
        {"#define a b\n#define b a + a", "a", "(+ a a)"},
        {"#define F(x) G(x)\n#define G(x) #x\n#define N 4", "F(N); G(N + \"a\"); F",
         "'4 'N + \"a\" F"},
        {"#define J(a, b, c) a##b##c", "J(1, 2, 3); J(, x, ); J(@, , m)", "123 x @m"},
        {"#define P(f, ...) p(f, ##__VA_ARGS__)", "P(1); P(1, 2, 3)", "(call:p 1) (call:p 1 2 3)"},
        {"#define f(a) a * g\n#define g(a) f(a)", "f(2)(9)", "(* (* 2 9) g)"},
        {"#define X 1\n#undef X", "X", "X"},
        {"#if defined X || -1 < 0u\n#error it's not\n#elif 0 && 1 / 0\n#else\n#define X 3\n#endif",
         "X", "3"},
        {"#if 0\n#if (\n#else\n#define X\n#endif\n#endif", "X", "X"},
        {"#if __has_include(<stddef.h>) && !__has_include(\"no\")\n#define X 1\n#endif", "X", "1"},
        {"#define pid 5\n#define count 3", "pid; count; count()", "pid 3 call:count"},
        {"#include <stdio.h>\n#include <errno.h>\n#include <sys/stat.h>",
         "stdin; errno; args.errno; ENOENT; s.st_mtime",
         "stdin errno (.errno args) 2 (.tv_sec (.st_mtim s))"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_statements(cases[i][0], cases[i][1], cases[i][2]);
}

static const struct member *member_of(const struct script_tree *tree, const char *type_name,
                                      const char *name)
{
    const struct type *type = script_find_type(tree, type_name);
    assert_non_null(type);
    for (size_t i = 0; i < type->member_count; i++)
        if (type->members[i].name && strcmp(type->members[i].name, name) == 0)
            return &type->members[i];
    fail_msg("%s has no %s", type_name, name);
    return NULL;
}

/* Holds a type of the tree to the one of that name that this test was compiled with. */
#define assert_layout(tree, type, member)                                                          \
    do {                                                                                           \
        assert_int_equal(member_of(tree, #type, #member)->bit_offset, 8 * offsetof(type, member)); \
        assert_int_equal(script_find_type(tree, #type)->size, sizeof(type));                       \
    } while (0)

#define BOTH_COMPILED_AND_SPELT(name, ...) \
    __VA_ARGS__                            \
    static const char name[] = #__VA_ARGS__;

// clang-format off
BOTH_COMPILED_AND_SPELT(declarations,
    enum colour { RED = -2, GREEN, BLUE = sizeof(long) << 2 };
    enum __attribute__((packed)) small { SMALL = 200 };
    typedef struct later later_t;
    struct bits { char a; int b : 20, c : 20; short : 0; char d; long : 3; enum small e; };
    struct later { later_t *next; struct never *other; union { char c; double d; }; short rest[]; };
    struct __attribute__((packed)) tight { char a; long b; int c : 31; char d; };
    struct wide { char a; int b __attribute__((aligned(32))); _Alignas(long) char c; };
    typedef struct {
        char name[BLUE + 1];
        unsigned char text[1];
        uint8_t bytes[2][3];
        int (*calls[3])(int, char *), (*row)[5];
        long double last;
    } mixed_t;
)
// clang-format on

#pragma pack(push, 2)
BOTH_COMPILED_AND_SPELT(
    packed_by_pragma, struct pair {
        char a;
        long b;
    };)
#pragma pack(pop)

TEST(declarations_are_laid_out_as_the_compiler_does)
{
    SCOPED_FREE char *text =
        text_format("#pragma pack(push, 2)\n%s\n#pragma pack(pop)\n%s\nBEGIN {}", packed_by_pragma,
                    declarations);
    SCOPED_TREE tree = {0};
    assert_no_error(parse(text, &tree));
    assert_layout(&tree, struct pair, b);
    assert_layout(&tree, struct bits, d);
    assert_layout(&tree, struct bits, e);
    assert_layout(&tree, later_t, rest);
    assert_layout(&tree, struct tight, d);
    assert_layout(&tree, struct wide, c);
    assert_layout(&tree, mixed_t, row);
    assert_layout(&tree, mixed_t, last);
    assert_int_equal(member_of(&tree, "struct bits", "c")->bit_offset, 32);
    assert_int_equal(member_of(&tree, "struct bits", "c")->bit_size, 20);
    assert_true(member_of(&tree, "mixed_t", "name")->type->target->is_char);
    assert_true(member_of(&tree, "mixed_t", "text")->type->target->is_text);
    assert_string_equal(member_of(&tree, "mixed_t", "bytes")->type->name, "uint8_t[2][3]");
    assert_false(member_of(&tree, "later_t", "next")->type->target->is_incomplete);
    assert_true(member_of(&tree, "later_t", "other")->type->target->is_incomplete);
    assert_true(script_find_type(&tree, "enum colour")->is_signed);
    assert_null(script_find_type(&tree, "union later"));
    uint64_t value;
    assert_true(script_find_constant(&tree, "GREEN", &value));
    assert_int_equal(value, (uint64_t)GREEN);

    struct nearest nearest = {.wanted = "struct tihgt"};
    script_offer_names(&tree, true, &nearest);
    assert_error_has(nearest_hint(&nearest, error_new("no")), "mean: struct tight");
}

TEST(a_declaration_needs_no_semicolon)
{
    SCOPED_TREE tree = {0};
    assert_no_error(parse("#define EMPTY\nstruct a { int x } enum { A } typedef struct a b\n"
                          "BEGIN {} struct c { b x, y; } EMPTY u:a:f {}",
                          &tree));
    assert_int_equal(tree.clause_count, 2);
    assert_int_equal(script_find_type(&tree, "struct c")->size, 8);
}

TEST(the_systems_headers_are_understood)
{
    SCOPED_TREE tree = {0};
    assert_no_error(parse("#include <limits.h>\n#include <netdb.h>\n#include <pthread.h>\n"
                          "#include <signal.h>\n#include <sys/epoll.h>\n#include <sys/stat.h>\n"
                          "#include <stdlib.h>\nenum { MOST = INT_MAX - PATH_MAX }; BEGIN {}",
                          &tree));
    assert_layout(&tree, struct stat, st_mtim);
    assert_layout(&tree, struct addrinfo, ai_next);
    assert_layout(&tree, struct sockaddr_in, sin_zero);
    assert_layout(&tree, struct epoll_event, data);
    assert_layout(&tree, struct sigaction, sa_flags);
    assert_layout(&tree, siginfo_t, si_code);
    assert_int_equal(script_find_type(&tree, "pthread_mutex_t")->size, sizeof(pthread_mutex_t));
    assert_int_equal(script_find_type(&tree, "register_t")->size, sizeof(register_t));
    uint64_t value;
    assert_true(script_find_constant(&tree, "MOST", &value));
    assert_int_equal(value, INT_MAX - PATH_MAX);
}

TEST(headers_are_found_beside_the_script_and_in_given_folders)
{
    static const char *const files[][2] = {
        {"once.h", "#pragma once\nstruct once { int a; };\n"},
        {"stddef.h", "#include_next <stddef.h>\ntypedef wchar_t mine;\n"},
        {"loop.h", "#include \"loop.h\"\n"},
        {"bad.h", "\nstruct bad { nothing a; };\n"},
    };
    static const char *const mistakes[][2] = {
        {"#include \"loop.h\"", "more than 64 deep"},
        {"#include \"bad.h\"", "bad.h:2: unknown type 'nothing'"},
        {"#include \"pipe.h\"", "pipe.h is not a regular file"},
    };
    char folder[] = "/tmp/sonde-headers-XXXXXX";
    assert_non_null(mkdtemp(folder));
    SCOPED(pool_free) struct pool pool = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        SCOPED_FILE FILE *file = fopen(pool_format(&pool, "%s/%s", folder, files[i][0]), "we");
        assert_true(file && fputs(files[i][1], file) >= 0);
    }
    const char *pipe_path = pool_format(&pool, "%s/pipe.h", folder);
    assert_int_equal(mkfifo(pipe_path, 0600), 0);

    struct script_source source = {.text = "#include \"once.h\"\n#include <stddef.h>\nBEGIN {}",
                                   .path = pool_format(&pool, "%s/a.bt", folder),
                                   .include_folders = (const char *[]){folder, NULL},
                                   .includes = (const char *[]){"once.h", NULL}};
    source.size = strlen(source.text);
    SCOPED_TREE tree = {0};
    assert_no_error(script_parse(&source, &tree));
    assert_non_null(script_find_type(&tree, "struct once"));
    assert_int_equal(script_find_type(&tree, "mine")->size, sizeof(wchar_t));
    script_tree_free(&tree);
    source.reads_no_files = true;
    assert_error_has(script_parse(&source, &tree), "--include: cannot find the header once.h");

    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        script_tree_free(&tree);
        source =
            (struct script_source){mistakes[i][0], strlen(mistakes[i][0]), .path = source.path};
        assert_error_has(script_parse(&source, &tree), mistakes[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(pool_format(&pool, "%s/%s", folder, files[i][0]));
    unlink(pipe_path);
    assert_int_equal(rmdir(folder), 0);
}

TEST(mistakes_are_named_and_shown)
{
    static const char *const cases[][2] = {
        {"BEGIN {\r\n\tf(\"\xc3\xa9\x1b\", +) }\r\n", "-e:2:11: expected a value, not ')'\n"},
        {"BEGIN {\n\t\"\xc3\xa9\" abc }", "\n     \"\xc3\xa9\" abc }\n         ^~~"},
        {"", "has no clause"},
        {"BEGIN", "expected a body in braces"},
        {"BEGIN /1 { }", "the '/' that ends the predicate"},
        {"BEGIN { 1", "-e:1:7: this '{' is never closed"},
        {"BEGIN { $a = 1\n $b = 2 }", "-e:1:15: expected ';' before the end of the line"},
        {"BEGIN { a = 1 }", "Did you mean: $a, @a?"},
        {"BEGIN { 1++ }", "can change only a $variable or a @map"},
        {"BEGIN { \"a }", "this quote is not closed"},
        {"BEGIN { \"\\q\" }", "-e:1:10: unknown escape"},
        {"BEGIN { } /* a", "this comment is never closed"},
        {"BEGIN { 09 }", "octal"},
        {"BEGIN { 1e20 }", "does not fit"},
        {"BEGIN { 12abc }", "not a number"},
        {"BEGIN { $0 }", "no such parameter"},
        {"BEGIN { f(\xe2\x80\x9c) }", "a curly quote"},
        {"u:a:f\xc2\xa0{}", "a special kind of space"},
        {"\xff\xfe"
         "B",
         "UTF-16"},
        {"# note\nBEGIN {}", "A comment starts with //"},
        {"kr:f+4 {}", "expected kretprobe:[MODULE:]FUNCTION"},
        {"t:sched {}", "expected tracepoint:SYSTEM:NAME"},
        {"w:0x1000:3:rw {}", "a length of 1, 2, 4 or 8"},
        {"#include <net/none.h>\nBEGIN {}", "cannot find the header net/none.h"},
        {"macro f() {}", "'macro' is not supported"},
        {"uprob:a:f {}", "Did you mean: uprobe"},
        {"u:./app {}", "expected uprobe:OBJECT:FUNCTION"},
        {"u:a:f/pid/ {}", "a space before the predicate"},
        {"ur:a:f+1 {}", "cannot have an offset"},
        {"u:$3:f {}", "the parameter $3"},
        {"i:s:0 {}", "the period must be"},
        {"i:1 {}", "expected interval:UNIT:N"},
        {"#if 1\nBEGIN {}", "has no #endif"},
        {"#error too old", "#error too old"},
        {"#define F(a) a\nBEGIN { F(1, 2) }", "takes 1 argument, not 2"},
        {"struct a { struct a b; }", "the size of struct a is not known"},
        {"struct a { uint23 b; }", "Did you mean: uint32"},
        {"struct a { int b; } struct a { int c; }", "defined twice"},
        {"struct a { char b : 9; }", "a bit-field"},
        {"struct a { long b[1L << 61]; }", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    SCOPED_TREE tree = {0};
    struct script_source source = {.text = "BEGIN {\0}", .size = 9, .path = "a.bt"};
    assert_error_has(script_parse(&source, &tree), "a.bt:1:8: this is a NUL byte");
}

TEST(input_past_a_limit_is_refused)
{
    static const struct {
        const char *before, *repeated, *after, *message;
    } cases[] = {
        {"BEGIN {", "(", "", "nested too deeply"},
        {"BEGIN {", "{", "", "nested too deeply"},
        {"BEGIN {", "!", "", "nested too deeply"},
        {"BEGIN { 1", "+1", "}", "nested too deeply"},
        {"BEGIN { a", ".b", "}", "nested too deeply"},
        {"BEGIN { ", "1?1:", "1}", "nested too deeply"},
        {"BEGIN { ", "if 1 {} else ", "{}}", "nested too deeply"},
        {"#if ", "(", "", "nested too deeply"},
        {"#if ", "1?1:", "1", "nested too deeply"},
        {"", "#if 1\n", "", "nested too deeply"},
        {"typedef int a", "[1]", ";", "nested too deeply"},
        {"typedef int ", "*", "a;", "at most 16 stars"},
        {"typedef int a;", "typedef a a[1];", "", "nested at most"},
        {"#define A(x) x x\nBEGIN { A(A(A(A(A(A(A(A(", "1 ", ")))))))) }", "expand to too much"},
        {"", "BEGIN {}", "", "at most 4,096 clauses"},
        {"", "BEGIN,END,", "", "at most 16,384 probes"},
        {"BEGIN { ", "a", "}", "a name may be at most"},
        {"",
         "// The script is nothing but comments, yet there are far too many of them, all told, in "
         "this one file of text.\n",
         "", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BUFFER text = {0};
        buffer_text(&text, cases[i].before);
        for (int count = 0; count < 10000; count++)
            buffer_text(&text, cases[i].repeated);
        buffer_text(&text, cases[i].after);
        assert_refused(buffer_string(&text), cases[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_and_statements_have_their_shapes),
        cmocka_unit_test(clauses_have_points_predicates_and_settings),
        cmocka_unit_test(attach_points_are_taken_apart),
        cmocka_unit_test(macros_expand_as_in_c),
        cmocka_unit_test(declarations_are_laid_out_as_the_compiler_does),
        cmocka_unit_test(a_declaration_needs_no_semicolon),
        cmocka_unit_test(the_systems_headers_are_understood),
        cmocka_unit_test(headers_are_found_beside_the_script_and_in_given_folders),
        cmocka_unit_test(mistakes_are_named_and_shown),
        cmocka_unit_test(input_past_a_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

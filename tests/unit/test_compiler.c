/*
 * Random expressions go through the compiler's front end and then each back end, which must all
 * give what C does. SONDE_SEED chooses other expressions.
 */
#include "unit.h"

#include "arch/filter.h"
#include "arch/kernel.h"
#include "base/page.h"
#include "fetch/decode.h"
#include "fetch/interpret.h"
#include "made_up_target.h"
#include "run_filter_x86_64.h"
#include "source/heap/filter.h"
#include "source/kernel/probes/evaluate.h"
#include "spec/parser.h"

#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
    TRIALS = 20000,
    DEEPEST = 4,
};

/* One expression in one target. */
struct trial {
    struct pool pool;
    struct target target;
    uint64_t seed;
    struct c_expression expected;
    struct fetch_program as_field, as_condition;
};

static uint8_t *data_page, *code_page;
static uint64_t first_seed;

#define CHECK(trial, back_end, holds)                                                              \
    do {                                                                                           \
        if (!(holds))                                                                              \
            fail_msg("seed %" PRIu64 ", %s: %s", (trial)->seed, back_end, (trial)->expected.text); \
    } while (0)

static void compile(struct trial *trial)
{
    const char *text = trial->expected.text;
    struct probe source = {.text = text};
    struct parser parser = {&source, &trial->pool, text, text + strlen(text), 0};
    struct argument argument = {0};
    assert_no_error(parse_expression(&parser, &argument.expression));
    CHECK(trial, "the parser", parser.at == parser.end);

    struct compiler compiler = {&source, &trial->target.scope, .pool = &trial->pool};
    struct shape **field = POOL_NEW(&trial->pool, struct shape *);
    const struct ir *truth;
    assert_no_error(compile_field(&compiler, &argument, FETCH_FIXED_ROOM, field));
    assert_no_error(compile_truth(&compiler, argument.expression, &truth));
    trial->as_field =
        (struct fetch_program){.fields = (const struct shape **)field, .field_count = 1};
    trial->as_condition = ir_contains(truth, IR_DURATION)
                              ? (struct fetch_program){.late_condition = truth}
                              : (struct fetch_program){.condition = truth};
    fetch_assemble(&trial->pool, &trial->as_field);
    fetch_assemble(&trial->pool, &trial->as_condition);
}

static struct c_expression choose_expression(struct generator *generator)
{
    int depth = 1 + (int)random_below(generator, DEEPEST);
    return random_below(generator, 3) ? random_expression(generator, depth)
                                      : random_simple_condition(generator, depth - 1);
}

/* Gives for how many expressions `check` said that it had something to check. */
static size_t for_each_trial(bool with_duration, bool (*check)(struct trial *trial))
{
    size_t checked = 0;
    for (uint64_t seed = first_seed; seed < first_seed + TRIALS; seed++) {
        struct trial trial = {.seed = seed};
        target_make_up(&trial.target, &trial.pool, data_page, seed);
        trial.target.first_is_duration = with_duration;
        trial.expected = choose_expression(&trial.target.generator);
        compile(&trial);
        checked += check(&trial);
        pool_free(&trial.pool);
    }
    return checked;
}

static enum verdict expected_verdict(struct c_value value)
{
    return value.is_missing ? VERDICT_UNDECIDED : c_is_true(value) ? VERDICT_TRUE : VERDICT_FALSE;
}

static bool is_same_real(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static struct value first_value(const struct buffer *payload)
{
    struct cursor cursor = cursor_over(payload->data, payload->size);
    return value_read(&cursor);
}

static bool is_expected_value(struct value got, struct c_value expected)
{
    if (expected.is_missing || got.kind == VALUE_UNAVAILABLE)
        return expected.is_missing && got.kind == VALUE_UNAVAILABLE;
    if (expected.type >= C_FLOAT)
        return got.kind == (expected.type == C_FLOAT ? VALUE_FLOAT : VALUE_DOUBLE) &&
               is_same_real(got.real, expected.real);
    return got.kind != VALUE_ABSENT && got.number == expected.integer;
}

static uint64_t duration_of(const struct trial *trial)
{
    return trial->target.variables[0].value.integer;
}

static bool target_value(const void *data, const struct ir *node, struct ir_result *out)
{
    const struct trial *trial = data;
    if (node->kind != IR_REGISTER && node->kind != IR_DURATION)
        return false;
    *out = IR_KNOWN(node->kind == IR_DURATION ? duration_of(trial)
                                              : trial->target.registers[node->number]);
    return true;
}

static struct cursor target_bytes(const void *trial, const struct ir *pointer, uint64_t address)
{
    (void)pointer;
    return target_memory(&((const struct trial *)trial)->target, address);
}

static struct ir_result target_load(const void *trial, const struct ir *load, uint64_t address)
{
    struct cursor bytes = target_bytes(trial, load->operands[0], address);
    uint64_t number = cursor_number(&bytes, load->number);
    return bytes.failed ? IR_MISSING(FETCH_FAULT) : IR_KNOWN(number);
}

static struct ir_result interpret(const struct trial *trial, const struct ir *tree)
{
    return ir_interpret(tree, &(struct ir_inputs){trial, target_value, target_load, target_bytes,
                                                  .comm = TARGET_COMM});
}

/* The field as the interpreter computes it, and the decoder shows it. */
static struct value interpret_field(struct trial *trial)
{
    struct shape shape = *trial->as_field.fields[0];
    struct ir_result result = interpret(trial, shape.value);
    shape.value = result.status == FETCH_OK ? ir_constant(&trial->pool, result.number)
                  : result.status == FETCH_FAULT
                      ? ir_leaf(&trial->pool, IR_UNAVAILABLE, UNAVAILABLE_FAULT)
                      : ir_optimized_out();
    struct fetch_program program = {.fields = (const struct shape *[]){&shape}, .field_count = 1};
    SCOPED_BUFFER payload = {0};
    assert_true(fetch_decode(&(struct fetch_record){.program = &program}, &payload));
    return first_value(&payload);
}

/* A missing value must also be missing for the interpreter's reason. */
static void check_field(struct trial *trial, const char *back_end, const struct buffer *payload)
{
    struct value got = first_value(payload);
    CHECK(trial, back_end, is_expected_value(got, trial->expected.value));
    CHECK(trial, back_end,
          got.kind != VALUE_UNAVAILABLE || got.number == interpret_field(trial).number);
}

static bool check_interpreter(struct trial *trial)
{
    struct c_value expected = trial->expected.value;
    CHECK(trial, "the interpreter's value", is_expected_value(interpret_field(trial), expected));
    struct ir_result truth = interpret(trial, trial->as_condition.condition);
    CHECK(trial, "the interpreter's verdict",
          (truth.status != FETCH_OK) == expected.is_missing &&
              truth.number == (expected_verdict(expected) == VERDICT_TRUE));
    return expected.is_missing;
}

TEST(the_interpreter_computes_what_c_does)
{
    size_t missing = for_each_trial(false, check_interpreter);
    assert_between(missing, TRIALS / 20, TRIALS / 3);
}

static enum verdict run_bytecode(const struct trial *trial, const struct fetch_program *program,
                                 struct buffer *payload)
{
    static struct fetch_thread thread = {.reader.period = 1};
    static uint8_t bytes[FETCH_MAX_RECORD];
    int32_t size = fetch_run(
        &(struct fetch_input){program->code, trial->target.registers, 0, &thread, NULL}, bytes);
    if (size < 0)
        return size == FETCH_UNDECIDED ? VERDICT_UNDECIDED : VERDICT_FALSE;
    struct fetch_record record = {program, cursor_over(bytes, (size_t)size),
                                  .duration = duration_of(trial)};
    if (fetch_decode(&record, payload))
        return VERDICT_TRUE;
    return fetch_is_undecided(&record) ? VERDICT_UNDECIDED : VERDICT_FALSE;
}

static bool check_bytecode(struct trial *trial)
{
    SCOPED_BUFFER payload = {0};
    CHECK(trial, "the bytecode's verdict",
          run_bytecode(trial, &trial->as_condition, &payload) ==
              expected_verdict(trial->expected.value));
    assert_int_equal(run_bytecode(trial, &trial->as_field, &payload), VERDICT_TRUE);
    check_field(trial, "the bytecode's value", &payload);
    return !ir_is_known(trial->as_field.fields[0]->value);
}

TEST(the_bytecode_computes_what_c_does)
{
    assert_true(for_each_trial(false, check_bytecode) > TRIALS / 2);
}

static bool check_late_parts(struct trial *trial)
{
    return trial->as_condition.late_condition && check_bytecode(trial);
}

TEST(the_controller_finishes_what_needs_a_duration)
{
    assert_true(for_each_trial(true, check_late_parts) > TRIALS / 10);
}

/* It may leave any verdict to the bytecode, but may skip that only if there would be no event. */
static bool check_native_filter(struct trial *trial)
{
    SCOPED_BUFFER code = {0};
    filter_compile(trial->as_condition.condition, &code);
    if (!code.size)
        return false;
    finish_filter(&code);
    assert_true(code.size <= PAGE);
    assert_int_equal(mprotect(code_page, PAGE, PROT_READ | PROT_WRITE), 0);
    memcpy(code_page, code.data, code.size);
    assert_int_equal(mprotect(code_page, PAGE, PROT_READ | PROT_EXEC), 0);
    bool skips = call_with_registers(code_page, trial->target.registers);
    CHECK(trial, "the native filter",
          !skips || expected_verdict(trial->expected.value) != VERDICT_TRUE);
    return skips;
}

TEST(the_native_filter_skips_no_hit_whose_condition_is_true)
{
    assert_true(for_each_trial(false, check_native_filter) > TRIALS / 20);
}

/* What the kernel makes of `%REGISTER` or `+OFFSET(...)`; of the latter, the address. */
static uint64_t kernel_operand(const struct target *target, const char *text, bool *faults)
{
    for (unsigned i = 0; *text == '%'; i++) {
        const char *name = arch_fetch_register(i);
        assert_non_null(name);
        if (strncmp(text + 1, name, strcspn(text + 1, "):")) == 0)
            return target->registers[i];
    }
    char *inner;
    uint64_t offset = (uint64_t)strtoll(text, &inner, 10);
    assert_int_equal(*inner++, '(');
    uint64_t base = kernel_operand(target, inner, faults);
    if (*inner == '%')
        return base + offset;
    struct cursor memory = target_memory(target, base);
    base = cursor_u64(&memory);
    *faults |= memory.failed;
    return base + offset;
}

/* Puts a fetch argument in the word at `offset`, and a string's bytes at the end. */
static struct tracepoint_field kernel_fetch(const struct target *target, const char *text,
                                            uint32_t offset, struct buffer *raw)
{
    bool faults = false;
    bool is_comm = strcmp(text, "$comm:string") == 0;
    uint64_t word = is_comm ? 0 : kernel_operand(target, text, &faults);
    struct cursor memory = is_comm  ? cursor_over(TARGET_COMM, sizeof TARGET_COMM)
                           : faults ? cursor_over(NULL, 0)
                                    : target_memory(target, word);
    struct tracepoint_field field = {.offset = offset, .size = sizeof(uint32_t)};
    const char *type = strchr(text, ':') + 1;
    if (strcmp(type, "string") == 0) {
        const char *string = cursor_string(&memory);
        size_t size = memory.failed ? 0 : strlen(string) + 1;
        field.place = PLACE_DYNAMIC;
        word = size << 16 | raw->size;
        buffer_append(raw, string, size);
    } else {
        field.size = (uint32_t)strtoul(type + 1, NULL, 10) / 8;
        /* The kernel does not say when it could not read a number. */
        word = *text == '%' ? word : cursor_number(&memory, field.size);
    }
    memcpy(raw->data + offset, &word, sizeof word);
    return field;
}

/* False if the kernel's syntax cannot say what the program needs. */
static bool run_as_kernel_probe(struct trial *trial, const struct fetch_program *program,
                                enum verdict *verdict, struct buffer *payload)
{
    SCOPED_FREE struct fetch_list list = {0};
    struct fetch_place place = {.pool = &trial->pool, .list = &list};
    struct sonde_error *refusal = fetch_add_program(&place, program, &program);
    if (refusal) {
        sonde_error_free(refusal);
        return false;
    }
    SCOPED_BUFFER raw = {0};
    struct tracepoint_format format = {.field_count = (uint32_t)list.count + 1};
    format.fields = pool_allocate(&trial->pool, format.field_count * sizeof *format.fields);
    for (uint32_t i = 0; i < format.field_count; i++)
        buffer_append(&raw, &(uint64_t){0}, sizeof(uint64_t));
    for (uint32_t i = 0; i < format.field_count; i++)
        format.fields[i] =
            kernel_fetch(&trial->target, i < list.count ? list.items[i].text : "$comm:string",
                         i * sizeof(uint64_t), &raw);
    struct fetched fetched = {&list, &format, cursor_over(raw.data, raw.size),
                              .duration = duration_of(trial), .comm = TARGET_COMM};
    *verdict = fetched_write(&fetched, program, payload);
    return true;
}

/* The kernel gives a string only up to its NUL, and nothing of one that has none. */
static bool check_kernel_probe(struct trial *trial)
{
    bool may_lack_bytes = trial->target.generator.reads_past_nul;
    SCOPED_BUFFER payload = {0};
    enum verdict verdict;
    if (!run_as_kernel_probe(trial, &trial->as_condition, &verdict, &payload))
        return false;
    CHECK(trial, "the kernel probe's verdict",
          verdict == expected_verdict(trial->expected.value) ||
              (may_lack_bytes && verdict == VERDICT_UNDECIDED));
    if (run_as_kernel_probe(trial, &trial->as_field, &verdict, &payload) &&
        !(may_lack_bytes && first_value(&payload).kind == VALUE_UNAVAILABLE))
        check_field(trial, "the kernel probe's value", &payload);
    return true;
}

TEST(what_a_kernel_probe_fetches_gives_what_c_does)
{
    assert_true(for_each_trial(false, check_kernel_probe) > TRIALS / 2);
    assert_true(for_each_trial(true, check_kernel_probe) > TRIALS / 2);
}

/* Gives whether the filter has bounds on the size, which the target would test. */
static bool check_heap_filter(struct trial *trial)
{
    struct c_variable fields[] = {{.name = "size"}, {.name = "ptr"}, {.name = "old_ptr"}};
    struct c_string op = {"op", "ab", .is_name = true};
    struct generator generator = {&trial->pool,
                                  trial->seed << 24,
                                  fields,
                                  COUNT_OF(fields),
                                  &op,
                                  1,
                                  .has_long_literals = true};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i].value = random_value(&generator, C_UNSIGNED_LONG);
    trial->expected = choose_expression(&generator);
    enum verdict expected = expected_verdict(trial->expected.value);

    SCOPED(heap_filter_free) struct heap_filter filter;
    struct sonde_error *error = heap_filter_parse(trial->expected.text, &filter);
    if (error) {
        CHECK(trial, sonde_error_message(error), expected == VERDICT_UNDECIDED);
        sonde_error_free(error);
        return false;
    }
    struct allocation call = {.size = fields[0].value.integer,
                              .pointer = fields[1].value.integer,
                              .old_pointer = fields[2].value.integer};
    bool is_undecided;
    bool passes = heap_filter_passes(&filter, op.bytes, &call, &is_undecided);
    CHECK(trial, "the heap's filter",
          passes == (expected == VERDICT_TRUE) && is_undecided == (expected == VERDICT_UNDECIDED));
    CHECK(trial, "the bounds on the size",
          !passes || (call.size >= filter.min_size && call.size <= filter.max_size));
    return filter.min_size || filter.max_size != UINT64_MAX;
}

TEST(a_filter_on_events_computes_what_c_does)
{
    size_t bounded = 0;
    for (uint64_t seed = first_seed; seed < first_seed + TRIALS; seed++) {
        struct trial trial = {.seed = seed};
        bounded += check_heap_filter(&trial);
        pool_free(&trial.pool);
    }
    assert_true(bounded > TRIALS / 100);
}

static int set_up(void **state)
{
    (void)state;
    const char *seed = getenv("SONDE_SEED");
    first_seed = seed ? strtoull(seed, NULL, 10) : 0;
    data_page = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data_page == MAP_FAILED)
        return -1;
    code_page = data_page + 2 * PAGE;
    return mprotect(data_page, PAGE, PROT_READ | PROT_WRITE) || prctl(PR_SET_NAME, TARGET_COMM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interpreter_computes_what_c_does),
        cmocka_unit_test(the_bytecode_computes_what_c_does),
        cmocka_unit_test(the_controller_finishes_what_needs_a_duration),
        cmocka_unit_test(the_native_filter_skips_no_hit_whose_condition_is_true),
        cmocka_unit_test(what_a_kernel_probe_fetches_gives_what_c_does),
        cmocka_unit_test(a_filter_on_events_computes_what_c_does),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}

#include "source/tallies/clauses.h"

#include "base/kernel_names.h"
#include "base/text.h"
#include "source/bpf/places.h"
#include "source/tallies/layout.h"
#include "source/tallies/row.h"
#include "source/tallies/scope.h"

#include <inttypes.h>

/* These are unrolled, since a loop takes the verifier many seconds. */
#define MOST_UNWOUND 2
#define MOST_FRAMES_SEARCHED 8

#define PASSED (HEAD_PASSED << HEAD_FLAGS)
#define OUTERMOST_FLAGS ((TALLY_IS_OUTERMOST | TALLY_IS_OUTERMOST_PAIR) << HEAD_FLAGS)
#define TASK_AND_CALLER (0xffffU << HEAD_TASK | 0xffU << HEAD_CALLER)

#define TOP FRAME_MAP "[$owner, $key, (uint64)0]"
#define LEVEL(depth) FRAME_MAP "[$owner, $key, (uint64)(" depth ")]"
#define IDS "(uint64)pid << 32 | (uint64)tid"

struct writer {
    const struct target *target;
    struct tally_script *script;
    struct buffer *out;
    size_t frame_values; /* all frames have as many */

    const struct tally_task *task;
    unsigned index;
};

static void write_note(struct writer *w, unsigned note)
{
    write_note_of(w->index, note, w->out);
}

static void begin_clause(struct writer *w, enum clause_role role)
{
    VECTOR_PUSH(&w->script->clauses, (struct clause_start){w->out->size, role});
}

/* A second program, which the kernel never skips, sees whether it is about to skip the first. */
static void write_witness(struct writer *w, const struct channel *channel)
{
    begin_clause(w, CLAUSE_WITH_WITNESS);
    buffer_format(w->out, "rawtracepoint:%s /this_cpu_bpf_prog_active && ", channel->format->name);
    scope_write_test(w->target, channel, w->out);
    buffer_text(w->out, "/ { ");
    write_note(w, NOTE_SKIPPED);
    buffer_text(w->out, " }\n");
}

/* A return needs no test of the task: only the target has frames. */
static void open_clause(struct writer *w, const struct tally_side *side, bool is_return)
{
    const struct channel *channel = side_channel(side);
    const bool has_witness = !channel->probe && tracepoint_may_be_in_interrupt(channel->format);
    if (has_witness)
        write_witness(w, channel);
    begin_clause(w, channel->probe ? CLAUSE_OF_KPROBE
                    : has_witness  ? CLAUSE_WITH_WITNESS
                                   : CLAUSE_OF_EVENT);
    if (channel->probe)
        buffer_format(w->out, "kprobe:" EBPF_KPROBE_EVENT "%" PRIu64, channel->format->id);
    else
        buffer_format(w->out, "tracepoint:%s:%s", channel->format->system, channel->format->name);
    if (!is_return) {
        buffer_format(w->out, " /%s%s", side->filter ? side->filter : "",
                      side->filter ? " && " : "");
        scope_write_test(w->target, channel, w->out);
        buffer_text(w->out, "/");
    }
    buffer_text(w->out, " {\n  $faults = (uint64)0;\n");
}

/* Sets $passed. */
static void write_condition(struct writer *w, const struct tally_side *side, bool leaves)
{
    buffer_format(w->out, "  $passed = %s != 0;\n", side->condition ? side->condition : "1");
    if (!side->condition)
        return;
    buffer_text(w->out, "  if (failed) { $passed = 0 != 0; ");
    write_note(w, NOTE_UNDECIDED);
    buffer_text(w->out, leaves ? " }\n  if (!$passed) { return; }\n" : " }\n");
}

static void write_row_of_hit(struct writer *w)
{
    SCOPED_FREE char *head =
        text_format("(uint64)%u%s", w->index, w->task->has_cpu ? " | (uint64)cpu << 32" : "");
    row_write_statements(w->task, head, IDS ", comm", w->out);
}

static void write_hit(struct writer *w)
{
    open_clause(w, &w->task->first, false);
    write_condition(w, &w->task->first, true);
    parts_write_reads(&w->task->parts, side_channel(&w->task->first), w->out);
    write_row_of_hit(w);
    buffer_text(w->out, "}\n");
}

static bool is_keyed(const struct writer *w)
{
    return w->task->first.key >= 0;
}

/* As key_read of spans/fields.h has it, a negative int is one key with and without its sign. */
static void write_key(struct writer *w, const struct tally_side *side)
{
    const unsigned n = w->task->parts.items[side->key].number;
    buffer_format(w->out, "  if ($faults & %u) { ", 1U << n);
    write_note(w, NOTE_KEYLESS);
    buffer_text(w->out, " return; }\n");
    if (side == &w->task->first && w->task->key_is_result) {
        buffer_format(w->out, "  if ($v%u >= (uint64)-%d) { ", n, LARGEST_ERRNO);
        write_note(w, SPAN_FAILED_STARTS);
        buffer_text(w->out, " return; }\n");
    }
    buffer_format(w->out,
                  "  $key = (int64)$v%u == (int64)(int32)$v%u ? (uint64)(uint32)$v%u : $v%u;\n", n,
                  n, n, n);
}

/* All the calls of a thread lie on one stack. The idle tasks all have the id 0. */
static void write_top(struct writer *w, const struct tally_side *side)
{
    const unsigned stack = w->task->kind == TALLY_OF_CALLS ? 0 : w->index + 1;
    if (is_keyed(w))
        write_key(w, side);
    else
        buffer_text(w->out, "  $key = (uint64)0;\n");
    buffer_format(w->out, "  $owner = (uint64)%u << 32 | %s;\n  $top = " TOP ";\n", stack,
                  is_keyed(w) ? "(uint64)pid" : "(tid ? (uint64)tid : (uint64)(uint32)~cpu)");
}

/* A variable that is first set in a branch would be cleared at every hit, and this one is large. */
#define DECLARE_OUTER "  $outer = $top;\n"

/* A row is by the consumer's keys, unless some are known only at the end. */
static void write_row_hash(struct writer *w)
{
    const struct channel *first = side_channel(&w->task->first);
    buffer_format(w->out, "  $row = (uint64)%u;\n", w->index);
    VECTOR_EACH (part, &w->task->parts)
        if ((part->needs & NEEDED_AS_KEY) && part->channel != first)
            return;
    VECTOR_EACH (part, &w->task->parts)
        if (part->needs & NEEDED_AS_KEY)
            buffer_format(w->out,
                          "  $row = ($row * 0x9e3779b97f4a7c15 + ($faults >> %u & 1)) * "
                          "0x9e3779b97f4a7c15 + $v%u;\n",
                          part->number, part->number);
}

/* Sets the caller and the flags in $head, from the frames further out. */
static void write_nesting(struct writer *w)
{
    if (w->task->kind == TALLY_OF_CALLS)
        buffer_format(
            w->out, "  $head |= $top.%d & %u ? (($top.%d & 0xff) + 1) << %d : $top.%d & 0x%x;\n",
            FRAME_HEAD, PASSED, FRAME_HEAD, HEAD_CALLER, FRAME_HEAD, 0xffU << HEAD_CALLER);
    buffer_format(w->out,
                  "  $like = $head & 0x%x | %u; $depth = $top.%d >> %u & 1 ? $top.%d : 0;\n",
                  TASK_AND_CALLER, PASSED, FRAME_TASKS, w->index, FRAME_DEPTH);
    buffer_format(w->out,
                  DECLARE_OUTER "  if ($depth) { unroll (%d) { if ($depth) {\n    $outer = " LEVEL(
                      "$depth") ";\n",
                  MOST_FRAMES_SEARCHED);
    buffer_format(w->out,
                  "    if ($outer.%d & %u && $outer.%d == $row) { $head &= ~(uint64)%u; }\n",
                  FRAME_HEAD, PASSED, FRAME_ROW, TALLY_IS_OUTERMOST << HEAD_FLAGS);
    buffer_format(w->out, "    if (($outer.%d & 0x%x) == $like) { $head &= ~(uint64)%u; }\n",
                  FRAME_HEAD, TASK_AND_CALLER | PASSED, TALLY_IS_OUTERMOST_PAIR << HEAD_FLAGS);
    buffer_format(w->out,
                  "    $depth = $head & %u && $outer.%d >> %u & 1 ? $depth - 1 : 0;\n"
                  "  } } if ($depth) { ",
                  OUTERMOST_FLAGS, FRAME_TASKS, w->index);
    write_note(w, NOTE_TOO_DEEP);
    buffer_text(w->out, " } }\n");
}

static void write_push(struct writer *w)
{
    const struct channel *channel = side_channel(&w->task->first);
    size_t values = 0;
    buffer_format(w->out,
                  "  " TOP " = ($head, " IDS ", $top.%d + 1, $top.%d | (uint64)1 << %u, $row, "
                  "(uint64)nsecs, (uint64)0",
                  FRAME_DEPTH, FRAME_TASKS, w->index);
    VECTOR_EACH (part, &w->task->parts) {
        if (part->channel == channel)
            buffer_format(w->out, ", $v%u", part->number);
        values += part->channel == channel;
    }
    for (; values < w->frame_values; values++)
        buffer_text(w->out, ", (uint64)0");
    buffer_text(w->out, ", comm);\n");
}

/* The compiler learns a map's type from an assignment, which must come before any use. */
static void write_type_of_frames(struct writer *w)
{
    buffer_text(w->out, "  if ($faults) { " FRAME_MAP "[$faults, $faults, $faults] = (");
    for (size_t i = 0; i < FRAME_VALUES + w->frame_values; i++)
        buffer_text(w->out, "$faults, ");
    buffer_text(w->out, "comm); }\n");
}

/* A call that fails its condition needs a frame only if its return could take another's. */
static void write_first(struct writer *w)
{
    const struct tally_task *task = w->task;
    open_clause(w, &task->first, false);
    if (!w->index)
        write_type_of_frames(w);
    write_condition(w, &task->first, task->kind == TALLY_OF_SPANS);
    parts_write_reads(&task->parts, side_channel(&task->first), w->out);
    write_top(w, &task->first);
    buffer_format(w->out,
                  "  if (!$passed && !($top.%d >> %u & 1)) { return; }\n"
                  "  if ($top.%d) { " LEVEL("$top.%d") " = $top; ",
                  FRAME_TASKS, w->index, FRAME_DEPTH, FRAME_DEPTH);
    if (is_keyed(w))
        write_note(w, SPAN_REUSED_KEYS);
    buffer_format(w->out,
                  " }\n  $head = (uint64)%u | (uint64)($passed ? %u : 0) | $faults << %d;\n",
                  w->index | OUTERMOST_FLAGS, PASSED, HEAD_FAULTS);
    write_row_hash(w);
    if (task_has_times(task) && !is_keyed(w))
        write_nesting(w);
    write_push(w);
    buffer_text(w->out, "}\n");
}

/* Leaves the task's latest frame in $top, and takes it off its stack with all that lie on it. */
static void write_pop(struct writer *w)
{
    buffer_format(w->out, "  if (!($top.%d >> %u & 1)) { ", FRAME_TASKS, w->index);
    if (w->task->kind == TALLY_OF_SPANS)
        write_note(w, SPAN_UNMATCHED_ENDS);
    buffer_text(w->out, " return; }\n");
    if (w->task->kind == TALLY_OF_CALLS) {
        buffer_format(w->out, "  unroll (%d) { if (($top.%d & 0xffff) != %u) { ", MOST_UNWOUND,
                      FRAME_HEAD, w->index);
        write_note(w, NOTE_UNWOUND);
        buffer_format(w->out,
                      "\n    $top = " LEVEL("$top.%d - 1") "; delete(" LEVEL(
                          "$top.%d") ");\n"
                                     "  } }\n  if (($top.%d & 0xffff) != %u) { " TOP
                                     " = $top; return; }\n",
                      FRAME_DEPTH, FRAME_DEPTH, FRAME_HEAD, w->index);
    }
    buffer_format(w->out,
                  DECLARE_OUTER "  $time = $now - $top.%d;\n"
                                "  if ($top.%d <= 1) { delete(" TOP "); } else {\n"
                                "    $outer = " LEVEL("$top.%d - 1") ";\n    " TOP " = (",
                  FRAME_START, FRAME_DEPTH, FRAME_DEPTH);
    for (unsigned i = 0; i <= FRAME_VALUES + w->frame_values; i++) {
        buffer_format(w->out, "%s$outer.%u", i ? ", " : "", i);
        if (i == FRAME_INNER && !is_keyed(w))
            buffer_format(w->out, " + ($top.%d & %u ? $time : $top.%d)", FRAME_HEAD, PASSED,
                          FRAME_INNER);
    }
    buffer_format(
        w->out,
        ");\n    delete(" LEVEL(
            "$top.%d - 1") ");\n  }\n"
                           "  if (!($top.%d & %u)) { return; }\n  $faults |= $top.%d >> %d;\n",
        FRAME_DEPTH, FRAME_HEAD, PASSED, FRAME_HEAD, HEAD_FAULTS);
    unsigned word = FRAME_VALUES;
    VECTOR_EACH (part, &w->task->parts)
        if (part->channel == side_channel(&w->task->first))
            buffer_format(w->out, "  $v%u = $top.%u;\n", part->number, word++);
}

/* A span's END is tested before it takes a frame, and a return after, for the entry's values. */
static void write_second(struct writer *w)
{
    const struct tally_task *task = w->task;
    const bool is_span = task->kind == TALLY_OF_SPANS;
    open_clause(w, &task->second, !is_span);
    if (!is_span) {
        write_top(w, &task->second);
        buffer_format(w->out, "  $now = $top.%d ? (uint64)nsecs : 0;\n", FRAME_DEPTH);
        write_pop(w);
    }
    write_condition(w, &task->second, true);
    parts_write_reads(&task->parts, side_channel(&task->second), w->out);
    if (is_span) {
        write_top(w, &task->second);
        buffer_text(w->out, "  $now = (uint64)nsecs;\n");
        write_pop(w);
    }
    SCOPED_FREE char *head = text_format("$top.%d & 0xffffffff", FRAME_HEAD);
    SCOPED_FREE char *thread =
        is_keyed(w) ? text_format("$top.%d, $top.%zu", FRAME_IDS, FRAME_VALUES + w->frame_values)
                    : text_format("$top.%d, $name", FRAME_IDS);
    if (task_has_times(task) && !is_keyed(w))
        buffer_text(w->out, "  $name = comm;\n");
    if (task_has_times(task))
        row_write_statements(task, head, thread, w->out);
    else
        write_row_of_hit(w);
    buffer_text(w->out, "}\n");
}

static bool is_at_system_call(const struct tally_side *side)
{
    return !side->subscription || tracepoint_is_system_call(side_channel(side)->format);
}

void clauses_write(const tally_tasks *tasks, const struct target *target, struct tally_script *out)
{
    struct writer w = {target, out, &out->text, .frame_values = frame_value_count(tasks)};
    bool only_system_calls = true;
    VECTOR_EACH (task, tasks)
        only_system_calls &= is_at_system_call(&task->first) && is_at_system_call(&task->second);
    begin_clause(&w, CLAUSE_OF_SCOPE);
    scope_write_clauses(target, only_system_calls, w.out);
    for (; w.index < tasks->count; w.index++) {
        w.task = &tasks->items[w.index];
        if (w.task->kind == TALLY_OF_HITS) {
            write_hit(&w);
        } else {
            write_first(&w);
            write_second(&w);
        }
    }
}

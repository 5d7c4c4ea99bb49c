/* Runs a clause in the controller, and answers what runtime/script/thread.h asks of its host. */
#include "base/demangle.h"
#include "process/proc.h"
#include "runtime/script/values.h"
#include "source/script/machine.h"
#include "stream/names.h"

#include <sched.h>

/* In words. One clause that prints more than this is taken to loop for ever. */
#define LONGEST_QUEUE (128 << 20)

struct script_task *machine_task_for(const struct script_program *program)
{
    size_t size = program->count * sizeof *program->code;
    struct script_task *task = memory_zeroed(1, sizeof *task + size);
    *task = (struct script_task){.start = program->starts[START_HIT], .clause = program->clause};
    memcpy(task + 1, program->code, size);
    return task;
}

void machine_count_trouble(struct machine *machine, uint32_t trouble, uint64_t count)
{
    map_put(&machine->troubles, trouble, map_get(&machine->troubles, trouble) + count);
}

static const struct context *context_in_hand(const struct machine *machine)
{
    return machine->event ? catalog_context(machine->catalog, machine->event->context) : NULL;
}

void machine_run(struct machine *machine, const struct script_task *task)
{
    struct script_thread *thread = machine->thread;
    const struct clause_facts *facts = &machine->script->clauses[task->clause];
    volatile bool *is_off = &thread->stores[1].header->is_off[task->clause];
    if (*is_off)
        return machine_count_trouble(machine, task->clause << SPOT_SHIFT | TROUBLE_SWITCHED_OFF, 1);
    const struct context *context = context_in_hand(machine);
    thread->pid = (uint32_t)(context ? context->pid : getpid());
    thread->tid = context ? (uint32_t)context->tid : thread->pid;
    machine->queued_before = machine->deeds.count;
    VECTOR_EACH (map, &facts->maps)
        machine_lock(machine, (*map)->number);
    script_interpret(thread, &(struct probe_site){0}, task);
    if (thread->exit_status)
        machine->shared->exit_status = thread->exit_status;
    VECTOR_EACH (map, &facts->maps)
        machine_unlock(machine, (*map)->number);
    if (thread->obstacle) {
        *is_off = true;
        machine_count_trouble(machine, thread->obstacle_spot | TROUBLE_TOO_LONG, 1);
    }
    script_forget_hit(thread);
}

void script_count_trouble(struct script_thread *thread, uint32_t trouble)
{
    machine_count_trouble(thread->controller, trouble, 1);
}

/* There is no program here, so only the clause's own values can be read. */
bool script_read_word(struct script_thread *thread, uint64_t address, bool is_trusted,
                      uint64_t *out)
{
    (void)is_trusted;
    uint64_t index = (address - (uintptr_t)thread->frame) / sizeof *out;
    *out = index < SCRIPT_FRAME_WORDS ? thread->frame[index] : 0;
    return index < SCRIPT_FRAME_WORDS;
}

/* Only a clause in the program has the program's variables. */
void script_fetch(struct script_thread *thread, const struct script_instruction *now)
{
    *script_slot(thread, now->to) = 0;
}

static bool find_own_fact(enum script_fact fact, uint64_t *out)
{
    unsigned cpu, node;
    if (fact == FACT_UID || fact == FACT_GID)
        *out = fact == FACT_UID ? getuid() : getgid();
    else if ((fact == FACT_CPU || fact == FACT_NODE) && getcpu(&cpu, &node) == 0)
        *out = fact == FACT_CPU ? cpu : node;
    else
        return fact == FACT_CGROUP && (*out = proc_cgroup_id(getpid()));
    return true;
}

bool script_find_fact(struct script_thread *thread, const struct script_instruction *now,
                      uint64_t *out)
{
    const struct machine *machine = thread->controller;
    const struct event *event = machine->event;
    if (now->small == FACT_TIME)
        *out = machine_now(machine);
    else if (!event)
        return find_own_fact(now->small, out);
    else if (now->small == FACT_DURATION)
        *out = event->value;
    else if (now->small == FACT_CPU && event->cpu != EVENT_NO_CPU)
        *out = (uint64_t)event->cpu;
    else
        return now->small == FACT_PC || now->small == FACT_ENTRY;
    return true;
}

static const char *function_in_hand(struct machine *machine, struct buffer *scratch)
{
    const struct event *event = machine->event;
    const char *name = point_symbol_name(machine->catalog, event->point, scratch);
    uint32_t frame =
        catalog_stack(machine->stacks, machine_plain_stack(machine, event->stack, 1))->frame;
    frame = frame ? frame : event->frame;
    return name || !frame ? name : frame_symbol_name(machine->catalog, frame, false, scratch);
}

bool script_read_name(struct script_thread *thread, enum script_name name, char *to,
                      uint64_t *length)
{
    struct machine *machine = thread->controller;
    SCOPED_BUFFER scratch = {0};
    char own[COMM_SIZE] = "";
    const char *text = own;
    if (!machine->event)
        proc_read_comm(getpid(), own);
    else if (name == NAME_OF_THREAD)
        text = context_in_hand(machine)->comm;
    else
        text = function_in_hand(machine, &scratch);
    *length = text ? strnlen(text, name == NAME_OF_THREAD ? COMM_SIZE - 1 : SCRIPT_MAX_TEXT) : 0;
    if (text)
        memcpy(to, text, *length);
    return text;
}

uint32_t machine_plain_stack(struct machine *machine, uint32_t stack, uint32_t depth)
{
    uint64_t key = (uint64_t)depth << 32 | stack, known = map_get(&machine->plain_stacks, key);
    if (known)
        return (uint32_t)(known - 1);
    SCOPED_VECTOR(uint32_t) frames = {0};
    for (const struct stack_node *node; stack && frames.count < depth; stack = node->caller) {
        node = catalog_stack(machine->catalog, stack);
        if (!(catalog_frame(machine->catalog, node->frame)->flags & (FRAME_INLINED | FRAME_KERNEL)))
            VECTOR_PUSH(&frames, node->frame);
    }
    uint32_t plain = 0;
    while (frames.count)
        plain = catalog_intern_stack(machine->stacks, frames.items[--frames.count], plain);
    map_put(&machine->plain_stacks, key, (uint64_t)plain + 1);
    return plain;
}

uint64_t script_take_stack(struct script_thread *thread, const struct script_instruction *now)
{
    struct machine *machine = thread->controller;
    uint32_t stack = machine->event ? machine->event->stack : 0;
    if (!stack)
        script_note_trouble(thread, now, TROUBLE_UNAVAILABLE);
    return machine_plain_stack(machine, stack, (uint32_t)now->number);
}

bool script_act(struct script_thread *thread, const struct script_instruction *now, uint32_t action,
                const uint64_t *words, uint64_t count)
{
    struct machine *machine = thread->controller;
    if (machine->deeds.count - machine->queued_before > LONGEST_QUEUE && thread->turns) {
        thread->obstacle_spot = now->spot;
        script_obstruct(thread, OBSTACLE_LIMIT);
        return false;
    }
    machine_act(machine, action, words, count);
    return true;
}

#include "runtime/script/bars.h"
#include "runtime/script/store.h"
#include "runtime/script/values.h"

static inline uint64_t operate(struct script_thread *thread, const struct script_instruction *now,
                               uint64_t a, uint64_t b)
{
    if (LIKELY(b || !fetch_is_division(now->small)))
        return fetch_operate(now->small, a, b);
    script_note_trouble(thread, now, TROUBLE_DIVISION);
    /* As in the kernel's BPF. */
    return now->small >= FETCH_REMAINDER ? a : 0;
}

/* Notes a change to the program, which cannot be undone and so waits for the commit. */
static void wish(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t a = *script_slot(thread, now->a), b = *script_slot(thread, now->b), word;
    thread->is_unusual = true;
    if (now->opcode == SCRIPT_SIGNAL) {
        if (a - 1 < SCRIPT_LAST_SIGNAL)
            thread->signals |= 1ULL << (a - 1);
        else
            script_note_trouble(thread, now, TROUBLE_NO_SUCH_SIGNAL);
    } else if (now->opcode == SCRIPT_RETURN) {
        thread->wishes |= b ? WISH_RETURN | WISH_REAL_RETURN : WISH_RETURN;
        thread->result = a;
    } else if (now->opcode == SCRIPT_WAIT_UNTIL) {
        thread->wait_until = a;
        if (script_clock_ns(thread->stores[0].header, raw_ticks()) < a)
            script_obstruct(thread, OBSTACLE_DELAY);
    } else if (script_read_word(thread, a & -sizeof word, false, &word)) {
        thread->wishes |= WISH_ERRNO;
        thread->errno_address = a;
        thread->errno_value = b;
    } else {
        script_note_trouble(thread, now, TROUBLE_FAULT);
    }
}

/* Gives the tracer's answer to SCRIPT_FOLLOW, or leaves it the question and obstructs the hit. */
static uint64_t follow(struct script_thread *thread, const struct script_task *task,
                       const struct script_instruction *now)
{
    struct tail_question *question = &thread->tail;
    uint64_t target = *script_slot(thread, now->a);
    uint64_t reloads = thread->stores[0].header->reloads;
    if (question->target == target && question->program == now->number &&
        question->reloads == reloads && question->answer)
        return question->answer;
    *question = (struct tail_question){target, now->number, reloads, task->bias, task->entry, 0};
    script_obstruct(thread, OBSTACLE_UNKNOWN_TAIL);
    return 0;
}

static uint64_t jump_target(struct script_thread *thread, const struct probe_site *site,
                            const struct script_task *task)
{
    uint64_t target = jump_operand_sum(&task->jump, script_block_of(thread)->registers, site->bias);
    if (task->jump.is_in_memory && !script_read_word(thread, target, true, &target))
        return 0;
    return target - site->bias - task->code_start < task->code_end - task->code_start ? 0 : target;
}

static void take_turn(struct script_thread *thread, const struct script_instruction *now)
{
    thread->is_unusual = true;
    if (++thread->turns <= thread->most_turns)
        return;
    thread->obstacle_spot = now->spot;
    script_obstruct(thread, OBSTACLE_LIMIT);
}

static uint64_t find_fact(struct script_thread *thread, const struct probe_site *site,
                          const struct script_task *task, const struct script_instruction *now)
{
    uint64_t value = 0;
    switch (now->small) {
    case FACT_PID:
        return thread->pid;
    case FACT_TID:
        return thread->tid;
    case FACT_SPACE:
        return thread->space;
    case FACT_PC:
        return site->address;
    case FACT_ENTRY:
        return task->entry;
    case FACT_JUMP_TARGET:
        return jump_target(thread, site, task);
    case FACT_TROUBLE:
        value = thread->last_trouble;
        thread->last_trouble = 0;
        return value >= SPOT_OF_ENTRY ? value - SPOT_OF_ENTRY + 1 : 0;
    case FACT_START_TIME:
        return thread->stores[0].header->start_ns;
    case FACT_RELOADS:
        return thread->stores[0].header->reloads;
    case FACT_COMMAND_PID:
        return thread->stores[0].header->command_pid;
    case FACT_RANDOM: {
        uint64_t seed = thread->random += CACHE_HASH_FACTOR;
        __uint128_t product = (__uint128_t)seed * (seed ^ SCRIPT_RANDOM_MASK);
        return (uint32_t)((uint64_t)product ^ (uint64_t)(product >> 64));
    }
    default:
        if (!script_find_fact(thread, now, &value))
            script_note_trouble(thread, now, TROUBLE_UNAVAILABLE);
        return value;
    }
}

// NOLINTNEXTLINE(readability-function-*): one case an instruction
void script_interpret(struct script_thread *thread, const struct probe_site *site,
                      const struct script_task *task)
{
    const struct script_instruction *const code = (const struct script_instruction *)(task + 1);
    for (const struct script_instruction *next = code + task->start; !thread->obstacle;) {
        const struct script_instruction *now = next++;
        uint64_t *to = script_slot(thread, now->to);
        const uint64_t *a = script_slot(thread, now->a);
        switch ((enum script_opcode)now->opcode) {
        case SCRIPT_END:
            return;
        case SCRIPT_LOOP:
            take_turn(thread, now);
            /* fall through */
        case SCRIPT_JUMP:
            next = code + now->number;
            break;
        case SCRIPT_JUMP_IF_ZERO:
            next = *a ? next : code + now->number;
            break;
        case SCRIPT_JUMP_UNLESS_ZERO:
            next = *a ? code + now->number : next;
            break;
        case SCRIPT_CONSTANT:
            *to = now->number;
            break;
        case SCRIPT_MOVE:
            *to = *a;
            break;
        case SCRIPT_COPY:
            script_copy_words(
                to, a, now->number == SCRIPT_VARIABLE_SIZE ? script_text_words(a) : now->number);
            break;
        case SCRIPT_CLEAR:
            script_copy_words(to, NULL, now->number);
            break;
        case SCRIPT_OPERATE:
            *to = operate(thread, now, *a, *script_slot(thread, now->b));
            break;
        case SCRIPT_OPERATE_CONSTANT:
            *to = operate(thread, now, *a, now->number);
            break;
        case SCRIPT_EXTEND:
            *to = fetch_extend(*a, now->small, now->number);
            break;
        case SCRIPT_BAR:
            *to = (int64_t)*a < 0 ? 0 : hist_bar(*a, now->small);
            break;
        case SCRIPT_FACT:
            *to = find_fact(thread, site, task, now);
            break;
        case SCRIPT_ADDRESS:
            *to = task->bias + now->number;
            break;
        case SCRIPT_SLOT_ADDRESS:
            *to = (uint64_t)a;
            break;
        case SCRIPT_VECTOR:
            *to = guarded_wide_register(now->small, (unsigned)now->number);
            break;
        case SCRIPT_LOAD:
            *to = script_load(thread, now, *a + now->number);
            break;
        case SCRIPT_FETCH:
            script_fetch(thread, now);
            break;
        case SCRIPT_STACK:
            *to = script_take_stack(thread, now);
            break;
        case SCRIPT_TEXT:
            next += script_instructions_for(now->number);
            /* fall through */
        case SCRIPT_READ_BYTES:
        case SCRIPT_READ_TEXT:
        case SCRIPT_NAME:
        case SCRIPT_TEXTS_DIFFER:
        case SCRIPT_TEXT_CONTAINS:
        case SCRIPT_TEXT_SHAPE:
        case SCRIPT_PACK:
        case SCRIPT_UNPACK:
            script_run_on_texts(thread, now);
            break;
        case SCRIPT_MAP_LOAD:
        case SCRIPT_MAP_HAS:
        case SCRIPT_MAP_STORE:
        case SCRIPT_MAP_DELETE:
        case SCRIPT_MAP_ADD:
        case SCRIPT_MAP_COUNT:
        case SCRIPT_MAP_NEXT:
            script_run_on_map(thread, now);
            break;
        case SCRIPT_CACHE_ADD:
            script_add_to_cache(thread, now);
            break;
        case SCRIPT_OWN_LOAD:
        case SCRIPT_OWN_HAS:
        case SCRIPT_OWN_STORE:
        case SCRIPT_OWN_DELETE:
            script_run_on_own_entry(thread, now);
            break;
        case SCRIPT_CALL_LOAD:
        case SCRIPT_CALL_HAS:
        case SCRIPT_CALL_STORE:
        case SCRIPT_CALL_DELETE:
            script_run_on_call(thread, now);
            break;
        case SCRIPT_ACT:
            script_act(thread, now, (uint32_t)now->number, a + 1, a[0] / sizeof *a);
            break;
        case SCRIPT_TROUBLE:
            script_note_trouble(thread, now, now->small);
            *to = 0;
            break;
        case SCRIPT_KEPT_TROUBLE:
            if (*a)
                script_note_trouble(thread, now, (*a - 1) % TROUBLE_COUNT);
            break;
        case SCRIPT_FOLLOW:
            *to = follow(thread, task, now);
            break;
        case SCRIPT_NOTE_RENAME:
            __atomic_fetch_add(&thread->stores[0].header->renames, 1, __ATOMIC_RELEASE);
            break;
        case SCRIPT_EXIT:
            thread->is_unusual = true;
            thread->exit_status = (uint8_t)*a + 1U;
            return;
        case SCRIPT_SET_ERRNO:
        case SCRIPT_SIGNAL:
        case SCRIPT_RETURN:
        case SCRIPT_WAIT_UNTIL:
            wish(thread, now);
            break;
        case SCRIPT_CONTEXT:
        case SCRIPT_MEASURE:
        case SCRIPT_JOIN:
            break;
        }
    }
}

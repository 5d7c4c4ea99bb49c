/* What a script learns of the thread of the target that runs it. */
#include "runtime/script/store.h"
#include "runtime/script/values.h"

#include <linux/prctl.h>

/* Tells the unwinder that its last stack was not the reader's. */
#define SCRIPT_LISTENER 1

/* A thread may wait for print(@map) and its like for so long, and then for a share of the time. */
#define SERVICE_ALLOWANCE_NS 2000000000
#define SERVICE_SHARE 10

enum {
    FREQUENT_QUESTIONS = 16,
    CPU_BITS = 12 /* the node is above them */
};

static bool may_ask_kernel(struct script_thread *thread)
{
    const struct control *control = target_pointer(script_block_of(thread)->control);
    return !control->no_system_calls && !control->no_questions;
}

bool script_read_word(struct script_thread *thread, uint64_t address, bool is_trusted,
                      uint64_t *out)
{
    if (is_trusted)
        return guarded_load(address, out);
    return safe_read_word(&probe_prepare_reading(script_block_of(thread))->reader, address, out);
}

void script_fetch(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t *pack = script_slot(thread, now->to);
    struct fetch_input input = {(const void *)(script_slot(thread, now->b) + 1),
                                script_slot(thread, now->a),
                                .thread = probe_prepare_reading(script_block_of(thread))};
    uint64_t size = (uint64_t)fetch_run(&input, (uint8_t *)(pack + 1));
    pack[0] = (size + sizeof *pack - 1) / sizeof *pack * sizeof *pack;
}

bool script_find_fact(struct script_thread *thread, const struct script_instruction *now,
                      uint64_t *out)
{
    enum script_fact fact = now->small;
    if (fact == FACT_TIME && !thread->hit_ns)
        thread->hit_ns = script_clock_ns(thread->stores[0].header, raw_ticks());
    if (fact == FACT_TIME)
        *out = thread->hit_ns;
    else if (fact == FACT_CPU || fact == FACT_NODE)
        *out = fact == FACT_CPU ? raw_cpu_and_node() % (1 << CPU_BITS)
                                : raw_cpu_and_node() >> CPU_BITS;
    else if (fact == FACT_THREAD_POINTER)
        *out = guarded_thread_pointer(now->number);
    else if (fact == FACT_CGROUP)
        return (*out = thread->cgroup);
    else if (may_ask_kernel(thread))
        *out = (uint64_t)raw_system_call(fact == FACT_UID ? __NR_getuid : __NR_getgid, 0, 0, 0, 0,
                                         0, 0);
    else
        return false;
    return true;
}

static bool ask_for_name(struct script_thread *thread)
{
    struct known_name *known = &thread->name;
    const struct control *control = target_pointer(script_block_of(thread)->control);
    const uint32_t period = control->period;
    const uint64_t renames = thread->stores[0].header->renames;
    const uint32_t questions =
        known->period == period && known->renames == renames ? known->questions : 0;
    if (questions >= FREQUENT_QUESTIONS && known->may_be_kept)
        return true;
    __atomic_store_n(&known->questions, 0, __ATOMIC_RELEASE);
    if (!may_ask_kernel(thread) ||
        raw_system_call(__NR_prctl, PR_GET_NAME, (uint64_t)known->words, 0, 0, 0, 0) != 0)
        return false;
    known->period = period;
    known->renames = renames;
    __atomic_store_n(&known->questions, questions + 1, __ATOMIC_RELEASE);
    return true;
}

bool script_read_name(struct script_thread *thread, enum script_name name, char *to,
                      uint64_t *length)
{
    bool is_there = name == NAME_OF_THREAD && ask_for_name(thread);
    __builtin_memcpy(to, thread->name.words, sizeof thread->name.words);
    *length = is_there ? sizeof thread->name.words : 0;
    return is_there;
}

static void ask_for_service(struct script_thread *thread, const struct script_instruction *now)
{
    const struct store_header *header = thread->stores[0].header;
    uint64_t elapsed = script_clock_ns(header, raw_ticks()) - header->start_ns;
    thread->service_spot = now->spot;
    if (thread->service_ns < SERVICE_ALLOWANCE_NS + elapsed / SERVICE_SHARE)
        thread->wishes |= WISH_SERVICE;
    else
        script_count_trouble(thread, now->spot | TROUBLE_LATE_ACTION);
}

bool script_act(struct script_thread *thread, const struct script_instruction *now, uint32_t action,
                const uint64_t *words, uint64_t count)
{
    uint64_t size = (1 + count) * sizeof *words;
    thread->is_unusual = true;
    if (thread->is_muted || size > RECORD_MAX_DATA - thread->actions_size) {
        script_count_trouble(thread, now->spot | TROUBLE_LOST_LINE);
        return false;
    }
    uint64_t *to =
        (uint64_t *)(probe_scratch_of(script_block_of(thread))->record + thread->actions_size);
    to[0] = count << 32 | action;
    script_copy_words(to + 1, words, count);
    thread->actions_size += size;
    if (now->opcode == SCRIPT_ACT && now->small)
        ask_for_service(thread, now);
    return true;
}

void script_count_trouble(struct script_thread *thread, uint32_t trouble)
{
    const uint64_t key = trouble;
    uint64_t *cell =
        cache_find(thread, cache_identity(MAP_OF_TROUBLES, ADD_NOTHING, 1, 0), &key, 1);
    if (cell)
        script_add(thread, cell, ADD_NOTHING, 1, 0);
}

/* Leaves the whole stack in the unwinder. */
static void unwind(struct script_thread *thread, const struct script_instruction *now)
{
    struct thread_block *block = script_block_of(thread);
    uint8_t *record = stack_scratch_of(block)->record;
    block->registers[PC_REGISTER] = *script_slot(thread, now->a);
    stack_note_write_for(SCRIPT_LISTENER, record, block, now->small, FRAMES_NATIVE);
    uint64_t word;
    __builtin_memcpy(&word, record, sizeof word);
    struct stack_note note = stack_note_unpack(word);
    if (!note.kept)
        thread->stack_is_truncated = note.truncated;
    stack_note_done(block, true);
}

uint64_t script_take_stack(struct script_thread *thread, const struct script_instruction *now)
{
    struct stack_scratch *scratch = stack_scratch_of(script_block_of(thread));
    const struct unwinder *unwinder = &scratch->unwinder;
    unwind(thread, now);
    uint32_t depth = unwinder->depth;
    uint32_t count = depth < now->number ? depth : (uint32_t)now->number;
    const struct remembered_frame *frames = unwinder->frames + 1 + depth - count;
    uint64_t hash = thread->space << 32 | unwinder->generation;
    for (uint32_t i = 0; i < count; i++) {
        __uint128_t product = (__uint128_t)(hash ^ frames[i].item) * CACHE_HASH_FACTOR;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    /* Smaller numbers are the catalog's own stacks. */
    hash |= 1ULL << 63;
    uint64_t *told = &thread->told_stacks[hash % SCRIPT_TOLD_STACKS];
    if (*told == hash)
        return hash;

    volatile uint64_t *words = (uint64_t *)scratch->record;
    words[0] = hash;
    words[1] = stack_note_pack((struct stack_note){
        unwinder->generation, 0, count, thread->stack_is_truncated && count < now->number, false});
    for (uint32_t i = 0; i < count; i++)
        words[2 + i] = frames[i].item;
    if (script_act(thread, now, ACTION_OF_STACK, (uint64_t *)words, 2 + count))
        script_change(thread, told, hash);
    return hash;
}

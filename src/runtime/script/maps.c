/* The instructions of a script that work on maps. */
#include "runtime/script/store.h"
#include "runtime/script/values.h"

static void put_pack(uint64_t *to, const uint64_t *from, uint32_t count, uint32_t room)
{
    count = count <= room ? count : 0;
    to[0] = count * sizeof *to;
    script_copy_words(to + 1, from, count);
}

static void put_value(uint64_t *to, struct map_item item, uint64_t count, uint32_t room)
{
    if (count == SCRIPT_VARIABLE_SIZE)
        put_pack(to, item.value, item.value_words, room);
    else
        script_copy_words(to, item.value_words == count ? item.value : NULL, count);
}

static void change_words(struct script_thread *thread, uint64_t *to, struct words value)
{
    for (uint32_t i = 0; i < value.count; i++)
        script_change(thread, &to[i], value.first[i]);
}

static struct map_item make(struct script_thread *thread, const struct script_instruction *now,
                            const struct map_key *key, uint32_t value_words)
{
    struct map_item item = store_make(thread, key, value_words);
    if (!item.head && !thread->obstacle)
        script_count_trouble(thread, now->spot | TROUBLE_FULL_MAP);
    return item;
}

static void add(struct script_thread *thread, const struct script_instruction *now,
                struct map_key key)
{
    uint64_t value = *script_slot(thread, now->b);
    key.bar = now->small == ADD_TO_BAR ? (uint16_t)value : 0;
    struct map_item item = make(thread, now, &key, (uint32_t)now->number);
    if (item.head)
        store_add(thread, item, now->small, 1, value);
}

static bool delete_bars(struct script_thread *thread, struct map_key key, uint64_t bars)
{
    bool any = false;
    for (; key.bar < bars; key.bar++)
        any |= store_delete(thread, &key);
    return any;
}

static uint64_t count_keys(struct script_thread *thread, const struct script_instruction *now)
{
    if (!now->small)
        return store_count(thread, now->map);
    uint64_t count = 0;
    for (uint64_t place = 0; store_next(thread, now->map, &place).head;)
        count++;
    return count;
}

static bool take_next(struct script_thread *thread, const struct script_instruction *now)
{
    struct map_item item = store_next(thread, now->map, script_slot(thread, now->a));
    put_pack(script_slot(thread, now->b), item.key, item.key_words, (uint32_t)now->number);
    put_pack(script_slot(thread, now->c), item.value, item.value_words, now->number >> 32);
    return item.head;
}

void script_run_on_map(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t *to = script_slot(thread, now->to);
    if (now->opcode >= SCRIPT_MAP_COUNT) {
        *to = now->opcode == SCRIPT_MAP_COUNT ? count_keys(thread, now) : take_next(thread, now);
        return;
    }
    struct words words = words_in(thread, now->a, now->c);
    struct map_key key = {now->map, 0, words.count, words.first};
    if (now->opcode == SCRIPT_MAP_LOAD) {
        put_value(to, store_find(thread, &key), now->number, now->b);
    } else if (now->opcode == SCRIPT_MAP_HAS) {
        *to = store_find(thread, &key).head != NULL;
    } else if (now->opcode == SCRIPT_MAP_DELETE) {
        *to = delete_bars(thread, key, now->number);
    } else if (now->opcode == SCRIPT_MAP_ADD) {
        add(thread, now, key);
    } else {
        struct words value = words_in(thread, now->b, now->number);
        struct map_item item = make(thread, now, &key, value.count);
        if (item.head)
            change_words(thread, item.value, value);
    }
}

/* Does what one of the instructions from SCRIPT_OWN_LOAD on would. `head` may be NULL. */
static void run_on_pinned(struct script_thread *thread, const struct script_instruction *now,
                          enum script_opcode opcode, struct map_entry_head *head,
                          uint32_t key_words)
{
    uint64_t *to = script_slot(thread, now->to);
    bool is_present = head && (head->state & ENTRY_IS_PRESENT);
    if (opcode == SCRIPT_OWN_LOAD) {
        script_copy_words(to, is_present ? head->words + key_words : NULL, now->number);
    } else if (opcode != SCRIPT_OWN_STORE) {
        *to = is_present;
        if (is_present && opcode == SCRIPT_OWN_DELETE)
            script_change(thread, &head->state, ENTRY_IS_PINNED);
    } else if (head) {
        change_words(thread, head->words + key_words, words_in(thread, now->b, now->number));
        script_change(thread, &head->state, ENTRY_IS_PINNED | ENTRY_IS_PRESENT);
    } else if (!thread->obstacle) {
        script_count_trouble(thread, now->spot | TROUBLE_FULL_MAP);
    }
}

/* Pins the key's entry, and remembers its address in `place`. NULL if there is no room. */
static OUT_OF_LINE uint64_t *pin(struct script_thread *thread, const struct script_instruction *now,
                                 struct words key, uint64_t **place)
{
    struct map_item item = store_pin(thread, &(struct map_key){now->map, 0, key.count, key.first},
                                     (uint32_t)now->number);
    script_change(thread, (uint64_t *)place, (uint64_t)item.head);
    return (uint64_t *)item.head;
}

void script_run_on_own_entry(struct script_thread *thread, const struct script_instruction *now)
{
    const uint64_t tid = thread->tid;
    uint64_t **place = &thread->own_entries[now->small];
    uint64_t *entry = *place ? *place : pin(thread, now, (struct words){&tid, 1}, place);
    run_on_pinned(thread, now, now->opcode, (struct map_entry_head *)entry, 1);
}

/* Only one thread at a time is in a frame, so its entry needs no lock once it is pinned. */
void script_run_on_call(struct script_thread *thread, const struct script_instruction *now)
{
    const uint64_t *key = script_slot(thread, now->a);
    uint64_t **place = &thread->known_calls[known_call_index(key)];
    struct map_entry_head *head = (struct map_entry_head *)*place;
    if (!head || head->words[0] != key[0] || head->words[1] != key[1] || head->words[2] != key[2]) {
        thread->knows_calls = true;
        head =
            (struct map_entry_head *)pin(thread, now, (struct words){key, CALL_KEY_WORDS}, place);
    }
    if (head)
        return run_on_pinned(thread, now, now->opcode - SCRIPT_CALL_LOAD + SCRIPT_OWN_LOAD, head,
                             CALL_KEY_WORDS);
    struct script_instruction plain = *now;
    plain.opcode = now->opcode - SCRIPT_CALL_LOAD + SCRIPT_MAP_LOAD;
    plain.number = now->opcode == SCRIPT_CALL_DELETE ? 1 : now->number;
    script_run_on_map(thread, &plain);
}

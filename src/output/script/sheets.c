/* From a copy of a map's entries to the sheet that is printed. */
#include "output/script/perform.h"

typedef VECTOR(uint64_t *) entry_list; /* each is its identity, its key and its value */

static size_t size_of_key(const uint64_t *entry)
{
    return (1 + entry_key_words(*entry)) * sizeof *entry;
}

static uint64_t *value_of(uint64_t *entry)
{
    return entry + 1 + entry_key_words(*entry);
}

static void merge_entry(struct script_thread *thread, const struct script_map *map, uint64_t *into,
                        uint64_t *other)
{
    struct map_item item = {.value = value_of(into), .value_words = entry_value_words(*into)};
    const uint64_t *value = value_of(other);
    if (item.value_words && (item.value_words == 1 || value[0]))
        store_add(thread, item, script_addition_for(map->kind, map->value), value[0],
                  value[item.value_words > 1]);
}

/* Each process numbers its stacks by itself, and anew when it loads code. */
static void merge_equal_stacks(struct performer *performer, const struct script_map *map,
                               entry_list *entries)
{
    SCOPED(map_free) struct map first = {0};
    size_t kept = 0;
    VECTOR_EACH (item, entries) {
        uint64_t *entry = *item, *other;
        decode_unify_stacks(performer->decoder.naming, map->key,
                            &(struct word_cursor){entry + 1, value_of(entry)});
        uint64_t hash = hash_bytes(entry, size_of_key(entry));
        while ((other = map_get_pointer(&first, hash)) &&
               (*other != *entry || memcmp(other, entry, size_of_key(entry)) != 0))
            hash++;
        if (other)
            merge_entry(performer->machine->thread, map, other, entry);
        else
            map_put_pointer(&first, hash, entries->items[kept++] = entry);
    }
    entries->count = kept;
}

static struct map_row row_of(struct performer *performer, const struct script_map *map,
                             uint64_t *entry)
{
    struct word_cursor key = {entry + 1, value_of(entry)};
    struct word_cursor value = {key.end, key.end + entry_value_words(*entry)};
    struct shown *parts = (struct shown *)decode_value(&performer->decoder, map->key, &key).members;
    /* A register has no sign, and bpftrace takes it to have one in a key. */
    for (uint32_t i = 0; i < map->key->count; i++)
        if (parts[i].kind == SHOWN_UNSIGNED && !map->key->members[i]->is_own)
            parts[i].kind = SHOWN_SIGNED;
    struct map_row row = {parts, .bar = entry_bar(*entry)};
    if (map->kind != MAP_PLAIN && value.at < value.end)
        row.count = *value.at++;
    if (map->kind == MAP_COUNT)
        row.value = (struct shown){SHOWN_UNSIGNED, .number = row.count, .size = sizeof row.count};
    else
        row.value = decode_value(&performer->decoder, map->value, &value);
    row.value.number ^= row.count ? script_value_bias(map) : 0;
    return row;
}

void perform_print_map(struct performer *performer, const struct script_map *map, struct deed *deed)
{
    static uint64_t nothing[1];
    SCOPED_FREE entry_list entries = {0};
    uint64_t *first = deed->words + deed->argument_words;
    for (uint64_t *entry = first; entry < first + deed->entry_words && map->key && map->value;
         entry = value_of(entry) + entry_value_words(*entry))
        if (!map->has_bars || entry_bar(*entry) < script_bar_count(map))
            VECTOR_PUSH(&entries, entry);
    if (!entries.count && map->kind == MAP_COUNT && map->key && !map->key->count)
        VECTOR_PUSH(&entries, nothing);
    if (entries.count && (map->kind != MAP_PLAIN || map->is_cached) && type_has_stack(map->key))
        merge_equal_stacks(performer, map, &entries);

    SCOPED_FREE struct map_row *rows = NEW_ARRAY(struct map_row, entries.count + 1);
    for (size_t i = 0; i < entries.count; i++)
        rows[i] = row_of(performer, map, entries.items[i]);
    lines_map(&performer->lines,
              &(struct map_sheet){map->name, map->kind, map->bars, map->key ? map->key->count : 0,
                                  rows, entries.count, deed->argument_words ? deed->words[0] : 0,
                                  deed->argument_words > 1 ? deed->words[1] : 0});
}

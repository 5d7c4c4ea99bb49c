#include "languages/jvm/code_cache.h"

#include "base/sort.h"

#define LARGEST_BLOB (64U << 20)
#define LARGEST_PART (4U << 20)
#define LARGEST_FRAME_WORDS (1U << 16)
#define MOST_HOPS 4096
#define UNUSED_SEGMENT 0xff
#define LONGEST_BLOB_NAME 96

static bool read_heap(const struct jvm_layout *layout, uint64_t address, struct code_heap *out)
{
    uint64_t memory = address + layout->fields[FIELD_HEAP_MEMORY].place;
    uint64_t map = address + layout->fields[FIELD_HEAP_SEGMENT_MAP].place;
    *out = (struct code_heap){
        .address = address,
        .low = jvm_get(layout, memory, FIELD_SPACE_LOW),
        .limit = jvm_get(layout, memory, FIELD_SPACE_LIMIT),
        .segment_map = jvm_get(layout, map, FIELD_SPACE_LOW),
        .segment_shift = (unsigned)jvm_get(layout, address, FIELD_HEAP_SEGMENT_SHIFT),
    };
    return out->low && out->low < out->limit && out->segment_map && out->segment_shift < 16;
}

bool code_cache_init(struct code_cache *cache, const struct jvm_layout *layout,
                     struct catalog *catalog)
{
    *cache = (struct code_cache){layout, catalog,
                                 .call_stub_return = jvm_get(layout, 0, FIELD_CALL_STUB_RETURN)};
    uint64_t array = jvm_get(layout, 0, FIELD_HEAPS);
    uint64_t count = jvm_get(layout, array, FIELD_ARRAY_LENGTH);
    uint64_t items = jvm_get(layout, array, FIELD_ARRAY_DATA);
    if (!cache->call_stub_return || !count || count > MOST_CODE_HEAPS)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!read_heap(layout, jvm_word(layout, items + i * sizeof(uint64_t)), &cache->heaps[i]))
            return false;
    cache->heap_count = count;
    code_cache_watch(cache);
    return true;
}

static void free_blob(struct blob *blob)
{
    if (!blob)
        return;
    buffer_free(&blob->code);
    buffer_free(&blob->scopes);
    buffer_free(&blob->metadata);
    VECTOR_FREE(&blob->places);
    free(blob);
}

void code_cache_free(struct code_cache *cache)
{
    VECTOR_EACH (blob, &cache->blobs)
        free_blob(*blob);
    VECTOR_FREE(&cache->blobs);
}

/*
 * The tables do not describe the list of free blocks. It lies two words after the last field that
 * they do describe. If what is there cannot be such a list, code may have been freed at any time.
 */
static void watch_heap(const struct jvm_layout *layout, struct code_heap *heap)
{
    uint64_t address =
        align_up(heap->address + layout->fields[FIELD_HEAP_SEGMENT_SHIFT].place + sizeof(uint32_t),
                 sizeof(uint64_t)) +
        sizeof(uint64_t);
    uint64_t now = clock_now(), size = heap->limit - heap->low;
    struct free_list list, old = heap->free_list;
    if (!jvm_read(layout, address, &list, sizeof list))
        return;
    bool is_list = (!list.first || list.first - heap->low < size) &&
                   (!list.last_insertion || list.last_insertion - heap->low < size) &&
                   list.segments <= size >> heap->segment_shift;
    /* An allocation shrinks the list, which may hide that a free had made it grow. */
    bool may_hide_free =
        memcmp(&list, &old, sizeof list) != 0 && now - heap->quiet.until > TOO_SHORT_FOR_REUSE_NS;
    if (!is_list || may_hide_free || list.segments > old.segments ||
        list.last_insertion != old.last_insertion)
        heap->quiet.since = now;
    heap->free_list = list;
    heap->quiet.until = now;
}

void code_cache_watch(struct code_cache *cache)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        watch_heap(cache->layout, &cache->heaps[i]);
}

struct code_heap *code_cache_heap(struct code_cache *cache, uint64_t address)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (address >= cache->heaps[i].low && address < cache->heaps[i].limit)
            return &cache->heaps[i];
    return NULL;
}

/* The map has a byte for each segment: how many segments to go back towards its block's first. */
static uint64_t find_start(const struct jvm_layout *layout, const struct code_heap *heap,
                           uint64_t address)
{
    uint64_t segment = (address - heap->low) >> heap->segment_shift;
    for (unsigned hops = 0; hops < MOST_HOPS; hops++) {
        uint8_t back;
        if (!jvm_read(layout, heap->segment_map + segment, &back, 1) || back == UNUSED_SEGMENT ||
            back > segment)
            return 0;
        uint64_t block = heap->low + (segment << heap->segment_shift);
        if (!back)
            return jvm_get(layout, block, FIELD_BLOCK_USED) ? block + layout->sizes[TYPE_HEAP_BLOCK]
                                                            : 0;
        segment -= back;
    }
    return 0;
}

static bool copy_part(const struct jvm_layout *layout, uint64_t from, uint64_t to,
                      struct buffer *out)
{
    if (to - from > LARGEST_PART ||
        (to != from && !jvm_read(layout, from, buffer_reserve(out, to - from), to - from)))
        return false;
    out->size = to - from;
    return true;
}

static void parse_places(const struct jvm_layout *layout, struct cursor table, struct blob *blob)
{
    while (cursor_left(&table)) {
        struct cursor entry = cursor_part(&table, layout->sizes[TYPE_PLACE]);
        struct blob_place place = {blob->code_start + jvm_get_from(layout, entry, FIELD_PLACE_PC),
                                   jvm_get_from(layout, entry, FIELD_PLACE_SCOPE)};
        if (place.scope && place.pc >= blob->code_start && place.pc <= blob->end &&
            (!blob->places.count || place.pc > VECTOR_LAST(&blob->places)->pc))
            VECTOR_PUSH(&blob->places, place);
    }
}

/* Until Java 22 a blob holds all its records. Later versions have moved them out, one by one. */
static bool read_records(const struct jvm_layout *layout, struct cursor header, struct blob *blob)
{
#define FIELD(name) jvm_get_from(layout, header, FIELD_##name)
    uint64_t data = blob->start + FIELD(BLOB_DATA_OFFSET);
    uint64_t places = blob->start + FIELD(CODE_PLACES_OFFSET);
    uint64_t places_end = blob->start + FIELD(CODE_DEPENDENCIES_OFFSET);
    uint64_t scopes = FIELD(CODE_SCOPES), scopes_end = places;
    uint64_t metadata = blob->start + FIELD(CODE_METADATA_OFFSET), metadata_end = scopes;
    if (jvm_has(layout, FIELD_CODE_IMMUTABLE_DATA)) {
        uint64_t base = FIELD(CODE_IMMUTABLE_DATA);
        places = base + FIELD(CODE_PLACES_OFFSET);
        scopes = places_end = base + FIELD(CODE_SCOPES_OFFSET);
        scopes_end = base + FIELD(CODE_IMMUTABLE_SIZE);
        metadata = data + FIELD(CODE_METADATA_OFFSET);
        metadata_end = blob->end;
    }
    if (jvm_has(layout, FIELD_BLOB_MUTABLE_DATA)) {
        metadata = FIELD(BLOB_MUTABLE_DATA) + FIELD(BLOB_RELOCATION_SIZE);
        metadata_end = FIELD(BLOB_MUTABLE_DATA) + FIELD(BLOB_MUTABLE_SIZE);
    }
    bool has_addresses = jvm_has(layout, FIELD_CODE_DEOPT);
    blob->deoptimizers[0] =
        has_addresses ? FIELD(CODE_DEOPT) : blob->start + FIELD(CODE_DEOPT_OFFSET);
    blob->deoptimizers[1] =
        has_addresses ? FIELD(CODE_HANDLE_DEOPT) : blob->start + FIELD(CODE_HANDLE_DEOPT_OFFSET);
    blob->original_pc_offset = FIELD(CODE_ORIGINAL_PC);
#undef FIELD
    SCOPED_BUFFER table = {0};
    if (!copy_part(layout, blob->code_start, data, &blob->code) ||
        !copy_part(layout, places, places_end, &table))
        return false;
    parse_places(layout, cursor_over(table.data, table.size), blob);
    return !blob->places.count || (copy_part(layout, scopes, scopes_end, &blob->scopes) &&
                                   copy_part(layout, metadata, metadata_end, &blob->metadata));
}

static enum blob_kind kind_of(const char *name)
{
    if (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0)
        return BLOB_METHOD;
    return strcmp(name, "Interpreter") == 0 ? BLOB_INTERPRETER : BLOB_STUBS;
}

static struct blob *read_blob(struct code_cache *cache, const struct code_heap *heap,
                              uint64_t address)
{
    const struct jvm_layout *layout = cache->layout;
    uint64_t start = find_start(layout, heap, address);
    uint8_t bytes[JVM_LARGEST_TYPE];
    struct cursor header = cursor_over(bytes, layout->sizes[TYPE_COMPILED_METHOD]);
    if (!start || !jvm_read(layout, start, bytes, cursor_left(&header)))
        return NULL;
    uint64_t size = jvm_get_from(layout, header, FIELD_BLOB_SIZE);
    uint64_t words = jvm_get_from(layout, header, FIELD_BLOB_FRAME_WORDS);
    char name[LONGEST_BLOB_NAME];
    jvm_text(layout, jvm_get_from(layout, header, FIELD_BLOB_NAME), name, sizeof name);
    if (size > LARGEST_BLOB || start + size < start || address - start >= size || !name[0])
        return NULL;
    struct blob *blob = NEW(struct blob);
    *blob = (struct blob){
        .start = start,
        .end = start + size,
        .kind = kind_of(name),
        .name = catalog_string(cache->catalog, name),
        .code_start = jvm_has(layout, FIELD_BLOB_CODE)
                          ? jvm_get_from(layout, header, FIELD_BLOB_CODE)
                          : start + jvm_get_from(layout, header, FIELD_BLOB_CODE_OFFSET),
        .frame_size = words < LARGEST_FRAME_WORDS ? words * sizeof(uint64_t) : 0,
    };
    uint64_t complete = jvm_get_from(layout, header, FIELD_BLOB_FRAME_COMPLETE);
    blob->frame_ready = blob->code_start + (complete < size ? complete : 0);
    if (blob->kind != BLOB_METHOD)
        return blob;
    blob->is_wrapper = strcmp(name, "nmethod") != 0;
    blob->method = jvm_get_from(layout, header, FIELD_CODE_METHOD);
    blob->compilation = jvm_get_from(layout, header, FIELD_CODE_ID);
    if (blob->method && read_records(layout, header, blob))
        return blob;
    free_blob(blob);
    return NULL;
}

static size_t count_starts_up_to(const struct code_cache *cache, uint64_t address)
{
    return COUNT_LEADING(cache->blobs.count, i, cache->blobs.items[i]->start <= address);
}

/* Takes the blob, in place of those that it overlaps. */
static void keep_blob(struct code_cache *cache, struct blob *blob)
{
    VECTOR_RESERVE(&cache->blobs, 1);
    struct blob **blobs = cache->blobs.items;
    size_t after = count_starts_up_to(cache, blob->end - 1), first = after;
    while (first && blobs[first - 1]->end > blob->start)
        free_blob(blobs[--first]);
    memmove(blobs + first + 1, blobs + after, (cache->blobs.count - after) * sizeof(struct blob *));
    blobs[first] = blob;
    cache->blobs.count = cache->blobs.count + 1 - (after - first);
}

/* Where methods have heaps of their own, no stub can have taken the place of one. */
static bool is_permanent(struct code_cache *cache, const struct blob *blob)
{
    uint64_t call_stub = cache->call_stub_return;
    return blob->kind == BLOB_INTERPRETER || (call_stub >= blob->start && call_stub < blob->end) ||
           (blob->kind == BLOB_STUBS && cache->heap_count > 1 &&
            code_cache_heap(cache, blob->start) == code_cache_heap(cache, call_stub));
}

static bool is_same(const struct blob *a, const struct blob *b)
{
    return a->start == b->start && a->end == b->end && a->name == b->name &&
           a->method == b->method && a->compilation == b->compilation;
}

const struct blob *code_cache_find(struct code_cache *cache, uint64_t address, struct moment moment)
{
    struct code_heap *heap = code_cache_heap(cache, address);
    if (!heap)
        return NULL;
    size_t before = count_starts_up_to(cache, address);
    struct blob *known = before && address < cache->blobs.items[before - 1]->end
                             ? cache->blobs.items[before - 1]
                             : NULL;
    if (known && tenure_reaches(&known->tenure, heap->quiet, moment))
        return known->tenure.from <= moment.from ? known : NULL;

    uint64_t started = clock_now();
    struct blob *fresh = read_blob(cache, heap, address);
    if (known && (!fresh || is_same(known, fresh))) {
        known->tenure.until = fresh ? MAX(started, moment.until) : known->tenure.until;
        free_blob(fresh);
        return known->tenure.from <= moment.from && tenure_nearly_reaches(known->tenure, moment)
                   ? known
                   : NULL;
    }
    if (!fresh)
        return NULL;
    uint64_t read_at = clock_now();
    watch_heap(cache->layout, heap);
    fresh->tenure = is_permanent(cache, fresh)
                        ? (struct tenure){0, UINT64_MAX}
                        : (struct tenure){heap->quiet.since, heap->quiet.until};
    /* A blob that the stack cannot be shown to have been in may be half built, so it is not kept.
     */
    if (fresh->tenure.from > moment.from || fresh->tenure.until < read_at) {
        free_blob(fresh);
        return NULL;
    }
    keep_blob(cache, fresh);
    return fresh;
}

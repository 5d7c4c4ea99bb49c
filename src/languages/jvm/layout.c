#include "languages/jvm/layout.h"

#include "base/buffer.h"
#include "base/page.h"

#define MOST_ENTRIES 4096
#define LONGEST_NAME 64
#define MOST_COUNTER_BYTES (2U << 20)
#define FIRST_VERSION_WITHOUT_ZERO_BYTES 20

const char *const jvm_root_names[JVM_ROOTS] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryTypeStringOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
};

/* A field that has moved or been renamed has several rows. */
static const struct {
    enum jvm_field field;
    const char *owner;
    const char *name;
} field_names[] = {
    {FIELD_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {FIELD_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
    {FIELD_HEAPS, "CodeCache", "_heaps"},
    {FIELD_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {FIELD_ARRAY_DATA, "GrowableArray<int>", "_data"},
    {FIELD_HEAP_MEMORY, "CodeHeap", "_memory"},
    {FIELD_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {FIELD_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size"},
    {FIELD_SPACE_LOW, "VirtualSpace", "_low"},
    {FIELD_SPACE_LIMIT, "VirtualSpace", "_high_boundary"},
    {FIELD_BLOCK_USED, "HeapBlock::Header", "_used"},
    {FIELD_BLOB_NAME, "CodeBlob", "_name"},
    {FIELD_BLOB_SIZE, "CodeBlob", "_size"},
    {FIELD_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
    {FIELD_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {FIELD_BLOB_DATA_OFFSET, "CodeBlob", "_data_offset"},
    {FIELD_CODE_METHOD, "CompiledMethod", "_method"},
    {FIELD_CODE_METHOD, "nmethod", "_method"},
    {FIELD_CODE_ID, "nmethod", "_compile_id"},
    {FIELD_CODE_PLACES_OFFSET, "nmethod", "_scopes_pcs_offset"},
    {FIELD_CODE_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {FIELD_PLACE_PC, "PcDesc", "_pc_offset"},
    {FIELD_PLACE_SCOPE, "PcDesc", "_scope_decode_offset"},
    {FIELD_METHOD_CONSTANT_PART, "Method", "_constMethod"},
    {FIELD_METHOD_POOL, "ConstMethod", "_constants"},
    {FIELD_METHOD_FLAGS, "ConstMethod", "_flags"},
    {FIELD_METHOD_FLAGS, "ConstMethod", "_flags._flags"},
    {FIELD_METHOD_CODE_SIZE, "ConstMethod", "_code_size"},
    {FIELD_METHOD_NAME_INDEX, "ConstMethod", "_name_index"},
    {FIELD_POOL_CLASS, "ConstantPool", "_pool_holder"},
    {FIELD_POOL_CACHE, "ConstantPool", "_cache"},
    {FIELD_POOL_SOURCE_INDEX, "ConstantPool", "_source_file_name_index"},
    {FIELD_CLASS_NAME, "Klass", "_name"},
    {FIELD_SYMBOL_LENGTH, "Symbol", "_length"},
    {FIELD_SYMBOL_BODY, "Symbol", "_body"},
    {FIELD_BLOB_CODE, "CodeBlob", "_code_begin"},
    {FIELD_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset"},
    {FIELD_BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data"},
    {FIELD_BLOB_MUTABLE_SIZE, "CodeBlob", "_mutable_data_size"},
    {FIELD_BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size"},
    {FIELD_CODE_METADATA_OFFSET, "nmethod", "_metadata_offset"},
    {FIELD_CODE_SCOPES, "CompiledMethod", "_scopes_data_begin"},
    {FIELD_CODE_SCOPES_OFFSET, "nmethod", "_scopes_data_offset"},
    {FIELD_CODE_DEPENDENCIES_OFFSET, "nmethod", "_dependencies_offset"},
    {FIELD_CODE_IMMUTABLE_DATA, "nmethod", "_immutable_data"},
    {FIELD_CODE_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size"},
    {FIELD_CODE_DEOPT, "CompiledMethod", "_deopt_handler_begin"},
    {FIELD_CODE_DEOPT_OFFSET, "nmethod", "_deopt_handler_offset"},
    {FIELD_CODE_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin"},
    {FIELD_CODE_HANDLE_DEOPT_OFFSET, "nmethod", "_deopt_mh_handler_offset"},
    {FIELD_FLAGS, "JVMFlag", "flags"},
    {FIELD_FLAG_COUNT, "JVMFlag", "numFlags"},
    {FIELD_FLAG_NAME, "JVMFlag", "_name"},
    {FIELD_FLAG_ADDRESS, "JVMFlag", "_addr"},
    {FIELD_COUNTERS, "PerfMemory", "_start"},
    {FIELD_COUNTERS_END, "PerfMemory", "_top"},
    {FIELD_OBJECT_HEAP, "Universe", "_collectedHeap"},
    {FIELD_COLLECTIONS, "CollectedHeap", "_total_collections"},
};

static const char *const type_names[JVM_TYPES] = {
    "HeapBlock", "nmethod", "PcDesc", "ConstMethod", "ConstantPool", "JVMFlag",
};

bool jvm_read(const struct jvm_layout *layout, uint64_t from, void *to, size_t size)
{
    return layout->reader.read(layout->reader.data, LIVE_ADDRESS(from), to, size);
}

uint64_t jvm_word(const struct jvm_layout *layout, uint64_t address)
{
    uint64_t word;
    return jvm_read(layout, address, &word, sizeof word) ? word : 0;
}

static uint64_t widen(const struct jvm_layout *layout, enum jvm_field field, uint64_t value)
{
    uint64_t sign =
        layout->fields[field].is_signed ? 1ULL << (8 * layout->fields[field].size - 1) : 0;
    return (value ^ sign) - sign;
}

uint64_t jvm_get(const struct jvm_layout *layout, uint64_t object, enum jvm_field field)
{
    uint64_t value = 0;
    bool is_read = jvm_has(layout, field) && jvm_read(layout, object + layout->fields[field].place,
                                                      &value, layout->fields[field].size);
    return is_read ? widen(layout, field, value) : 0;
}

uint64_t jvm_get_from(const struct jvm_layout *layout, struct cursor object, enum jvm_field field)
{
    cursor_take(&object, layout->fields[field].place);
    return widen(layout, field, cursor_number(&object, layout->fields[field].size));
}

void jvm_text(const struct jvm_layout *layout, uint64_t address, char *out, size_t room)
{
    size_t in_page = MIN(room - 1, PAGE - address % PAGE);
    memset(out, 0, room);
    if (!jvm_read(layout, address, out, room - 1) && !jvm_read(layout, address, out, in_page))
        out[0] = 0;
}

/* A byte under 192 is a number's last. Each counts 64 times as much as the one before. */
uint32_t jvm_next_number(const struct jvm_layout *layout, struct cursor *stream)
{
    uint32_t sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(stream);
        sum += (byte - layout->avoids_zero_bytes) << (6 * i);
        if (byte < 192)
            break;
    }
    return sum;
}

static void set_size(struct jvm_layout *layout, enum jvm_field field, const char *type)
{
    static const struct {
        const char *name;
        uint8_t size;
        bool is_signed;
    } narrow[] = {
        {"bool", 1, false},     {"u2", 2, false},   {"uint16_t", 2, false},
        {"int16_t", 2, true},   {"int", 4, true},   {"u4", 4, false},
        {"uint32_t", 4, false}, {"uint", 4, false}, {"unsigned int", 4, false},
    };
    layout->fields[field].size = sizeof(uint64_t);
    for (size_t i = 0; i < COUNT_OF(narrow); i++) {
        if (strcmp(type, narrow[i].name) == 0) {
            layout->fields[field].size = narrow[i].size;
            layout->fields[field].is_signed = narrow[i].is_signed;
        }
    }
}

static void read_field(struct jvm_layout *layout, const uint64_t roots[JVM_ROOTS], uint64_t entry,
                       const char *owner)
{
    char name[LONGEST_NAME] = "", type[LONGEST_NAME];
    for (size_t i = 0; i < COUNT_OF(field_names); i++) {
        if (strcmp(owner, field_names[i].owner) != 0)
            continue;
        if (!name[0])
            jvm_text(layout, jvm_word(layout, entry + roots[ROOT_FIELD_NAME]), name, sizeof name);
        if (strcmp(name, field_names[i].name) != 0)
            continue;
        uint64_t address = jvm_word(layout, entry + roots[ROOT_FIELD_ADDRESS]);
        layout->fields[field_names[i].field].place =
            address ? address : jvm_word(layout, entry + roots[ROOT_FIELD_OFFSET]);
        jvm_text(layout, jvm_word(layout, entry + roots[ROOT_FIELD_TYPE]), type, sizeof type);
        set_size(layout, field_names[i].field, type);
    }
}

const char *jvm_layout_read(struct jvm_layout *layout, const uint64_t roots[JVM_ROOTS])
{
    *layout = (struct jvm_layout){.reader = layout->reader};
    char name[LONGEST_NAME];
    uint64_t entry = roots[ROOT_FIELDS], text;
    for (size_t i = 0;
         i < MOST_ENTRIES && (text = jvm_word(layout, entry + roots[ROOT_FIELD_OWNER]));
         i++, entry += roots[ROOT_FIELD_STRIDE]) {
        jvm_text(layout, text, name, sizeof name);
        read_field(layout, roots, entry, name);
    }
    for (size_t i = 0; i < COUNT_OF(field_names); i++)
        if (field_names[i].field <= FIELD_LAST_NEEDED && !jvm_has(layout, field_names[i].field))
            return field_names[i].name;

    entry = roots[ROOT_TYPES];
    for (size_t i = 0; i < MOST_ENTRIES && (text = jvm_word(layout, entry + roots[ROOT_TYPE_NAME]));
         i++, entry += roots[ROOT_TYPE_STRIDE]) {
        jvm_text(layout, text, name, sizeof name);
        for (size_t type = 0; type < JVM_TYPES; type++)
            if (strcmp(name, type_names[type]) == 0)
                layout->sizes[type] = jvm_word(layout, entry + roots[ROOT_TYPE_SIZE]);
    }
    for (size_t type = 0; type < JVM_TYPES; type++)
        if (!layout->sizes[type] || layout->sizes[type] > JVM_LARGEST_TYPE)
            return type_names[type];
    layout->avoids_zero_bytes =
        jvm_get(layout, 0, FIELD_VERSION) >= FIRST_VERSION_WITHOUT_ZERO_BYTES;
    return NULL;
}

bool jvm_flag(const struct jvm_layout *layout, const char *name)
{
    uint64_t flag = jvm_get(layout, 0, FIELD_FLAGS);
    uint64_t count = MIN(jvm_get(layout, 0, FIELD_FLAG_COUNT), MOST_ENTRIES);
    for (; count; count--, flag += layout->sizes[TYPE_FLAG]) {
        char found[LONGEST_NAME];
        jvm_text(layout, jvm_get(layout, flag, FIELD_FLAG_NAME), found, sizeof found);
        uint8_t value;
        if (strcmp(found, name) == 0)
            return jvm_read(layout, jvm_get(layout, flag, FIELD_FLAG_ADDRESS), &value, 1) && value;
    }
    return false;
}

/* The memory has the format of an hsperfdata file. */
uint64_t jvm_find_counter(const struct jvm_layout *layout, const char *name)
{
    const size_t first_entry_at = 24, value_offset_at = 16;
    uint64_t start = jvm_get(layout, 0, FIELD_COUNTERS);
    uint64_t size = jvm_get(layout, 0, FIELD_COUNTERS_END) - start;
    SCOPED_BUFFER copy = {0};
    if (!size || size > MOST_COUNTER_BYTES ||
        !jvm_read(layout, start, buffer_reserve(&copy, size), size))
        return 0;
    struct cursor header = cursor_over(copy.data, size), rest = header;
    cursor_take(&header, first_entry_at);
    cursor_take(&rest, cursor_u32(&header));
    while (cursor_left(&rest)) {
        struct cursor sizes = rest, text = rest, value = rest;
        uint32_t length = cursor_u32(&sizes);
        cursor_take(&text, cursor_u32(&sizes));
        cursor_take(&value, value_offset_at);
        if (strcmp(cursor_string(&text), name) == 0)
            return start + (uint64_t)(rest.at - copy.data) + cursor_u32(&value);
        cursor_take(&rest, length ? length : UINT64_MAX);
    }
    return 0;
}

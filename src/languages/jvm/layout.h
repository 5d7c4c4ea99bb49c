/* Where HotSpot keeps things, as its own table gHotSpotVMStructs says. */
#ifndef LANGUAGES_JVM_LAYOUT_H
#define LANGUAGES_JVM_LAYOUT_H

#include "languages/language.h"

/* Those after FIELD_LAST_NEEDED are in some versions only. */
enum jvm_field {
    FIELD_VERSION,
    FIELD_CALL_STUB_RETURN,
    FIELD_HEAPS,
    FIELD_ARRAY_LENGTH,
    FIELD_ARRAY_DATA,
    FIELD_HEAP_MEMORY,
    FIELD_HEAP_SEGMENT_MAP,
    FIELD_HEAP_SEGMENT_SHIFT,
    FIELD_SPACE_LOW,
    FIELD_SPACE_LIMIT,
    FIELD_BLOCK_USED,
    FIELD_BLOB_NAME,
    FIELD_BLOB_SIZE,
    FIELD_BLOB_FRAME_WORDS,
    FIELD_BLOB_FRAME_COMPLETE,
    FIELD_BLOB_DATA_OFFSET,
    FIELD_CODE_METHOD,
    FIELD_CODE_ID,
    FIELD_CODE_PLACES_OFFSET,
    FIELD_CODE_ORIGINAL_PC,
    FIELD_PLACE_PC,
    FIELD_PLACE_SCOPE,
    FIELD_METHOD_CONSTANT_PART,
    FIELD_METHOD_POOL,
    FIELD_METHOD_FLAGS,
    FIELD_METHOD_CODE_SIZE,
    FIELD_METHOD_NAME_INDEX,
    FIELD_POOL_CLASS,
    FIELD_POOL_CACHE,
    FIELD_POOL_SOURCE_INDEX,
    FIELD_CLASS_NAME,
    FIELD_SYMBOL_LENGTH,
    FIELD_SYMBOL_BODY,
    FIELD_LAST_NEEDED = FIELD_SYMBOL_BODY,

    FIELD_BLOB_CODE,
    FIELD_BLOB_CODE_OFFSET,
    FIELD_BLOB_MUTABLE_DATA,
    FIELD_BLOB_MUTABLE_SIZE,
    FIELD_BLOB_RELOCATION_SIZE,
    FIELD_CODE_METADATA_OFFSET,
    FIELD_CODE_SCOPES,
    FIELD_CODE_SCOPES_OFFSET,
    FIELD_CODE_DEPENDENCIES_OFFSET,
    FIELD_CODE_IMMUTABLE_DATA,
    FIELD_CODE_IMMUTABLE_SIZE,
    FIELD_CODE_DEOPT,
    FIELD_CODE_DEOPT_OFFSET,
    FIELD_CODE_HANDLE_DEOPT,
    FIELD_CODE_HANDLE_DEOPT_OFFSET,
    FIELD_FLAGS,
    FIELD_FLAG_COUNT,
    FIELD_FLAG_NAME,
    FIELD_FLAG_ADDRESS,
    FIELD_COUNTERS,
    FIELD_COUNTERS_END,
    FIELD_OBJECT_HEAP,
    FIELD_COLLECTIONS,
    JVM_FIELDS,
};

enum jvm_type {
    TYPE_HEAP_BLOCK,
    TYPE_COMPILED_METHOD,
    TYPE_PLACE,
    TYPE_CONSTANT_METHOD,
    TYPE_POOL,
    TYPE_FLAG,
    JVM_TYPES,
};

#define JVM_LARGEST_TYPE 1024

struct jvm_layout {
    struct process_reader reader;
    struct {
        uint64_t place; /* an offset, or the address of a static one */
        uint8_t size;   /* 0 if this version lacks it */
        bool is_signed;
    } fields[JVM_FIELDS];
    uint64_t sizes[JVM_TYPES]; /* from 1 to JVM_LARGEST_TYPE */
    bool avoids_zero_bytes;    /* in compressed numbers */
};

/* The exported variables that lead to the tables, in the order of jvm_root_names. */
enum jvm_root {
    ROOT_FIELDS,
    ROOT_FIELD_STRIDE,
    ROOT_FIELD_OWNER,
    ROOT_FIELD_NAME,
    ROOT_FIELD_TYPE,
    ROOT_FIELD_OFFSET,
    ROOT_FIELD_ADDRESS,
    ROOT_TYPES,
    ROOT_TYPE_STRIDE,
    ROOT_TYPE_NAME,
    ROOT_TYPE_SIZE,
    JVM_ROOTS,
};

extern const char *const jvm_root_names[JVM_ROOTS];

/* Set the reader first. Returns the name of something needed that is missing, or NULL. */
const char *jvm_layout_read(struct jvm_layout *layout, const uint64_t roots[JVM_ROOTS]);

static inline bool jvm_has(const struct jvm_layout *layout, enum jvm_field field)
{
    return layout->fields[field].size;
}

bool jvm_read(const struct jvm_layout *layout, uint64_t from, void *to, size_t size);
/* A field of the object at an address, which is 0 for a static one. 0 if it cannot be read. */
uint64_t jvm_get(const struct jvm_layout *layout, uint64_t object, enum jvm_field field);
/* The same from a copy of the object. */
uint64_t jvm_get_from(const struct jvm_layout *layout, struct cursor object, enum jvm_field field);
/* 0 if it cannot be read. */
uint64_t jvm_word(const struct jvm_layout *layout, uint64_t address);
/* A C string, cut to fit. It is empty if it cannot be read. */
void jvm_text(const struct jvm_layout *layout, uint64_t address, char *out, size_t room);
/* The next number of a compressed stream, as debug records and tables of lines have them. */
uint32_t jvm_next_number(const struct jvm_layout *layout, struct cursor *stream);

/* Whether a boolean -XX flag is on. */
bool jvm_flag(const struct jvm_layout *layout, const char *name);
/* The address of one of the counters that jstat shows, or 0. */
uint64_t jvm_find_counter(const struct jvm_layout *layout, const char *name);

#endif

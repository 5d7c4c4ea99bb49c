#include "source/kernel/images/btf.h"

#include "arch/kernel.h"
#include "source/kernel/images/dwarf_writer.h"
#include "source/kernel/images/images.h"
#include "source/kernel/system/settings.h"

#include <bpf/btf.h>
#include <dwarf.h>

struct reference {
    size_t place;
    uint32_t type;
};

struct translation {
    struct dwarf_writer writer;
    const struct btf *btf;
    const char *module;
    VECTOR(uint32_t) entries; /* by type id; each module's follow the kernel's in turn */
    VECTOR(struct reference) references;
    function_finder *find;
    void *data;
};

static void put_name(struct translation *to, uint32_t offset)
{
    entry_name(&to->writer, btf__name_by_offset(to->btf, offset));
}

/* A tag such as __user has no entry, and void is the lack of a type. */
static void put_type(struct translation *to, uint32_t id)
{
    for (const struct btf_type *type;
         (type = btf__type_by_id(to->btf, id)) && btf_is_type_tag(type);)
        id = type->type;
    if (id)
        VECTOR_PUSH(&to->references, (struct reference){entry_type(&to->writer), id});
}

static unsigned encoding_of(const struct translation *to, const struct btf_type *type)
{
    if (btf_is_float(type))
        return DW_ATE_float;
    if (btf_int_encoding(type) & BTF_INT_BOOL)
        return DW_ATE_boolean;
    bool is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
    if (strstr(btf__name_by_offset(to->btf, type->name_off), "char"))
        return is_signed ? DW_ATE_signed_char : DW_ATE_unsigned_char;
    return is_signed ? DW_ATE_signed : DW_ATE_unsigned;
}

static void put_members(struct translation *to, const struct btf_type *type)
{
    struct dwarf_writer *writer = &to->writer;
    for (uint32_t i = 0; i < btf_vlen(type); i++) {
        uint32_t bit = btf_member_bit_offset(type, i), bits = btf_member_bitfield_size(type, i);
        entry_start(writer, DW_TAG_member, false);
        put_name(to, btf_members(type)[i].name_off);
        put_type(to, btf_members(type)[i].type);
        if (bits) {
            entry_number(writer, DW_AT_bit_size, bits);
            entry_number(writer, DW_AT_data_bit_offset, bit);
        } else {
            entry_number(writer, DW_AT_data_member_location, bit / 8);
        }
        entry_end(writer);
    }
}

static void put_enumerators(struct translation *to, const struct btf_type *type)
{
    for (uint32_t i = 0; i < btf_vlen(type); i++) {
        bool wide = btf_is_enum64(type);
        entry_start(&to->writer, DW_TAG_enumerator, false);
        put_name(to, wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off);
        entry_number(&to->writer, DW_AT_const_value,
                     wide ? btf_enum64_value(&btf_enum64(type)[i])
                          : (uint32_t)btf_enum(type)[i].val);
        entry_end(&to->writer);
    }
}

static void put_bound(struct translation *to, const struct btf_type *type)
{
    entry_start(&to->writer, DW_TAG_subrange_type, false);
    if (btf_array(type)->nelems)
        entry_number(&to->writer, DW_AT_count, btf_array(type)->nelems);
    entry_end(&to->writer);
}

static const struct kind {
    unsigned tag;
    bool sized;
    void (*put_children)(struct translation *to, const struct btf_type *type);
} kinds[] = {
    [BTF_KIND_INT] = {DW_TAG_base_type, true, NULL},
    [BTF_KIND_FLOAT] = {DW_TAG_base_type, true, NULL},
    [BTF_KIND_PTR] = {DW_TAG_pointer_type, false, NULL},
    [BTF_KIND_ARRAY] = {DW_TAG_array_type, false, put_bound},
    [BTF_KIND_STRUCT] = {DW_TAG_structure_type, true, put_members},
    [BTF_KIND_UNION] = {DW_TAG_union_type, true, put_members},
    [BTF_KIND_ENUM] = {DW_TAG_enumeration_type, true, put_enumerators},
    [BTF_KIND_ENUM64] = {DW_TAG_enumeration_type, true, put_enumerators},
    [BTF_KIND_FWD] = {DW_TAG_structure_type, false, NULL},
    [BTF_KIND_TYPEDEF] = {DW_TAG_typedef, false, NULL},
    [BTF_KIND_VOLATILE] = {DW_TAG_volatile_type, false, NULL},
    [BTF_KIND_CONST] = {DW_TAG_const_type, false, NULL},
    [BTF_KIND_RESTRICT] = {DW_TAG_restrict_type, false, NULL},
    [BTF_KIND_FUNC_PROTO] = {DW_TAG_subroutine_type, false, NULL},
};

static uint32_t put_type_entry(struct translation *to, const struct btf_type *type,
                               const struct kind *kind)
{
    struct dwarf_writer *writer = &to->writer;
    uint32_t entry = entry_start(writer, kind->tag, kind->put_children);
    put_name(to, type->name_off);
    if (kind->sized || btf_is_ptr(type))
        entry_number(writer, DW_AT_byte_size, kind->sized ? type->size : sizeof(void *));
    if (kind->tag == DW_TAG_base_type)
        entry_number(writer, DW_AT_encoding, encoding_of(to, type));
    if (btf_is_fwd(type))
        entry_flag(writer, DW_AT_declaration);
    else if (!kind->sized)
        put_type(to, btf_is_array(type) ? btf_array(type)->type : type->type);
    entry_end(writer);
    if (kind->put_children) {
        kind->put_children(to, type);
        entry_end_children(writer);
    }
    return entry;
}

/* After a parameter wider than a word, the places of the rest are not worked out. */
static void put_parameters(struct translation *to, const struct btf_type *prototype,
                           uint64_t address)
{
    SCOPED_BUFFER expression = {0};
    bool placed = !prototype->type || btf__resolve_size(to->btf, prototype->type) <= 16;
    for (uint32_t i = 0; i < btf_vlen(prototype) && btf_params(prototype)[i].type; i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        placed &= (uint64_t)btf__resolve_size(to->btf, parameter->type) <= sizeof(uint64_t);
        entry_start(&to->writer, DW_TAG_formal_parameter, false);
        put_name(to, parameter->name_off);
        put_type(to, parameter->type);
        expression.size = 0;
        arch_locate_parameter(i, &expression);
        if (placed)
            entry_location_at(&to->writer, address, &expression);
        entry_end(&to->writer);
    }
}

static void put_function(struct translation *to, const struct btf_type *type)
{
    const struct symbol *symbol =
        to->find(to->data, to->module, btf__name_by_offset(to->btf, type->name_off));
    const struct btf_type *prototype = btf__type_by_id(to->btf, type->type);
    if (!symbol || !prototype)
        return;
    entry_start(&to->writer, DW_TAG_subprogram, true);
    put_name(to, type->name_off);
    put_type(to, prototype->type);
    entry_flag(&to->writer, DW_AT_external);
    entry_code_range(&to->writer, symbol->address.value, symbol->size);
    entry_end(&to->writer);
    put_parameters(to, prototype, symbol->address.value);
    entry_end_children(&to->writer);
}

static void translate(struct translation *to, const struct btf *btf, const char *module,
                      uint32_t first)
{
    to->btf = btf;
    to->module = module;
    uint32_t end = btf__type_cnt(btf);
    VECTOR_EXTEND(&to->entries, end);
    for (uint32_t id = first; id < end; id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        unsigned kind = btf_kind(type);
        if (kind == BTF_KIND_FUNC)
            put_function(to, type);
        else if (kind < COUNT_OF(kinds) && kinds[kind].tag)
            to->entries.items[id] = put_type_entry(to, type, &kinds[kind]);
    }
    VECTOR_EACH (reference, &to->references) {
        if (reference->type < end)
            entry_set_type(&to->writer, reference->place, to->entries.items[reference->type]);
    }
    to->references.count = 0;
}

static void translate_modules(struct translation *to, struct btf *kernel)
{
    SCOPED_FOLDER files = folder_list(KERNEL_BTF_FOLDER);
    for (size_t i = 0; i < files.count; i++) {
        SCOPED_FREE char *path = text_format(KERNEL_BTF_FOLDER "/%s", files.names[i]);
        struct btf *module =
            strcmp(files.names[i], "vmlinux") != 0 ? btf__parse_raw_split(path, kernel) : NULL;
        if (module)
            translate(to, module, files.names[i], btf__type_cnt(kernel));
        btf__free(module);
    }
}

void btf_describe(struct image_builder *builder, function_finder *find, void *data)
{
    struct btf *kernel = btf__parse_raw(KERNEL_BTF_FOLDER "/vmlinux");
    if (!kernel)
        return;
    struct translation to = {.find = find, .data = data};
    entry_start(&to.writer, DW_TAG_compile_unit, true);
    entry_name(&to.writer, "btf");
    entry_number(&to.writer, DW_AT_language, DW_LANG_C99);
    entry_code_range(&to.writer, builder->code_start, builder->code_end - builder->code_start);
    entry_end(&to.writer);
    translate(&to, kernel, NULL, 1);
    translate_modules(&to, kernel);
    entry_end_children(&to.writer);

    dwarf_writer_finish(&to.writer, builder);
    VECTOR_FREE(&to.entries);
    VECTOR_FREE(&to.references);
    btf__free(kernel);
}

#include "script/syntax/kernel_types.h"

#include "base/map.h"
#include "base/vector.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <dirent.h>

enum {
    FEW_SEARCHES = 4
};

/* The BTF of the kernel itself, or of a module, whose ids go on from the kernel's. */
struct part {
    struct kernel_types *types;
    struct btf *btf;
    const char *module;
    uint32_t first_id;
    struct map made;      /* each struct type, by its id */
    struct map functions; /* the id of each by a hash of its name, once several are wanted */
    unsigned searches;
};

struct kernel_types {
    struct pool *pool;
    VECTOR(struct part *) parts;
    bool has_read_kernel, has_read_modules;
};

/* A struct's members lead to most of the kernel's types, so they are made when they are needed. */
struct aggregate {
    struct member_source source;
    struct part *part;
    const struct btf_type *type;
    struct member *members;
};

struct kernel_types *kernel_types_new(struct pool *pool)
{
    return pool_copy(pool, &(struct kernel_types){.pool = pool}, sizeof(struct kernel_types));
}

void kernel_types_free(struct kernel_types *types)
{
    if (!types)
        return;
    for (size_t i = types->parts.count; i-- > 0;) {
        btf__free(types->parts.items[i]->btf);
        map_free(&types->parts.items[i]->made);
        map_free(&types->parts.items[i]->functions);
    }
    VECTOR_FREE(&types->parts);
}

bool kernel_has_types(void)
{
    return access(KERNEL_BTF_FOLDER "/vmlinux", R_OK) == 0;
}

static void read_part(struct kernel_types *types, const char *name)
{
    struct btf *base = types->parts.count ? types->parts.items[0]->btf : NULL;
    libbpf_set_print(NULL);
    struct btf *btf =
        btf__parse_raw_split(pool_format(types->pool, KERNEL_BTF_FOLDER "/%s", name), base);
    if (!btf)
        return;
    struct part part = {types, btf, base ? pool_format(types->pool, "%s", name) : NULL,
                        .first_id = base ? btf__type_cnt(base) : 1};
    VECTOR_PUSH(&types->parts, pool_copy(types->pool, &part, sizeof part));
}

/* NULL past the last. The modules are read only if the kernel itself does not have the answer. */
static struct part *part_at(struct kernel_types *types, size_t index)
{
    if (!types->has_read_kernel)
        read_part(types, "vmlinux");
    types->has_read_kernel = true;
    if (index && !types->has_read_modules) {
        types->has_read_modules = true;
        DIR *folder = opendir(KERNEL_BTF_FOLDER);
        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            if (entry->d_name[0] != '.' && strcmp(entry->d_name, "vmlinux") != 0)
                read_part(types, entry->d_name);
        if (folder)
            closedir(folder);
    }
    return index < types->parts.count ? types->parts.items[index] : NULL;
}

static const char *name_in(const struct part *part, uint32_t offset)
{
    return offset ? btf__name_by_offset(part->btf, offset) : NULL;
}

static const struct type *type_with_id(struct part *part, uint32_t id);

static const struct member *list_members(struct member_source *source, size_t *count)
{
    struct aggregate *aggregate = CONTAINER_OF(source, struct aggregate, source);
    const struct btf_type *type = aggregate->type;
    *count = btf_vlen(type);
    if (aggregate->members)
        return aggregate->members;
    aggregate->members =
        pool_allocate(aggregate->part->types->pool, (*count + 1) * sizeof *aggregate->members);
    for (uint32_t i = 0; i < *count; i++)
        aggregate->members[i] = (struct member){
            name_in(aggregate->part, btf_members(type)[i].name_off),
            type_with_id(aggregate->part, btf_members(type)[i].type),
            btf_member_bit_offset(type, i), .bit_size = btf_member_bitfield_size(type, i)};
    return aggregate->members;
}

static const struct type *make_tagged(struct part *part, const struct btf_type *type)
{
    struct pool *pool = part->types->pool;
    bool is_union = btf_is_union(type) || (btf_is_fwd(type) && btf_kflag(type));
    const char *tag = name_in(part, type->name_off);
    struct type made = {
        .kind = is_union ? TYPE_UNION : TYPE_STRUCT,
        .name = pool_format(pool, "%s %s", is_union ? "union" : "struct", tag ? tag : "{...}"),
        .is_incomplete = btf_is_fwd(type)};
    if (!made.is_incomplete) {
        struct aggregate aggregate = {{list_members}, part, .type = type};
        made.member_source = pool_copy(pool, &aggregate, sizeof aggregate);
        made.size = type->size;
    }
    return pool_copy(pool, &made, sizeof made);
}

static const struct type *make_integer(const struct part *part, const struct btf_type *type)
{
    const char *name = name_in(part, type->name_off);
    if (btf_is_any_enum(type))
        return type_integer(type->size, btf_kflag(type));
    const struct type *known = name ? type_builtin(name) : NULL;
    return known ? known : type_integer(type->size, btf_int_encoding(type) & BTF_INT_SIGNED);
}

/* An array of u8 is bytes, and one of unsigned char is a text. */
static const struct type *make_alias(struct part *part, const struct btf_type *type)
{
    const struct type *target = type_with_id(part, type->type);
    return target->is_text && strchr(name_in(part, type->name_off), '8')
               ? type_builtin(target->is_signed ? "int8_t" : "uint8_t")
               : target;
}

static const struct type *make_type(struct part *part, const struct btf_type *type)
{
    struct pool *pool = part->types->pool;
    if (btf_is_composite(type) || btf_is_fwd(type))
        return make_tagged(part, type);
    if (btf_is_int(type) || btf_is_any_enum(type))
        return make_integer(part, type);
    if (btf_is_ptr(type))
        return type_pointer_to(pool, type_with_id(part, type->type));
    if (btf_is_array(type))
        return type_array_of(pool, type_with_id(part, btf_array(type)->type),
                             btf_array(type)->nelems);
    if (btf_is_typedef(type))
        return make_alias(part, type);
    if (btf_is_float(type))
        return type->size == sizeof(float) ? &type_float : &type_double;
    return btf_is_mod(type) ? type_with_id(part, type->type) : &type_void;
}

static const struct type *type_with_id(struct part *part, uint32_t id)
{
    part = id < part->first_id ? part->types->parts.items[0] : part;
    const struct type *type = map_get_pointer(&part->made, id);
    if (!type) {
        type = make_type(part, btf__type_by_id(part->btf, id));
        map_put_pointer(&part->made, id, type);
    }
    return type;
}

/* `kinds` has a bit for each kind that will do. Gives 0 if the part has none of its own. */
static uint32_t find_id(const struct part *part, const char *name, uint32_t kinds)
{
    for (uint32_t id = part->first_id, end = btf__type_cnt(part->btf); id < end; id++) {
        const struct btf_type *type = btf__type_by_id(part->btf, id);
        if (kinds >> btf_kind(type) & 1 && type->name_off &&
            strcmp(name_in(part, type->name_off), name) == 0)
            return id;
    }
    return 0;
}

const struct type *kernel_type_named(struct kernel_types *types, const char *name)
{
    const char *space = strchr(name, ' ');
    uint32_t kinds = !space           ? 1U << BTF_KIND_TYPEDEF
                     : name[0] == 's' ? 1U << BTF_KIND_STRUCT
                     : name[0] == 'u' ? 1U << BTF_KIND_UNION
                                      : 1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64;
    struct part *part;
    for (size_t i = 0; (part = part_at(types, i)); i++) {
        uint32_t id = find_id(part, space ? space + 1 : name, kinds);
        if (id)
            return type_with_id(part, id);
    }
    return NULL;
}

static bool find_enumerator(const struct part *part, const struct btf_type *type, const char *name,
                            uint64_t *out)
{
    for (uint32_t i = 0; i < btf_vlen(type); i++) {
        bool is_wide = btf_is_enum64(type);
        uint32_t offset = is_wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
        if (!offset || strcmp(name_in(part, offset), name) != 0)
            continue;
        *out = is_wide           ? btf_enum64_value(btf_enum64(type) + i)
               : btf_kflag(type) ? (uint64_t)(int64_t)btf_enum(type)[i].val
                                 : (uint32_t)btf_enum(type)[i].val;
        return true;
    }
    return false;
}

bool kernel_constant_named(struct kernel_types *types, const char *name, uint64_t *out)
{
    if (kernel_macro_named(name, out))
        return true;
    const struct part *part;
    for (size_t i = 0; (part = part_at(types, i)); i++) {
        for (uint32_t id = part->first_id, end = btf__type_cnt(part->btf); id < end; id++) {
            const struct btf_type *type = btf__type_by_id(part->btf, id);
            if (btf_is_any_enum(type) && find_enumerator(part, type, name, out))
                return true;
        }
    }
    return false;
}

static struct kernel_function describe_function(struct part *part, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(part->btf, btf__type_by_id(part->btf, id)->type);
    struct member *parameters =
        pool_allocate(part->types->pool, (btf_vlen(type) + 1) * sizeof *parameters);
    struct kernel_function function = {part->module, id, type_with_id(part, type->type), parameters,
                                       .parameter_count = btf_vlen(type)};
    for (uint32_t i = 0; i < function.parameter_count; i++) {
        parameters[i] = (struct member){name_in(part, btf_params(type)[i].name_off),
                                        type_with_id(part, btf_params(type)[i].type),
                                        .bit_offset = function.words * 64ULL};
        function.words += (uint32_t)(parameters[i].type->size + 7) / 8;
    }
    return function;
}

static uint32_t find_function(struct part *part, const char *name)
{
    if (++part->searches <= FEW_SEARCHES)
        return find_id(part, name, 1U << BTF_KIND_FUNC);
    for (uint32_t id = btf__type_cnt(part->btf);
         part->searches == FEW_SEARCHES + 1 && id-- > part->first_id;) {
        const struct btf_type *type = btf__type_by_id(part->btf, id);
        const char *own = btf_is_func(type) ? name_in(part, type->name_off) : NULL;
        if (own)
            map_put(&part->functions, hash_bytes(own, strlen(own)), id);
    }
    return (uint32_t)map_get(&part->functions, hash_bytes(name, strlen(name)));
}

bool kernel_function_named(struct kernel_types *types, const char *module, const char *name,
                           struct kernel_function *out)
{
    struct part *part;
    for (size_t i = 0; (part = part_at(types, i)); i++) {
        bool suits = !module || strcmp(module, part->module ? part->module : "vmlinux") == 0;
        uint32_t id = suits ? find_function(part, name) : 0;
        if (id) {
            *out = describe_function(part, id);
            return true;
        }
    }
    return false;
}

/* It may be in a member without a name. -1 if there is none. */
static int64_t offset_of_member(const struct type *type, const char *name)
{
    size_t count = 0;
    const struct member *members =
        type && type_is_aggregate(type) ? type_members(type, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *own = members[i].name;
        const int64_t inner = !own || !*own            ? offset_of_member(members[i].type, name)
                              : strcmp(own, name) == 0 ? 0
                                                       : -1;
        if (inner >= 0)
            return (int64_t)members[i].bit_offset / 8 + inner;
    }
    return -1;
}

/* Some kernels keep the most used of them together, as the members of `pcpu_hot`. */
uint64_t kernel_cpu_int_named(struct kernel_types *types, const char *name)
{
    const struct part *part = part_at(types, 0);
    if (!part)
        return 0;
    int id = btf__find_by_name_kind(part->btf, name, BTF_KIND_VAR);
    if (id < 0)
        id =
            btf__find_by_name_kind(part->btf, pool_format(types->pool, "__%s", name), BTF_KIND_VAR);
    if (id > 0)
        return (uint64_t)id;
    id = btf__find_by_name_kind(part->btf, "pcpu_hot", BTF_KIND_VAR);
    const int64_t offset =
        id > 0 ? offset_of_member(kernel_type_named(types, "struct pcpu_hot"), name) : -1;
    return offset < 0 ? 0 : (uint64_t)offset << 32 | (uint64_t)id;
}

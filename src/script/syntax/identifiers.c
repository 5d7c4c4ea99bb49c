#include "script/syntax/identifiers.h"

#include "base/nearest.h"

static const struct {
    const char *names;
    enum word_kind word;
    enum c_keyword keyword;
} known_words[] = {
    {"if else while unroll for let break continue return sizeof offsetof "
     "pid tid uid gid nsecs elapsed cpu numaid comm kstack ustack retval func probe curtask rand "
     "cgroup cpid ctx args username arg0 arg1 arg2 arg3 arg4 arg5 arg6 arg7 arg8 arg9 "
     "sarg0 sarg1 sarg2 sarg3 sarg4 sarg5 sarg6 sarg7 sarg8 sarg9",
     WORD_RESERVED, C_NONE},
    {"avg bswap buf cat cgroup_path cgroupid clear count delay delete duration errno exit has_key "
     "hist jiffies join kaddr kptr ksym len lhist macaddr max min ncpus ntop override path print "
     "printf pton reg set_errno signal stats str strcontains strerror strftime strncmp sum system "
     "time uaddr unwatch uptr usym zero",
     WORD_FUNCTION, C_NONE},
    {"typedef", WORD_FREE, C_TYPEDEF},
    {"struct union enum", WORD_FREE, C_TAG},
    {"void char short int long signed unsigned float double _Bool _Complex __int128", WORD_FREE,
     C_BASIC},
    {"const volatile restrict static extern inline register _Noreturn _Thread_local _Atomic "
     "__thread __extension__ __const __const__ __volatile __volatile__ __restrict __restrict__ "
     "__inline __inline__ _Nullable _Nonnull",
     WORD_FREE, C_QUALIFIER},
    {"__attribute__ __attribute _Alignas __asm__ __asm", WORD_FREE, C_ATTRIBUTE},
};

#define INTEGER(text, bytes, signedness)                                                 \
    {                                                                                    \
        .kind = TYPE_INTEGER, .name = (text), .size = (bytes), .is_signed = (signedness) \
    }

static const struct type own_types[] = {
    INTEGER("int8", 1, true),      INTEGER("uint8", 1, false),
    INTEGER("int16", 2, true),     INTEGER("uint16", 2, false),
    INTEGER("int32", 4, true),     INTEGER("uint32", 4, false),
    INTEGER("int64", 8, true),     INTEGER("uint64", 8, false),
    INTEGER("__int128", 16, true), INTEGER("unsigned __int128", 16, false),
};

static struct identifier *find(const struct script_tree *tree, const char *name, size_t length)
{
    struct identifier *identifier =
        map_get_pointer(&tree->declarations->identifiers, hash_bytes(name, length));
    while (identifier && (strncmp(identifier->name, name, length) != 0 || identifier->name[length]))
        identifier = identifier->next;
    return identifier;
}

struct identifier *identifier_of(struct script_tree *tree, const char *name, size_t length)
{
    struct identifier *identifier = find(tree, name, length);
    if (identifier)
        return identifier;
    uint64_t hash = hash_bytes(name, length);
    identifier = POOL_NEW(&tree->pool, struct identifier);
    identifier->name = pool_text(&tree->pool, name, length);
    identifier->next = map_get_pointer(&tree->declarations->identifiers, hash);
    map_put_pointer(&tree->declarations->identifiers, hash, identifier);
    return identifier;
}

void identifiers_start(struct script_tree *tree)
{
    tree->declarations = POOL_NEW(&tree->pool, struct declarations);
    for (size_t i = 0; i < COUNT_OF(known_words); i++) {
        for (const char *at = known_words[i].names; *at; at += strspn(at, " ")) {
            size_t length = strcspn(at, " ");
            struct identifier *identifier = identifier_of(tree, at, length);
            identifier->word = known_words[i].word;
            identifier->keyword = known_words[i].keyword;
            at += length;
        }
    }
}

void script_tree_free(struct script_tree *tree)
{
    if (tree->declarations) {
        map_free(&tree->declarations->identifiers);
        map_free(&tree->declarations->layouts);
    }
    kernel_types_free(tree->kernel_types);
    pool_free(&tree->pool);
    *tree = (struct script_tree){0};
}

const struct type *script_find_type(const struct script_tree *tree, const char *name)
{
    const char *space = strchr(name, ' ');
    const char *last = space ? space + 1 : name;
    const struct identifier *identifier = find(tree, last, strlen(last));
    if (identifier && !space && identifier->alias)
        return identifier->alias;
    if (identifier && identifier->tagged && strcmp(identifier->tagged->name, name) == 0)
        return identifier->tagged;
    for (size_t i = 0; i < COUNT_OF(own_types); i++)
        if (strcmp(own_types[i].name, name) == 0)
            return &own_types[i];
    return *name ? type_builtin(name) : NULL;
}

bool script_find_constant(const struct script_tree *tree, const char *name, uint64_t *out)
{
    const struct identifier *identifier = find(tree, name, strlen(name));
    if (!identifier || !identifier->is_enumerator)
        return false;
    *out = identifier->value.bits;
    return true;
}

bool script_word_is_kernels(const char *name)
{
    static const char *const names[] = {"curtask", "kaddr", "kptr", "kstack", "ksym"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void offer(const struct identifier *identifier, bool of_types, struct nearest *nearest)
{
    /* Headers have thousands of names of their own, which all start with an underscore. */
    if (identifier->name[0] == '_' && nearest->wanted[0] != '_')
        return;
    if (of_types ? identifier->alias || identifier->keyword == C_BASIC
                 : identifier->is_enumerator || identifier->macro)
        nearest_offer(nearest, identifier->name);
    if (of_types && identifier->tagged && !identifier->tagged->is_incomplete)
        nearest_offer(nearest, identifier->tagged->name);
}

void script_offer_names(const struct script_tree *tree, bool of_types, struct nearest *nearest)
{
    for (size_t i = 0; of_types && i < COUNT_OF(own_types); i++)
        if (own_types[i].size <= sizeof(uint64_t))
            nearest_offer(nearest, own_types[i].name);
    MAP_EACH (entry, &tree->declarations->identifiers)
        for (const struct identifier *at = map_value_pointer(entry->value); at; at = at->next)
            offer(at, of_types, nearest);
}

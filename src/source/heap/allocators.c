#include "source/heap/allocators.h"

#include "arch/instruction.h"
#include "base/demangle.h"
#include "languages/language.h"
#include "stream/allocation.h"

struct known {
    const char *name;
    const char *arguments;
};

/* Of two names for one function, the earlier is used. Each is tried with every prefix. */
static const char *const prefixes[] = {"", "je_", "_rjem_", "tc_", "mi_"};

static const struct known c_functions[] = {
    {"malloc", "size"},
    {"free", "ptr"},
    {"calloc", "count,size"},
    {"realloc", "ptr,size"},
    {"reallocarray", "ptr,count,size"},
    {"reallocf", "ptr,size"},
    {"posix_memalign", "out,_,size"},
    {"aligned_alloc", "_,size"},
    {"memalign", "_,size"},
    {"valloc", "size"},
    {"pvalloc", "size"},
    {"cfree", "ptr"},
    {"free_sized", "ptr"},
    {"free_aligned_sized", "ptr"},
    {"mallocx", "size"},
    {"rallocx", "ptr,size"},
    {"xallocx", "ptr,size"},
    {"dallocx", "ptr"},
    {"sdallocx", "ptr"},
};

/* Each is tried in every form: after mi_, and after mi_heap_ and mi_theap_ with a heap first. */
static const struct known mimalloc_functions[] = {
    {"malloc", "size"},
    {"zalloc", "size"},
    {"calloc", "count,size"},
    {"mallocn", "count,size"},
    {"realloc", "ptr,size"},
    {"reallocf", "ptr,size"},
    {"reallocn", "ptr,count,size"},
    {"rezalloc", "ptr,size"},
    {"recalloc", "ptr,count,size"},
    {"free", "ptr"},
    {"free_size", "ptr"},
    {"alloc_new", "size"},
    {"alloc_new_n", "count,size"},
};
static const char *const mimalloc_forms[] = {"", "_small", "_aligned", "_aligned_at", "_nothrow"};
static const struct known mimalloc_operators[] = {
    {"mi_new", "size"},
    {"mi_new_nothrow", "size"},
    {"mi_new_aligned", "size"},
    {"mi_new_aligned_nothrow", "size"},
    {"mi_new_n", "count,size"},
    {"mi_new_realloc", "ptr,size"},
    {"mi_new_reallocn", "ptr,count,size"},
};
/* It replaces the C library's, with code that calls none of the above. See HEAP_COPIES_TEXT. */
static const struct known mimalloc_copiers[] = {
    {"strdup", "size"},           {"strndup", "size,count"},    {"mi_strdup", "size"},
    {"mi_strndup", "size,count"}, {"mi_heap_strdup", "_,size"}, {"mi_heap_strndup", "_,size,count"},
};

#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

static const struct {
    const char *stem;
    const char *op;
    const char *arguments;
} operators[] = {
    {"_Znwm", "new", "size"},      {"_Znam", "new[]", "size"},   {"_ZdlPv", "delete", "ptr"},
    {"_ZdaPv", "delete[]", "ptr"}, {"_ZdlPvm", "delete", "ptr"}, {"_ZdaPvm", "delete[]", "ptr"},
};
static const char *const operator_forms[] = {"", NOTHROW, ALIGNED, ALIGNED NOTHROW};

/* The operators of these libraries do their own work, where others call malloc and free. */
static const char *const whole_allocators[] = {
    "mallocx", "je_mallocx", "tc_malloc", "mi_malloc", "__sanitizer_get_allocated_size",
};

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncmp(text, word, length) == 0;
}

static uint8_t *member_for(struct heap_signature *signature, const char *word, size_t length)
{
    if (is_word(word, length, "size"))
        return &signature->size;
    if (is_word(word, length, "count"))
        return &signature->count;
    if (is_word(word, length, "ptr"))
        return &signature->pointer;
    return is_word(word, length, "out") ? &signature->out : NULL;
}

static bool parse_arguments(const char *text, struct heap_signature *out)
{
    *out = (struct heap_signature){0};
    for (uint8_t number = 1; *text; number++) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ", ");
        uint8_t *member = member_for(out, text, length);
        if (member && !*member && number <= HEAP_MAX_ARGUMENTS)
            *member = number;
        else if (!is_word(text, length, "_") || number == UINT8_MAX)
            return false;
        text += length + strspn(text + length, " ");
        text += *text == ',';
    }
    return out->size || (out->pointer && !out->count && !out->out);
}

static const char *arguments_by_name(const char *name)
{
    if (strcasestr(name, "realloc"))
        return "ptr,size";
    if (strcasestr(name, "calloc"))
        return "count,size";
    if (strcasestr(name, "free") || strcasestr(name, "dealloc"))
        return "ptr";
    return strcasestr(name, "alloc") ? "size" : "";
}

static struct sonde_error *add_own(struct allocators *allocators, const char *text, size_t length)
{
    char *name = pool_text(&allocators->pool, text, length);
    char *open = strchr(name, '(');
    bool closed = open && name[length - 1] == ')';
    if (closed)
        *open = name[length - 1] = 0;
    struct own_allocator own = {.name = name};
    if ((open && !closed) || !*name ||
        !parse_arguments(open ? open + 1 : arguments_by_name(name), &own.signature))
        return error_hint(error_new("cannot tell what the arguments of the allocator `%.*s` are",
                                    (int)length, text),
                          "Name the first %d as size, count, ptr, out or _, as in "
                          "pool_get(_,size),pool_put(ptr).",
                          HEAP_MAX_ARGUMENTS);
    own.signature.flags = HEAP_IS_OWN;
    VECTOR_PUSH(&allocators->own, own);
    return NULL;
}

struct sonde_error *allocators_add(struct allocators *allocators, const char *text)
{
    do {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",(");
        if (text[length] == '(')
            length += strcspn(text + length, ")");
        length += strcspn(text + length, ",");
        TRY(add_own(allocators, text, length));
        text += length;
    } while (*text++);
    return NULL;
}

void allocators_free(struct allocators *allocators)
{
    VECTOR_FREE(&allocators->own);
    pool_free(&allocators->pool);
}

static void add_found(struct found_allocators *found, const struct symbol *symbol, const char *op,
                      struct heap_signature signature)
{
    VECTOR_EACH (earlier, &found->all) {
        if (earlier->address.value == symbol->address.value)
            return;
    }
    VECTOR_PUSH(&found->all,
                (struct found_allocator){
                    symbol->address, symbol->name, op, {HEAP_SITE_ENTRY, .signature = signature}});
}

static const struct symbol *global_function(struct object *object, const char *name)
{
    const struct symbol *symbol = object_find_symbol(object, name);
    return symbol && symbol->global && symbol->kind == SYMBOL_FUNCTION ? symbol : NULL;
}

/* Without an `op`, the function's name is that. */
static void find_known(struct found_allocators *found, struct object *object, const char *name,
                       const char *op, const char *arguments, uint8_t flags)
{
    const struct symbol *symbol = global_function(object, name);
    struct heap_signature signature;
    if (!symbol || !parse_arguments(arguments, &signature))
        return;
    signature.flags = flags;
    add_found(found, symbol, op ? op : symbol->name, signature);
}

static bool is_whole_allocator(struct object *object)
{
    for (size_t i = 0; i < COUNT_OF(whole_allocators); i++) {
        if (global_function(object, whole_allocators[i]))
            return true;
    }
    return false;
}

/*
 * When a thread ends, glibc calls free once more for each block in that thread's cache. Stripped,
 * the function that does it can only be told by lying among the public ones of its source file.
 */
static void ignore_glibcs_own_frees(struct found_allocators *found, struct object *object)
{
    static const char *const landmarks[] = {"malloc", "free", "calloc", "mallopt", "malloc_info"};
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        const struct symbol *symbol = object_find_symbol(object, landmarks[i]);
        if (!symbol)
            return;
        start = MIN(start, symbol->address.value);
        end = MAX(end, symbol->address.value + symbol->size);
    }
    const struct symbol *exact = object_find_symbol(object, "tcache_thread_shutdown");
    VECTOR_EACH (each, &found->all) {
        if (!(each->site.signature.flags & HEAP_IS_LEAF))
            continue;
        each->site.inner_start = exact ? exact->address.value : start;
        each->site.inner_size = exact ? exact->size : end - start;
    }
}

static void find_c_functions(struct found_allocators *found, struct object *object)
{
    /* The C libraries' free calls no other of these, so its exits need no probe. */
    bool is_libc = (object_find_symbol(object, "__libc_start_main") && !is_whole_allocator(object));
    for (size_t p = 0; p < COUNT_OF(prefixes); p++) {
        for (const struct known *known = c_functions; known < c_functions + COUNT_OF(c_functions);
             known++) {
            SCOPED_FREE char *name = text_format("%s%s", prefixes[p], known->name);
            uint8_t flags = strcmp(known->name, "xallocx") == 0 ? HEAP_RESIZES_IN_PLACE : 0;
            if (is_libc && strcmp(name, "free") == 0)
                flags = HEAP_IS_LEAF;
            find_known(found, object, name, known->name, known->arguments, flags);
        }
    }
}

static bool calls_directly(struct object *object, const struct symbol *caller,
                           const struct symbol *callee)
{
    struct decoder decoder = {0};
    struct cursor code = object_bytes_at(object, caller->address);
    bool calls = false;
    for (uint64_t at = 0; at < MIN(caller->size, cursor_left(&code)) && !calls;) {
        struct instruction step =
            instruction_decode(&decoder, code.at + at, cursor_left(&code) - at);
        calls = step.flow == FLOW_CALL &&
                instruction_reference(step, code.at + at, caller->address.value + at) ==
                    callee->address.value;
        at += MAX(step.length, 1);
    }
    VECTOR_FREE(&decoder.entries);
    return calls;
}

/* The C++ library's only pass their calls on. A program's own may do anything. */
static bool has_standard_operators(struct object *object)
{
    const struct symbol *handler = global_function(object, "_ZSt15get_new_handlerv");
    if (!object_is_executable(object))
        return handler || object_find_symbol(object, "_ZNSt3__14coutE");
    const struct symbol *new = global_function(object, "_Znwm");
    const struct symbol *malloc = global_function(object, "malloc");
    return new &&handler &&calls_directly(object, new, handler) &&
           (!malloc || calls_directly(object, new, malloc));
}

static void find_operators(struct found_allocators *found, struct object *object)
{
    bool is_whole = is_whole_allocator(object);
    uint8_t flags = is_whole || !has_standard_operators(object) ? 0 : HEAP_PASSES_ON;
    size_t before = found->all.count;
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        for (size_t form = 0; form < COUNT_OF(operator_forms); form++) {
            SCOPED_FREE char *name = text_format("%s%s", operators[i].stem, operator_forms[form]);
            uint8_t aligned = strstr(name, ALIGNED) ? HEAP_IS_ALIGNED : 0;
            find_known(found, object, name, operators[i].op, operators[i].arguments,
                       flags | aligned);
        }
    }
    found->has_unseen_blocks = !flags && !is_whole && found->all.count > before;
}

static void find_mimalloc(struct found_allocators *found, struct object *object)
{
    static const char *const heaps[] = {"", "heap_", "theap_"};
    for (size_t i = 0; i < COUNT_OF(mimalloc_functions) * COUNT_OF(heaps); i++) {
        const struct known *known = &mimalloc_functions[i / COUNT_OF(heaps)];
        const char *heap = heaps[i % COUNT_OF(heaps)];
        SCOPED_FREE char *arguments = text_format("%s%s", *heap ? "_," : "", known->arguments);
        for (size_t form = 0; form < COUNT_OF(mimalloc_forms); form++) {
            SCOPED_FREE char *name =
                text_format("mi_%s%s%s", heap, known->name, mimalloc_forms[form]);
            find_known(found, object, name, NULL, arguments, 0);
        }
    }
    for (size_t i = 0; i < COUNT_OF(mimalloc_operators); i++)
        find_known(found, object, mimalloc_operators[i].name, NULL, mimalloc_operators[i].arguments,
                   0);
    for (size_t i = 0; i < COUNT_OF(mimalloc_copiers); i++)
        find_known(found, object, mimalloc_copiers[i].name, NULL, mimalloc_copiers[i].arguments,
                   HEAP_COPIES_TEXT);
    /* It frees its own records through mi_free. */
    found->has_unseen_blocks = true;
}

/* Every function of the name counts: the overloads, and the static ones of several files. */
static void find_own(struct found_allocators *found, struct own_allocator *own,
                     struct object *object)
{
    const char *colon = strrchr(own->name, ':');
    const char *last_name = colon ? colon + 1 : own->name;
    SCOPED_BUFFER scratch = {0};
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->kind != SYMBOL_FUNCTION || !strstr(symbol->name, last_name))
            continue;
        /* A part or a clone takes other arguments. */
        if (strcmp(symbol->name, own->name) == 0 ||
            (!strchr(symbol->name, '.') && !strcmp(demangle(symbol->name, &scratch), own->name))) {
            add_found(found, symbol, own->name, own->signature);
            own->found = true;
        }
    }
}

static bool is_variant(const struct collected_heap *heap, const char *name)
{
    for (const char *const *start = heap->variants; *start; start++) {
        size_t length = strlen(*start);
        if (strncmp(name, *start, length) == 0 && !strchr(name + length, '.'))
            return true;
    }
    return false;
}

/* A variant's calls from the general allocator have been counted there. */
static void find_collected(struct found_allocators *found, struct object *object)
{
    const struct collected_heap *heap = language_traits_of(object)->collected_heap;
    const struct symbol *general = heap ? object_find_symbol(object, heap->allocator) : NULL;
    found->unseen_heap = heap && !general ? heap->name : NULL;
    if (!general)
        return;
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->kind != SYMBOL_FUNCTION ||
            (symbol != general && !is_variant(heap, symbol->name)))
            continue;
        struct heap_site site = {HEAP_SITE_COLLECTED,
                                 heap->size_register,
                                 {.size = 1, .flags = HEAP_IS_LEAF},
                                 general->address.value,
                                 .inner_size = symbol == general ? 0 : general->size};
        VECTOR_PUSH(&found->all,
                    (struct found_allocator){symbol->address, symbol->name, heap->allocator, site});
    }
}

struct found_allocators allocators_find(struct allocators *allocators, struct object *object)
{
    struct found_allocators found = {0};
    find_c_functions(&found, object);
    ignore_glibcs_own_frees(&found, object);
    VECTOR_EACH (own, &allocators->own)
        find_own(&found, own, object);
    find_operators(&found, object);
    if (global_function(object, "mi_malloc"))
        find_mimalloc(&found, object);
    find_collected(&found, object);
    return found;
}

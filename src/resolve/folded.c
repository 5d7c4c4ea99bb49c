/*
 * Linkers and rustc fold functions whose code is the same, and then no probe can tell their calls
 * apart. That shows only as several names for one address, which aliases have too.
 */
#include "base/demangle.h"
#include "resolve/resolver.h"

/* Without what is reserved for the implementation, and without a clone's suffix. */
static char *stem_of(const char *name)
{
    name += strspn(name, "_");
    return text_copy_part(name, strcspn(name, "."));
}

/* An alias in C is weak, or reserved, or a variation on the name. */
static bool are_aliases(const struct symbol *a, const struct symbol *b)
{
    SCOPED_BUFFER first_text = {0};
    SCOPED_BUFFER second_text = {0};
    const char *first = demangle(a->name, &first_text), *second = demangle(b->name, &second_text);
    if (first != a->name && second != b->name)
        return strcmp(first, second) == 0;
    SCOPED_FREE char *one = stem_of(first);
    SCOPED_FREE char *other = stem_of(second);
    return a->weak || b->weak || b->name[0] == '_' || strstr(one, other) || strstr(other, one);
}

const char *function_folded_with(struct object *object, const struct function *code)
{
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    for (size_t i = (size_t)code->symbol + 1; i < count; i++) {
        if (symbols[i].address.value != code->address.value)
            break;
        if (symbols[i].kind == SYMBOL_FUNCTION && !are_aliases(&symbols[code->symbol], &symbols[i]))
            return symbols[i].name;
    }
    return NULL;
}

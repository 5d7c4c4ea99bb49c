#include "languages/known.h"

static const struct language *const languages[] = {&go_language, &jvm_language, &v8_language};

const struct language_traits *language_traits_of(const struct object *object)
{
    static const struct language_traits none;
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i]->is_in && languages[i]->is_in(object))
            return &languages[i]->traits;
    return &none;
}

struct copied_code language_find_copied_code(struct object *object)
{
    struct copied_code found = {0};
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i]->find_copied_code && languages[i]->find_copied_code(object, &found))
            break;
    return found;
}

const char *language_find_generator(struct object *object)
{
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i]->generator_symbol &&
            object_find_symbol(object, languages[i]->generator_symbol))
            return languages[i]->generator_name;
    return NULL;
}

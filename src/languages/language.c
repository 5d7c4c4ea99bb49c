#include "languages/known.h"
#include "languages/machine.h"
#include "stream/names.h"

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

static const struct language *find_generator(struct object *object)
{
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i]->generator_symbol &&
            object_find_symbol(object, languages[i]->generator_symbol))
            return languages[i];
    return NULL;
}

const char *language_find_generator(struct object *object)
{
    const struct language *language = find_generator(object);
    return language ? language->generator_name : NULL;
}

const char *language_find_naming_advice(struct object *object)
{
    const struct language *language = find_generator(object);
    return language ? language->naming_advice : NULL;
}

const struct machine_operations *language_find_machine(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i]->machine &&
            strcmp(path_file_name(path), languages[i]->machine->library) == 0)
            return languages[i]->machine;
    return NULL;
}

bool language_read_jit_name(struct catalog *catalog, const char *name, struct jit_function *out)
{
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i]->read_jit_name && languages[i]->read_jit_name(catalog, name, out))
            return true;
    return false;
}

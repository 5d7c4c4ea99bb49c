/* HotSpot's methods: their names, source files and lines. */
#ifndef LANGUAGES_JVM_METHODS_H
#define LANGUAGES_JVM_METHODS_H

#include "languages/jvm/layout.h"
#include "languages/jvm/reuse.h"

struct jvm_method {
    struct tenure tenure;
    const char *symbol; /* as in "java.lang.Thread.run" */
    const char *file;   /* or NULL */
    uint64_t pool_cache;
    uint64_t bytecode;
    uint64_t bytecode_size;
    VECTOR(struct jvm_line {
        uint32_t index;
        uint32_t line;
    })
    lines;
};

struct jvm_methods {
    const struct jvm_layout *layout;
    struct catalog *catalog;
    uint64_t counter; /* the address of a number that grows when classes are unloaded */
    size_t counter_size;
    uint64_t count;
    struct quiet_time quiet;
    struct map by_address;
};

void jvm_methods_init(struct jvm_methods *methods, const struct jvm_layout *layout,
                      struct catalog *catalog);
void jvm_methods_free(struct jvm_methods *methods);

/* Looks whether classes have been unloaded. */
void jvm_methods_watch(struct jvm_methods *methods);

/* The method that was at an address, or NULL if that is not certain. Borrowed until the next call.
 */
const struct jvm_method *jvm_method_at(struct jvm_methods *methods, uint64_t address,
                                       struct moment moment);

/* The line of the bytecode with an index, or 0. */
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t index);

#endif

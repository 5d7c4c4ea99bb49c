/* One running HotSpot. */
#ifndef LANGUAGES_JVM_JVM_H
#define LANGUAGES_JVM_JVM_H

#include "languages/jvm/code_cache.h"
#include "languages/jvm/methods.h"

struct jvm {
    struct catalog *catalog;
    struct jvm_layout layout;
    struct code_cache cache;
    struct jvm_methods methods;
    uint32_t java_object;
    uint32_t stub_object;
    bool records_all_places; /* -XX:+DebugNonSafepoints */
    bool keeps_frame_pointers;
    uint64_t watched_at;
    bool has_warned_of_estimates;
};

/* Set `catalog`, and read `layout`, first. False if the JVM has not set itself up yet. */
bool jvm_start(struct jvm *jvm);
void jvm_free(struct jvm *jvm);

/* As in struct machine_operations. */
bool jvm_name(struct jvm *jvm, struct moment moment, uint64_t item, struct machine_frames *out);
enum machine_step jvm_cross(struct jvm *jvm, struct moment moment, struct unwind_frame *frame,
                            struct stack_window *stack, struct machine_frames *out);

#endif

/* HotSpot, the usual Java virtual machine. */
#include "languages/known.h"

static bool is_in(const struct object *object)
{
    return strstr(object_path(object), "/libjvm.so");
}

const struct language jvm_language = {
    .is_in = is_in,
    .traits = {.own_locks = "Java's monitors and java.util.concurrent's locks"},
    .generator_name = "the JVM",
    .generator_symbol = "gHotSpotVMStructs",
};

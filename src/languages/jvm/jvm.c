/* HotSpot, the usual Java virtual machine. */
#include "languages/known.h"

const struct language jvm_language = {
    .generator_name = "the JVM",
    .generator_symbol = "gHotSpotVMStructs",
};

/* V8, in node and Chromium. It makes a copy of its builtins near each heap of compiled code. */
#include "languages/known.h"
#include "languages/v8/names.h"

#define PREFIX "Builtins_"

/* They can be probed if V8 copies them by mapping the file again, and says when it does. */
static bool find_builtins(struct object *object, struct copied_code *out)
{
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (const struct function *function = functions; function < functions + count; function++) {
        const char *name = object_function_name(object, function);
        if (!name || name[0] != PREFIX[0] || strncmp(name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        if (!out->name)
            *out = (struct copied_code){"V8's builtins", PREFIX, .start = function->address};
        out->end.value = function->address.value + function->size;
    }
    if (!out->name)
        return false;
    const struct symbol *copier = object_find_symbol(
        object, "_ZN2v88internal9CodeRange21RemapEmbeddedBuiltinsEPNS0_7IsolateEPKhm");
    if (copier &&
        object_find_symbol(object, "_ZN2v84base2OS10RemapPagesEPKvmPvNS1_16MemoryPermissionE"))
        out->copier = copier->address;
    return true;
}

const struct language v8_language = {
    .find_copied_code = find_builtins,
    .generator_name = "V8",
    .generator_symbol = "_ZN2v87Isolate3NewERKNS0_12CreateParamsE",
    .read_jit_name = v8_read_name,
    .naming_advice = "start node with --perf-basic-prof --interpreted-frames-native-stack",
};

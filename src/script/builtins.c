#include "script/builtins.h"

#include "base/memory.h"
#include "runtime/script/code.h"

static const struct {
    const char *name;
    enum builtin builtin;
    uint64_t number;
} builtins[] = {
    {"true", BUILTIN_CONSTANT, 1},
    {"false", BUILTIN_CONSTANT, 0},
    {"NULL", BUILTIN_CONSTANT, 0},
    {"nsecs", BUILTIN_FACT, FACT_TIME},
    {"pid", BUILTIN_FACT, FACT_PID},
    {"tid", BUILTIN_FACT, FACT_TID},
    {"uid", BUILTIN_FACT, FACT_UID},
    {"gid", BUILTIN_FACT, FACT_GID},
    {"cpu", BUILTIN_FACT, FACT_CPU},
    {"numaid", BUILTIN_FACT, FACT_NODE},
    {"cgroup", BUILTIN_FACT, FACT_CGROUP},
    {"rand", BUILTIN_FACT, FACT_RANDOM},
    {"cpid", BUILTIN_FACT, FACT_COMMAND_PID},
    {"args", BUILTIN_ARGS, 0},
    {"retval", BUILTIN_RESULT, 0},
    {"duration", BUILTIN_DURATION, 0},
    {"elapsed", BUILTIN_ELAPSED, 0},
    {"comm", BUILTIN_COMM, 0},
    {"username", BUILTIN_USER, 0},
    {"func", BUILTIN_FUNCTION, 0},
    {"probe", BUILTIN_PROBE, 0},
    {"ustack", BUILTIN_STACK, 0},
    {"kstack", BUILTIN_STACK, 0},
    {"curtask", BUILTIN_TASK, 0},
};

static bool is_numbered(const char *name, const char *stem, uint64_t *number)
{
    size_t length = strlen(stem);
    if (strncmp(name, stem, length) != 0)
        return false;
    size_t digits = strspn(name + length, "0123456789");
    *number = strtoull(name + length, NULL, 10);
    return digits && digits <= 2 && !name[length + digits];
}

enum builtin builtin_named(const char *name, uint64_t *number)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        *number = builtins[i].number;
        if (strcmp(name, builtins[i].name) == 0)
            return builtins[i].builtin;
    }
    if (is_numbered(name, "arg", number))
        return BUILTIN_ARGUMENT;
    return is_numbered(name, "sarg", number) ? BUILTIN_STACK_ARGUMENT : BUILTIN_NONE;
}

void builtin_offer_names(struct nearest *nearest)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        nearest_offer(nearest, builtins[i].name);
    nearest_offer(nearest, "arg0");
}

/* Which classes travel in registers, and which by reference. */
#include "convention.h"

#define CLASS(name, members) \
    struct name {            \
        long x = 3;          \
        name() = default;    \
        members              \
    };                       \
    extern "C" {             \
    PASS(name, name, name()) \
    }

// clang-format off
CLASS(plain, )
CLASS(defaulted, defaulted(const defaulted &) = default;)
CLASS(destructor, ~destructor() { BARRIER(); })
CLASS(own_copy, own_copy(const own_copy &other) : x(other.x) {})
CLASS(never_copied, never_copied(const never_copied &) = delete;)
CLASS(only_moved, only_moved(const only_moved &) = delete; only_moved(only_moved &&) = default;)
CLASS(only_assigned, only_assigned &operator=(only_assigned &&) = default;)
// clang-format on

TRACED void ignores(own_copy, long after)
{
}

int main()
{
    ignores({}, 2);
}

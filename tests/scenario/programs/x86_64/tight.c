/* Calls each function five times directly and five times through a pointer. */
#include <string.h>

#include "check.h"

int marked(int), ret_is_target(int), three_bytes(int), after_the_bytes(int);
void one_byte(void), another_byte(void), padded_byte(void);

#define BY_POINTER(function)                               \
    ({                                                     \
        __typeof__(function) *volatile pointer = function; \
        pointer;                                           \
    })
#define CHECK_BOTH_WAYS(function, argument, result) \
    CHECK(function(argument) == (result) && BY_POINTER(function)(argument) == (result))
#define CALL_BOTH_WAYS(function) (function(), BY_POINTER(function)())

int main(void)
{
    for (int i = -2; i <= 2; i++) {
        CHECK_BOTH_WAYS(marked, i, i + 3);
        CHECK_BOTH_WAYS(ret_is_target, i, abs(i));
        CHECK_BOTH_WAYS(three_bytes, i, i);
        CHECK_BOTH_WAYS(after_the_bytes, i, (i + 1) * 2000000);
        CALL_BOTH_WAYS(one_byte);
        CALL_BOTH_WAYS(another_byte);
        CALL_BOTH_WAYS(padded_byte);
    }
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    CHECK(memcmp((const void *)BY_POINTER(marked), endbr64, sizeof(endbr64)) == 0);
    return 0;
}

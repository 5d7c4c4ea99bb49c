#include "arch/system_calls.h"

struct cursor system_call_instruction(void)
{
    static const uint8_t code[] = {0x0f, 0x05};
    return cursor_over(code, sizeof code);
}

struct cursor narrow_system_call_instruction(void)
{
    static const uint8_t interrupt[] = {0xcd, 0x80};
    return cursor_over(interrupt, sizeof interrupt);
}

long system_call_number_set_by(struct cursor before)
{
    /* mov $number, %eax; or the same to %rax. */
    static const uint8_t to_eax[] = {0xb8}, to_rax[] = {0x48, 0xc7, 0xc0};
    uint32_t number;
    if (cursor_left(&before) < sizeof to_rax + sizeof number)
        return -1;
    const uint8_t *operand = before.end - sizeof number;
    memcpy(&number, operand, sizeof number);
    bool is_load = memcmp(operand - sizeof to_eax, to_eax, sizeof to_eax) == 0 ||
                   memcmp(operand - sizeof to_rax, to_rax, sizeof to_rax) == 0;
    return is_load ? (long)number : -1;
}

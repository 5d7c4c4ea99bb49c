#include "output/trace/pointer_text.h"

#include <arpa/inet.h>

/* Each x of the layout is the next byte, in hex. */
static bool append_laid_out(struct buffer *out, const char *layout, struct cursor *bytes)
{
    for (; *layout; layout++) {
        if (*layout == 'x')
            buffer_format(out, "%02x", cursor_u8(bytes));
        else
            buffer_byte(out, (uint8_t)*layout);
    }
    return !bytes->failed;
}

static bool append_address(struct buffer *out, int family, struct cursor *bytes)
{
    char text[INET6_ADDRSTRLEN];
    const uint8_t *address =
        cursor_take(bytes, family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr));
    if (!address || !inet_ntop(family, address, text, sizeof text))
        return false;
    buffer_text(out, text);
    return true;
}

static bool append_socket(struct buffer *out, struct cursor *bytes)
{
    uint16_t family = cursor_u16(bytes), port = ntohs(cursor_u16(bytes));
    bool is_long = family == AF_INET6;
    cursor_take(bytes, is_long ? sizeof(uint32_t) : 0);
    buffer_text(out, is_long ? "[" : "");
    bool known = append_address(out, family, bytes);
    buffer_format(out, "%s:%u", is_long ? "]" : "", port);
    return known;
}

bool pointer_text_append(struct buffer *out, const char *form, struct cursor bytes)
{
    if (strcmp(form, "I4") == 0)
        return append_address(out, AF_INET, &bytes);
    if (strcmp(form, "I6c") == 0)
        return append_address(out, AF_INET6, &bytes);
    if (strcmp(form, "I6") == 0)
        return append_laid_out(out, "xx:xx:xx:xx:xx:xx:xx:xx", &bytes);
    if (strcmp(form, "ISpc") == 0)
        return append_socket(out, &bytes);
    if (strcmp(form, "M") == 0)
        return append_laid_out(out, "x:x:x:x:x:x", &bytes);
    if (strcmp(form, "U") == 0 || strcmp(form, "Ub") == 0)
        return append_laid_out(out, "xxxx-xx-xx-xx-xxxxxx", &bytes);
    return false;
}

#include "output/export/protobuf.h"

#include "base/text.h"

#include <endian.h>

void proto_close(struct buffer *out, size_t start)
{
    size_t size = out->size - start;
    if (LIKELY(size < 0x80)) {
        out->data[start - 1] = (uint8_t)size;
        return;
    }
    uint8_t prefix[VARINT_MAX_SIZE];
    size_t extra = (size_t)(varint_write(prefix, size) - prefix) - 1;
    buffer_reserve(out, extra);
    memmove(out->data + start + extra, out->data + start, size);
    memcpy(out->data + start - 1, prefix, extra + 1);
    out->size += extra;
}

void proto_real(struct buffer *out, unsigned field, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    bits = htole64(bits);
    proto_tag(out, field, WIRE_FIXED64);
    buffer_append(out, &bits, sizeof bits);
}

void proto_text(struct buffer *out, unsigned field, const char *text, size_t length)
{
    size_t start = proto_open(out, field);
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, length - at, &code);
        if (size)
            buffer_append(out, text + at, size);
        else
            buffer_format(out, "\\x%02x", (uint8_t)text[at]);
        at += MAX(size, 1);
    }
    proto_close(out, start);
}

void proto_string(struct buffer *out, unsigned field, const char *text)
{
    proto_text(out, field, text, strlen(text));
}

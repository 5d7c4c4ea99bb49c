/*
 * Protocol Buffers' wire format, written straight into a buffer. A Perfetto export has a nested
 * message for every event. nanopb encodes each level twice, to learn its size, and takes over
 * twenty times the instructions for one; protobuf-c needs a whole message in memory, and code
 * generated from Perfetto's schema. Here a size is filled in afterwards.
 */
#ifndef OUTPUT_EXPORT_PROTOBUF_H
#define OUTPUT_EXPORT_PROTOBUF_H

#include "base/buffer.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2
};

static inline void proto_tag(struct buffer *out, unsigned field, enum wire_type type)
{
    buffer_varint(out, field << 3 | type);
}

static inline void proto_number(struct buffer *out, unsigned field, uint64_t number)
{
    proto_tag(out, field, WIRE_VARINT);
    buffer_varint(out, number);
}

/* Starts a nested message or a packed list. Give the result to proto_close. */
static inline size_t proto_open(struct buffer *out, unsigned field)
{
    proto_tag(out, field, WIRE_SIZED);
    buffer_byte(out, 0);
    return out->size;
}

void proto_close(struct buffer *out, size_t start);

void proto_real(struct buffer *out, unsigned field, double real);

/* Strings must be UTF-8, so any other byte becomes a C escape. */
void proto_text(struct buffer *out, unsigned field, const char *text, size_t length);
void proto_string(struct buffer *out, unsigned field, const char *text);

#endif

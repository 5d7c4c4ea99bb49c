#include "output/view/column.h"

#include "base/json.h"
#include "output/deflater.h"

void columns_add(struct column *columns, size_t count, const uint64_t *row)
{
    for (size_t i = 0; i < count; i++) {
        struct column *column = &columns[i];
        int64_t difference = (int64_t)(row[i] - column->previous);
        buffer_varint(&column->bytes, column->as_differences ? zigzag_encode(difference) : row[i]);
        column->previous = row[i];
        column->count++;
    }
}

void columns_write(struct buffer *out, const char *key, struct column *columns, size_t count)
{
    json_open_object(out, key);
    for (struct column *column = columns; column < columns + count; column++) {
        SCOPED_BUFFER bytes = {0};
        buffer_varint(&bytes, column->count);
        buffer_varint(&bytes, column->as_differences);
        buffer_append(&bytes, column->bytes.data, column->bytes.size);
        buffer_free(&column->bytes);
        write_packed(out, column->name, &bytes);
    }
    json_close_object(out);
}

/* Without the padding, which browsers do not need. */
static void append_base64(struct buffer *out, const struct buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < bytes->size; i++) {
        bits = bits << 8 | bytes->data[i];
        for (bit_count += 8; bit_count >= 6; bit_count -= 6)
            buffer_byte(out, (uint8_t)digits[bits >> (bit_count - 6) & 63]);
    }
    if (bit_count)
        buffer_byte(out, (uint8_t)digits[bits << (6 - bit_count) & 63]);
}

void write_packed(struct buffer *out, const char *key, const struct buffer *bytes)
{
    SCOPED_BUFFER deflated = {0};
    struct deflater deflater;
    deflater_start(&deflater, DEFLATE_ZLIB);
    deflater_add(&deflater, bytes->data, bytes->size, &deflated);
    deflater_finish(&deflater, &deflated);
    json_key(out, key);
    buffer_byte(out, '"');
    append_base64(out, &deflated);
    buffer_byte(out, '"');
}

/* Recordings. The checksums are made right first, or no change would get past them. */
#include "consume.h"

#include "stream/recording/chunk.h"

enum {
    SIZE_AT = 4,
    BODY_CHECKSUM_AT = 16,
    HEADER_CHECKSUM_AT = 20
};

static void put_checksum(uint8_t *to, const uint8_t *data, size_t size)
{
    uint32_t checksum = chunk_checksum(data, size);
    memcpy(to, &checksum, sizeof checksum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE uint8_t *file = memory_copy(data, size);
    for (size_t at = RECORDING_HEADER_SIZE; at + CHUNK_HEADER_SIZE <= size;) {
        uint8_t *header = file + at;
        uint32_t body_size = 0;
        memcpy(&body_size, header + SIZE_AT, sizeof body_size);
        at += CHUNK_HEADER_SIZE + (size_t)body_size;
        if (at <= size)
            put_checksum(header + BODY_CHECKSUM_AT, header + CHUNK_HEADER_SIZE, body_size);
        put_checksum(header + HEADER_CHECKSUM_AT, header, HEADER_CHECKSUM_AT);
    }
    consume(file, size);
    return 0;
}

/* The entries of .eh_frame: a CIE holds what many functions share, and an FDE describes one. */
#ifndef OBJECT_EH_FRAME_H
#define OBJECT_EH_FRAME_H

#include "base/address.h"
#include "base/cursor.h"
#include "base/vector.h"

struct object;

/* Bytes that know their address, since pointers in them may be relative to where they lie. */
struct placed_bytes {
    struct cursor cursor;
    uint64_t end_address;
    uint8_t pointer_size;
};

struct cie {
    uint64_t offset;
    struct cursor instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t address_encoding;
    uint8_t lsda_encoding;
    bool has_augmentation;
    bool is_signal_frame;
};

struct fde {
    const struct cie *cie;
    struct file_address address;
    uint64_t size;
    struct file_address lsda; /* its exception table, or 0 */
    struct placed_bytes instructions;
};

struct fde_entry {
    struct file_address address;
    uint32_t size;
    uint32_t offset;
};

struct eh_frame {
    struct placed_bytes section;
    bool is_debug_frame;              /* the older dialect, in .debug_frame */
    VECTOR(struct cie) cies;          /* by offset */
    VECTOR(struct fde_entry) entries; /* by address */
};

struct placed_bytes placed_bytes_over(struct cursor bytes, struct file_address address,
                                      uint8_t pointer_size);
/* A pointer in one of the DW_EH_PE encodings. One that cannot be resolved fails the cursor. */
uint64_t placed_bytes_pointer(struct placed_bytes *bytes, uint8_t encoding);

/* Leaves out damaged entries. Borrows the bytes. */
void eh_frame_load(struct eh_frame *out, struct placed_bytes section, bool is_debug_frame);
void eh_frame_free(struct eh_frame *frames);

bool eh_frame_read(const struct eh_frame *frames, const struct fde_entry *entry, struct fde *out);
/* False if no FDE covers the address. */
bool eh_frame_find(const struct eh_frame *frames, struct file_address address, struct fde *out);

/* Empty if the object has none. Owned by the object. */
const struct eh_frame *object_eh_frame(struct object *object);
/* The same for .debug_frame, which code built without unwind tables has if it has DWARF. */
const struct eh_frame *object_debug_frame(struct object *object);
/* From an address to the end of its segment. */
struct placed_bytes object_placed_bytes(const struct object *object, struct file_address address);

#endif

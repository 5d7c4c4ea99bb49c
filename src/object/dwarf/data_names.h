/* The variable that holds an address, as the program's source would name it. */
#ifndef OBJECT_DWARF_DATA_NAMES_H
#define OBJECT_DWARF_DATA_NAMES_H

#include "base/buffer.h"
#include "object/object.h"

/*
 * Appends a name such as `accounts[1].lock`; without DWARF, `accounts+0x38`. It does not go into
 * members with reserved names, so any address in a mutex gives the mutex. False if no variable is
 * there.
 */
bool object_name_data(struct object *object, struct file_address address, struct buffer *out);

#endif

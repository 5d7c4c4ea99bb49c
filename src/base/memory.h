/*
 * Allocation and scoped ownership. Allocation never returns NULL: out of memory the controller
 * aborts, which a target is built to survive.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "base/compiler.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t align_down(uint64_t value, uint64_t power_of_two)
{
    return value & ~(power_of_two - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t power_of_two)
{
    return align_down(value + power_of_two - 1, power_of_two);
}

/* memcpy, with no call and no branch that depends on the size if that is from 8 to 32. */
static inline void memory_copy_short(uint8_t *to, const uint8_t *from, size_t size)
{
    const size_t word = sizeof(uint64_t), last = size - word;
    if (UNLIKELY(last > 3 * word)) {
        memcpy(to, from, size);
        return;
    }
    const size_t second = MIN(word, last), third = MIN(2 * word, last);
    memcpy(to, from, word);
    memcpy(to + second, from + second, word);
    memcpy(to + third, from + third, word);
    memcpy(to + last, from + last, word);
}

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

void *memory_zeroed(size_t count, size_t size) NEVER_NULL;
void *memory_resize(void *memory, size_t count, size_t size) NEVER_NULL;
void *memory_copy(const void *memory, size_t size) NEVER_NULL;
#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed(count, sizeof(type)))

char *text_copy(const char *text) NEVER_NULL;
char *text_copy_part(const char *text, size_t length) NEVER_NULL;
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2))) NEVER_NULL;
char *text_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0))) NEVER_NULL;

/* Called in place of abort() when memory runs out, and must not return. Or NULL. */
extern void (*memory_on_exhaustion)(void);
__attribute__((noreturn)) void memory_is_exhausted(void);

static inline void cleanup_memory(void *variable)
{
    free(*(void **)variable);
}

static inline void cleanup_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void cleanup_file(FILE **file)
{
    if (*file)
        (void)fclose(*file);
}

#define SCOPED(function) __attribute__((cleanup(function)))
#define SCOPED_FREE SCOPED(cleanup_memory)
#define SCOPED_FD SCOPED(cleanup_fd)
#define SCOPED_FILE SCOPED(cleanup_file)

/* Move ownership out of a scoped variable. */
#define TAKE(variable)                            \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = NULL;                        \
        taken_;                                   \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#endif

#include "base/memory.h"

#include "base/page.h"

#include <malloc.h>
#include <sys/mman.h>

/* From this size on, glibc gives each allocation a mapping of its own. */
#define HUGE_ARRAY (32 << 20)

void (*memory_on_exhaustion)(void);

void memory_is_exhausted(void)
{
    if (memory_on_exhaustion)
        memory_on_exhaustion();
    abort();
}

static void *or_abort(void *memory)
{
    if (!memory)
        memory_is_exhausted();
    return memory;
}

/* Filling the tables of millions of points would otherwise be mostly page faults. */
static void *with_huge_pages(void *memory, size_t size)
{
    if (LIKELY(size < HUGE_ARRAY))
        return memory;
    /* All of the mapping, since one that is split cannot be moved when it grows. */
    size_t before = (uintptr_t)memory % PAGE;
    madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    return with_huge_pages(or_abort(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return with_huge_pages(or_abort(reallocarray(memory, MAX(count, 1), MAX(size, 1))),
                           count * size);
}

void *memory_copy(const void *memory, size_t size)
{
    void *copy = or_abort(malloc(MAX(size, 1)));
    return size ? memcpy(copy, memory, size) : copy;
}

char *text_copy(const char *text)
{
    return or_abort(strdup(text));
}

char *text_copy_part(const char *text, size_t length)
{
    return or_abort(strndup(text, length));
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

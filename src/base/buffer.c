#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_text(buffer, text);
}

bool buffer_read_file(struct buffer *buffer, const char *path)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && buffer_read_fd(buffer, fd);
}

bool buffer_read_fd(struct buffer *buffer, int fd)
{
    enum {
        STEP = 16384
    };
    for (;;) {
        ssize_t size = read(fd, buffer_reserve(buffer, STEP), STEP);
        if (size > 0)
            buffer->size += (size_t)size;
        else if (size == 0 || errno != EINTR)
            return size == 0;
    }
}

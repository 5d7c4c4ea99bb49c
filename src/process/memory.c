#include "process/memory.h"

#include "base/map.h"
#include "base/page.h"
#include "process/proc.h"
#include "process/seccomp.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

bool memory_open(struct memory *memory, pid_t tid)
{
    *memory = (struct memory){proc_open_lasting(tid, "mem"), tid};
    return memory->fd >= 0;
}

void memory_close(struct memory *memory)
{
    cleanup_fd(&memory->fd);
    memory->fd = -1;
}

/* Then a read finds the end of the file, where otherwise it fails or succeeds. */
bool memory_is_gone(const struct memory *memory)
{
    char byte;
    return memory->fd < 0 || pread(memory->fd, &byte, 1, 0) == 0;
}

bool memory_read(const struct memory *memory, struct live_address from, void *to, size_t size)
{
    return pread(memory->fd, to, size, (off_t)from.value) == (ssize_t)size;
}

/* The file takes one page at a time, and copies each twice. But only it can read every mapping. */
bool memory_read_held(const struct memory *memory, struct live_address from, void *to, size_t size)
{
    struct iovec here = {to, size}, there = {map_value_pointer(from.value), size};
    return (size > PAGE && memory->fd >= 0 && filter_spares_us(SYS_process_vm_readv) &&
            process_vm_readv(memory->stopped_thread, &here, 1, &there, 1, 0) == (ssize_t)size) ||
           memory_read(memory, from, to, size);
}

bool memory_read_as(const struct memory *memory, pid_t tid, struct live_address from, void *to,
                    size_t size)
{
    struct iovec here = {to, size}, there = {map_value_pointer(from.value), size};
    if (filter_spares_us(SYS_process_vm_readv)) {
        ssize_t count = process_vm_readv(tid, &here, 1, &there, 1, 0);
        if (count >= 0 || errno == EFAULT)
            return count == (ssize_t)size;
    }
    return memory_read(memory, from, to, size);
}

size_t memory_read_sparse(const struct memory *memory, struct live_address from, void *to,
                          size_t size)
{
    size_t total = 0;
    for (size_t at = 0; at < size;) {
        ssize_t count = pread(memory->fd, (char *)to + at, size - at, (off_t)(from.value + at));
        total += count > 0 ? (size_t)count : 0;
        at += count > 0 ? (size_t)count : PAGE - (from.value + at) % PAGE;
    }
    return total;
}

static bool poke(pid_t tid, uint64_t to, const uint8_t *from, size_t size)
{
    for (uint64_t at = align_down(to, sizeof(long)); at < to + size; at += sizeof(long)) {
        errno = 0;
        long word = ptrace(PTRACE_PEEKTEXT, tid, at, NULL);
        uint64_t start = MAX(at, to);
        memcpy((char *)&word + (start - at), from + (start - to),
               MIN(at + sizeof word, to + size) - start);
        if (errno || ptrace(PTRACE_POKETEXT, tid, at, word) != 0)
            return false;
    }
    return true;
}

static bool write_once(const struct memory *memory, uint64_t to, const uint8_t *from, size_t size)
{
    ssize_t written = pwrite(memory->fd, from, size, (off_t)to);
    if (written < 0 && errno == EIO)
        return poke(memory->stopped_thread, to, from, size);
    return written == (ssize_t)size;
}

/*
 * The kernel copies a page's worth at a time, counted from the start, and a writer that is killed
 * stops between two. So a long write is split where its first page ends.
 */
bool memory_write(const struct memory *memory, struct live_address to, const void *from,
                  size_t size)
{
    size_t head = size > PAGE ? align_up(to.value, PAGE) - to.value : 0;
    return (!head || write_once(memory, to.value, from, head)) &&
           write_once(memory, to.value + head, (const uint8_t *)from + head, size - head);
}

bool memory_can_write_code(const struct memory *memory, struct live_address unchanging)
{
    uint8_t byte;
    return memory_read(memory, unchanging, &byte, 1) &&
           pwrite(memory->fd, &byte, 1, (off_t)unchanging.value) == 1;
}

#include "object/elf_file.h"

#include "base/clock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define CHUNK ((size_t)64 << 10)
#define HUGE_PAGE ((size_t)2 << 20)
#define LARGEST_WHOLE_COPY (16 << 20)
/* A file's times move in steps of up to one tick of the kernel's clock. */
#define FILE_TIME_STEP_NS (20 * NS_PER_MS)

struct partial_copy {
    pthread_mutex_t lock;
    atomic_bool lacks_parts;
    bool has_chunk[];
};

static void choose_libelf_version(void)
{
    elf_version(EV_CURRENT);
}

static void start_libelf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_libelf_version);
}

bool is_same_file_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool was_just_written(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = (double)(now.tv_sec - status->st_ctim.tv_sec) * NS_PER_SECOND +
                 (double)(now.tv_nsec - status->st_ctim.tv_nsec);
    return age < FILE_TIME_STEP_NS;
}

/* A package manager puts a new file in place of an old one, and never writes into the old. */
static bool is_from_package(const char *path)
{
    return strncmp(path, "/lib", strlen("/lib")) == 0 ||
           (strncmp(path, "/usr/", strlen("/usr/")) == 0 &&
            strncmp(path, "/usr/local/", strlen("/usr/local/")) != 0);
}

/* A system-wide run may open more objects than a process can have descriptors. */
static bool may_stay_open(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

static bool start_partial_copy(struct elf_file *file)
{
    file->size = (size_t)file->status.st_size;
    void *image = mmap(NULL, file->size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    /* A file of an absurd size is at fault itself. */
    if (image == MAP_FAILED && file->size <= UINT32_MAX)
        memory_is_exhausted();
    if (image == MAP_FAILED)
        return false;
    file->image = image;
    file->partial = memory_zeroed(1, sizeof *file->partial + file->size / CHUNK + 1);
    pthread_mutex_init(&file->partial->lock, NULL);
    return true;
}

static bool make_copy(struct elf_file *file)
{
    bool stays_open = may_stay_open(file->fd);
    if (stays_open && (file->status.st_size > LARGEST_WHOLE_COPY || file->is_from_package))
        return start_partial_copy(file);
    /* Before any section is read, which libelf would then never free. */
    file->image = (uint8_t *)elf_rawfile(file->elf, &file->size);
    struct stat now;
    if (!file->image || fstat(file->fd, &now) != 0 || !is_same_file_version(&now, &file->status))
        return false;
    if (!stays_open && !elf_has_dwarf(file->elf) && elf_cntl(file->elf, ELF_C_FDREAD) == 0)
        close(take_fd(&file->fd));
    return true;
}

bool elf_file_open(struct elf_file *file, int fd, const char *path)
{
    start_libelf();
    *file = (struct elf_file){.fd = fd};
    if (fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode))
        file->elf = elf_begin(fd, ELF_C_READ, NULL);
    file->is_from_package = is_from_package(path);
    file->is_fresh = was_just_written(&file->status);
    if (elf_kind(file->elf) == ELF_K_ELF && make_copy(file))
        return true;
    elf_file_close(file);
    return false;
}

bool elf_file_adopt(struct elf_file *file, void *image, size_t size)
{
    start_libelf();
    *file = (struct elf_file){elf_memory(image, size), .fd = -1, .image = image, .size = size};
    VECTOR_PUSH(&file->allocations, image);
    if (elf_kind(file->elf) == ELF_K_ELF)
        return true;
    elf_file_close(file);
    return false;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    cleanup_fd(&file->fd);
    if (file->partial) {
        munmap(file->image, file->size);
        pthread_mutex_destroy(&file->partial->lock);
        free(file->partial);
    }
    VECTOR_EACH (allocation, &file->allocations)
        free(*allocation);
    VECTOR_FREE(&file->allocations);
    *file = NO_ELF_FILE;
}

bool elf_file_is_unchanged(const struct elf_file *file)
{
    struct stat now;
    if (!file->partial || (fstat(file->fd, &now) == 0 && is_same_file_version(&now, &file->status)))
        return true;
    file->partial->lacks_parts = true;
    return false;
}

bool elf_file_lacks_parts(const struct elf_file *file)
{
    return file->partial && file->partial->lacks_parts;
}

static bool copy_range(const struct elf_file *file, size_t start, size_t end)
{
    if (end - start >= 2 * HUGE_PAGE)
        madvise(file->image + start, end - start, MADV_HUGEPAGE);
    while (start < end) {
        ssize_t count = pread(file->fd, file->image + start, end - start, (off_t)start);
        if (count <= 0 && (count == 0 || errno != EINTR)) {
            file->partial->lacks_parts = true;
            return false;
        }
        start += (size_t)MAX(count, 0);
    }
    return elf_file_is_unchanged(file);
}

static bool copy_chunks(const struct elf_file *file, size_t first, size_t end)
{
    bool *has_chunk = file->partial->has_chunk;
    for (size_t next = first; first < end; first = ++next) {
        while (next < end && !has_chunk[next])
            next++;
        if (next > first && !copy_range(file, first * CHUNK, MIN(next * CHUNK, file->size)))
            return false;
        memset(has_chunk + first, true, next - first);
    }
    return true;
}

struct cursor elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    if (offset >= file->size)
        return cursor_over(NULL, 0);
    size = MIN(size, file->size - offset);
    bool has_bytes = true;
    if (file->partial) {
        pthread_mutex_lock(&file->partial->lock);
        has_bytes = copy_chunks(file, offset / CHUNK, align_up(offset + size, CHUNK) / CHUNK);
        pthread_mutex_unlock(&file->partial->lock);
    }
    return has_bytes ? cursor_over(file->image + offset, size) : cursor_over(NULL, 0);
}

void elf_file_forget(const struct elf_file *file, struct cursor part)
{
    if (!file->partial || !cursor_left(&part))
        return;
    size_t start = align_up((size_t)(part.at - file->image), CHUNK);
    size_t end = align_down((size_t)(part.end - file->image), CHUNK);
    if (start >= end)
        return;
    pthread_mutex_lock(&file->partial->lock);
    memset(file->partial->has_chunk + start / CHUNK, false, (end - start) / CHUNK);
    madvise(file->image + start, end - start, MADV_DONTNEED);
    pthread_mutex_unlock(&file->partial->lock);
}

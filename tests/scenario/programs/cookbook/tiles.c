/* A tile server with two leaks: a file on one path of errors, and a mapping for each tile. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define TILE_SIZE (1 << 20)

__attribute__((noinline)) int read_style(const char *path)
{
    char first;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || read(fd, &first, 1) != 1)
        return -1;
    close(fd);
    return first;
}

__attribute__((noinline)) void render_tile(int style)
{
    void *pixels =
        mmap(NULL, TILE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pixels, style, TILE_SIZE);
    munmap(pixels, TILE_SIZE / 2);
}

int main(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    for (int tile = 0; tile < 100; tile++) {
        render_tile(read_style(tile % 3 ? "/dev/zero" : "/dev/null"));
        usleep(3000);
    }
    puts("100 tiles");
    return 0;
}

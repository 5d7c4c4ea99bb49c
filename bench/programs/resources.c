/* Opens and closes a descriptor, or maps and unmaps a page, as often as its second argument says.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = argc > 2 ? atol(argv[2]) : 0; left; left--) {
        if (*argv[1] == 'f')
            close(dup(1));
        else
            munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    return 0;
}

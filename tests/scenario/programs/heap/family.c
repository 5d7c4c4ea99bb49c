/* Children that free what they inherited and leave a block of their own, one after another. */
#include "kept.h"

#include <sys/wait.h>
#include <unistd.h>

TRACED static void in_child(void *inherited)
{
    free(inherited);
    kept(malloc(1 << 20));
}

int main(void)
{
    void *block = kept(malloc(100));
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            in_child(block);
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
    free(block);
    return 0;
}

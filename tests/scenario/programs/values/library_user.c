#include <pthread.h>

extern int taken_over;
int library_step(int by);

static void *run(void *unused)
{
    library_step(2);
    return unused;
}

int main(void)
{
    pthread_t thread;
    taken_over = 5;
    library_step(1);
    pthread_create(&thread, NULL, run, NULL);
    return pthread_join(thread, NULL);
}

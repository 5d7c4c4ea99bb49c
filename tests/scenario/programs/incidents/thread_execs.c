/* A second thread executes the arguments, after the first has left. */
#include <pthread.h>
#include <unistd.h>

static void *execute(void *words)
{
    execvp(*(char **)words, words);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, execute, argv + (argc > 1));
    pthread_exit(NULL);
}

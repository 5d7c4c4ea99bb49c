/* A library for Python's ctypes, in which each kind of event can be told by a number. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FIRST_SIZE 700000
#define FIRST_DESCRIPTOR 700000
#define KEPT __attribute__((noinline))

void *volatile block;
volatile long sink;

KEPT void mark(int number)
{
    block = malloc(FIRST_SIZE + number);
    free(block);
    sink = lseek(FIRST_DESCRIPTOR + number, 0, SEEK_SET);
}

KEPT void call_back(void (*function)(void))
{
    function();
    sink++;
}

KEPT void spin_for_left(int turns)
{
    while (turns--)
        sink += 1;
}

KEPT void spin_for_right(int turns)
{
    while (turns--)
        sink += 2;
}

KEPT void crash(void)
{
    *(volatile int *)block = 1;
}

/* Puts a value in place of a word for the length of one mark. */
KEPT void mark_with(int number, long *word, long value)
{
    long before = *word;
    *word = value;
    mark(number);
    *word = before;
}

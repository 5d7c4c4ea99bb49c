/*
 * Prints its pid, and then numbers each line of stdin. With an argument it handles Ctrl-C and
 * Ctrl-Z as an editor does: it tidies up, and then ends or stops itself.
 */
#include <signal.h>
#include <unistd.h>

#include "check.h"

TRACED void answer(long number)
{
    printf("%ld\n", number);
    CHECK(fflush(stdout) == 0);
}

static void tidy_up(int number)
{
    CHECK(write(STDOUT_FILENO, "tidy\n", 5) == 5);
    if (number == SIGINT)
        _exit(7);
    raise(SIGSTOP);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        signal(SIGINT, tidy_up);
        signal(SIGTSTP, tidy_up);
    }
    printf("%d\n", (int)getpid());
    fflush(stdout);
    char line[80];
    for (long number = 1; fgets(line, sizeof(line), stdin); number++)
        answer(number);
    return 0;
}

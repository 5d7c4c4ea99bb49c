/* Pings the redis at the socket argv[1] until stdin ends, and prints the longest wait in ms. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    CHECK(argc == 2 && strlen(argv[1]) < sizeof(address.sun_path));
    strcpy(address.sun_path, argv[1]);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(server, (struct sockaddr *)&address, sizeof(address)) == 0);

    double longest = 0;
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    while (ppoll(&input, 1, &(struct timespec){.tv_nsec = 100000}, NULL) == 0) {
        char answer[16];
        double asked = now_ms();
        CHECK(write(server, "PING\r\n", 6) == 6 && read(server, answer, sizeof(answer)) == 7);
        double waited = now_ms() - asked;
        longest = waited > longest ? waited : longest;
    }
    printf("%f\n", longest);
    return 0;
}

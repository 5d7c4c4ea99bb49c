/* Makes argv[2] system calls of the kind that argv[1] names. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int count, char **words)
{
    char text[100] = "GET /index.html HTTP/1.1\r\nHost: localhost\r\nAccept: text/html\r\n\r\n";
    struct stat status;
    int sink = open("/dev/null", O_WRONLY);
    if (count != 3 || sink < 0)
        return 1;
    const char kind = words[1][0];
    for (long left = strtol(words[2], NULL, 10); left > 0; left--) {
        text[4 + left % 10] = (char)('a' + left % 26);
        if (kind == 'g')
            getppid();
        else if (kind == 'w' ? write(sink, text, sizeof text) < 0 : stat("/dev/null", &status) != 0)
            return 1;
    }
}

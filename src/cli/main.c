#include <sonde/sonde.h>
#include <stdio.h>

int main(void)
{
    printf("sonde %s\n", SONDE_VERSION);
    return 0;
}

#include <string.h>

#include "check.h"

const char *table_inside(void), *table_after(int), *string_inside(void);
long odd_conventions(long);

int main(void)
{
    for (int i = 0; i < 4; i++) {
        CHECK(!memcmp(table_inside(), "\x48\x89\xc7\x31\xc0\xc3\xe8\0\0\0\0\xc3\x90\x90\x90\x90",
                      16));
        const unsigned char *table = (const unsigned char *)table_after(i % 2) - i % 2;
        for (int j = 0; j < 16; j++)
            CHECK(table[j] == (j < 8 ? 0x90 : 0xcc));
        CHECK(!strcmp(string_inside(), "\303\303\303\303\303\303 inside"));
        CHECK(odd_conventions(i) == i + (i % 2 ? 1 : 2));
    }
    return 0;
}

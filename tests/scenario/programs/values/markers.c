/* USDT markers, one of them behind a semaphore. */
#define _SDT_HAS_SEMAPHORES 1 // NOLINT
#include "check.h"

#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
__attribute__((section(".probes"))) volatile unsigned short shop_all__done_semaphore;

long stock[4] = {10, 20, 30, 40};

TRACED static void sell(int index, const char *what)
{
    if (shop_sale_semaphore)
        DTRACE_PROBE4(shop, sale, -index, what, stock[index], 5);
}

int main(void)
{
    for (int i = 1; i < 3; i++)
        sell(i, "tea");
    DTRACE_PROBE1(shop, all__done, stock[3]);
    printf("%d\n", shop_sale_semaphore);
    return 0;
}

/* One function holds bytes that are no instruction, so that none of its lines can be probed. */
static volatile int effort;

static void opaque(void)
{
    effort++;
    __asm__ volatile("test %%rsp, %%rsp; jnz 1f; .byte 0x06; 1:" ::: "cc");
    effort++;
}

int main(void)
{
    opaque();
    return 0;
}

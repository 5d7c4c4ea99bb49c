/* Values that are not what they seem. */
struct __attribute__((scalar_storage_order("big-endian"))) header {
    int length;
    short ports[2];
    unsigned char kind;
} header = {1, {2, 3}, 4};

volatile int sink, rounds = 1;

static void again(void);

/* gcc removes `unused`. Both calls have main's return address. */
__attribute__((noinline)) static void reentered(int unused, int used)
{
    (void)unused;
    sink = used;
    if (rounds--)
        again();
}

__attribute__((noinline)) static void again(void)
{
    reentered(7, sink + 1);
}

int main(void)
{
    reentered(5, sink);
    return 0;
}

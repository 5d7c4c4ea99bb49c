/* Functions with Microsoft's calling convention, which gcc's DWARF does not mention. */
#define FOREIGN __attribute__((ms_abi, noipa))

struct pair {
    long first, second;
};

FOREIGN long sum(long a, long b, double c, long d, long e)
{
    return a + b + (long)c + d + e;
}

FOREIGN struct pair twice(long a)
{
    return (struct pair){a, a};
}

int main(void)
{
    return sum(1, 2, 3, 4, 5) + twice(6).first != 21;
}

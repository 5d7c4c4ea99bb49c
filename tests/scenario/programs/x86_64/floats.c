/* Passes and returns floating-point values, as many times as argv[1] says, and compares bits. */
#include <fenv.h>
#include <immintrin.h>
#include <string.h>

#include "check.h"

#define AVX __attribute__((target("avx")))

TRACED double last_double(double a, double b, double c, double d, double e, double f, double g,
                          double h)
{
    return a + b + c + d + e + f + g == 28 ? h : 0;
}

TRACED long double negate_long(long double value)
{
    return -value;
}

TRACED AVX __m256 mix_vectors(__m256 left, __m256 right)
{
    return _mm256_xor_ps(left, right);
}

static AVX void check_vectors(unsigned seed)
{
    unsigned words[16], mixed[8];
    for (unsigned i = 0; i < 16; i++)
        words[i] = (seed + i) * 2654435761U;
    __m256 left = _mm256_loadu_ps((float *)words), right = _mm256_loadu_ps((float *)words + 8);
    _mm256_storeu_ps((float *)mixed, mix_vectors(left, right));
    for (int i = 0; i < 8; i++)
        CHECK(mixed[i] == (words[i] ^ words[i + 8]));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    CHECK(fesetround(FE_UPWARD) == 0);
    for (int i = atoi(argv[1]); i > 0; i--) {
        unsigned long signalling_nan = 0x7ff0000000000000 + i;
        double passed, returned;
        memcpy(&passed, &signalling_nan, sizeof(passed));
        unsigned control = _mm_getcsr();
        returned = last_double(1, 2, 3, 4, 5, 6, 7, passed);
        CHECK(!memcmp(&passed, &returned, sizeof(passed)) && _mm_getcsr() == control);

        volatile long double third = i / 3.0L;
        CHECK(negate_long(third) == -third);
        check_vectors(i);
    }
    CHECK(fegetround() == FE_UPWARD);
    return 0;
}

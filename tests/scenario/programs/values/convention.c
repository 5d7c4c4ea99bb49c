/* A type for each rule by which the ABI classifies arguments and results. */
#include "convention.h"

typedef float floats __attribute__((vector_size(16)));
typedef short two_shorts __attribute__((vector_size(4)));
typedef int two_ints __attribute__((vector_size(8)));

#define AGGREGATE(keyword, name, members, ...) \
    keyword name{members};                     \
    PASS(name, keyword name, (keyword name){__VA_ARGS__})
#define PACKED __attribute__((packed))

// clang-format off
AGGREGATE(struct, float_and_int, float x; int y;, 3, 4)
AGGREGATE(struct, three_floats, float x[3];, {3, 4, 5})
AGGREGATE(struct, double_and_long, double x; long y;, 3, 4)
AGGREGATE(struct, bits, float x; int y : 5; double z;, 3, 4, 5)
AGGREGATE(struct, bits_across_words, char x; long y : 60 PACKED;, 3, 1L << 58)
AGGREGATE(struct, unaligned, char x; int y PACKED;, 3, 4)
AGGREGATE(struct, packed_on_the_stack, char x; long double y PACKED;, 3, 4)
AGGREGATE(struct, aligned_member, _Alignas(16) long x; long y; long z;, 3, 4, 5)
AGGREGATE(struct, only_extended, long double x;, 3)
AGGREGATE(struct, only_vector, floats x;, {3, 4, 5, 6})
AGGREGATE(struct, complex_across_words, float x; _Complex float y;, 3, 4)
AGGREGATE(union, extended_or_int, long double x; int y;, 3)
AGGREGATE(union, extended_or_double, long double x; double y;, 3)
AGGREGATE(union, extended_or_longs, long double x; long y[2];, 3)
AGGREGATE(union, vector_or_long, floats x; long y;, {3, 4, 5, 6})
AGGREGATE(union, vector_or_doubles, floats x; double y[2];, {3, 4, 5, 6})
// clang-format on
PASS(short_vector, two_shorts, (two_shorts){3, 4})
PASS(word_vector, two_ints, (two_ints){3, 4})
PASS(quad, __float128, 3)
PASS(complex_extended, _Complex long double, 3 + 4.0i)
PASS(complex_int, _Complex int, 3 + 4i)
#ifndef __clang__
PASS(half, _Float16, 3.5)
PASS(complex_half, _Complex _Float16, 3 + 4.0i)
PASS(complex_quad, _Complex _Float128, 3 + 4.0i)
PASS(decimal, _Decimal64, 3)
#endif

/* Without a prototype, a float travels as a double. */
TRACED float old_style(first, value, after, real)
long first, after;
float value;
double real;
{
    return value;
}

int main(void)
{
    return old_style(1L, 3.0, 2L, 0.5) != 3;
}

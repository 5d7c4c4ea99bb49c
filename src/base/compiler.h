/* Hints for hot paths. Included by the runtime too, so it needs nothing. */
#ifndef BASE_COMPILER_H
#define BASE_COMPILER_H

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))

#endif

/* cmocka, with the headers that it needs before it. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sonde/error.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka's own has another name from version 2 on. */
#define assert_between(value, least, most) assert_true((value) >= (least) && (value) <= (most))

static inline void assert_no_error(struct sonde_error *error)
{
    if (error)
        fail_msg("%s", sonde_error_message(error));
}

#endif

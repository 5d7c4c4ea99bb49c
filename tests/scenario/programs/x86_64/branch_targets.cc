#include "check.h"

extern "C" {
int from_loop(int), loop_at_entry(int, int), shared_body(int), from_elsewhere(int);
int from_jump_table(int), from_label_table(int), from_label_address(int);
int from_stored_label(int), from_callee(int), shared_unseen(int), from_behind_data(int);
int from_label_in_data(int), from_label_differences(int), over_lock_prefix(int, int *);
void from_landing_pad(void (*)());
int unwound;
}

static bool passes_exception(void (*function)())
{
    try {
        from_landing_pad(function);
        return false;
    } catch (int) {
        return true;
    }
}

int main()
{
    int total = 0;
    for (int i = 1; i <= 10; i++) {
        CHECK(from_loop(i) == i * (i + 1) / 2);
        CHECK(loop_at_entry(i, 1) == 2 * i + 1);
        CHECK(shared_body(i) == i + 7);
        CHECK(from_elsewhere(i) == i + 107);
        CHECK(shared_unseen(i) == i + 7);
        CHECK(from_behind_data(i) == i + 107);
        CHECK(from_jump_table(i) == i);
        CHECK(from_label_table(i) == i);
        CHECK(from_label_address(i) == i);
        CHECK(from_stored_label(i) == i);
        CHECK(from_label_in_data(i) == i);
        CHECK(from_label_differences(i) == i);
        CHECK(over_lock_prefix(i % 2, &total) == i);
        CHECK(from_callee(i) == 1 + i % 2);
    }
    CHECK(!passes_exception([] {}));
    CHECK(passes_exception([] { throw 1; }) && unwound == 1);
}

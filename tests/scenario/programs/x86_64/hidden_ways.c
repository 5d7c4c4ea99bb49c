#include "check.h"

int past_zero(int), past_rubbish(int), called_inside(int), jumped_inside(int);
int call_behind_data(int), label_behind_data(int);

int main(void)
{
    for (int i = 1; i <= 10; i++) {
        CHECK(past_zero(i) == i && past_rubbish(i) == i);
        CHECK(called_inside(i) == i + 7 && call_behind_data(i) == i + 107);
        CHECK(jumped_inside(i) == i + 7 && label_behind_data(i) == i + 107);
    }
    return 0;
}

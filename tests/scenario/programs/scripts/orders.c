// Has variables of many types, and prints their values as the scripts of the tests are to.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "check.h"

enum colour {
    RED = 1,
    GREEN,
    BLUE = 40
};

struct size {
    short width;
    float height;
};

struct order {
    int id;
    enum colour colour;
    const char *item;
    char code[8];
    double price;
    struct size size;
    bool is_paid;
    unsigned flags : 3;
    int counts[3];
    struct order *next;
};

long total_items;
double takings;
const char *shop_name = "corner shop";
static uint64_t largest = UINT64_MAX;

TRACED double charge(const struct order *order, int quantity, float discount)
{
    double amount = order->price * quantity * (1 - discount);
    int left = order->counts[1] - quantity;

    takings += amount; // line: charged
    total_items += quantity;
    largest--;
    printf("%d %s %s %d %.3f %d\n", order->id, order->item, order->code, quantity, amount, left);
    return amount;
}

TRACED enum colour paint(enum colour colour, char letter, bool is_glossy)
{
    BARRIER();
    return is_glossy && letter ? BLUE : colour;
}

TRACED const char *label(const char *text)
{
    BARRIER();
    return text;
}

int main(int argc, char **argv)
{
    static struct order orders[] = {
        {1, RED, "tea", "T-1", 2.5, {10, 0.1f}, true, 5, {1, 20, 3}, &orders[1]},
        {2, BLUE, "green soap", "S-22", 1.25, {-4, 2.5f}, false, 2, {4, 50, 6}, &orders[2]},
        {3, RED, "tea", "T-333", 10, {7, 1e10f}, true, 7, {7, 1, 9}, NULL},
    };

    for (int i = 0; i < 3; i++) {
        charge(&orders[i], i + 2, 0.25f * i);
        paint(orders[i].colour, 'a' + i, i == 2);
    }
    for (int i = 1; i < argc; i++)
        label(argv[i]);
    return 0;
}

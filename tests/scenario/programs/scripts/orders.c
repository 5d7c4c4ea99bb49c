// Has variables of many types, and prints their values for the tests to compare a script's with.
//
//     orders [TEXT...]    also passes each text to label(), and prints nothing of those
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
    unsigned flags : 3;
    int counts[3];
    struct order *next;
};

struct tin {
    enum colour colour;
    struct size size;
};

long total_items;
uint64_t ticket = INT64_MAX - 1;
const char *shop_name = "corner shop";
struct tin tin = {BLUE, {-2, 0.3F}};

TRACED double charge(const struct order *order, int quantity, float discount)
{
    volatile double amount = order->price * quantity * (1 - discount);
    volatile int left = order->counts[1] - quantity;

    printf("%d %s %s %d %.4f %d %ld\n", order->id, order->item, order->code, quantity, amount, left,
           total_items); // priced
    total_items += quantity;
    ticket++;
    return amount;
}

TRACED enum colour paint(enum colour colour, bool is_glossy)
{
    BARRIER();
    return is_glossy ? GREEN : colour;
}

TRACED void label(const char *text)
{
    __asm__ volatile("" : : "r"(text) : "memory");
}

int main(int argc, char **argv)
{
    static struct order orders[] = {
        {1, RED, "tea", "T-1", 2.5, {10, 0.1F}, 5, {1, 20, 3}, &orders[1]},
        {2, BLUE, "green soap", "S-22", 1.25, {-4, 2.5F}, 2, {4, 50, 6}, &orders[2]},
        {3, RED, "tea", "T-333", 10, {7, 0.7F}, 7, {7, 1, 9}, NULL},
    };
    volatile double takings = 0;

    for (volatile int i = 0; i < 3; i++) {
        takings += charge(&orders[i], i + 2, 0.25F * (float)i);
        takings += paint(orders[i].colour, i == 2);
    }
    for (int i = 1; i < argc; i++)
        label(argv[i]);
    return takings <= 0;
}

/*
 * Comparing two keys costs several cache misses. So rows that tie are given the next eight bytes of
 * their keys as new ranks, and are sorted by those. Only what that cannot settle is compared.
 */
#include "output/script/order.h"

#include "base/sort.h"

#define SIGN_BIT (1ULL << 63)
#define MOST_ROUNDS 64 /* of new ranks, which bounds the recursion */

/* The eight bytes of the keys that are to be the next ranks. */
struct key_place {
    size_t part;
    size_t offset; /* in a string */
    unsigned round;
};

uint64_t rank_of_value(const struct shown *value)
{
    if (value->kind == SHOWN_REAL) {
        uint64_t bits;
        memcpy(&bits, &value->real, sizeof bits);
        return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
    }
    if (value->kind == SHOWN_SIGNED)
        return value->number ^ SIGN_BIT;
    return value->kind == SHOWN_UNSIGNED ? value->number : 0;
}

static int compare_texts(const struct shown *left, const struct shown *right)
{
    size_t common = MIN(left->length, right->length);
    int order = common ? memcmp(left->text, right->text, common) : 0;
    return order ? COMPARE(order, 0) : COMPARE(left->length, right->length);
}

static int compare_parts(const struct shown *left, const struct shown *right)
{
    if (left->kind != right->kind)
        return COMPARE(left->kind, right->kind);
    switch (left->kind) {
    case SHOWN_SIGNED:
    case SHOWN_UNSIGNED:
    case SHOWN_POINTER:
        return COMPARE(left->number, right->number);
    case SHOWN_REAL:
        return COMPARE(rank_of_value(left), rank_of_value(right));
    case SHOWN_NAME:
        return left->number != right->number ? COMPARE(left->number, right->number)
                                             : compare_texts(left, right);
    case SHOWN_STRING:
    case SHOWN_BUFFER:
        return compare_texts(left, right);
    default:
        break;
    }
    int order = compare_keys(left->members, right->members, MIN(left->count, right->count));
    return order ? order : COMPARE(left->count, right->count);
}

int compare_keys(const struct shown *left, const struct shown *right, size_t count)
{
    int order = 0;
    for (size_t i = 0; i < count && !order && left != right; i++)
        order = compare_parts(&left[i], &right[i]);
    return order;
}

static int compare_rows(const void *left, const void *right, void *key_count)
{
    const struct ranked_row *a = left, *b = right;
    return compare_keys(a->row->key, b->row->key, *(const size_t *)key_count);
}

static bool is_integer(enum shown_kind kind)
{
    return kind == SHOWN_SIGNED || kind == SHOWN_UNSIGNED || kind == SHOWN_POINTER;
}

/* A string has zeros beyond its end, and nowhere else. */
static uint64_t rank_of_part(const struct shown *part, size_t offset)
{
    if (part->kind != SHOWN_STRING)
        return part->kind == SHOWN_REAL ? rank_of_value(part) : part->number;
    uint64_t rank = 0;
    for (size_t at = offset; at < offset + sizeof rank; at++)
        rank = rank << 8 | (at < part->length ? (uint8_t)part->text[at] : 0);
    return rank;
}

static size_t count_ties(const struct ranked_row *rows, size_t count)
{
    size_t ties = 1;
    while (ties < count && rows[ties].rank == rows[0].rank)
        ties++;
    return ties;
}

/* For rows whose keys are the same up to `place`. */
static void order_ties(struct ranked_row *rows, size_t count, size_t key_count,
                       struct key_place place)
{
    if (count < 2 || place.part == key_count)
        return;
    const enum shown_kind kind = rows->row->key[place.part].kind;
    const bool rank_is_all = is_integer(kind) || kind == SHOWN_REAL;
    if (place.round == MOST_ROUNDS || !(rank_is_all || kind == SHOWN_STRING)) {
        qsort_r(rows, count, sizeof *rows, compare_rows, &key_count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        prefetch_rows(rows + i, count - i, key_count);
        rows[i].rank = rank_of_part(&rows[i].row->key[place.part], place.offset);
    }
    sort_by_key(rows, count, sizeof *rows);
    const struct key_place next_part = {place.part + 1, 0, place.round + 1};
    const struct key_place further = {place.part, place.offset + sizeof rows->rank,
                                      place.round + 1};
    for (size_t at = 0, ties; at < count; at += ties) {
        ties = count_ties(rows + at, count - at);
        bool part_has_ended = rank_is_all || !(rows[at].rank & 0xff);
        order_ties(rows + at, ties, key_count, part_has_ended ? next_part : further);
    }
}

void order_rows(struct ranked_row *rows, size_t count, size_t key_count)
{
    sort_by_key(rows, count, sizeof *rows);
    for (size_t at = 0, ties; at < count; at += ties) {
        ties = count_ties(rows + at, count - at);
        order_ties(rows + at, ties, key_count, (struct key_place){0});
    }
}

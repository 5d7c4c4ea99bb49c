#include "analysis/slow/ledger.h"

/* An account is merged when it has grown to twice its size and this much more. */
#define MERGING_SLACK 32

static void merge_amounts(struct account *account, struct part_slots *slots)
{
    size_t kept = 0;
    VECTOR_EACH (amount, &account->amounts) {
        VECTOR_EXTEND(&slots->of_parts, (size_t)amount->part + 1);
        uint32_t *slot = &slots->of_parts.items[amount->part];
        struct part_amount *first = *slot < kept ? &account->amounts.items[*slot] : NULL;
        if (first && first->part == amount->part) {
            first->count += amount->count;
            first->self_ns += amount->self_ns;
            first->total += amount->total;
        } else {
            *slot = (uint32_t)kept;
            account->amounts.items[kept++] = *amount;
        }
    }
    account->amounts.count = account->merged_count = kept;
}

void account_charge(struct account *account, struct part_slots *slots, struct part_amount amount)
{
    account->inner_ns += amount.self_ns;
    VECTOR_PUSH(&account->amounts, amount);
    if (account->amounts.count > 2 * account->merged_count + MERGING_SLACK)
        merge_amounts(account, slots);
}

struct account *ledger_push(struct ledger *ledger, uint64_t start)
{
    VECTOR_EXTEND(&ledger->accounts, ledger->depth + 1);
    struct account *account = &ledger->accounts.items[ledger->depth];
    account->is_kept = ledger->depth++ && account[-1].is_kept;
    account->start = start;
    account->inner_ns = account->amounts.count = account->merged_count = account->arguments.size =
        0;
    account->is_examined = false;
    return account;
}

struct account *ledger_pop(struct ledger *ledger, struct part_slots *slots, uint64_t duration)
{
    struct account *account = &ledger->accounts.items[--ledger->depth];
    struct account *caller = ledger_top(ledger);
    if (account->amounts.count > 1)
        merge_amounts(account, slots);
    if (!caller || !caller->is_kept)
        return account;
    VECTOR_EACH (amount, &account->amounts) {
        struct part_amount passed = *amount;
        /* In recursion, the outer call's total has those of the inner ones in it. */
        passed.total = passed.part == account->part ? 0 : passed.total;
        account_charge(caller, slots, passed);
    }
    uint64_t own_ns = duration - MIN(duration, account->inner_ns);
    account_charge(caller, slots, (struct part_amount){account->part, 1, own_ns, duration});
    return account;
}

void ledger_free(struct ledger *ledger)
{
    VECTOR_EACH (account, &ledger->accounts) {
        VECTOR_FREE(&account->amounts);
        buffer_free(&account->arguments);
    }
    VECTOR_FREE(&ledger->accounts);
    ledger->depth = 0;
}

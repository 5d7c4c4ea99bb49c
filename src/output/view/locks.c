/* The table of locks, with the stacks of their holders and waiters. */
#include "base/json.h"
#include "output/view/page.h"

enum {
    MOST_LOCKS = 5000,
    MOST_SHARES = 20
};

static void write_shares(struct page *page, const char *key, const lock_shares *unordered)
{
    struct buffer *out = &page->json;
    SCOPED_FREE lock_shares shares = lock_shares_in_order(unordered);
    json_open_object(out, key);
    json_open_array(out, "shares");
    for (size_t i = 0; i < MIN(shares.count, MOST_SHARES); i++) {
        json_open_object(out, NULL);
        json_unsigned(out, "stack", page_stack(page, shares.items[i].stack));
        json_unsigned(out, "count", shares.items[i].count);
        json_unsigned(out, "total", shares.items[i].total_ns);
        json_close_object(out);
    }
    json_close_array(out);
    json_unsigned(out, "more", shares.count - MIN(shares.count, MOST_SHARES));
    json_close_object(out);
}

static void write_lock(struct page *page, const struct lock_row *row)
{
    struct buffer *out = &page->json;
    SCOPED_BUFFER scratch = {0};
    json_open_object(out, NULL);
    json_string(out, "name", row->name);
    json_string(out, "kind", row->kind);
    json_hex(out, "address", row->address);
    json_signed(out, "pid", row->pid);
    json_string(out, "remarks", lock_remarks(row, &scratch));
    json_unsigned(out, "count", row->count);
    json_unsigned(out, "contended", row->contended);
    json_unsigned(out, "wait", row->wait_ns);
    json_unsigned(out, "longest", row->max_wait_ns);
    json_unsigned(out, "hold", row->hold_ns);
    json_unsigned(out, "unknown", row->wait_ns - row->caused_ns);
    write_shares(page, "holders", &row->holders);
    write_shares(page, "waiters", &row->waiters);
    json_close_object(out);
}

void write_locks(struct page *page)
{
    const struct locks *locks = page->flames->input.locks;
    SCOPED_FREE lock_order order = locks ? locks_in_order(locks) : (lock_order){0};
    json_open_array(&page->json, "locks");
    for (size_t i = 0; i < MIN(order.count, MOST_LOCKS); i++)
        write_lock(page, order.items[i]);
    json_close_array(&page->json);
    json_unsigned(&page->json, "moreLocks", order.count - MIN(order.count, MOST_LOCKS));
}

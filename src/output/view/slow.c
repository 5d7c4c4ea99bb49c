/* How the slow calls of the page's functions differ from their usual ones. */
#include "output/report/slow.h"

#include "base/json.h"
#include "base/sort.h"
#include "output/view/column.h"
#include "output/view/page.h"

#define MOST_FUNCTIONS 500
#define MOST_ROWS 8
#define LEAST_CALLS 10

struct ranked_history {
    uint64_t key;
    const struct history *history;
};

/* The page leaves out the functions whose slowest calls matter least, and says where to look. */
void write_slow_calls(struct page *page)
{
    SCOPED_VECTOR(struct ranked_history) order = {0};
    VECTOR_EACH (history, &page->examiner->histories)
        if (!(*history)->is_given_up && (*history)->calls.calls >= LEAST_CALLS)
            VECTOR_PUSH(&order, (struct ranked_history){~(*history)->calls.max_ns, *history});
    if (order.count)
        sort_by_key(order.items, order.count, sizeof *order.items);
    SCOPED_BUFFER list = {0};
    json_open_array(&list, NULL);
    for (size_t i = 0; i < MIN(order.count, MOST_FUNCTIONS); i++) {
        const struct history *history = order.items[i].history;
        uint32_t place = place_of_point(&page->flames->places, history->point);
        if (place_at(&page->flames->places, place)->has_namesake)
            continue;
        SCOPED(contrast_free)
        struct contrast contrast = contrast_of(page->examiner, history, MOST_ROWS, false);
        json_open_object(&list, NULL);
        json_unsigned(&list, "place", place);
        differences_as_json(&list, &contrast);
        json_close_object(&list);
    }
    json_close_array(&list);
    write_packed(&page->json, "slowCalls", &list);
}

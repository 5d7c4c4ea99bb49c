/* The advice to group texts by their shape, where they differ mostly in their literals. */
#include "base/text.h"
#include "base/units.h"
#include "output/report/report.h"
#include "runtime/text_shape.h"

#define MANY_TEXTS 100
#define LEAST_TEXTS_PER_SHAPE 3

static void suggest_for_field(struct report *report, size_t field)
{
    const struct aggregate *aggregate = report->aggregate;
    SCOPED(map_free) struct map texts = {0};
    SCOPED(map_free) struct map shapes = {0};
    SCOPED_BUFFER scratch = {0};
    VECTOR_EACH (key, &aggregate->keys) {
        struct cursor values = cursor_over(key->values, key->size);
        for (size_t i = 0; i < field; i++)
            value_skip(&values);
        struct value value = value_read(&values);
        if (value.kind != VALUE_STRING && value.kind != VALUE_CUT_STRING)
            continue;
        char *shape = (char *)buffer_reserve(&scratch, value.length);
        map_put(&texts, hash_bytes(value.text, value.length), true);
        map_put(&shapes, hash_bytes(shape, text_shape(shape, value.text, value.length)), true);
    }
    if (texts.count < MANY_TEXTS || texts.count < LEAST_TEXTS_PER_SHAPE * shapes.count)
        return;
    const char *name = aggregate->grouping.names.items[field];
    printer_line(&report->printer, STYLE_PLAIN,
                 "But for their literals, the %s values of %s are %s: try --by 'shape(%s)'.",
                 units_count(texts.count).text, name, units_count(shapes.count).text, name);
}

void suggest_shapes(struct report *report)
{
    const struct aggregate *aggregate = report->aggregate;
    for (size_t i = 0; aggregate->keys.count >= MANY_TEXTS && i < aggregate->grouping.key_count;
         i++)
        suggest_for_field(report, i);
}

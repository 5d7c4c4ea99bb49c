/* Go's strings and slices. */
#include "base/text.h"
#include "fetch/compile/view.h"

bool go_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    Dwarf_Die die = whole.type->die;
    const char *name = dwarf_diename(&die);
    bool is_text = name && strcmp(name, "string") == 0;
    if (!name || (!is_text && !text_starts_with(name, "[]")) ||
        !view_from_members(compiler, whole, is_text ? "str" : "array", "len", NULL, out))
        return false;
    out->is_text = is_text;
    return true;
}

#include "output/notes.h"

#include "base/json.h"

void print_note(struct printer *printer, const struct note *note)
{
    printer_line(printer, note->is_serious ? STYLE_BAD : STYLE_PLAIN, "%s", note->text);
}

void notes_as_json(struct buffer *out, const struct notes *notes)
{
    json_open_array(out, "notes");
    VECTOR_EACH (note, &notes->all) {
        json_open_object(out, NULL);
        json_string(out, "kind", note_kind_name(note->kind));
        json_string(out, "text", note->text);
        json_close_object(out);
    }
    json_close_array(out);
}

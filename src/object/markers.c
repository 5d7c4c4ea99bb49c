#include "object/markers.h"

#include "object/internal.h"

#define NOTE_TYPE_MARKER 3

static int compare_markers(const void *first, const void *second)
{
    const struct marker *a = first;
    const struct marker *b = second;
    int order = strcmp(a->provider, b->provider);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : COMPARE(a->address.value, b->address.value);
}

static void read_marker(struct object *object, struct cursor note, marker_vector *out)
{
    struct marker marker = {.address.value = cursor_u64(&note)};
    uint64_t linked_base = cursor_u64(&note);
    marker.semaphore.value = cursor_u64(&note);
    marker.provider = cursor_string(&note);
    marker.name = cursor_string(&note);
    marker.arguments = cursor_string(&note);
    marker.arguments += strspn(marker.arguments, " ");
    /* Prelinking moves the sections and leaves the notes as they were. */
    GElf_Shdr base;
    if (linked_base && object_section(object, ".stapsdt.base", &base)) {
        marker.address.value += base.sh_addr - linked_base;
        marker.semaphore.value += marker.semaphore.value ? base.sh_addr - linked_base : 0;
    }
    if (!note.failed && object_is_code(object, marker.address))
        VECTOR_PUSH(out, marker);
}

void object_list_markers(struct object *object, marker_vector *out)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(object_elf(object), ".note.stapsdt", &header);
    Elf_Data *notes = section ? elf_getdata(section, NULL) : NULL;
    if (notes && !elf_file_is_unchanged(&object->file))
        return;
    GElf_Nhdr note;
    size_t name;
    size_t body;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &body));)
        if (note.n_type == NOTE_TYPE_MARKER)
            read_marker(object, cursor_over((const char *)notes->d_buf + body, note.n_descsz), out);
    VECTOR_SORT(out, compare_markers);
}

const char *marker_next_argument(const char *arguments)
{
    arguments += strcspn(arguments, " ");
    return arguments + strspn(arguments, " ");
}

size_t marker_argument_count(const char *arguments)
{
    size_t count = 0;
    for (; *arguments; arguments = marker_next_argument(arguments))
        count++;
    return count;
}

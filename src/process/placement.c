#include "process/placement.h"

/* Segments are aligned to huge pages at most. */
#define WIDEST_GAP (2 << 20)

struct candidate {
    const struct process_maps *maps;
    const struct process_mapping *part;
    uint64_t bias;
};

/* Memory for huge pages is anonymous, or of a file that has no name. */
static bool may_hold_moved_segment(const struct process_mapping *mapping)
{
    return !mapping->inode || mapping->deleted;
}

enum presence {
    SEGMENT_ABSENT,
    SEGMENT_MOVED,
    SEGMENT_FROM_FILE
};

static enum presence presence_of(const struct candidate *candidate, const GElf_Phdr *segment)
{
    struct live_address start = {segment->p_vaddr + candidate->bias};
    const struct process_mapping *found = process_maps_find(candidate->maps, start);
    if (!found)
        return SEGMENT_ABSENT;
    if (found->inode != candidate->part->inode || found->device != candidate->part->device)
        return may_hold_moved_segment(found) ? SEGMENT_MOVED : SEGMENT_ABSENT;
    return found->offset + (start.value - found->range.start.value) == segment->p_offset
               ? SEGMENT_FROM_FILE
               : SEGMENT_ABSENT;
}

/* How many segments are mapped from the file where they belong; 0 if the object is not there. */
static size_t count_in_place(const struct object *object, const struct candidate *candidate,
                             struct memory_range code)
{
    size_t count, from_file = 0;
    bool holds_code = false, has_data = false, has_data_from_file = false;
    const GElf_Phdr *segments = object_segments(object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD || !segment->p_filesz)
            continue;
        enum presence presence = presence_of(candidate, segment);
        if (presence == SEGMENT_ABSENT)
            return 0;
        from_file += presence == SEGMENT_FROM_FILE;
        uint64_t start = segment->p_vaddr + candidate->bias;
        if (segment->p_flags & PF_X) {
            holds_code |= start < code.end.value && code.start.value < start + segment->p_filesz;
        } else {
            has_data = true;
            has_data_from_file |= presence == SEGMENT_FROM_FILE;
        }
    }
    /* V8 maps a part of its code again, amid anonymous memory that could pass for the rest. */
    return holds_code && has_data == has_data_from_file ? from_file : 0;
}

bool placement_find_bias(const struct object *object, const struct process_maps *maps,
                         const struct process_mapping *part, const struct process_mapping *code,
                         uint64_t *bias)
{
    size_t count, most = 0;
    uint64_t file_start = part->range.start.value - part->offset;
    const GElf_Phdr *segments = object_segments(object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        struct candidate candidate = {maps, part,
                                      file_start + segment->p_offset - segment->p_vaddr};
        size_t found =
            segment->p_type == PT_LOAD ? count_in_place(object, &candidate, code->range) : 0;
        if (found > most)
            *bias = candidate.bias;
        most = MAX(most, found);
    }
    return most;
}

static const struct process_mapping *neighbour(const struct process_maps *maps,
                                               const struct process_mapping *from, int step)
{
    const struct process_mapping *last =
        step < 0 ? maps->mappings.items : VECTOR_LAST(&maps->mappings);
    for (const struct process_mapping *at = from; at != last; at += step) {
        const struct process_mapping *next = at + step, *lower = MIN(at, next);
        if (lower[1].range.start.value - lower->range.end.value > WIDEST_GAP)
            return NULL;
        if (next->inode && !next->shared && !(next->executable && next->inode == from->inode))
            return next;
        if (!next->executable)
            return NULL;
    }
    return NULL;
}

size_t placement_neighbours(const struct process_maps *maps, const struct process_mapping *code,
                            const struct process_mapping *out[2])
{
    size_t count = 0;
    for (int step = -1; step <= 1 && may_hold_moved_segment(code); step += 2) {
        out[count] = neighbour(maps, code, step);
        count += out[count] != NULL;
    }
    return count;
}

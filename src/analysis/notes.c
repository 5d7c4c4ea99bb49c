#include "analysis/notes.h"

#include "base/text.h"
#include "base/units.h"
#include "stream/allocation.h"
#include "stream/names.h"
#include "stream/signals.h"
#include "stream/span_counts.h"

#define MOST_NAMED 4

void notes_add(struct notes *notes, struct note note, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note.text = text_vformat(format, arguments);
    va_end(arguments);
    VECTOR_PUSH(&notes->all, note);
}

void notes_free(struct notes *notes)
{
    VECTOR_EACH (note, &notes->all)
        free(note->text);
    VECTOR_FREE(&notes->all);
}

const char *note_kind_name(enum note_kind kind)
{
    static const char *const names[] = {
        [NOTE_LOSSY] = "lossy",           [NOTE_PARTIAL] = "partial",   [NOTE_CUT] = "cut",
        [NOTE_ESTIMATED] = "estimated",   [NOTE_FILTERED] = "filtered", [NOTE_MERGED] = "merged",
        [NOTE_HEAP_ERROR] = "heap_error", [NOTE_UNLIKE] = "unlike",     [NOTE_CRASH] = "crash",
        [NOTE_GROWTH] = "growth",
    };
    return names[kind];
}

/* Appends the item at `index` of a list of `count`, of which only the first few are named. */
static void append_item(struct buffer *list, const char *item, size_t index, size_t count)
{
    if (index < MOST_NAMED)
        buffer_format(list, "%s%s", index ? ", " : "", item);
    else if (index == MOST_NAMED)
        buffer_format(list, " and %s more", units_count(count - index).text);
}

struct ranked_wait {
    const struct context *thread;
    uint64_t duration;
};

static int longest_first(const void *first, const void *second)
{
    const struct ranked_wait *a = first, *b = second;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration)
                                      : COMPARE(a->thread->tid, b->thread->tid);
}

static void note_last_waits(struct notes *notes, const struct window *window)
{
    if (window->doubtful_waits)
        notes_add(notes, (struct note){.kind = NOTE_PARTIAL},
                  "%s wait%s left out: no end was seen, but this recording can lack one.",
                  units_count(window->doubtful_waits).text,
                  window->doubtful_waits == 1 ? " is" : "s are");
    SCOPED_VECTOR(struct ranked_wait) ranked = {0};
    VECTOR_EACH (wait, &window->last_waits)
        VECTOR_PUSH(&ranked,
                    (struct ranked_wait){catalog_context(window->stream.catalog, wait->context),
                                         wait->duration});
    if (!ranked.count)
        return;
    VECTOR_SORT(&ranked, longest_first);
    SCOPED_BUFFER list = {0};
    for (size_t i = 0; i < MIN(ranked.count, MOST_NAMED + 1); i++) {
        const struct context *thread = ranked.items[i].thread;
        SCOPED_FREE char *item = text_format("%s %d for %s", thread->comm, thread->tid,
                                             units_time(ranked.items[i].duration).text);
        append_item(&list, item, i, ranked.count);
    }
    notes_add(notes, (struct note){.kind = NOTE_CUT}, "%s thread%s still waiting at the end%s: %s.",
              units_count(ranked.count).text, ranked.count == 1 ? " was" : "s were",
              window->stream.lost ? ", unless the return is among the lost events" : "",
              buffer_string(&list));
}

static void note_spans(struct notes *notes, const struct catalog *catalog)
{
    SCOPED_FREE span_counts_vector spans = span_counts_list(catalog);
    VECTOR_EACH (counts, &spans) {
        SCOPED_FREE char *text = span_counts_describe(counts);
        if (text)
            notes_add(notes, (struct note){.kind = NOTE_PARTIAL}, "Span %s.", text);
    }
    const char *within = catalog_find_property(catalog, PROPERTY_WITHIN);
    if (within)
        notes_add(notes, (struct note){.kind = NOTE_FILTERED}, "Only what happened within %s.",
                  within);
}

static void note_crashes(struct notes *notes, const struct catalog *catalog,
                         const event_vector *kept, uint64_t count, bool are_bugs)
{
    const struct note note = {NOTE_CRASH, .is_serious = are_bugs};
    for (size_t i = 0; i < MIN(kept->count, MOST_NAMED); i++) {
        SCOPED_BUFFER text = {0};
        crash_describe(&text, catalog, &kept->items[i]);
        notes_add(notes, note, "%s.", buffer_string(&text));
    }
    if (count > MOST_NAMED)
        notes_add(notes, note, "%s more process%s %s; `sonde trace` shows each.",
                  units_count(count - MOST_NAMED).text, count - MOST_NAMED == 1 ? "" : "es",
                  are_bugs ? "crashed" : "ended by a signal");
}

static void note_run(struct notes *notes, const struct window *window)
{
    const struct sonde_stream *stream = &window->stream;
    note_crashes(notes, stream->catalog, &window->bugs, window->bug_count, true);
    note_crashes(notes, stream->catalog, &window->other_crashes, window->other_crash_count, false);
    if (stream->lost)
        notes_add(notes, (struct note){NOTE_LOSSY, .is_serious = true},
                  "Lost %s event%s%s too low.", units_count(stream->lost).text,
                  plural(stream->lost),
                  stream->is_excerpt ? " in the whole run, so these figures may be"
                                     : ", so these figures are");
    if (stream->incomplete)
        notes_add(notes, (struct note){NOTE_PARTIAL, .is_serious = true},
                  "The recording is incomplete.");
    if (stream->ended && stream->from_ns && !window->has_begun)
        notes_add(notes, (struct note){NOTE_PARTIAL, .is_serious = true},
                  "The recording ends before that range of time begins.");
    if (stream->is_excerpt && (window->calls_begun_earlier || window->calls_cut_short))
        notes_add(notes, (struct note){.kind = NOTE_CUT},
                  "Calls that cross the ends of the range count only their time inside it: %s at "
                  "its start, %s at its end.",
                  units_count(window->calls_begun_earlier).text,
                  units_count(window->calls_cut_short).text);
    if (window->has_moved_fiber)
        notes_add(notes, (struct note){.kind = NOTE_FILTERED},
                  "A goroutine or fiber counts with the thread that it began on, wherever it ran.");
    note_last_waits(notes, window);
    note_spans(notes, stream->catalog);
}

static void note_unarmed_allocators(struct notes *notes, const struct catalog *catalog)
{
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_skipped_end(catalog); id++) {
        uint32_t point = catalog_skipped(catalog, id)->point;
        if (catalog_type(catalog, catalog_point(catalog, point)->type)->role != ROLE_ALLOCATION)
            continue;
        const char *name = point_symbol_name(catalog, point, &scratch);
        notes_add(notes, (struct note){NOTE_PARTIAL, true, .is_serious = true},
                  "%s could not be probed, so these figures lack its calls.",
                  name ? name : "An allocator");
    }
}

static void note_misuses(struct notes *notes, const struct heap *heap, bool double_frees)
{
    size_t stacks;
    const struct heap_misuse *misuses = heap_misuses(heap, &stacks);
    uint64_t count = 0;
    for (size_t i = 0; i < stacks; i++)
        count += misuses[i].is_double_free == double_frees ? misuses[i].count : 0;
    if (count)
        notes_add(notes,
                  (struct note){NOTE_HEAP_ERROR, true, true, .resource = heap_resource(heap)},
                  "The program made %s %s %s%s.", units_count(count).text,
                  double_frees ? "double" : "invalid", resource_words(heap_resource(heap))->free,
                  plural(count));
}

static void note_kernel_heap(struct notes *notes, const struct sonde_stream *stream)
{
    const struct note partial = {NOTE_PARTIAL, .is_of_heap = true};
    uint64_t slab_bytes = catalog_number_property(stream->catalog, PROPERTY_HEAP_SLAB_BYTES);
    uint64_t unreported = catalog_number_property(stream->catalog, PROPERTY_HEAP_UNREPORTED_FREES);
    const char *when = stream->is_excerpt ? " in the whole run" : "";
    if (stream->lost)
        notes_add(notes, (struct note){NOTE_LOSSY, true, .is_serious = true},
                  "Frees may be among the lost events, so the peak and what is not freed may be "
                  "too high.");
    notes_add(notes, partial,
              "Not freed need not be leaked: the kernel caches blocks, and frees some unreported.");
    if (unreported)
        notes_add(notes, partial, "%s block%s%s counted as freed only when the address was reused.",
                  units_count(unreported).text, plural(unreported), when);
    if (slab_bytes)
        notes_add(notes, (struct note){NOTE_FILTERED, .is_of_heap = true},
                  "The slab allocator took %s of pages%s; only its blocks in them are counted.",
                  units_bytes(slab_bytes).text, when);
}

static void note_heap(struct notes *notes, const struct catalog *catalog, const struct heap *heap)
{
    struct heap_summary summary = heap_summary(heap);
    const char *filter = catalog_find_property(catalog, PROPERTY_HEAP_FILTER);
    uint64_t sample_bytes = catalog_number_property(catalog, PROPERTY_HEAP_SAMPLE_BYTES);
    if (filter)
        notes_add(notes, (struct note){NOTE_FILTERED, .is_of_heap = true},
                  "Only the allocations where %s.", filter);
    if (sample_bytes)
        notes_add(notes, (struct note){NOTE_ESTIMATED, .is_of_heap = true},
                  "Estimated from one sample in %s.", units_bytes(sample_bytes).text);
    note_unarmed_allocators(notes, catalog);
    if (summary.failed)
        notes_add(notes, (struct note){NOTE_HEAP_ERROR, true, .is_serious = true},
                  "%s allocation%s failed.", units_count(summary.failed).text,
                  plural(summary.failed));
    if (summary.unseen_frees && !filter && !sample_bytes)
        notes_add(notes, (struct note){NOTE_PARTIAL, .is_of_heap = true},
                  "%s free%s of blocks whose allocation was not seen.",
                  units_count(summary.unseen_frees).text, plural(summary.unseen_frees));
    note_misuses(notes, heap, true);
    note_misuses(notes, heap, false);
}

/* False if the growth that the property has is not much more than `blocks`. */
static bool note_growth(struct notes *notes, const struct catalog *catalog, const char *key,
                        uint64_t blocks, const char *when)
{
    enum {
        LEAST_EXCESS = 16 << 20
    };
    char *pid;
    const char *text = catalog_find_property(catalog, key);
    uint64_t growth = strtoull(text ? text : "", &pid, 10);
    if (growth < LEAST_EXCESS || (growth - LEAST_EXCESS) / 2 < blocks)
        return false;
    notes_add(notes, (struct note){NOTE_GROWTH, .is_of_heap = true},
              "Process %ld grew by at least %s of resident memory, but the blocks held %s %s. The "
              "rest is "
              "mapped directly, or kept by the allocator: -e " MAPPINGS_EVENT
              " shows who mapped it.",
              strtol(pid, NULL, 10), units_bytes(growth).text, units_bytes(blocks).text, when);
    return true;
}

/* Growth is that of the whole run, so it can be held only against all of its blocks. */
static void note_resident_memory(struct notes *notes, const struct window *window,
                                 const struct heap *heap)
{
    const struct catalog *catalog = window->stream.catalog;
    if (window->stream.is_excerpt || window->stream.lost || window->options.pids ||
        catalog_find_property(catalog, PROPERTY_WITHIN))
        return;
    struct heap_row all = heap_summary(heap).all;
    if (!note_growth(notes, catalog, PROPERTY_HEAP_RESIDENT_PEAK, all.peak_bytes, "at most"))
        note_growth(notes, catalog, PROPERTY_HEAP_RESIDENT_END, all.leaked_bytes, "at the end");
}

static void note_holdings(struct notes *notes, const struct heap *heap)
{
    const enum resource resource = heap_resource(heap);
    const struct resource_words *words = resource_words(resource);
    const struct heap_summary summary = heap_summary(heap);
    const struct note partial = {NOTE_PARTIAL, true, .resource = resource};
    if (summary.failed)
        notes_add(notes, (struct note){NOTE_HEAP_ERROR, true, true, .resource = resource},
                  "%s call%s failed for lack of %s.", units_count(summary.failed).text,
                  plural(summary.failed),
                  resource == RESOURCE_DESCRIPTORS ? "descriptors: too many open files" : "memory");
    if (summary.unseen_frees)
        notes_add(notes, partial,
                  "%s %s%s of what was not seen to be %s, as before an attach or a fork.",
                  units_count(summary.unseen_frees).text, words->free, plural(summary.unseen_frees),
                  words->allocated);
    if (summary.needless_closes)
        notes_add(notes, partial,
                  "%s close%s of numbers that were not open, in a loop over them or with an "
                  "unknown past; these are not taken for errors.",
                  units_count(summary.needless_closes).text, plural(summary.needless_closes));
    note_misuses(notes, heap, true);
    note_misuses(notes, heap, false);
}

struct notes notes_of(const struct window *window, const struct heaps *heaps)
{
    struct notes notes = {0};
    note_run(&notes, window);
    if (!heaps)
        return notes;
    HEAPS_EACH (heap, heaps) {
        const struct resource_words *words = resource_words(heap_resource(heap));
        if (window->stream.is_excerpt)
            notes_add(&notes, (struct note){NOTE_PARTIAL, true, .resource = heap_resource(heap)},
                      "Only the %ss that were %s in the range; those that outlast it count "
                      "as not %s.",
                      words->block, words->allocated, words->freed);
        if (heap_is_of_kernel(heap))
            note_kernel_heap(&notes, &window->stream);
        if (heap_resource(heap) != RESOURCE_HEAP) {
            note_holdings(&notes, heap);
            continue;
        }
        note_heap(&notes, window->stream.catalog, heap);
        uint64_t collected = heap_summary(heap).collected;
        if (collected)
            notes_add(
                &notes, (struct note){NOTE_PARTIAL, .is_of_heap = true},
                "Frees are not seen for the %s allocation%s from a garbage-collected heap, so "
                "nothing is known of their peak or of leaks.",
                units_count(collected).text, plural(collected));
        else
            note_resident_memory(&notes, window, heap);
    }
    return notes;
}

void notes_add_least_duration(struct notes *notes, uint64_t least_ns)
{
    if (least_ns)
        notes_add(notes, (struct note){.kind = NOTE_FILTERED},
                  "Only the calls, and the times off the CPU, of at least %s, and those that "
                  "are timed only in part.",
                  units_time(least_ns).text);
}

void notes_add_side(struct notes *notes, const char *label, const struct notes *side)
{
    VECTOR_EACH (note, &side->all)
        notes_add(notes, *note, "%s: %s", label, note->text);
}

static bool has_name(const struct asked_list *list, const char *name)
{
    VECTOR_EACH (known, &list->names)
        if (strcmp(*known, name) == 0)
            return true;
    return false;
}

/* A recording of the first release has only the ending of a probe whose points have own names. */
static const char *name_asked_for(const struct event_type *type, struct buffer *scratch)
{
    scratch->size = 0;
    if (type->role == ROLE_ALLOCATION)
        return strcmp(type->name, KERNEL_HEAP_EVENT) == 0
                   ? KERNEL_HEAP_EVENT
                   : resource_event(resource_of_event(type->name));
    if (type->place)
        buffer_text(scratch, type->place);
    else
        buffer_format(scratch, "%s%s", type->naming == NAMING_FIXED ? "" : ELLIPSIS, type->name);
    return name_with_label(buffer_string(scratch), type, scratch);
}

struct asked_list notes_list_asked(struct catalog *catalog)
{
    struct asked_list list = {0};
    SCOPED(map_free) struct map listed = {0};
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_type_end(catalog); id++) {
        if (catalog_type(catalog, id)->role == ROLE_CRASH && !catalog_type(catalog, id)->is_named)
            continue;
        const char *name =
            catalog_string(catalog, name_asked_for(catalog_type(catalog, id), &scratch));
        if (!map_get(&listed, (uintptr_t)name))
            VECTOR_PUSH(&list.names, name);
        map_put(&listed, (uintptr_t)name, true);
    }
    return list;
}

static bool has_vague_names(const struct asked_list *list)
{
    VECTOR_EACH (name, &list->names)
        if (strncmp(*name, ELLIPSIS, strlen(ELLIPSIS)) == 0)
            return true;
    return false;
}

static void note_asked_alone(struct notes *notes, const char *label, const struct asked_list *own,
                             const struct asked_list *other)
{
    SCOPED_VECTOR(const char *) alone = {0};
    VECTOR_EACH (name, &own->names)
        if (!has_name(other, *name))
            VECTOR_PUSH(&alone, *name);
    SCOPED_BUFFER list = {0};
    for (size_t i = 0; i < alone.count; i++)
        append_item(&list, alone.items[i], i, alone.count);
    if (alone.count)
        notes_add(notes, (struct note){NOTE_UNLIKE, .is_serious = true},
                  "The recordings measure different things: only the %s one has %s.", label,
                  buffer_string(&list));
}

static void note_unlike_property(struct notes *notes, const struct catalog *old,
                                 const struct catalog *new, const char *key, const char *option)
{
    const char *before = catalog_find_property(old, key), *after = catalog_find_property(new, key);
    if (strcmp(before ? before : "", after ? after : "") != 0)
        notes_add(notes, (struct note){NOTE_UNLIKE, true, .is_serious = true},
                  "The recordings measure different things: the heap's %s is %s in the old one and "
                  "%s in the new one.",
                  option, before ? before : "not set", after ? after : "not set");
}

void notes_add_differences(struct notes *notes, struct catalog *old, struct catalog *new)
{
    SCOPED_FREE struct asked_list before = notes_list_asked(old);
    SCOPED_FREE struct asked_list after = notes_list_asked(new);
    /* Where one side does not say what its probes were, only the kinds of events can be told. */
    if (has_vague_names(&before) == has_vague_names(&after) ||
        (old->roles ^ new->roles) & ~(1U << ROLE_CRASH)) {
        note_asked_alone(notes, "old", &before, &after);
        note_asked_alone(notes, "new", &after, &before);
    }
    if (!has_name(&before, heap_event_name(old, RESOURCE_HEAP)) ||
        !has_name(&after, heap_event_name(new, RESOURCE_HEAP)))
        return;
    note_unlike_property(notes, old, new, PROPERTY_HEAP_FILTER, "--filter");
    note_unlike_property(notes, old, new, PROPERTY_HEAP_SAMPLE_BYTES, "--heap-sample");
}

#include "runtime/python_note.h"

#include "runtime/probe.h"

#define NAMING_ROOM \
    (sizeof(struct python_naming) + PYTHON_LONGEST_NAME + PYTHON_LONGEST_FILE + sizeof(uint64_t))

_Static_assert(offsetof(struct remembered_frame, sp) == offsetof(struct native_frame, sp) &&
                   offsetof(struct remembered_frame, item) == offsetof(struct native_frame, item),
               "native_frame");

struct capture {
    const struct python_interpreter *python;
    struct python_notes *notes;
    struct python_scratch *scratch;
    struct python_code_reader reader;
    struct native_stack native;
    uint32_t count; /* of Python's frames */
    struct python_frame frames[PYTHON_MOST_FRAMES];
};

/* The kernel is asked once in a walk, even by a thread that remembers no answer for longer. */
bool python_may_read(struct python_memory *memory, uint64_t address)
{
    if (!memory->has_asked) {
        for (unsigned i = 0; i < PYTHON_RECENT_PAGES; i++)
            ((volatile uint64_t *)memory->recent)[i] = UINT64_MAX;
        memory->has_asked = true;
    }
    uint64_t page = address >> PAGE_BITS, *recent = &memory->recent[page % PYTHON_RECENT_PAGES];
    if (*recent != page && !safe_ask_kernel(memory->reader, address))
        return false;
    *recent = page;
    return true;
}

static void list_frames(struct capture *capture)
{
    struct python_thread *thread = &capture->notes->thread;
    capture->count = 0;
    const struct python_interpreter *python = capture->python;
    if (!python_is_in_stack(python, &capture->native))
        return;
    /* Once there is an interpreter, the C library has set the thread pointer. */
    if (!thread->pointer &&
        python_word(capture->reader.memory, python->runtime + python->layout.runtime_interpreters))
        thread->pointer = raw_thread_pointer();
    uint32_t count =
        python_list_frames(capture->reader.memory, capture->python, thread, capture->frames);
    if (python_place_frames(capture->python, &capture->native, capture->frames, count))
        capture->count = count;
}

/* Code that was running a moment ago has had no time to be replaced, so it is not read again. */
static void identify_frames(struct capture *capture)
{
    struct python_notes *notes = capture->notes;
    uint32_t trusted = raw_ticks() - notes->last_ticks < TICKS_IN_A_MOMENT ? notes->frame_count : 0;
    struct python_known_frame *known = capture->scratch->frames;
    for (uint32_t depth = 0; depth < capture->count; depth++, known++) {
        const struct python_frame *frame = &capture->frames[capture->count - 1 - depth];
        if (depth < trusted && known->address == frame->code && frame->code) {
            if (known->offset == frame->offset)
                continue;
        } else if (depth && known[-1].address == frame->code && frame->code) {
            known->code = known[-1].code;
        } else if (!python_read_code(&capture->reader, frame->code, &known->code)) {
            known->address = 0;
            known->line = PYTHON_BAD_LINE;
            continue;
        }
        known->address = frame->code;
        known->offset = frame->offset;
        known->line = python_find_line(&capture->reader, frame, &known->code);
    }
    notes->frame_count = capture->count;
}

static ALWAYS_INLINE uint64_t item_of(const struct python_known_frame *known)
{
    if (UNLIKELY(known->line < 0))
        return STACK_GAP;
    uint64_t line = known->line >> PYTHON_LINE_BITS ? 0 : (uint64_t)known->line;
    return STACK_OF_PYTHON | (known->code.function << PYTHON_LINE_BITS) % STACK_OF_PYTHON | line;
}

/* The stack as it is put together from its root, over the last one. */
struct merge {
    uint64_t *items;
    uint32_t count;
    uint32_t kept;
    uint32_t keepable;
    uint32_t skipped; /* of a stack that is too deep, the outer native frames yet to be left out */
    uint32_t first_added; /* the depth among Python's frames of the first that may be new */
};

static ALWAYS_INLINE void add_item(struct merge *merge, uint64_t item)
{
    if (merge->kept == merge->count && merge->count < merge->keepable &&
        merge->items[merge->count] == item)
        merge->kept++;
    merge->items[merge->count++] = item;
}

static void merge_frames(const struct capture *capture, struct merge *merge)
{
    uint32_t depth = 0;
    for (uint32_t host = capture->native.count;; host--) {
        for (; depth < capture->count && capture->frames[capture->count - 1 - depth].host >= host;
             depth++) {
            const struct python_known_frame *known = &capture->scratch->frames[depth];
            if (known->line != PYTHON_NOT_STARTED)
                add_item(merge, item_of(known));
            if (merge->kept == merge->count)
                merge->first_added = depth + 1;
        }
        if (!host)
            return;
        if (UNLIKELY(merge->skipped))
            merge->skipped--;
        else
            add_item(merge, native_stack_at(&capture->native, host - 1).item);
    }
}

static ALWAYS_INLINE uint64_t *told_slot(const struct capture *capture, uint64_t hash)
{
    return &capture->scratch->told[hash % PYTHON_TOLD_SLOTS];
}

static uint8_t *tell(struct capture *capture, uint8_t *to, uint64_t code, uint64_t function)
{
    capture->notes->is_telling = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct python_naming naming = {function, python_hash_file(&capture->reader, code), 0, 0};
    uint8_t *text = to + sizeof naming;
    naming.name_size = (uint16_t)python_copy_name(&capture->reader, code, text);
    if (*told_slot(capture, naming.file) != naming.file)
        naming.file_size =
            (uint16_t)python_copy_file(&capture->reader, code, text + naming.name_size);
    *told_slot(capture, naming.file) = naming.file;
    *told_slot(capture, function) = function;
    __builtin_memcpy(to, &naming, sizeof naming);
    return text + naming.name_size + naming.file_size;
}

/* Such a frame is marked as unread. It differs from the last stack's, so it is tried again. */
static void give_up_on(struct merge *merge, uint64_t item)
{
    for (uint32_t i = merge->kept; i < merge->count; i++)
        if (merge->items[i] == item)
            merge->items[i] = STACK_GAP;
}

/* Names the new functions, innermost first. Returns the end, or NULL if it must and may not. */
static uint8_t *tell_names(struct capture *capture, struct merge *merge, uint8_t *to,
                           const uint8_t *limit, bool may_tell)
{
    for (uint32_t depth = capture->count; depth-- > merge->first_added;) {
        const struct python_known_frame *known = &capture->scratch->frames[depth];
        uint64_t item = item_of(known), function = python_item_function(item);
        if (LIKELY(*told_slot(capture, function) == function) || known->line < 0)
            continue;
        if (!may_tell)
            return NULL;
        if ((size_t)(limit - to) >= NAMING_ROOM)
            to = tell(capture, to, known->address, function);
        else
            give_up_on(merge, item);
    }
    return to;
}

static void unwind(struct capture *capture, uint8_t *spare, struct thread_block *block,
                   enum stack_start start)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    const struct stack_area *area = target_pointer(scratch->area);
    struct unwinder *unwinder = &scratch->unwinder;
    struct python_notes *notes = capture->notes;
    if (!unwinder->depth || !notes->item_count) {
        unwinder_forget(unwinder);
        notes->item_count = notes->frame_count = 0;
    }
    struct stack_change change =
        unwinder_capture(unwinder, &area->map, block->registers, start, spare);
    if (!change.kept) {
        notes->is_truncated = change.truncated;
        notes->item_count = 0;
    }
    capture->native = (struct native_stack){&unwinder->frames[unwinder->depth],
                                            -(ptrdiff_t)sizeof unwinder->frames[0], unwinder->depth,
                                            notes->is_truncated};
}

/* The names in a note that was dropped, or cut short by a signal, never reached the reader. */
static void check_told(const struct capture *capture)
{
    struct python_notes *notes = capture->notes;
    if (LIKELY(notes->knows_told && !notes->is_telling))
        return;
    for (unsigned i = 0; i < PYTHON_TOLD_SLOTS; i++)
        ((volatile uint64_t *)capture->scratch->told)[i] = 0;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    notes->knows_told = true;
    notes->is_telling = false;
}

uint8_t *python_write_note(uint8_t *to, struct thread_block *block, enum stack_start start,
                           bool may_tell)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    const struct stack_area *area = target_pointer(scratch->area);
    struct python_notes *notes = &scratch->python;
    struct python_memory memory;
    memory.reader = &probe_prepare_reading(block)->reader;
    memory.has_asked = false;
    struct capture capture;
    capture.python = &area->python;
    capture.notes = notes;
    capture.scratch = &scratch->python_scratch;
    capture.reader = (struct python_code_reader){&memory, &area->python.layout,
                                                 .cache = &capture.scratch->cache};
    uint8_t *items = to + sizeof(uint64_t);
    check_told(&capture);
    unwind(&capture, items, block, start);
    list_frames(&capture);
    identify_frames(&capture);

    /* Room is kept for one name at least. */
    const uint32_t most = UNWIND_MAX_DEPTH - (NAMING_ROOM + 7) / 8;
    uint32_t total = capture.native.count + capture.count;
    struct merge merge = {capture.scratch->items, .skipped = total > most ? total - most : 0};
    bool is_too_deep = merge.skipped;
    merge.keepable = is_too_deep || notes->was_too_deep ? 0 : notes->item_count;
    notes->was_too_deep = is_too_deep;
    merge_frames(&capture, &merge);
    notes->item_count = merge.count;

    uint32_t added = merge.count - merge.kept;
    uint8_t *names = items + added * sizeof(uint64_t);
    uint8_t *end = tell_names(&capture, &merge, names, to + STACK_NOTE_MAX_SIZE, may_tell);
    if (!end)
        return NULL;
    for (uint32_t i = 0; i < added; i++) {
        /* Volatile, or the compiler would call a memcpy that the runtime does not have. */
        uint64_t item = ((volatile uint64_t *)merge.items)[merge.kept + i];
        __builtin_memcpy(items + i * sizeof item, &item, sizeof item);
    }
    uint64_t note = stack_note_pack((struct stack_note){
        scratch->unwinder.generation, merge.kept, added,
        !merge.kept && (is_too_deep || notes->is_truncated), .has_names = end != names});
    __builtin_memcpy(to, &note, sizeof note);
    if (end != names) {
        __builtin_memcpy(end, &(uint64_t){0}, sizeof(uint64_t));
        end += sizeof(uint64_t);
    }
    notes->last_ticks = raw_ticks();
    return end;
}

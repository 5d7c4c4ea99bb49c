#include "patch/template.h"

#include "base/page.h"

/* Of the object and its arena. */
struct placing {
    uint64_t bias;
    struct live_address arena;
};

static uint32_t word_at(const uint8_t *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static void add_to_word(uint8_t *at, uint64_t amount)
{
    uint32_t word = word_at(at) + (uint32_t)amount;
    memcpy(at, &word, sizeof word);
}

static struct placing placing_of(const struct patching *patching)
{
    return (struct placing){patching->bias, patching->arenas.items->start};
}

/* How much further the object lies from its arena than in the template. */
static uint64_t growth_of_distance(const struct stub_template *kept, struct placing to)
{
    struct placing from = placing_of(&kept->written);
    return (to.bias - from.bias) - (to.arena.value - from.arena.value);
}

static void fit_code(const struct stub_template *kept, struct placing to, struct buffer *out)
{
    buffer_append(out, kept->code.data, kept->code.size);
    uint64_t growth = growth_of_distance(kept, to);
    VECTOR_EACH (at, &kept->distances)
        add_to_word(out->data + *at, growth);
    for (size_t i = 0; i < kept->low_halves.count; i++) {
        uint8_t *low = out->data + kept->low_halves.items[i];
        uint64_t shift = to.bias - kept->written.bias;
        add_to_word(out->data + kept->high_halves.items[i], (word_at(low) + shift) >> 32);
        add_to_word(low, shift);
    }
}

/* Every patch but a hop ends with a distance to the arena. */
static void fit_patches(const struct stub_template *kept, struct placing to, patch_list *out)
{
    *out = kept->written.patches;
    VECTOR_UNSHARE(out);
    VECTOR_EACH (patch, out)
        if (patch->size != HOP_SIZE)
            add_to_word(patch->bytes + patch->size - sizeof(uint32_t),
                        -growth_of_distance(kept, to));
}

static bool append_code(void *data, struct live_address at, const void *code, size_t size)
{
    (void)at;
    buffer_append(data, code, size);
    return true;
}

/* Stubs that are made without a process. */
struct trial {
    struct patching patching;
    struct buffer code;
};

static void trial_free(struct trial *trial)
{
    patching_free(&trial->patching);
    buffer_free(&trial->code);
}

static bool make_trial(const struct stub_template *kept, struct placing placing, struct trial *out)
{
    patching_copy(&out->patching, &kept->planned);
    out->patching.bias = placing.bias;
    patching_add_arena(&out->patching, placing.arena, kept->arena_size);
    return patching_make_stubs(&out->patching, append_code, &out->code);
}

/* Lists the words that are larger by exactly one. False if the stubs differ in any other way. */
static bool find_words(const struct stub_template *kept, struct placing placing, offset_list *out)
{
    SCOPED(trial_free) struct trial trial = {0};
    const struct buffer *code = &kept->code;
    if (!make_trial(kept, placing, &trial) || trial.code.size != code->size)
        return false;
    for (uint32_t at = 0; at < code->size; at++) {
        if (code->data[at] == trial.code.data[at])
            continue;
        if (at + sizeof(uint32_t) > code->size ||
            word_at(trial.code.data + at) != word_at(code->data + at) + 1)
            return false;
        VECTOR_PUSH(out, at);
        at += sizeof(uint32_t) - 1;
    }
    return true;
}

static bool have_same_patches(const patch_list *a, const patch_list *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i].at != b->items[i].at ||
            memcmp(a->items[i].bytes, b->items[i].bytes, a->items[i].size) != 0)
            return false;
    return a->count == b->count;
}

/*
 * The words are found by making the stubs for other places and comparing, so that nothing here need
 * know which kinds of hook and instruction there are.
 */
static bool list_words(struct stub_template *kept)
{
    struct placing first = placing_of(&kept->written);
    SCOPED_FREE offset_list moved = {0};
    if (!find_words(kept, (struct placing){first.bias + 1, first.arena}, &moved) ||
        !find_words(kept, (struct placing){first.bias + (1ULL << 32), first.arena},
                    &kept->high_halves))
        return false;

    /* With both moved, and by different amounts, distances and addresses come apart. */
    const uint64_t shift = 0x1fedcba98ULL * PAGE;
    struct placing other = {first.bias + shift, {first.arena.value + shift - 0x123ULL * PAGE}};
    SCOPED(trial_free) struct trial trial = {0};
    if (!make_trial(kept, other, &trial) || trial.code.size != kept->code.size)
        return false;
    VECTOR_EACH (at, &moved) {
        uint32_t change = word_at(trial.code.data + *at) - word_at(kept->code.data + *at);
        VECTOR_PUSH(change == (uint32_t)shift ? &kept->low_halves : &kept->distances, *at);
    }
    if (kept->low_halves.count != kept->high_halves.count)
        return false;

    SCOPED_BUFFER code = {0};
    SCOPED_FREE patch_list patches = {0};
    fit_code(kept, other, &code);
    fit_patches(kept, other, &patches);
    return memcmp(code.data, trial.code.data, code.size) == 0 &&
           have_same_patches(&patches, &trial.patching.patches);
}

struct stub_template *template_new(const struct patching *planned)
{
    struct stub_template *kept = NEW(struct stub_template);
    patching_copy(&kept->planned, planned);
    kept->arena_size = patching_close_round(&kept->planned);
    /* No address is then one below a multiple of 4 GiB, where adding one would change both halves.
     */
    struct placing placing = {0, {-kept->arena_size}};
    struct trial first = {0};
    bool is_made = kept->arena_size <= INT32_MAX && make_trial(kept, placing, &first);
    kept->written = first.patching;
    kept->code = first.code;
    if (is_made && list_words(kept))
        return kept;
    template_free(kept);
    return NULL;
}

void template_free(struct stub_template *kept)
{
    if (!kept)
        return;
    patching_free(&kept->planned);
    patching_free(&kept->written);
    buffer_free(&kept->code);
    VECTOR_FREE(&kept->distances);
    VECTOR_FREE(&kept->low_halves);
    VECTOR_FREE(&kept->high_halves);
    free(kept);
}

void template_lend(const struct stub_template *kept, struct patching *to, uint64_t bias)
{
    *to = (struct patching){
        .plan = kept->planned.plan,
        .bias = bias,
        .hooks = kept->planned.hooks,
        .programs = kept->planned.programs,
        .lender = kept,
    };
}

bool template_write_stubs(struct patching *patching, const struct memory *memory)
{
    const struct stub_template *kept = patching->lender;
    const struct patching *written = &kept->written;
    struct arena *arena = patching->arenas.items;
    patching->plan = written->plan;
    SCOPED_BUFFER code = {0};
    fit_code(kept, placing_of(patching), &code);
    if (arena->size != kept->arena_size ||
        !memory_write(memory, arena->start, code.data, code.size))
        return false;
    arena->used = written->arenas.items->used;
    arena->marks = written->arenas.items->marks;
    fit_patches(kept, placing_of(patching), &patching->patches);
    VECTOR_PUSH(&patching->jump_sets, *written->jump_sets.items);
    return true;
}

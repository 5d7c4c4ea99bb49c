#include "output/annotate/listing.h"

#include "arch/disassemble.h"
#include "base/demangle.h"
#include "base/sort.h"
#include "output/builds.h"
#include "output/source_files.h"
#include "stream/names.h"

#include <errno.h>
#include <inttypes.h>

/* Where no function is known, as in the PLT, room for the one instruction. */
#define LONE_INSTRUCTION_BYTES 16

/* In an abridged listing, a longer function has only the blocks at or beside a sample. */
#define LONGEST_WHOLE_BYTES 4096
#define BLOCK_BYTES 32

static const char *explain_absence(struct lister *lister, const char *path)
{
    if (!path || path[0] != '/')
        return pool_format(&lister->pool, "The code of %s is in no file",
                           path ? path : "this function");
    if (access(path, R_OK) < 0)
        return pool_format(&lister->pool, "%s %s", path,
                           errno == ENOENT ? "is gone" : "cannot be read");
    return pool_format(&lister->pool, "%s is no longer the build that was recorded", path);
}

static struct object *open_vdso(const struct catalog_object *recorded)
{
    struct object *object = NULL;
    sonde_error_free(object_open_vdso(&object));
    const char *build_id = object ? object_build_id(object) : NULL;
    if (object && (!build_id || !recorded->build_id || strcmp(build_id, recorded->build_id) != 0))
        object_close(TAKE(object));
    return object;
}

static void open_binary(struct lister *lister, struct recorded_binary *binary,
                        const struct catalog_object *recorded)
{
    bool is_vdso = recorded->path && strcmp(recorded->path, VDSO_PATH) == 0;
    struct object *object = is_vdso ? open_vdso(recorded) : builds_open(recorded);
    struct stat status;
    time_t run = date_of_run(lister->stream);
    if (object && stat(recorded->path, &status) == 0)
        binary->built = status.st_mtime;
    const char *cause = NULL;
    if (!object)
        cause = explain_absence(lister, recorded->path);
    else if (!recorded->build_id && run && binary->built > run)
        cause = pool_format(&lister->pool, "%s has no build id, and was written after the run",
                            recorded->path);
    else if (!arch_can_disassemble(object_header(object)->e_machine))
        cause = pool_format(&lister->pool, "%s is for another kind of CPU", recorded->path);
    if (!cause) {
        binary->file = code_file_new(lister->stream->catalog, recorded->path, object);
        return;
    }
    object_close(object);
    binary->built = 0;
    binary->problem = pool_format(&lister->pool,
                                  "%s, so only the addresses that have samples are listed.", cause);
}

const struct recorded_binary *lister_binary(struct lister *lister, uint32_t object)
{
    VECTOR_EXTEND(&lister->binaries, (size_t)object + 1);
    struct recorded_binary *binary = &lister->binaries.items[object];
    if (!binary->was_tried)
        open_binary(lister, binary, catalog_object(lister->stream->catalog, object));
    binary->was_tried = true;
    return binary;
}

void lister_free(struct lister *lister)
{
    VECTOR_EACH (binary, &lister->binaries)
        if (binary->file)
            code_file_free(binary->file);
    VECTOR_FREE(&lister->binaries);
    pool_free(&lister->pool);
}

static struct frame_chain chain_at(struct code_file *file, struct file_address address)
{
    const struct frame_list *list = code_file_frames(file, address, true);
    return (struct frame_chain){list->frames, list->count};
}

struct frame_chain lister_chain(struct lister *lister, const struct sampled_spot *spot)
{
    const struct frame *frame = catalog_frame(lister->stream->catalog, spot->frame);
    struct code_file *file = spot->frame ? lister_binary(lister, frame->object)->file : NULL;
    if (file)
        return chain_at(file, frame->address);
    return (struct frame_chain){pool_copy(&lister->pool, &spot->frame, sizeof spot->frame),
                                spot->frame != 0};
}

static void append_variable(struct buffer *out, struct object *object, uint64_t address)
{
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    size_t at = count_keys_up_to(symbols, count, sizeof *symbols, address);
    while (at > 1 && symbols[at - 2].address.value == symbols[at - 1].address.value)
        at--;
    SCOPED_BUFFER scratch = {0};
    uint64_t offset = at ? address - symbols[at - 1].address.value : 0;
    if (at && symbols[at - 1].kind == SYMBOL_DATA && offset < symbols[at - 1].size)
        buffer_format(out, offset ? " <%s+0x%" PRIx64 ">" : " <%s>",
                      demangle(symbols[at - 1].name, &scratch), offset);
}

/* A branch within its own function needs no name: the listing has the address. */
static void append_target(struct buffer *out, struct code_file *file, struct file_address from,
                          uint64_t target)
{
    if (!object_is_code(code_file_object(file), FILE_ADDRESS(target))) {
        append_variable(out, code_file_object(file), target);
        return;
    }
    struct function_place place = code_file_function(file, FILE_ADDRESS(target));
    uint64_t offset = target - place.address.value;
    SCOPED_BUFFER scratch = {0};
    if (place.symbol &&
        (!offset || place.address.value != code_file_function(file, from).address.value))
        buffer_format(out, offset ? " <%s+0x%" PRIx64 ">" : " <%s>",
                      demangle(place.symbol, &scratch), offset);
}

/* A run of code that holds the function, or copies of it. */
struct code_range {
    uint64_t start, end;
    bool is_own;
};

static bool is_same_symbol(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* Drops the frames outside the listed function. False if it is not among them. */
static bool narrow_to_function(const struct listing *listing, const struct catalog *catalog,
                               struct listed_instruction *instruction)
{
    struct frame_chain *chain = &instruction->chain;
    instruction->host = catalog_frame(catalog, chain->frames[0])->symbol;
    for (; chain->count; chain->frames++, chain->count--)
        if (is_same_symbol(catalog_frame(catalog, chain->frames[0])->symbol, listing->symbol))
            return true;
    return false;
}

static struct map blocks_near_samples(const struct listing *listing, const struct catalog *catalog)
{
    struct map blocks = {0};
    VECTOR_EACH (spot, &listing->spots) {
        uint64_t block = catalog_frame(catalog, spot->frame)->address.value / BLOCK_BYTES;
        for (uint64_t step = 0; step < 3; step++)
            map_put(&blocks, block + step - 1, true);
    }
    return blocks;
}

static void list_range(struct listing *listing, struct lister *lister, struct code_file *file,
                       struct code_range range)
{
    const struct catalog *catalog = lister->stream->catalog;
    struct object *object = code_file_object(file);
    bool is_narrow = object_header(object)->e_ident[EI_CLASS] == ELFCLASS32, follows_gap = true;
    bool abridges = lister->abridges && range.end - range.start > LONGEST_WHOLE_BYTES;
    SCOPED(map_free)
    struct map blocks = abridges ? blocks_near_samples(listing, catalog) : (struct map){0};
    listing->is_abridged |= abridges;
    struct cursor code = object_bytes_in(object, FILE_ADDRESS(range.start),
                                         range.end - range.start + LONE_INSTRUCTION_BYTES);
    SCOPED_BUFFER text = {0};
    for (uint64_t address = range.start; address < range.end && cursor_left(&code); text.size = 0) {
        struct disassembled found =
            arch_disassemble(&text, code, address, is_narrow, lister->in_intel_syntax);
        struct listed_instruction instruction = {address, .follows_gap = follows_gap};
        bool is_listed = !abridges || map_get(&blocks, address / BLOCK_BYTES);
        if (is_listed) {
            instruction.chain = chain_at(file, FILE_ADDRESS(address));
            is_listed = range.is_own || narrow_to_function(listing, catalog, &instruction);
        }
        if (is_listed) {
            if (found.target)
                append_target(&text, file, FILE_ADDRESS(address), found.target);
            instruction.text = pool_text(&lister->pool, buffer_string(&text), text.size);
            VECTOR_PUSH(&listing->instructions, instruction);
        }
        follows_gap = !is_listed;
        cursor_take(&code, found.length);
        address += found.length;
    }
}

static struct code_range range_at(struct object *object, struct file_address address, bool is_own)
{
    const struct function *function = object_function_at(object, address);
    if (!function)
        return (struct code_range){address.value, address.value + 1, is_own};
    return (struct code_range){function->address.value, function->address.value + function->size,
                               is_own};
}

static void list_from_binary(struct listing *listing, struct lister *lister, struct code_file *file)
{
    const struct catalog *catalog = lister->stream->catalog;
    SCOPED_VECTOR(struct code_range) ranges = {0};
    VECTOR_EACH (spot, &listing->spots) {
        const struct point *point = catalog_point(catalog, spot->point);
        bool is_own = is_same_symbol(point->symbol, listing->symbol);
        /* A probe's point on an inlined line may be named after either function. */
        if (spot->frame && !spot->weight.count)
            is_own =
                is_same_symbol(catalog_frame(catalog, lister_chain(lister, spot).frames[0])->symbol,
                               listing->symbol);
        if (spot->frame)
            VECTOR_PUSH(&ranges, range_at(code_file_object(file),
                                          catalog_frame(catalog, spot->frame)->address, is_own));
        if (is_own)
            VECTOR_PUSH(&ranges, range_at(code_file_object(file), point->address, true));
    }
    if (ranges.count)
        sort_by_key(ranges.items, ranges.count, sizeof *ranges.items);
    VECTOR_EACH (range, &ranges)
        if (range == ranges.items || range->start != range[-1].start)
            list_range(listing, lister, file, *range);
}

static void list_from_recording(struct listing *listing, struct lister *lister)
{
    SCOPED(map_free) struct map listed = {0};
    VECTOR_EACH (spot, &listing->spots) {
        uint64_t address = catalog_frame(lister->stream->catalog, spot->frame)->address.value;
        if (!spot->frame || map_get(&listed, address))
            continue;
        map_put(&listed, address, true);
        VECTOR_PUSH(&listing->instructions,
                    (struct listed_instruction){address, .chain = lister_chain(lister, spot)});
    }
    if (listing->instructions.count)
        sort_by_key(listing->instructions.items, listing->instructions.count,
                    sizeof *listing->instructions.items);
}

void listing_fill(struct listing *listing, struct lister *lister)
{
    const struct recorded_binary *binary = lister_binary(lister, listing->object);
    listing->problem = binary->problem;
    if (binary->file)
        list_from_binary(listing, lister, binary->file);
    else
        list_from_recording(listing, lister);
    struct listed_instruction *items = listing->instructions.items;
    VECTOR_EACH (spot, &listing->spots) {
        uint64_t address = catalog_frame(lister->stream->catalog, spot->frame)->address.value;
        size_t before = spot->frame ? count_keys_up_to(items, listing->instructions.count,
                                                       sizeof *items, address)
                                    : 0;
        bool is_placed = before && items[before - 1].address == address;
        sample_weight_add(is_placed ? &items[before - 1].weight : &listing->unplaced, spot->weight);
    }
}

void listing_free(struct listing *listing)
{
    VECTOR_FREE(&listing->spots);
    VECTOR_FREE(&listing->instructions);
}

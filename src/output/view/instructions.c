/* The instructions of the functions that have most of the page's samples. */
#include "base/json.h"
#include "output/annotate/listing.h"
#include "output/view/column.h"
#include "output/view/page.h"

#define MOST_INSTRUCTIONS 50000
#define MOST_FUNCTIONS 200
#define LEAST_SHARE 0.002
#define LEAST_SAMPLES 5

typedef VECTOR(struct listing) listing_list;

static int most_samples_first(const void *first, const void *second)
{
    const struct listing *a = first, *b = second;
    int order = COMPARE(b->weight.count, a->weight.count);
    return order ? order : COMPARE(a->point, b->point);
}

static listing_list list_functions(const struct code_samples *samples)
{
    listing_list listings = {0};
    SCOPED(map_free) struct map index = {0};
    VECTOR_EACH (spot, &samples->spots) {
        const struct point *point = catalog_point(samples->catalog, spot->point);
        if (!map_get(&index, spot->point)) {
            VECTOR_PUSH(&listings, (struct listing){point->symbol, spot->point, point->type,
                                                    .object = point->object});
            map_put(&index, spot->point, listings.count);
        }
        struct listing *listing = &listings.items[map_get(&index, spot->point) - 1];
        sample_weight_add(&listing->weight, spot->weight);
        VECTOR_PUSH(&listing->spots, *spot);
    }
    VECTOR_SORT(&listings, most_samples_first);
    return listings;
}

/* viewer/src/model/shape.js has the order of its members. */
static void write_instruction(struct page *page, struct buffer *out,
                              const struct listed_instruction *instruction)
{
    json_open_array(out, NULL);
    json_hex(out, NULL, instruction->address);
    json_string(out, NULL, instruction->text ? instruction->text : "?");
    json_unsigned(out, NULL, instruction->weight.count);
    json_unsigned(out, NULL, instruction->weight.period);
    for (size_t i = instruction->chain.count; i; i--) {
        const struct frame *frame =
            catalog_frame(page->stream->catalog, instruction->chain.frames[i - 1]);
        if (!frame->file || !frame->line)
            continue;
        json_unsigned(out, NULL, page_path(page, frame->file));
        json_unsigned(out, NULL, frame->line);
    }
    json_close_array(out);
}

static void write_listing(struct page *page, struct buffer *out, const struct listing *listing)
{
    struct place_table *places = &page->flames->places;
    json_open_object(out, NULL);
    json_unsigned(
        out, "place",
        place_of_function(places, function_of_point(place_functions(places), listing->point)));
    json_string(out, "event", catalog_type(page->stream->catalog, listing->type)->name);
    json_unsigned(out, "count", listing->weight.count);
    json_unsigned(out, "period", listing->weight.period);
    const char *scope =
        listing->is_abridged
            ? "Only the instructions near samples are here; sonde annotate lists all."
            : "";
    json_string(out, "problem", listing->problem ? listing->problem : scope);
    json_open_array(out, "instructions");
    VECTOR_EACH (instruction, &listing->instructions)
        write_instruction(page, out, instruction);
    json_close_array(out);
    json_close_object(out);
}

/* --no-source keeps the program's code out of a page in this form too. */
void write_instructions(struct page *page)
{
    SCOPED_FREE listing_list listings = list_functions(&page->samples);
    SCOPED(lister_free) struct lister lister = {page->stream, .abridges = true};
    SCOPED_BUFFER list = {0};
    size_t room = page->options.no_source ? 0 : MOST_INSTRUCTIONS;
    json_open_array(&list, NULL);
    VECTOR_EACH (listing, &listings) {
        double all = (double)page->samples.of_types.items[listing->type].count;
        if (room && listing->object && listing - listings.items < MOST_FUNCTIONS &&
            (double)listing->weight.count >= MAX(LEAST_SHARE * all, LEAST_SAMPLES))
            listing_fill(listing, &lister);
        if (listing->instructions.count && listing->instructions.count <= room) {
            write_listing(page, &list, listing);
            room -= listing->instructions.count;
        }
        listing_free(listing);
    }
    json_close_array(&list);
    write_packed(&page->json, "code", &list);
}

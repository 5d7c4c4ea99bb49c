/* What the parts of sonde_annotate share. */
#ifndef OUTPUT_ANNOTATE_ANNOTATION_H
#define OUTPUT_ANNOTATE_ANNOTATION_H

#include "analysis/notes.h"
#include "output/annotate/listing.h"
#include "output/printer.h"

#include <sonde/annotate.h>

struct annotator {
    struct sonde_annotate_options options;
    struct catalog *catalog;
    struct printer printer;
    struct code_samples samples;
    struct lister lister;
    VECTOR(struct listing) listings;
    struct map listing_index;
    struct map texts; /* of source files, by the hash of their paths */
};

struct listed_line {
    const char *file; /* NULL for the code that has no line */
    uint32_t line;
    const char *text;                 /* NULL without the file */
    const char *inlined;              /* the inlined function that it is in, perhaps mangled */
    const struct line_count *counted; /* or NULL */
    struct sample_weight weight;
};

typedef VECTOR(struct listed_line) line_list;

/* One function, ready to be printed. */
struct annotation {
    const struct listing *listing;
    char *name;
    line_list lines;         /* its own, in order, each with the code that is inlined at it */
    line_list inlined_lines; /* the innermost lines of that code, most samples first */
    struct notes notes;
};

struct annotation annotation_of(struct annotator *annotator, const struct listing *listing);
void annotation_free(struct annotation *annotation);

/* NULL if the file or the line is not there. Lives as long as the annotator. */
const char *annotator_line_text(struct annotator *annotator, const char *file, uint32_t line);
void annotator_free_texts(struct annotator *annotator);

void print_annotation(struct annotator *annotator, const struct annotation *annotation);
void print_annotation_as_json(struct annotator *annotator, const struct annotation *annotation);

#endif

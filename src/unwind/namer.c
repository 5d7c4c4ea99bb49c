#include "unwind/namer.h"

struct namer *namer_new(struct catalog *catalog)
{
    struct namer *namer = NEW(struct namer);
    namer->catalog = catalog;
    namer->pushed = NEW_ARRAY(struct pushed, PUSH_CACHE_SIZE);
    return namer;
}

void namer_wait_for_names(struct namer *namer, struct late_names *late)
{
    namer->late = late;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    VECTOR_EACH (file, &namer->all_files)
        code_file_free(*file);
    VECTOR_FREE(&namer->all_files);
    map_free(&namer->not_objects);
    map_free(&namer->files);
    VECTOR_FREE(&namer->frames);
    python_names_free(&namer->python);
    free(namer->pushed);
    free(namer);
}

uint32_t namer_truncated(struct namer *namer)
{
    if (!namer->truncated) {
        uint32_t frame =
            catalog_intern_frame(namer->catalog, &(struct frame){.flags = FRAME_TRUNCATED});
        namer->truncated = catalog_intern_stack(namer->catalog, frame, 0);
    }
    return namer->truncated;
}

#include "source/wall/naming.h"

void sighting_namer_init(struct sighting_namer *namer, struct catalog *catalog)
{
    *namer = (struct sighting_namer){.catalog = catalog, .namer = namer_new(catalog)};
}

static void free_code(struct live_code *code)
{
    if (code)
        live_code_free(code);
    free(code);
}

void sighting_namer_free(struct sighting_namer *namer)
{
    MAP_EACH (entry, &namer->processes)
        free_code(map_value_pointer(entry->value));
    map_free(&namer->processes);
    VECTOR_FREE(&namer->stack.frames);
    namer_free(namer->namer);
}

void sighting_namer_add(struct sighting_namer *namer, const struct sighting *sighting)
{
    uint64_t key = (uint64_t)sighting->pid;
    struct live_code *code = map_get_pointer(&namer->processes, key);
    if (sighting->kind == SIGHTING_PROCESS_END)
        free_code(map_value_pointer(map_remove(&namer->processes, key)));
    if (sighting->kind == SIGHTING_MAPS) {
        if (!code) {
            code = NEW(struct live_code);
            *code = (struct live_code){.namer = namer->namer, .pid = sighting->pid};
            map_put_pointer(&namer->processes, key, code);
        }
        live_code_update(code, sighting->maps);
    }
    if (!sighting->snapshot)
        return;
    namer->stack.id = 0;
    if (code)
        snapshot_unwind(sighting->snapshot, code, &namer->stack);
    if (namer->stack.id && namer->stack.is_inferred && !namer->has_inferred) {
        namer->has_inferred = true;
        catalog_warn(namer->catalog, "a thread slept in a function that uses alloca, whose callers "
                                     "are inferred from the stack's contents");
    }
    namer->space = namer->stack.id ? code->space : NULL;
}

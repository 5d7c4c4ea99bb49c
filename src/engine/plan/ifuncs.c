/* In a process that is already running, resolvers have run: their choices are in the GOT. */
#include "engine/plan/round.h"

#include "object/relocations.h"

struct search {
    struct round *round;
    const struct memory *memory;
    size_t owner;         /* the module with the resolvers */
    size_t user;          /* the one whose relocations are read */
    struct map resolvers; /* by address, to the detail of a want */
};

static void visit(void *data, const struct relocation *relocation)
{
    struct search *search = data;
    const struct image *image = search->round->image;
    struct file_address resolver = {0};
    if (relocation->kind == RELOCATION_IRELATIVE && search->user == search->owner) {
        resolver = relocation->target;
    } else if (relocation->kind == RELOCATION_SLOT && relocation->symbol) {
        const struct symbol *symbol = object_find_symbol(
            image->modules.items[search->owner]->binary->object, relocation->symbol);
        resolver = symbol && symbol->kind == SYMBOL_IFUNC ? symbol->address : resolver;
    }
    uint32_t detail = (uint32_t)map_get(&search->resolvers, resolver.value);
    struct live_address chosen;
    if (!detail ||
        !memory_read(search->memory,
                     address_to_live(relocation->place, image->modules.items[search->user]->bias),
                     &chosen, sizeof chosen))
        return;
    /* A slot that is not bound yet leads to the PLT; one bound elsewhere is another's function. */
    size_t holder = image_module_at(image, chosen);
    const struct module *module = holder == NO_MODULE ? NULL : image->modules.items[holder];
    if (!module || (holder != search->owner && module->binary->inode) ||
        !object_function_at(module->binary->object, address_to_file(chosen, module->bias)))
        return;
    map_remove(&search->resolvers, resolver.value);
    round_arm_ifunc(search->round, search->owner, detail, chosen);
}

static void arm_choices(struct search *search, const struct want_list *list)
{
    const struct image *image = search->round->image;
    size_t count;
    const struct function *functions =
        object_functions(image->modules.items[search->owner]->binary->object, &count);
    VECTOR_EACH (want, &list->wants)
        if (want->is_ifunc)
            map_put(&search->resolvers, functions[want->function].address.value, want->detail);
    for (search->user = 0; search->resolvers.count && search->user < image->modules.count;
         search->user++)
        object_each_relocation(image->modules.items[search->user]->binary->object, visit, search);
    map_free(&search->resolvers);
}

void round_arm_chosen_ifuncs(struct round *round, const struct memory *memory)
{
    for (size_t i = 0; i < round->image->modules.count; i++) {
        const struct module *module = round->image->modules.items[i];
        for (size_t j = 0; j < round->definitions->list.count; j++)
            if (module->definitions_applied[j] && module->binary->details.count > 1)
                arm_choices(&(struct search){.round = round, .memory = memory, .owner = i},
                            &module->binary->by_definition[j]);
    }
}

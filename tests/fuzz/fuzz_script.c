/* The syntax of scripts: the preprocessor, C's declarations and the clauses. */
#include "fuzz.h"

#include "base/nearest.h"
#include "script/syntax/tree.h"

static void check(const struct node *node, size_t size, unsigned depth)
{
    if (depth > SCRIPT_MAX_DEPTH || (size_t)node->span.start + node->span.length > size)
        abort();
    for (uint32_t i = 0; i < node->count; i++)
        check(node->children[i], size, depth + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct script_source source = {.text = (const char *)data,
                                   .size = size,
                                   .parameters = (const char *[]){"5", "a:\"b", "", NULL},
                                   .reads_no_files = true};
    SCOPED(script_tree_free) struct script_tree tree = {0};
    if (refused(script_parse(&source, &tree)))
        return 0;
    for (uint32_t i = 0; i < tree.clause_count; i++) {
        if (tree.clauses[i].predicate)
            check(tree.clauses[i].predicate, size, 1);
        check(tree.clauses[i].body, size, 1);
    }
    struct nearest nearest = {.wanted = "name"};
    script_offer_names(&tree, size % 2, &nearest);
    (void)refused(nearest_hint(&nearest, script_error(&tree, tree.clauses->body->span, "here")));
    return 0;
}

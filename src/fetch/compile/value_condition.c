#include "fetch/compile/value_condition.h"

#include "fetch/compile/compiler.h"
#include "fetch/interpret.h"

struct value_scope {
    struct name_scope names;
    const struct condition *condition;
};

static bool is_text(enum value_kind kind)
{
    return kind == VALUE_NULL || kind == VALUE_STRING || kind == VALUE_CUT_STRING;
}

/* NULL for a value that nothing can be computed with. */
static const struct type *type_for(struct pool *pool, enum value_kind kind)
{
    if (is_text(kind))
        return type_pointer_to(pool, &type_char);
    if (kind == VALUE_FLOAT || kind == VALUE_DOUBLE)
        return &type_double;
    if (kind == VALUE_SIGNED || kind == VALUE_CHAR || kind == VALUE_NAME)
        return &type_long;
    return kind >= VALUE_UNSIGNED && kind <= VALUE_BOOL ? &type_unsigned_long : NULL;
}

/* A field is a register to the tree. One without a value passes for a number or for text. */
static struct sonde_error *find_field(struct compiler *compiler, const struct expression *name,
                                      struct operand *out)
{
    const struct condition *condition = ((const struct value_scope *)compiler->scope)->condition;
    if (strcmp(name->text, "NULL") == 0) {
        *out = operand_of_value(compiler, &type_unsigned_long, ir_constant(compiler->pool, 0));
        return NULL;
    }
    const struct type *type = type_for(compiler->pool, condition->values.items[name->number].kind);
    *out = operand_of_value(compiler, type ? type : &type_long,
                            ir_leaf(compiler->pool, IR_REGISTER, name->number));
    out->is_untyped = !type;
    return NULL;
}

static struct sonde_error *find_type(struct compiler *compiler, const struct expression *cast,
                                     const struct type **out)
{
    *out = type_builtin(cast->text);
    return *out ? NULL : compile_error(compiler, cast, "only the types of C itself are known here");
}

/* The address of a text is the index of its field, plus one. */
static bool read_field(const void *data, const struct ir *node, struct ir_result *out)
{
    if (node->kind != IR_REGISTER)
        return false;
    const struct value *value = &((const struct condition *)data)->values.items[node->number];
    *out = IR_KNOWN(value->number);
    if (value->kind == VALUE_FLOAT || value->kind == VALUE_DOUBLE)
        memcpy(&out->number, &value->real, sizeof out->number);
    else if (is_text(value->kind))
        out->number = value->kind == VALUE_NULL ? 0 : node->number + 1;
    else if (!type_for(NULL, value->kind))
        *out = IR_MISSING(FETCH_OPTIMIZED_OUT);
    return true;
}

/* A string that was cut has no end, so a comparison that gets so far is undecided. */
static struct cursor read_text(const void *data, const struct ir *pointer, uint64_t address)
{
    (void)pointer;
    struct condition *condition = (struct condition *)data;
    if (address - 1 >= condition->values.count)
        return cursor_over(NULL, 0);
    const struct value *value = &condition->values.items[address - 1];
    condition->text.size = 0;
    buffer_append(&condition->text, value->text, value->length);
    return cursor_over(buffer_string(&condition->text),
                       value->length + (value->kind == VALUE_STRING));
}

struct sonde_error *condition_test(struct condition *condition, enum verdict *out)
{
    uint64_t types = 0;
    VECTOR_EACH (value, &condition->values)
        types = hash_number(types + value->kind);
    const struct ir *tree = map_get_pointer(&condition->trees, types);
    if (!tree) {
        struct value_scope scope = {{find_field, find_type, .has_long_literals = true}, condition};
        struct compiler compiler = {condition->source->probe, &scope.names,
                                    .pool = &condition->pool};
        TRY(compile_truth(&compiler, condition->source->expression, &tree));
        map_put_pointer(&condition->trees, types, tree);
    }
    struct ir_result truth =
        ir_interpret(tree, &(struct ir_inputs){condition, read_field, .bytes = read_text});
    *out = truth.status != FETCH_OK ? VERDICT_UNDECIDED
           : truth.number           ? VERDICT_TRUE
                                    : VERDICT_FALSE;
    return NULL;
}

void condition_free(struct condition *condition)
{
    VECTOR_FREE(&condition->values);
    map_free(&condition->trees);
    buffer_free(&condition->text);
    pool_free(&condition->pool);
}

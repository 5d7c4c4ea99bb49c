/* $argN, $retN and $retval in a Go function. */
#include "fetch/compile/go.h"
#include "fetch/compile/names.h"
#include "fetch/go_call.h"

static const struct operand unknown = {.type = &type_long, .is_untyped = true};

/* The register after it comes along, as the length of a string or the data of an error. */
static struct operand word_in_register(struct compiler *compiler, uint64_t index)
{
    struct pool *pool = compiler->pool;
    if (!go_passes_in_registers(site_scope_of(compiler)->site))
        return unknown;
    struct piece words[2];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (struct piece){PIECE_VALUE, 64,
                                  .ir = location_read(pool, abi_go_argument(pool, index + i), 64)};
    return (struct operand){&go_word, location_of_pieces(pool, words, COUNT_OF(words)),
                            .is_untyped = true};
}

static struct operand operand_of(struct compiler *compiler, const struct go_value *value)
{
    return operand_at(compiler, value->type, value->location);
}

struct operand go_argument(struct compiler *compiler, uint64_t number)
{
    struct go_call call;
    if (!go_call_at(site_scope_of(compiler)->site, &call) || !call.has_all_parameters) {
        compiler->counted_registers = true;
        return word_in_register(compiler, number - 1);
    }
    for (size_t i = 0; i < call.parameter_count; i++) {
        const struct go_value *parameter = &call.parameters[i];
        uint64_t within = number - 1 - parameter->first_register;
        if (within < parameter->register_count)
            return within ? word_in_register(compiler, number - 1)
                          : operand_of(compiler, parameter);
    }
    return unknown;
}

static struct operand list_of_results(struct compiler *compiler, const struct go_call *call)
{
    struct pool *pool = compiler->pool;
    struct member *members = pool_allocate(pool, call->result_count * sizeof *members);
    struct type *type = POOL_NEW(pool, struct type);
    *type = (struct type){TYPE_STRUCT, "a list of results", .members = members,
                          .member_count = call->result_count, .is_tuple = true};
    SCOPED_VECTOR(struct piece) pieces = {0};
    for (size_t i = 0; i < call->result_count; i++) {
        const struct go_value *result = &call->results[i];
        members[i] = (struct member){pool_format(pool, "%zu", i), result->type,
                                     .bit_offset = type->size * 8};
        type->size += result->type->size;
        for (size_t j = 0; j < result->location.count; j++)
            VECTOR_PUSH(&pieces, result->location.pieces[j]);
        if (!result->location.count)
            VECTOR_PUSH(&pieces, (struct piece){PIECE_MEMORY, result->type->size * 8,
                                                .ir = ir_optimized_out()});
    }
    return operand_at(compiler, type, location_of_pieces(pool, pieces.items, pieces.count));
}

struct sonde_error *go_compile_result(struct compiler *compiler,
                                      const struct expression *expression, struct operand *out)
{
    const struct fetch_site *site = site_scope_of(compiler)->site;
    uint64_t number = expression->number;
    struct go_call call;
    if (!go_call_at(site, &call)) {
        bool is_stripped = !site_has_variables(site);
        compiler->counted_registers |= is_stripped;
        *out = number && is_stripped ? word_in_register(compiler, number - 1) : unknown;
    } else if (MAX(number, 1) <= call.result_count) {
        *out = number || call.result_count == 1
                   ? operand_of(compiler, &call.results[MAX(number, 1) - 1])
                   : list_of_results(compiler, &call);
    } else if (!compiler->probe || !probe_is_plain(compiler->probe)) {
        *out = (struct operand){.type = &type_void};
    } else if (!call.result_count) {
        return compile_error(compiler, expression,
                             "the debug information lists no result of this function");
    } else {
        return compile_error(compiler, expression, "this function has only %zu result%s",
                             call.result_count, call.result_count == 1 ? "" : "s");
    }
    return NULL;
}

bool go_find_named_result(struct compiler *compiler, const char *name, struct operand *out)
{
    struct go_call call;
    if (!go_call_at(site_scope_of(compiler)->site, &call))
        return false;
    for (size_t i = 0; i < call.result_count; i++) {
        if (strcmp(call.results[i].name, name) == 0) {
            *out = operand_of(compiler, &call.results[i]);
            return true;
        }
    }
    return false;
}

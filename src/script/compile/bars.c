/* The bars of hist() and lhist(). */
#include "runtime/script/bars.h"
#include "script/compile/compiler.h"

#define REAL_TWO_TO_63 0x43e0000000000000 /* the bits of that double */

bool read_bars(struct clause_compiler *c, const struct node *call, struct script_map *map)
{
    struct map_bars bars = {0};
    int64_t bits = 0;
    if (map->kind == MAP_HIST && call->count == 2)
        compile_constant(c, call->children[1], 0, HIST_MOST_BITS, &bits);
    bars.bits = (uint8_t)bits;
    if (map->kind == MAP_LHIST &&
        compile_constant(c, call->children[1], 0, INT64_MAX - 1, &bars.min) &&
        compile_constant(c, call->children[2], bars.min + 1, INT64_MAX, &bars.max) &&
        compile_constant(c, call->children[3], 1, bars.max - bars.min, &bars.step) &&
        (bars.max - bars.min) / bars.step > LHIST_MOST_BARS)
        mistake(c, call, "this makes more than %d bars", LHIST_MOST_BARS);
    if (map->has_bars && (bars.min != map->bars.min || bars.max != map->bars.max ||
                          bars.step != map->bars.step || bars.bits != map->bars.bits))
        mistake(c, call, "%s has other bars elsewhere", map->name);
    if (!map->has_bars && !c->error) {
        map->bars = bars;
        c->has_learned = map->has_bars = true;
    }
    return !c->error;
}

const struct ir *bar_of(struct clause_compiler *c, const struct script_map *map, struct term value)
{
    struct pool *pool = &c->scratch;
    const struct ir *number = value.ir;
    /* A real number is rounded down, so that -0.5 is below 0. */
    if (value.type->kind == KIND_REAL)
        number = ir_select(
            pool, ir_with(pool, FETCH_REAL_LESS, number, 0), number_of(c, UINT64_MAX),
            ir_select(pool, ir_with(pool, FETCH_REAL_LESS, number, REAL_TWO_TO_63),
                      ir_unary(pool, FETCH_REAL_TO_SIGNED, number), number_of(c, INT64_MAX)));
    if (map->kind == MAP_HIST)
        return COMPUTE(c, SCRIPT_BAR, map->bars.bits, .a = lower(c, number));
    const struct map_bars *bars = &map->bars;
    number = slot_value(c, lower(c, number));
    const struct ir *steps =
        ir_with(pool, FETCH_DIVIDE, ir_with(pool, FETCH_SUBTRACT, number, (uint64_t)bars->min),
                (uint64_t)bars->step);
    return ir_select(
        pool, ir_with(pool, FETCH_LESS_SIGNED, number, (uint64_t)bars->min), number_of(c, 0),
        ir_select(pool, ir_with(pool, FETCH_LESS_SIGNED, number, (uint64_t)bars->max),
                  ir_with(pool, FETCH_ADD, steps, 1), number_of(c, script_bar_count(map) - 1)));
}

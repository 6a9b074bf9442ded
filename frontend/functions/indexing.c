/* x[index], and x[index] = value. */
#include "frontend/functions/lookup.h"
#include "frontend/functions/subscript.h"
#include "frontend/in_place.h"
#include "frontend/symbol.h"

static bool is_tensor(const subscript *subscript) {
    return subscript->kind == SUBSCRIPT_POSITIONS || subscript->kind == SUBSCRIPT_MASK;
}

static lookup_rule rule_for(const call *call, const subscript *subscript) {
    return (lookup_rule){.wraps = true,
                         .status = SERRATE_OUT_OF_RANGE,
                         .pattern = lookup_pattern(call, "subscript out of range", subscript->dim)};
}

/* A mask, which must have the shape of the dimensions that it indexes, as a term of the indexed tensor's frame. */
static term read_mask(const call *call, frame *indexed, const subscript *mask) {
    ir_node *keeps = ir_cast(call->graph, call_operand_of(call, &mask->tensor).node, SERRATE_BOOL);
    reading source = reading_start(indexed, keeps, call->hidden);
    for (int i = 0; i < mask->dim_count; i++) {
        int dim = call->hidden + mask->dim + i;
        const char *pattern = arena_format(&call->graph->arena,
                                           "The shape of the mask ({}) at index %d does not match the shape of the "
                                           "indexed tensor ({}) at index %d",
                                           i, mask->dim + i);
        term_match(indexed, (objection){SERRATE_OUT_OF_RANGE, pattern, reading_length(&source, call->hidden + i),
                                        frame_length(indexed, dim)});
        reading_follow(&source, call->hidden + i, dim);
    }
    return reading_term(&source);
}

/* --- Reading --- */

/* Sets `positions` for each tensor among the subscripts. Gives `x` with the dimensions of each mask merged. */
static ir_node *find_positions(const call *call, ir_node *x, subscript_list subscripts, ir_node **positions) {
    frame whole = frame_of(call->graph, x, x->rank);
    for (int i = subscripts.count - 1; i >= 0; i--) {
        const subscript *subscript = &subscripts.items[i];
        if (subscript->kind == SUBSCRIPT_POSITIONS)
            positions[i] = ir_cast(call->graph, call_operand_of(call, &subscript->tensor).node, SERRATE_INT64);
        if (subscript->kind != SUBSCRIPT_MASK)
            continue;
        read_mask(call, &whole, subscript);
        positions[i] = lookup_filter(call, &subscript->tensor, 0);
        int first = call->hidden + subscript->dim;
        x = subscript->dim_count > 1 ? shape_flatten(call->graph, x, first, first + subscript->dim_count - 1) : x;
    }
    call_broadcast(call, positions, subscripts.count);
    return x;
}

/* The subscript at which the tensors' shape enters the result: the first tensor if only integers lie between them,
 * and otherwise the very first. It is -1 if there is no tensor. */
static int place_of_tensors(subscript_list subscripts) {
    int first = -1;
    bool has_gap = false;
    for (int i = 0; i < subscripts.count; i++) {
        if (!is_tensor(&subscripts.items[i]))
            has_gap |= first >= 0 && subscripts.items[i].kind != SUBSCRIPT_INTEGER;
        else if (has_gap)
            return 0;
        else if (first < 0)
            first = i;
    }
    return first;
}

/* Appends the common shape of `positions` to the frame, and gives each as a term. */
static term *place_tensors(const call *call, frame *result, ir_node *const *positions, int count) {
    term *terms = ARENA_NEW(&call->graph->arena, term, count);
    reading source = reading_start(result, NULL, call->hidden);
    for (int i = 0; i < count; i++) {
        source.source = positions[i];
        terms[i] = positions[i] ? reading_term(&source) : (term){0};
    }
    return terms;
}

static serrate_value get_item(call *call) {
    ir_node *x = call_tensor(call, "input");
    subscript_list subscripts = subscripts_of(call, x);
    ir_node **positions = ARENA_NEW(&call->graph->arena, ir_node *, subscripts.count);
    x = find_positions(call, x, subscripts, positions);

    frame result = frame_of(call->graph, x, call->hidden);
    reading source = reading_start(&result, x, call->hidden);
    int place = place_of_tensors(subscripts);
    const term *placed = NULL;
    for (int i = 0, dim = call->hidden; i < subscripts.count; i++) {
        const subscript *subscript = &subscripts.items[i];
        if (i == place)
            placed = place_tensors(call, &result, positions, subscripts.count);
        switch (subscript->kind) {
        case SUBSCRIPT_NEW_AXIS: frame_push(&result, term_int(&result, 1)); break;
        case SUBSCRIPT_INTEGER: lookup_index(&source, dim++, subscript->integer, rule_for(call, subscript)); break;
        case SUBSCRIPT_SLICE: shape_read_slice(&source, dim++, subscript->bounds); break;
        case SUBSCRIPT_POSITIONS: lookup_index(&source, dim++, placed[i], rule_for(call, subscript)); break;
        case SUBSCRIPT_MASK: reading_index(&source, dim++, placed[i]); break;
        }
    }
    return placed ? call_result(call, reading_finish(&source)) : call_view(call, reading_finish(&source));
}

const function indexing_functions[] = {
    {"[]", "input: Tensor, index: Any", get_item},
    {0},
};

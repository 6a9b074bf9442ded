/* Making symbols, and reading them. */
#include "frontend/symbols/symbol.h"

serrate_symbol *symbol_of_view(serrate_builder *builder, view *view, uint32_t levels) {
    serrate_symbol *symbol = ARENA_NEW(&builder->graph->arena, serrate_symbol, 1);
    *symbol = (serrate_symbol){.builder = builder,
                               .view = view,
                               .levels = levels,
                               .level_serial = levels ? builder->level_serials[dims_last(levels)] : 0};
    return symbol;
}

serrate_symbol *symbol_create(serrate_builder *builder, ir_node *node, uint32_t levels) {
    return symbol_of_view(builder, view_create_base(builder->graph, node), levels);
}

serrate_symbol *symbol_of_argument(serrate_builder *builder, ir_node *node) {
    void **slot = arena_map_slot(&builder->graph->arena, &builder->arguments, &node->id, sizeof node->id);
    if (!*slot) {
        serrate_symbol *symbol = symbol_create(builder, node, 0);
        symbol->view->input = node;
        *slot = symbol;
    }
    return *slot;
}

serrate_value symbol_value(serrate_symbol *symbol) {
    return (serrate_value){.kind = SERRATE_KIND_SYMBOL, .as.symbol = symbol};
}

int symbol_rank(const serrate_symbol *symbol) {
    return symbol->view->node->rank - dims_count(symbol->levels);
}

domain symbol_level_domain(const serrate_builder *builder, uint32_t levels) {
    return (domain){builder->graph, ir_shape_keep(&builder->levels, levels)};
}

reading symbol_start_reading(const serrate_symbol *symbol, domain *domain, uint32_t levels) {
    reading source = reading_start(domain, view_read(symbol->builder->graph, symbol->view), 0);
    for (int level = 0, dim = 0; level <= dims_last(symbol->levels); level++)
        if (dims_have(symbol->levels, level))
            reading_follow(&source, dim++, dims_count(levels & dims_before(level)));
    return source;
}

step symbol_step_to_levels(const serrate_symbol *symbol, uint32_t levels, int mapped) {
    domain hidden = symbol_level_domain(symbol->builder, levels);
    int rank = symbol->view->node->rank;
    step_axis *axes = ARENA_NEW(&hidden.graph->arena, step_axis, hidden.shape.rank + rank);
    int count = 0;
    int next = 0;
    for (int level = 0; level <= dims_last(levels); level++) {
        if (!dims_have(levels, level))
            continue;
        int lacking = level == dims_last(levels) && mapped >= 0 ? mapped : STEP_NEW_AXIS;
        axes[count] = (step_axis){dims_have(symbol->levels, level) ? next++ : lacking, domain_length(&hidden, count)};
        count++;
    }
    for (; next < rank; next++)
        if (next != mapped)
            axes[count++].source = next;
    return (step){STEP_AXES, .axis_count = count, .axes = axes};
}

view *symbol_view(const serrate_symbol *symbol, uint32_t levels) {
    if (levels == symbol->levels)
        return symbol->view;
    step step = symbol_step_to_levels(symbol, levels, -1);
    return view_take(symbol->builder->graph, symbol->view, &step);
}

ir_node *symbol_read(const serrate_symbol *symbol, uint32_t levels) {
    return view_read(symbol->builder->graph, symbol_view(symbol, levels));
}

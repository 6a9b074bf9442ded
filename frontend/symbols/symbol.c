/* Making symbols, and reading them. */
#include "frontend/symbols/symbol.h"

serrate_symbol *symbol_create_view(const serrate_symbol *base, ir_node *node, uint32_t levels) {
    serrate_builder *builder = base->builder;
    serrate_symbol *symbol = ARENA_NEW(&builder->graph->arena, serrate_symbol, 1);
    *symbol = (serrate_symbol){.builder = builder,
                               .node = node,
                               .levels = levels,
                               .level_serial = levels ? builder->level_serials[dims_last(levels)] : 0,
                               .storage = base->storage,
                               .version = base->version};
    return symbol;
}

serrate_symbol *symbol_create(serrate_builder *builder, ir_node *node, uint32_t levels) {
    storage *memory = ARENA_NEW(&builder->graph->arena, storage, 1);
    memory->argument = -1;
    memory->owner = symbol_create_view(&(serrate_symbol){.builder = builder, .storage = memory}, node, levels);
    return memory->owner;
}

serrate_symbol *symbol_of_argument(serrate_builder *builder, ir_node *node) {
    void **slot = arena_map_slot(&builder->graph->arena, &builder->arguments, &node->id, sizeof node->id);
    if (!*slot) {
        serrate_symbol *symbol = symbol_create(builder, node, 0);
        symbol->storage->argument = builder->graph->inputs.items[node->input].argument;
        *slot = symbol;
    }
    return *slot;
}

serrate_value symbol_value(serrate_symbol *symbol) {
    return (serrate_value){.kind = SERRATE_KIND_SYMBOL, .as.symbol = symbol};
}

int symbol_rank(const serrate_symbol *symbol) {
    return symbol->node->rank - dims_count(symbol->levels);
}

domain symbol_level_domain(const serrate_builder *builder, uint32_t levels) {
    return (domain){builder->graph, ir_shape_keep(&builder->levels, levels)};
}

static ir_node *present_value(const serrate_symbol *symbol) {
    if (symbol->version != symbol->storage->version)
        arena_fail(&symbol->builder->graph->arena, SERRATE_UNSUPPORTED,
                   "this tensor shares its memory with one that has since been changed in place; take the view "
                   "after the change, or clone() it before");
    ir_graph *graph = symbol->builder->graph;
    for (int i = 0; i < graph->inputs.count && graph->writes.count > 0; i++)
        graph->inputs.items[i].is_read_after_write |= graph->inputs.items[i].argument == symbol->storage->argument;
    return symbol->node;
}

reading symbol_start_reading(const serrate_symbol *symbol, domain *domain, uint32_t levels) {
    reading source = reading_start(domain, present_value(symbol), 0);
    for (int level = 0, dim = 0; level <= dims_last(symbol->levels); level++)
        if (dims_have(symbol->levels, level))
            reading_follow(&source, dim++, dims_count(levels & dims_before(level)));
    return source;
}

ir_node *symbol_read(const serrate_symbol *symbol, uint32_t levels) {
    if (levels == symbol->levels)
        return present_value(symbol);
    domain result = symbol_level_domain(symbol->builder, levels);
    reading source = symbol_start_reading(symbol, &result, levels);
    return reading_finish(&source);
}

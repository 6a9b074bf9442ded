/* Indices that come from the user. */
#include "frontend/shapes/lookup.h"

term lookup_wrap(const domain *domain, term index, term length) {
    if (index.node->kind == IR_CONST && index.node->bits >= 0)
        return index;
    term is_negative = term_binary(domain, IR_OP_LT, index, term_int(domain, 0));
    return term_select(domain, is_negative, term_binary(domain, IR_OP_ADD, length, index), index);
}

term lookup_is_within(const domain *domain, term position, term length) {
    term has_begun = term_binary(domain, IR_OP_LE, term_int(domain, 0), position);
    return term_binary(domain, IR_OP_AND, has_begun, term_binary(domain, IR_OP_LT, position, length));
}

void lookup_index(reading *source, int dim, term index, lookup_rule rule) {
    const domain *domain = source->domain;
    term length = reading_length(source, dim);
    term position = rule.wraps ? lookup_wrap(domain, index, length) : index;
    term ok = lookup_is_within(domain, position, length);
    if (rule.has_default)
        reading_restrict(source, ok);
    else
        position = term_check(domain, position, ok, (term_diagnostic){rule.status, rule.pattern, index, length});
    reading_index(source, dim, position);
}

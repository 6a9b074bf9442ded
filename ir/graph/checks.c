/* Checks, guards, and what they let the graph assume. */
#include "ir/graph/node.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

/* One copy of each pattern, so that a check made twice is one node. */
static const message *message_here(ir_graph *graph, serrate_status status, const char *pattern) {
    char *key = arena_format(&graph->arena, "pattern %s", pattern);
    void **slot = arena_map_slot(&graph->arena, &graph->known_nodes, key, strlen(key));
    if (!*slot)
        *slot = key + strlen("pattern ");
    message made = {status, *slot, graph->location};
    return arena_copy(&graph->arena, &made, sizeof made);
}

static bool always_holds(ir_node *ok) {
    return ir_is_const(ok->kind == IR_REINDEX ? ok->operands[0] : ok, true);
}

static ir_node *check_node(ir_graph *graph, ir_node *value, ir_node *ok, const ir_diagnostic *diagnostic,
                           bool is_required) {
    assert(diagnostic->detail_count <= MESSAGE_MAX_DETAILS);
    ir_node *operands[IR_MAX_OPERANDS] = {value, ok};
    for (int i = 0; i < diagnostic->detail_count; i++)
        operands[2 + i] = diagnostic->details[i];
    return ir_intern(graph, &(ir_node){.kind = IR_CHECK,
                                       .dtype = value->dtype,
                                       .rank = value->rank,
                                       .axes = value->axes,
                                       .operand_count = 2 + diagnostic->detail_count,
                                       .operands = operands,
                                       .message = message_here(graph, diagnostic->status, diagnostic->pattern),
                                       .is_required = is_required});
}

ir_node *ir_check(ir_graph *graph, ir_node *value, ir_node *ok, const ir_diagnostic *diagnostic) {
    return always_holds(ok) ? value : check_node(graph, value, ok, diagnostic, false);
}

/* The front end locates errors that are raised while tracing. */
void ir_refuse(ir_graph *graph, const ir_diagnostic *diagnostic) {
    graph->refusal = arena_copy(&graph->arena, diagnostic, sizeof *diagnostic);
    text worded = {&graph->arena};
    const char *rest = diagnostic->pattern;
    for (int i = 0; i < diagnostic->detail_count && strstr(rest, "{}"); i++) {
        const char *gap = strstr(rest, "{}");
        const ir_node *detail = diagnostic->details[i];
        text_append(&worded, detail->has_example ? "%.*s%" PRId64 : "%.*s?", (int)(gap - rest), rest, detail->bits);
        rest = gap + strlen("{}");
    }
    text_append(&worded, "%s", rest);
    arena_fail(&graph->arena, diagnostic->status, "%s", worded.chars);
}

void ir_defer_refusal(ir_graph *graph) {
    graph->results.count = graph->writes.count = 0;
    if (!graph->refusal)
        return;
    ir_node *never = ir_const(graph, SERRATE_BOOL, false);
    for (int i = 0; i < graph->refusal->detail_count; i++)
        if (!graph->refusal->details[i]->on_host)
            return;
    ir_node *check = check_node(graph, never, never, graph->refusal, true);
    check->on_host = true;
    LIST_PUSH(&graph->arena, graph->preconditions, {.kind = IR_REQUIRE, .a = check});
}

static void fail_if_known_false(ir_graph *graph, const ir_node *ok, const ir_diagnostic *diagnostic) {
    bool is_known = ok->has_example && !ok->bits;
    for (int i = 0; i < diagnostic->detail_count; i++)
        is_known &= diagnostic->details[i]->has_example;
    if (is_known)
        ir_refuse(graph, diagnostic);
}

void ir_require(ir_graph *graph, ir_node *ok, const ir_diagnostic *diagnostic) {
    if (always_holds(ok))
        return;
    fail_if_known_false(graph, ok, diagnostic);
    int known_count = graph->nodes.count;
    ir_node *check = check_node(graph, ok, ok, diagnostic, true);
    check->on_host = true;
    for (int i = 0; i < check->operand_count; i++)
        check->on_host &= check->operands[i]->on_host;
    if (check->on_host && check->id >= known_count)
        LIST_PUSH(&graph->arena, graph->preconditions, {.kind = IR_REQUIRE, .a = check});
}

void ir_unite(ir_node *a, ir_node *b) {
    bool keep_a = a->kind == IR_CONST || (b->kind != IR_CONST && a->id < b->id);
    ir_node *dropped = keep_a ? b : a;
    if (a != b && dropped->kind != IR_CONST)
        dropped->same_as = keep_a ? a : b;
}

void ir_require_equal(ir_graph *graph, ir_node *a, ir_node *b, serrate_status status, const char *pattern) {
    a = ir_find(a);
    b = ir_find(b);
    if (a == b)
        return;
    if (a->kind == IR_ROW_LENGTH && b->kind == IR_ROW_LENGTH && a->rank == b->rank &&
        ir_same_axes(a->axes, b->axes, a->rank)) {
        LIST_PUSH(&graph->arena, graph->preconditions,
                  {.kind = IR_SAME_ROWS, .a = a, .b = b, .message = message_here(graph, status, pattern)});
        ir_unite(a, b);
        return;
    }
    if (ir_unite_congruent(graph, a, b))
        return;
    ir_require(graph, ir_binary(graph, IR_OP_EQ, a, b), &(ir_diagnostic){status, pattern, 2, {a, b}});
    if (a->on_host && b->on_host)
        ir_unite(a, b);
}

bool ir_specialize(ir_graph *graph, ir_node *node, element *value) {
    node = ir_find(node);
    if (!node->has_example || !(node->on_host || node->kind == IR_CONST || node->kind == IR_NUMBER))
        return false;
    *value = node->bits;
    if (node->kind != IR_CONST) {
        LIST_PUSH(&graph->arena, graph->preconditions, {.kind = IR_GUARD, .a = node, .bits = node->bits});
        ir_unite(node, ir_const(graph, node->dtype, node->bits));
    }
    return true;
}

void ir_guard(ir_graph *graph, ir_node *condition) {
    condition = ir_find(condition);
    assert(condition->on_host && (!condition->has_example || condition->bits));
    if (condition->kind == IR_CONST)
        return;
    LIST_PUSH(&graph->arena, graph->preconditions, {.kind = IR_GUARD, .a = condition, .bits = true});
    ir_unite(condition, ir_const(graph, SERRATE_BOOL, true));
}

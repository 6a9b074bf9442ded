/* einsum: reading the equation, and checking the operands against it. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/products/contract.h"
#include "frontend/shapes/domain.h"

#include <string.h>

/* A symbol is a letter, or one of the dimensions that an ellipsis covers. Those are counted from the last, so that they
 * line up as in broadcasting. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTER_COUNT = sizeof letters - 1, SYMBOL_COUNT = LETTER_COUNT + SERRATE_MAX_RANK };

typedef struct equation {
    const call *call;
    const char *text;
    int ellipsis_rank;
    int label_count;
    struct {
        int count; /* among the operands */
        int label;
        ir_node *length; /* of the operands so far, where they are regular */
    } symbols[SYMBOL_COUNT];
} equation;

/* The symbols of an operand or of the result, in which the ellipsis is not yet spelt out. */
typedef struct subscripts {
    LIST(int) letters;
    int ellipsis_at; /* or -1 */
} subscripts;

/* Reads from `*at` up to `end` or, for an operand, a comma. `operand` is -1 for the result. */
static subscripts read_subscripts(const equation *equation, const char **at, const char *end, int operand) {
    const call *call = equation->call;
    subscripts found = {.ellipsis_at = -1};
    for (; *at < end && (**at != ',' || operand < 0); ++*at) {
        const char *letter = strchr(letters, **at);
        if (letter) {
            LIST_PUSH(&call->graph->arena, found.letters, (int)(letter - letters));
        } else if (**at == '.') {
            if (found.ellipsis_at >= 0 && operand < 0)
                call_fail(call, SERRATE_BAD_ARGUMENT,
                          "einsum(): found '.' for output but an ellipsis (...) was already found");
            if (found.ellipsis_at >= 0)
                call_fail(call, SERRATE_BAD_ARGUMENT,
                          "einsum(): found '.' for operand %d for which an ellipsis was already found", operand);
            if (strncmp(*at, "...", 3) != 0 && operand < 0)
                call_fail(call, SERRATE_BAD_ARGUMENT,
                          "einsum(): found '.' for output that is not part of any ellipsis (...)");
            if (strncmp(*at, "...", 3) != 0)
                call_fail(call, SERRATE_BAD_ARGUMENT,
                          "einsum(): found '.' for operand %d that is not part of any ellipsis", operand);
            found.ellipsis_at = found.letters.count;
            *at += 2;
        } else if (**at != ' ') {
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "einsum(): invalid subscript given at index %d in the equation string, subscripts must be in "
                      "[a-zA-Z]",
                      (int)(*at - equation->text));
        }
    }
    return found;
}

/* A symbol for each dimension. Here they may repeat, and stand where labels will. */
static labels spelt_out(const call *call, const subscripts *written, int ellipsis_rank) {
    labels symbols = {0};
    for (int i = 0; i <= written->letters.count; i++) {
        for (int left = i == written->ellipsis_at ? ellipsis_rank : 0; left > 0; left--)
            labels_append(call, &symbols, LETTER_COUNT + left - 1);
        if (i < written->letters.count)
            labels_append(call, &symbols, written->letters.items[i]);
    }
    return symbols;
}

static labels symbols_of_operand(equation *equation, const subscripts *written, int rank, int operand) {
    const call *call = equation->call;
    int count = written->letters.count;
    if (written->ellipsis_at < 0 && count != rank)
        call_fail(
            call, SERRATE_BAD_ARGUMENT,
            "einsum(): the number of subscripts in the equation (%d) does not match the number of dimensions (%d) "
            "for operand %d and no ellipsis was given",
            count, rank, operand);
    if (count > rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "einsum(): the number of subscripts in the equation (%d) is more than the number of dimensions (%d) "
                  "for operand %d",
                  count, rank, operand);
    equation->ellipsis_rank = (int)max_i64(equation->ellipsis_rank, rank - count);
    labels symbols = spelt_out(call, written, rank - count);
    for (int i = 0; i < symbols.count; i++) {
        if (equation->symbols[symbols.items[i]].count++)
            continue;
        if (equation->label_count == CONTRACT_MAX_LABELS)
            call_fail(call, SERRATE_BAD_ARGUMENT, "einsum(): an equation can name at most %d dimensions",
                      CONTRACT_MAX_LABELS);
        equation->symbols[symbols.items[i]].label = equation->label_count++;
    }
    return symbols;
}

/* Without an arrow, the result has the ellipsis, and then the letters that appear once, in order. */
static labels symbols_of_result(const equation *equation, const char *arrow) {
    const call *call = equation->call;
    subscripts written = {0};
    if (arrow) {
        const char *at = arrow + strlen("->");
        written = read_subscripts(equation, &at, at + strlen(at), -1);
    }
    for (int letter = 0; letter < LETTER_COUNT && !arrow; letter++)
        if (equation->symbols[letter].count == 1)
            LIST_PUSH(&call->graph->arena, written.letters, letter);

    labels symbols = spelt_out(call, &written, equation->ellipsis_rank);
    for (int i = 0; i < symbols.count; i++) {
        int symbol = symbols.items[i];
        if (!equation->symbols[symbol].count)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "einsum(): output subscript %c does not appear in the equation for any input operand",
                      letters[symbol]);
        if (labels_find(&symbols, symbol) < i)
            call_fail(call, SERRATE_BAD_ARGUMENT, "einsum(): output subscript %c appears more than once in the output",
                      letters[symbol]);
    }
    return symbols;
}

/* Takes the diagonal wherever a letter repeats. That moves it to the end. */
static serrate_value without_repeats(const call *call, serrate_value operand, labels *symbols, int number) {
    for (int second = 0; second < symbols->count; second++) {
        int symbol = symbols->items[second];
        int first = labels_find(symbols, symbol);
        if (first == second)
            continue;
        ir_node *x = expr_of_value(call, operand).node;
        domain whole = domain_of(call->graph, x, x->rank);
        const char *pattern =
            arena_format(&call->graph->arena,
                         "einsum(): subscript %c is repeated for operand %d but the sizes don't match, {} != {}",
                         letters[symbol], number);
        term_match(&whole,
                   (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, domain_length(&whole, call->hidden + second),
                                     domain_length(&whole, call->hidden + first)});
        operand = COMPOSE_VALUE(call, "diagonal", operand, int_value(0), int_value(first), int_value(second));
        labels rest = {0};
        for (int i = 0; i < symbols->count; i++)
            if (i != first && i != second)
                labels_append(call, &rest, symbols->items[i]);
        labels_append(call, &rest, symbol);
        *symbols = rest;
        second = 0;
    }
    return operand;
}

/* Only for the sake of PyTorch's message. Ragged lengths are checked when they are broadcast. */
static void require_sizes_broadcast(equation *equation, expr x, const labels *symbols, int number) {
    const call *call = equation->call;
    for (int i = 0; i < symbols->count; i++) {
        ir_axis axis = x.node->axes[call->hidden + i];
        int symbol = symbols->items[i];
        if (axis.parents)
            continue;
        expr length = {call, axis.length};
        expr seen = {call, equation->symbols[symbol].length ? equation->symbols[symbol].length : axis.length};
        expr was_one = equal(seen, like(seen, 1));
        equation->symbols[symbol].length = choose(was_one, length, seen).node;
        if (ir_find(seen.node) == ir_find(length.node))
            continue;
        const char *pattern =
            symbol < LETTER_COUNT
                ? arena_format(&call->graph->arena,
                               "einsum(): subscript %c has size {} for operand %d which does not broadcast with "
                               "previously seen size {}",
                               letters[symbol], number)
                : arena_format(&call->graph->arena,
                               "einsum(): dimension %d covered by ellipsis in operand %d has size {} which does not "
                               "broadcast with previously seen ellipsis with size {} for the respective dimension",
                               i, number);
        expr ok = either(equal(seen, length), either(was_one, equal(length, like(length, 1))));
        ir_require(call->graph, ok.node, &(ir_diagnostic){SERRATE_BAD_ARGUMENT, pattern, 2, {length.node, seen.node}});
    }
}

/* PyTorch sums a dimension of one operand with sum(), which makes integers int64, and one that two operands share with
 * bmm(), which promotes nothing. Without such a dimension, it multiplies. */
static serrate_dtype dtype_of_result(const call *call, const serrate_value *operands, const factor *factors, int count,
                                     const labels *result) {
    int holder_counts[SYMBOL_COUNT] = {0};
    operand *typed = ARENA_NEW(&call->graph->arena, operand, count);
    for (int i = 0; i < count; i++) {
        typed[i] = call_operand_of(call, &operands[i]);
        for (int at = 0; at < factors[i].labels.count; at++)
            holder_counts[factors[i].labels.items[at]] += labels_find(result, factors[i].labels.items[at]) < 0;
    }
    bool sums_one = false;
    bool sums_shared = false;
    for (int symbol = 0; symbol < SYMBOL_COUNT; symbol++) {
        sums_one |= holder_counts[symbol] == 1;
        sums_shared |= holder_counts[symbol] > 1;
    }
    if (sums_shared && count == 2 && !sums_one && typed[0].node->dtype != typed[1].node->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected scalar type %s but found %s",
                  dtype_torch_name(typed[0].node->dtype), dtype_torch_name(typed[1].node->dtype));
    serrate_dtype dtype = call_promote(call, typed, count);
    if (sums_one && !dtype_is_float(dtype))
        return SERRATE_INT64;
    require_dtype(call, dtype, sums_shared ? TAKES_NUMBERS : TAKES_ALL, "bmm");
    return dtype;
}

/* With nothing to multiply or add, the result is a view. */
static serrate_value permuted(const call *call, serrate_value operand, const labels *symbols, const labels *result) {
    serrate_value dims[SERRATE_MAX_RANK];
    for (int i = 0; i < result->count; i++)
        dims[i] = int_value(labels_find(symbols, result->items[i]));
    return COMPOSE_VALUE(call, "permute", operand,
                         {.kind = SERRATE_KIND_TUPLE, .item_count = result->count, .as.items = dims});
}

static void label_symbols(const equation *equation, labels *symbols) {
    for (int i = 0; i < symbols->count; i++)
        symbols->items[i] = equation->symbols[symbols->items[i]].label;
}

static serrate_value einsum(call *call) {
    arena *arena = &call->graph->arena;
    equation equation = {call, call_text(call, "equation")};
    int count;
    const serrate_value *given = call_items(call, "operands", &count);
    if (count == 0)
        call_fail(call, SERRATE_BAD_VALUE, "einsum(): must specify the equation string and at least one operand");

    const char *arrow = strstr(equation.text, "->");
    const char *end = arrow ? arrow : equation.text + strlen(equation.text);
    subscripts *written = ARENA_NEW(arena, subscripts, count);
    const char *at = equation.text;
    for (int i = 0; i < count; i++) {
        if (i > 0 && at++ == end)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "einsum(): more operands were provided than specified in the equation");
        written[i] = read_subscripts(&equation, &at, end, i);
    }
    if (at != end)
        call_fail(call, SERRATE_BAD_ARGUMENT, "einsum(): fewer operands were provided than specified in the equation");

    factor *factors = ARENA_NEW(arena, factor, count);
    for (int i = 0; i < count; i++)
        factors[i].labels =
            symbols_of_operand(&equation, &written[i], call_rank(call, expr_of_value(call, given[i]).node), i);
    labels result = symbols_of_result(&equation, arrow);

    serrate_value *operands = ARENA_NEW(arena, serrate_value, count);
    for (int i = 0; i < count; i++) {
        operands[i] = given[i];
        operands[i].name = NULL;
        operands[i] = without_repeats(call, operands[i], &factors[i].labels, i);
        factors[i].value = expr_of_value(call, operands[i]);
        require_sizes_broadcast(&equation, factors[i].value, &factors[i].labels, i);
    }
    if (count == 1 && factors[0].labels.count == result.count)
        return permuted(call, operands[0], &factors[0].labels, &result);

    serrate_dtype dtype = dtype_of_result(call, operands, factors, count, &result);
    for (int i = 0; i < count; i++) {
        factors[i].value = rounded_to(factors[i].value, dtype);
        label_symbols(&equation, &factors[i].labels);
    }
    label_symbols(&equation, &result);
    return tensor_result(contract(factors, count, &result), dtype);
}

const function einsum_functions[] = {
    {"einsum", "equation: str, operands: Tensors | Tensor", einsum},
    {0},
};

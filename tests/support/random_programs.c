/* Seeded programs, over all the structure functions or within rows. */
#include "tests/support/random_programs.h"

#include "runtime/tensor/tensor.h"
#include "tests/support/differential.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_ELEMENTS = 6000, BODY_BYTES = RANDOM_PROGRAM_BYTES / 2, NAME_BYTES = 24 };

/* A is the latest value or any, B is any value, and D is one dimension, the same throughout. A step that the
 * interpreter refuses is drawn again, so these need not know the shapes. */
static const char *const structure_steps[] = {
    "A + B",
    "A * B - k",
    "where(A > B, A, B * 2)",
    "A // 3 + A % k",
    "A // (B * B + 1)",
    "maximum(A, B)",
    "A - B.unsqueeze(D)",
    "A.unsqueeze(D) * B.unsqueeze(-1)",
    "A.unsqueeze(D)",
    "A.transpose(D, -1)",
    "A.sum(D)",
    "A.sum(D, keepdim=True)",
    "A - A.sum(D, keepdim=True)",
    "A + B.sum(D, keepdim=True)",
    "A.sum()",
    "A.sum(dim=(D, -1))",
    "A // 7 - (A // 7).amax(D, keepdim=True)",
    "A.amin(D)",
    "A.argmax(D)",
    "(A > 0).all(D) + 0",
    "A * positions(A, D)",
    "lengths(A, D)",
    "A.cumsum(D)",
    "A.cummax(D).indices",
    "A.flip((D,))",
    "A.diff(dim=D)",
    "A[1:]",
    "A[:, 1:]",
    "A[:, :k]",
    "A[:, -2:]",
    "A[..., ::2]",
    "A[..., :-1]",
    "A[:, 0]",
    "A[-1]",
    "select(A, D, 1, default=7)",
    "select(A, D, -1, default=7)",
    "gather(A, D, B % 4 - 1, default=3)",
    "gather(A, D, A.argsort(dim=D))",
    "gather(B, D, A.argmin(D, keepdim=True), default=0)",
    "table[A % 5]",
    "table[:, 0][A % 5 - 5]",
    "embedding(A % 5, table).sum(-2)",
    "A[m[:, 0] % 2]",
    "A * arange(A.size(-1))",
    "A.new_ones(A.shape) + tensor([k, 2, 3])[A % 3]",
    "A.index_select(D, arange(2))",
    "take_along_dim(A, A.argsort(dim=D), D)",
    "B.take(A % 3)",
    "one_hot(A % 3, 3)",
    "nonzero(A > B)",
    "isin(A, table)",
    "gcd(A, B)",
    "kron(A, tensor([1, k]))",
    "aminmax(A, dim=D).max",
    "masked_select(A, A > 0, dim=-1)",
    "masked_select(A, B % 2 == 0, dim=D)",
    "masked_select(A, x > y, dim=1)",
    "masked_select(A, m[:, 0] > 0, dim=0)",
    "masked_select(A, A > A.sum(-1, keepdim=True) // 9, dim=-1)",
    "(lambda a: masked_select(a, a % 3 > 0, dim=D))(masked_select(A, A < 3, dim=D))",
    "(lambda a: masked_select(a, a.cumsum(-1) % 2 > 0, dim=-1))(masked_select(A, B != 1, dim=-1))",
    "A.sort(dim=D).values",
    "A.topk(2, D).indices",
    "A.topk(k, -1, largest=False).values",
    "A.flatten().argsort(descending=True)",
    "A.median(D).indices",
    "A.nanmedian()",
    "A.unique()",
    "A.unique(return_inverse=True)[1]",
    "vmap(lambda r: r.unique(return_inverse=True, return_counts=True)[2])(A)",
    "A.unique_consecutive(return_counts=True)[1]",
    "group_by(A, arange(len(A)) * k % 3, 3)",
    "group_by(A.flatten(), A.flatten() % 4, 5)",
    "vmap(lambda r: group_by(r, r % 3, 3))(A)",
    "bincount(A.flatten() % 7)",
    "histc((A % 9).float(), 4, 0, 8).long()",
    "A.scatter(D, A.argsort(dim=D), B)",
    "A.scatter_add(D, A * 0, A)",
    "A.scatter_reduce(D, positions(A, D) // 2, A, 'amin', include_self=False)",
    "(A % 9).float().scatter_add(D, positions(A, D) // 3, (A % 5).float()).long()",
    "table.index_add(0, A.flatten() % 5, table[A.flatten() % 3])",
    "A.index_fill(D, tensor([0, -1]), k)",
    "A.index_copy(0, arange(len(A)) // 2, A.flip((0,)))",
    "A.put(A % 2, A)",
    "A.masked_scatter(A > B, A)",
    "cat([A, B], D)",
    "cat([A, A * 2], D)",
    "stack([A, B], D)",
    "combinations(A, 2, dim=D)",
    "combinations(A, 2, dim=1).sum(2)",
    "combinations(A, 3, dim=-1).amax(-1)",
    "combinations(A, 2, True, dim=D).sum(-1)",
    "combinations(stack([A, A * k], -1), 2, dim=1).sum(2)[..., 1]",
    "stack([A, B, A], -1).sum(-1)",
    "stack([A, B], -1)[..., 1]",
    "A.flatten(D)",
    "A.flatten(0, 1)",
    "A.flatten(1, 2)",
    "A.transpose(-1, -2).flatten(-2)",
    "A.flatten(-2).unflatten(-1, A.shape[-2:])",
    "A.reshape(-1, A.shape[-1])",
    "A.reshape(A.shape[0], -1)",
    "A.reshape_as(B)",
    "A.unflatten(D, (-1, 2))",
    "A.unflatten(-1, (k, -1))",
    "stack([A, A + 1], -1).flatten(-2)",
    "A.unsqueeze(D).expand_as(B)",
    "A.repeat_interleave(k, D)",
    "A.tile((2, 1))",
    "A.roll(k, D)",
    "A.roll(-1)",
    "A.chunk(2, D)[-1]",
    "A.tensor_split(2, D)[1]",
    "A.narrow(D, 1, 1)",
    "A.unfold(D, 2, k)",
    "A.diagonal(1, D, -1)",
    "A.diag_embed(-1)",
    "A.triu(1)",
    "pad(A, (1, k), value=5)",
    "pad(A, (1, 0, -1, 1), mode='replicate')",
    /* These write through views, of arguments too. */
    "A[..., 1:].mul_(2)",
    "A[..., ::k].neg_()",
    "A.select(D, 0).add_(1)",
    "A[1:, :k].copy_(A[1:, :k].flip((D,)))",
    "A[-1].fill_(B.sum() % 9)",
    "A.flatten(D)[..., 1::3].zero_()",
    "A.transpose(D, -1)[:1].sub_(B.amax() % 5)",
    "A.unfold(D, 1, 2).add_(3)",
    "A[1:].index_put_((tensor([0, 1, 0]),), A[0] * 2)",
    "A.diagonal(0, D, -1).zero_()",
    "vmap(lambda row: row[: row.shape[0] // 2].neg_())(A)",
    "to_padded_tensor(A, -1)",
    "from_padded(A, lengths(z, 1) % 3)",
    "A @ B",
    "A @ B.transpose(-1, -2)",
    "vmap(sum)(A)",
    "vmap(lambda r: eye(len(r), 2, dtype=int64) * r.sum())(A)",
    "vmap(lambda r: triu_indices(len(r), 3, k))(A)",
    "vmap(cumsum)(A, dim=0)",
    "vmap(add, in_dims=(0, None))(A, B)",
};

static const char *const structure_values[] = {"x", "x", "y", "z", "w", "w", "t", "m", "wide", "v", "ids"};

/* What blocks of short rows can run, in all dtypes. Values stay small and whole, so that float sums are exact. */
static const char *const row_steps[] = {
    "A + B",
    "A * B % 7",
    "A // k",
    "where(A > B, A, B)",
    "A > B",
    "A.bool() & B.bool()",
    "ones_like(x).bool() & A.bool()",
    "ones_like(x, dtype=A.dtype) * A",
    "A.char()",
    "A.short()",
    "A.int()",
    "A.long()",
    "A.half()",
    "A.bfloat16()",
    "A.float()",
    "A.double()",
    "A.sum(1, keepdim=True) % 11",
    "B + A.sum(1, keepdim=True) % 11",
    "B + (A > 0).sum(1, keepdim=True)",
    "B - A.amax(1, keepdim=True)",
    "A - A.amin(1, keepdim=True)",
    "where((A > 3).any(1, keepdim=True), A, B)",
    "(A > -4).all(1, keepdim=True)",
    "B + masked_select(A, B > 0, dim=1).sum(1, keepdim=True) % 11",
    "masked_select(A, B > 0, dim=1)",
    "masked_select(A, x > y, dim=1)",
    "B + lengths(A, 1)[:, None]",
    "table[:, 0][A.long() % 5]",
    "gather(A, 1, B.long() % 4, default=3)",
    "A[:, 1:]",
    "A.cumsum(1) % 11",
    "A.cummax(1).values",
    "linear_scan(-1, A.int(), 1) % 11",
    "A * positions(A, 1) % 7",
    "A.roll(1, 1)",
    "A.flip(1) % 5",
    "cat([A, B], 1) % 3",
};

static const char *const row_values[] = {"x", "x", "y", "ids", "m[:, :1]"};

typedef struct vocabulary {
    const char *const *steps, *const *values;
    int64_t step_count, value_count;
} vocabulary;

static const vocabulary vocabularies[] = {
    [RANDOM_STRUCTURE] = {structure_steps, structure_values, COUNT_OF(structure_steps), COUNT_OF(structure_values)},
    [RANDOM_WITHIN_ROWS] = {row_steps, row_values, COUNT_OF(row_steps), COUNT_OF(row_values)},
};

typedef struct program {
    const vocabulary *words;
    char body[BODY_BYTES];
    int value_count;
} program;

static void name_a_value(dice *dice, const program *made, bool prefers_latest, char name[NAME_BYTES]) {
    if (made->value_count > 0 && prefers_latest && dice_roll(dice, 5) > 0)
        snprintf(name, NAME_BYTES, "a%d", made->value_count - 1);
    else if (made->value_count > 0 && dice_roll(dice, 2))
        snprintf(name, NAME_BYTES, "a%" PRId64, dice_roll(dice, made->value_count));
    else
        snprintf(name, NAME_BYTES, "%s", made->words->values[dice_roll(dice, made->words->value_count)]);
}

static program with_a_step(dice *dice, program made) {
    char names[4][NAME_BYTES] = {{0}};
    name_a_value(dice, &made, true, names[0]);
    name_a_value(dice, &made, false, names[1]);
    snprintf(names[3], NAME_BYTES, "%" PRId64, dice_roll(dice, 2) ? 1 : dice_roll(dice, 4) - 1);
    char *end = made.body + strlen(made.body);
    end += sprintf(end, "    a%d = ", made.value_count++);
    for (const char *at = made.words->steps[dice_roll(dice, made.words->step_count)]; *at; at++)
        end += strchr("ABD", *at) ? sprintf(end, "%s", names[*at - 'A']) : sprintf(end, "%c", *at);
    sprintf(end, "\n");
    return made;
}

static void write_source(const program *made, int other_result, char source[RANDOM_PROGRAM_BYTES]) {
    int used = sprintf(source, "def f(" RANDOM_PARAMETERS "):\n%s    return a%d", made->body, made->value_count - 1);
    if (other_result >= 0)
        sprintf(source + used, ", a%d", other_result);
}

static bool is_valid_and_small(const program *made, const serrate_value *arguments) {
    char source[RANDOM_PROGRAM_BYTES];
    write_source(made, -1, source);
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    serrate_tensor *result;
    int count;
    serrate_error err;
    serrate_status status = differential_interpret(kernel, arguments, RANDOM_ARGUMENT_COUNT, &result, &count, &err);
    serrate_kernel_destroy(kernel);
    if (status == SERRATE_INTERNAL)
        fail_msg("the interpreter says \"%s\" in\n%s", err.message, source);
    if (status != SERRATE_OK)
        return false;
    bool is_small = result->type.rank <= 4 && tensor_position_count(result, result->type.rank) <= MOST_ELEMENTS;
    serrate_tensor_release(result);
    return is_small;
}

void random_program(dice *dice, random_kind kind, const serrate_value *arguments, char source[RANDOM_PROGRAM_BYTES]) {
    program made = {&vocabularies[kind]};
    for (int64_t wanted = 2 + dice_roll(dice, 5); made.value_count < wanted;) {
        program longer = with_a_step(dice, made);
        made = is_valid_and_small(&longer, arguments) ? longer : made;
    }
    write_source(&made, dice_roll(dice, 2) ? -1 : (int)dice_roll(dice, made.value_count), source);
}

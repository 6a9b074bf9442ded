/* vmap, over dense dimensions and over the rows of a ragged tensor. */
#include "tests/support/structure_cases.h"

static structure_case cases[] = {
    {"a - a[0] | vmap(g, 1)(x), vmap(g, -1, 1)(x)", "[[0, 3], [0, 3], [0, 3]], [[0, 0, 0], [3, 3, 3]]"},
    {"a * b | vmap(vmap(g, (None, 0)), (0, None))(x[0], x[:, 0])", "[[1, 4], [2, 8], [3, 12]]"},
    {"a + b | vmap(g)(x[:, 0], b=x[0])", "[[2, 3, 4], [5, 6, 7]]"},
    {"a[0] + a[1] | vmap(g, ((0, None),))((x[:, 0], x[0]))", "[[2, 3, 4], [5, 6, 7]]"},
    {"b, a | vmap(g, (0, None), (None, 0))(x[:, 0], x[0]), vmap(g, (0, None))(x[:, 0], x[0])",
     "[1, 2, 3], [1, 4], [[1, 2, 3], [1, 2, 3]], [1, 4]"},

    /* A function sees one row */
    {"a.sum(), a.shape[0], a[:len(a) // 2] | vmap(g)(r)", "[6, 0, 9], [3, 0, 2], [[3], [], [5]]"},
    {"a.sum() | vmap(vmap(g))(t), vmap(g)(t)", "[[3, 3], [], [0, 15]], [6, 0, 15]"},
    {"a * b | vmap(vmap(g, (0, None)))(r, r)", "[[[9, 3, 6], [3, 1, 2], [6, 2, 4]], [], [[25, 20], [20, 16]]]"},
    {"a + b | vmap(vmap(g), (0, None))(r[:1], x[1])", "[[7, 6, 8]]"},
    {"cat([sort(a).values, a[a > 2]]) | vmap(g)(r)", "[[1, 2, 3, 3], [], [4, 5, 5, 4]]"},
    {"a.to_padded_tensor(0) | vmap(g)(t)", "[[[1, 2], [3, 0]], [], [[0, 0, 0], [4, 5, 6]]]"},
    {"a[b] | vmap(g)(x, x[:, 0] % 3), vmap(g, (None, 0))(x[1], r % 3)", "[2, 5], [[4, 5, 6], [], [6, 5]]"},
    /* A mask that is not mapped leaves rows of one size, which can therefore be transposed. */
    {"a[b] | vmap(g, (0, None))(x, x[0] > 1).T", "[[2, 5], [3, 6]]"},

    /* Writes */
    {"a.add_(a.sum()) | vmap(g, 1)(x); vmap(vmap(g))(t); x, t",
     "[[6, 9, 12], [9, 12, 15]], [[[4, 5], [6]], [], [[], [19, 20, 21]]]"},
    {"b.add_(a) | vmap(g, (0, None))(x, x[0] * 1)", "vmap: inplace arithmetic", SERRATE_BAD_ARGUMENT},

    /* Refusals */
    {"a + b | vmap(g)(x, r)", "same size in the mapped dimension, got sizes [2, 3]", SERRATE_BAD_VALUE},
    {"a + b | vmap(g)(x, x[:1])", "same size in the mapped dimension", SERRATE_BAD_VALUE},
    {"a + b | vmap(vmap(g))(r, r.flip(0))", "got sizes [3, 2] for the mapped dimension (row 0)", SERRATE_BAD_VALUE},
    {"a | vmap(g, 1)(r)", "cannot map over ragged dimension 1", SERRATE_BAD_ARGUMENT},
    {"a | vmap(g, 0, 1)(r)", "ragged dimension 1 cannot come before dimension 0", SERRATE_BAD_ARGUMENT},
    {"a | vmap(g, 2)(x)", "Got in_dim=2 for some input", SERRATE_BAD_VALUE},
    {"a | vmap(g)(n)", "We cannot vmap over non-Tensor arguments", SERRATE_BAD_VALUE},
    {"a | vmap(g, None)(x)", "Expected at least one Tensor to vmap over", SERRATE_BAD_VALUE},
    {"a | vmap(g, (0, 0))(x)", "in_dims is not compatible", SERRATE_BAD_VALUE},
    {"a | vmap(g, 0, None)(x)", "can not return a BatchedTensor when out_dim is None", SERRATE_BAD_VALUE},
    {"a | vmap(g, 0, 2)(x)", "Dimension out of range", SERRATE_OUT_OF_RANGE},
    {"a.sum(1) | vmap(g)(x)", "expected to be in range of [-1, 0], but got 1", SERRATE_OUT_OF_RANGE},
};

int main(void) {
    return structure_run_cases(cases, COUNT_OF(cases));
}

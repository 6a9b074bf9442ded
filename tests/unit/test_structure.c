/* Indexing and the functions that give a result its structure. Dense answers are PyTorch's; ragged ones, its answers
 * for each row. */
#include "tests/support/structure_cases.h"

static structure_case cases[] = {
    /* Sizes */
    {"x.shape, x.size(-1), x.ndim, len(r), r.numel(), t.numel()", "2, 3, 3, 2, 3, 5, 6"},
    {"r.shape[1] is None, x[1, 2].item() + n", "True, 8"},
    {"lengths(r, 0), lengths(r, 1), lengths(t, 2), lengths(x, 1)", "3, [3, 0, 2], [[2, 1], [], [0, 3]], [3, 3]"},
    {"positions(r, 0), positions(r, -1), positions(t, 1)", "[0, 1, 2], [[0, 1, 2], [], [0, 1]], [[0, 1], [], [0, 1]]"},
    {"r.size(1)", "Given dimension 1 is irregular and does not have a size", SERRATE_BAD_ARGUMENT},
    {"x.item()", "a Tensor with 6 elements cannot be converted to Scalar", SERRATE_BAD_ARGUMENT},
    {"to_padded_tensor(r, 0, (1 << 30, 1 << 29)).numel()", "576460752303423488"},
    {"to_padded_tensor(r, 0, (n << 31, n << 31)).numel()", "4294967296 * 4294967296 overflows", SERRATE_BAD_ARGUMENT},
    {"len(to_padded_tensor(r, 0, (1 << 32, 1 << 32)).flatten())", "overflows the limit", SERRATE_BAD_ARGUMENT},
    {"y = to_padded_tensor(r, 0, (3, n << 59)); cat([y, y], 1).shape", "overflows the limit", SERRATE_BAD_ARGUMENT},
    {"to_padded_tensor(r, 0, (3, 1 << 62))[:, -1]", "overflows the limit", SERRATE_BAD_ARGUMENT},

    /* Integers and slices */
    {"x[-1], x[..., n], x[None, 0, ::2]", "[4, 5, 6], [3, 6], [[1, 3]]"},
    {"x[:, -9:9], x[:, 2:1], x[:, -n:], x[0, :9223372036854775807]",
     "[[1, 2, 3], [4, 5, 6]], [[], []], [[2, 3], [5, 6]], [1, 2, 3]"},
    {"r[:, 1:], r[:, :-1], r[:, -2:], r[:, ::n]",
     "[[1, 2], [], [4]], [[3, 1], [], [5]], [[1, 2], [], [5, 4]], [[3, 2], [], [5]]"},
    {"r[0], r[1], r[1:], r[::2, -1]", "[3, 1, 2], [], [[], [5, 4]], [2, 4]"},
    {"t[2], t[:, 1:], t[:, :, 1:]", "[[], [4, 5, 6]], [[[3]], [], [[4, 5, 6]]], [[[2], []], [], [[], [5, 6]]]"},
    {"r[:, 0]", "index 0 is out of bounds for dimension 1 with size 0 (row 1)", SERRATE_OUT_OF_RANGE},
    {"y = x[:, 3]; x", "index 3 is out of bounds for dimension 1 with size 3", SERRATE_OUT_OF_RANGE},
    {"x[0, 0, 0]", "too many indices for tensor of dimension 2", SERRATE_OUT_OF_RANGE},
    {"x[::n - 2]", "step must be greater than zero", SERRATE_BAD_VALUE},
    {"x[0.5]", "are valid indices (got float)", SERRATE_OUT_OF_RANGE},
    {"x[:0.5]", "slice indices must be integers", SERRATE_BAD_CALL},

    /* Tensors as indices */
    {"x.flatten()[r - 6]", "[[4, 2, 3], [], [6, 5]]"},
    {"r[[2, 0, -1]], t[[2, 0], [1, 0]], x[[]]", "[[5, 4], [3, 1, 2], [5, 4]], [[4, 5, 6], [1, 2]], []"},
    {"y = stack([x, x * 10]); y[:, [1], [2]], y[[1], :, [2]], y[0, :, [2]]", "[[6], [60]], [[30, 60]], [[3], [6]]"},
    {"x[x > 2], x[:, x[0] != 2], r[r < 5], t[lengths(t, 2) > 1]",
     "[3, 4, 5, 6], [[1, 3], [4, 6]], [3, 1, 2, 4], [[1, 2], [4, 5, 6]]"},
    {"x[x == x], x[x != x], masked_select(r, r == r, dim=1)", "[1, 2, 3, 4, 5, 6], [], [[3, 1, 2], [], [5, 4]]"},
    {"masked_select(r, lengths(r[:, None], 1) == 1, dim=0).flip(1)", "[[2, 1, 3], [], [4, 5]]"},
    {"x[0, True], x[False]", "[[1, 2, 3]], []"},
    {"x[0][r]", "index 3 is out of bounds for dimension 0 with size 3 (row 0", SERRATE_OUT_OF_RANGE},
    {"x[x[0] > 0]", "mask [3] at index 0 does not match the shape of the indexed tensor [2, 3]", SERRATE_OUT_OF_RANGE},
    {"x[x.float()]", "tensors used as indices must be long", SERRATE_OUT_OF_RANGE},

    /* Reductions that see through a merge */
    {"p = (r[:, :, None] - r[:, None] * 2).flatten(1); p.sum(1), p.amin(1)[::2], (p > -2).sum(1), p.sum()",
     "[-18, 0, -18], [-5, -6], [4, 0, 0], -36"},
    {"p = (t * t.flip(2)).flatten(1); (p - p.sum(1, keepdim=True) * n).abs().sum(1), p.argmax(1)",
     "[65, 0, 365], [2, -1, 1]"},
    {"p = r[:, :, None] - r[:, None]; p[p > 0].sum(), p[p < 0].prod(), (p + 9)[p > 5].sum()", "5, 2, 0"},
    {"p = (r[:, :, None] - r[:, None]).flatten(1); (6 // masked_select(p, p > 0, dim=1)).sum(1)", "[15, 0, 6]"},
    {"p = (x.T * 2).flatten(); (p * x.flatten()).sum(), (p * (x * x.flip(1)).flatten()).sum()", "172, 728"},

    /* Look-ups */
    {"embedding(r % 2, x)", "[[[4, 5, 6], [4, 5, 6], [1, 2, 3]], [], [[4, 5, 6], [1, 2, 3]]]"},
    {"embedding(-r, x)", "embedding(): index out of range in self: index -3", SERRATE_OUT_OF_RANGE},
    {"gather(r, 1, r % 2), gather(x, 1, x[:1] - 1), gather(x[0, 0], 0, x[0, 0] - 1)",
     "[[1, 1, 3], [], [4, 5]], [[1, 2, 3]], 1"},
    {"gather(r, 1, r - 2, default=0), gather(t, 1, t * 0, default=-1)",
     "[[1, 0, 3], [], [0, 0]], [[[1, 2], [1]], [], [[], [-1, -1, -1]]]"},
    {"gather(r, 1, r - 1)", "gather(): index out of range: index 4", SERRATE_BAD_ARGUMENT},
    {"gather(x[:1], 1, x * 0)", "expected index [2, 3] to be no larger than self [1, 3]", SERRATE_BAD_ARGUMENT},
    {"select(r, 1, n, default=-1), select(r, 1, -1, default=0), select(t, 1, 1, default=0)",
     "[2, -1, -1], [2, 0, 4], [[3], [], [4, 5, 6]]"},
    {"select(x, 0, n)", "select(): index 2 out of range for tensor of size [2, 3] at dimension 0",
     SERRATE_OUT_OF_RANGE},

    /* Filters */
    {"masked_select(r, r > 1, dim=1), masked_select(x, x % 2 == 0, dim=1)", "[[3, 2], [], [5, 4]], [[2], [4, 6]]"},
    {"masked_select(r, lengths(r, 1) > 0, dim=0), masked_select(t, lengths(t, 2) > 1, dim=1)",
     "[[3, 1, 2], [5, 4]], [[[1, 2]], [], [[4, 5, 6]]]"},
    {"y = masked_select(r, r > 1, dim=1); masked_select(y, y < 5, dim=1)", "[[3, 2], [], [4]]"},
    {"masked_select(x, x[0] > 1), masked_select(x[0, 0], x > 4)", "[2, 3, 5, 6], [1, 1]"},
    {"masked_select(r, r > 1, dim=0)", "the mask must have the shape input.shape[:dim + 1]", SERRATE_BAD_ARGUMENT},
    {"masked_select(r, r[:, 1:] > 1, dim=1)", "(3) must match the size of tensor b (2)", SERRATE_BAD_ARGUMENT},

    /* Moving axes */
    {"x.T, x[:1].squeeze(), r[:1].squeeze(0), x.squeeze(0).unsqueeze(-1)[0]",
     "[[1, 4], [2, 5], [3, 6]], [1, 2, 3], [3, 1, 2], [[1], [2], [3]]"},
    {"stack([r, -r], 2).transpose(1, 2)", "[[[3, 1, 2], [-3, -1, -2]], [[], []], [[5, 4], [-5, -4]]]"},
    {"r.T", "ragged dimension 1 cannot come before dimension 0", SERRATE_BAD_ARGUMENT},
    {"x[x > 5].squeeze()", "depends on the data", SERRATE_UNSUPPORTED},
    {"x.unsqueeze(3)", "expected to be in range of [-3, 2], but got 3", SERRATE_OUT_OF_RANGE},
    {"t.flatten(), t.flatten(1), t.flatten(0, 1)",
     "[1, 2, 3, 4, 5, 6], [[1, 2, 3], [], [4, 5, 6]], [[1, 2], [3], [], [4, 5, 6]]"},
    {"where(t > n, t * 2, -t).flatten(1), (r / 2).flatten()",
     "[[-1, -2, 6], [], [8, 10, 12]], [1.5, 0.5, 1.0, 2.5, 2.0]"},
    {"x.T.flatten(), x[0, 0].flatten()", "[1, 4, 2, 5, 3, 6], [1]"},
    {"(r[:, :, None] * r[:, None, 1:]).flatten(0, 1)", "[[3, 6], [1, 2], [2, 4], [20], [16]]"},
    {"t.flip(1), r.flip(0, 1)", "[[[3], [1, 2]], [], [[4, 5, 6], []]], [[4, 5], [], [2, 1, 3]]"},
    {"x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]",
     "at most 16 dimensions", SERRATE_BAD_ARGUMENT},

    /* Broadcasting */
    {"r - r.sum(1, keepdim=True), r[:1] * x[:, :1]", "[[-3, -5, -4], [], [-4, -5]], [[3, 1, 2], [12, 4, 8]]"},
    {"(r[:, :, None] * r[:, None, :]).sum(1)", "[[18, 6, 12], [], [45, 36]]"},
    {"x[x > 5] + x[x < 3], x[x < 3] + x[x > 5], x[x > 5] * r", "[7, 8], [7, 8], [[18, 6, 12], [], [30, 24]]"},
    {"x[x > 3] + x[x < 3]", "tensor a (3) must match the size of tensor b (2)", SERRATE_BAD_ARGUMENT},
    {"r + r[:, :1]", "tensor a (3) must match the size of tensor b (1) at non-singleton dimension 1 (row 0)",
     SERRATE_BAD_ARGUMENT},
    {"x + x.T", "tensor a (3) must match the size of tensor b (2) at non-singleton dimension 1", SERRATE_BAD_ARGUMENT},
    {"r + x", "tensor a (3) must match the size of tensor b (2) at non-singleton dimension 0", SERRATE_BAD_ARGUMENT},

    /* Joining */
    {"cat([r, r.sum(1, keepdim=True), r[:, :1]], 1)", "[[3, 1, 2, 6, 3], [0], [5, 4, 9, 5]]"},
    {"cat([r[1:], x[:, :1]]), cat([x[0, :0], x[:1] / 2])", "[[], [5, 4], [1], [4]], [[0.5, 1.0, 1.5]]"},
    {"cat([t, t[:, :1]], 1)", "[[[1, 2], [3], [1, 2]], [], [[], [4, 5, 6], []]]"},
    {"cat([x, x[:1]], 1)", "Expected size 2 but got size 1 for tensor number 1", SERRATE_BAD_ARGUMENT},
    {"stack([x, x[:1]])", "got [2, 3] at entry 0 and [1, 3] at entry 1", SERRATE_BAD_ARGUMENT},
    {"stack([r, r.flip(0)])", "got 3 at entry 0 and 2 at entry 1 in dimension 1 (row 0)", SERRATE_BAD_ARGUMENT},
    {"diff(r), diff(r, n), diff(r > 2), diff(x[0], prepend=x[1, :1])",
     "[[-2, 1], [], [-1]], [[3], [], []], [[True, False], [], [False]], [-3, 1, 1]"},
    {"diff(r, dim=0)", "ragged dimension 1", SERRATE_BAD_ARGUMENT},

    /* Padding */
    {"r.to_padded_tensor(n), r[:0].to_padded_tensor(0)", "[[3, 1, 2], [2, 2, 2], [5, 4, 2]], []"},
    {"t.to_padded_tensor(0)", "[[[1, 2, 0], [3, 0, 0]], [[0, 0, 0], [0, 0, 0]], [[0, 0, 0], [4, 5, 6]]]"},
    {"r[1:].to_padded_tensor(0, (3, n))", "[[0, 0], [5, 4], [0, 0]]"},
    {"r.to_padded_tensor(0, (3, n))", "Truncation is not supported", SERRATE_BAD_ARGUMENT},
    {"from_padded(x, x[:, 0] - 1)", "[[], [4, 5, 6]]"},
    {"from_padded(x, x[:, 0])", "length 4 is out of range for a row of size 3 (row 1)", SERRATE_OUT_OF_RANGE},
    {"from_padded(x, -x[:, 0])", "length -1 is out of range", SERRATE_OUT_OF_RANGE},

    /* Sorting */
    {"sort(r), topk(r, n, largest=False)",
     "[[1, 2, 3], [], [4, 5]], [[1, 2, 0], [], [1, 0]], [[1, 2], [], [4, 5]], [[1, 2], [], [1, 0]]"},
    {"argsort(x % 2), argsort(x % 2, descending=True)", "[[1, 0, 2], [0, 2, 1]], [[0, 2, 1], [1, 0, 2]]"},
    {"y = x[0, 0] * 0.0; y = stack([y / y, y, -(y / y), -y, -1 / y, 1 / y]); argsort(y), argsort(y.half(), 0, True)",
     "[4, 1, 3, 5, 0, 2], [0, 2, 5, 1, 3, 4]"},
    {"topk(r, 3).values, sort(x[0, 0])", "[[3, 2, 1], [], [5, 4]], 1, 0"},
    {"topk(x, 4)", "selected index k out of range", SERRATE_BAD_ARGUMENT},
    {"sort(r, 0)", "ragged dimension 1", SERRATE_BAD_ARGUMENT},

    /* matmul */
    {"x @ x.T, x @ x[0], x[:, 0] @ x, x[0] @ x[1]", "[[14, 32], [32, 77]], [14, 32], [17, 22, 27], 32"},
    {"r[:, None] @ r[:, :, None], r[:, 1:, None] @ r[:, None, 1:2].sum(2, keepdim=True)",
     "[[[14]], [[0]], [[41]]], [[[1], [2]], [], [[16]]]"},
    {"x[:, :1] @ x", "mat1 and mat2 shapes cannot be multiplied (2x1 and 2x3)", SERRATE_BAD_ARGUMENT},
    {"r @ x[0]", "their inner sizes are 0 and 3 (row 1)", SERRATE_BAD_ARGUMENT},
    {"x @ x.T.float()", "the same dtype", SERRATE_BAD_ARGUMENT},

    /* Parameters */
    {"x.sum(axis=0, keepdims=True), x.permute(1, 0)[0], flip(dims=1, input=x)[0]", "[[5, 7, 9]], [1, 4], [3, 2, 1]"},
    {"flip(x, 0, foo=1)", "flip() got an unexpected keyword argument 'foo'", SERRATE_BAD_CALL},
    {"flip(x, 0, dims=1)", "flip() got multiple values for argument 'dims'", SERRATE_BAD_CALL},
    {"gather(x)", "gather() missing 2 required positional arguments: \"dim\", \"index\"", SERRATE_BAD_CALL},
    {"clone(x, x)", "clone() takes 1 positional argument but 2 were given", SERRATE_BAD_CALL},
    {"unsqueeze(x, 0.5)", "argument 'dim' (position 2) must be int, not float", SERRATE_BAD_CALL},
    {"max(x, 'a')", "invalid combination of arguments - got (Tensor, str)", SERRATE_BAD_CALL},
    {"x @ 2", "unsupported operand type(s) for @: 'Tensor' and 'int'", SERRATE_BAD_CALL},
    {"unsqueeze(x, x[0, 0])", "unsqueeze(): dim must be known when the kernel is compiled", SERRATE_UNSUPPORTED},
};

int main(void) {
    return structure_run_cases(cases, COUNT_OF(cases));
}

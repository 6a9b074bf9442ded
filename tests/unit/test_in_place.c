/* Writes: PyTorch's result, or a refusal that leaves the arguments as they were. */
#include "tests/support/structure_cases.h"

static structure_case cases[] = {
    /* Every name sees a write */
    {"y = x; z = x * 2; x += x; y, z", "[[2, 4, 6], [8, 10, 12]], [[2, 4, 6], [8, 10, 12]]"},
    {"x.long().neg_(); x.clone().zero_(); x", "[[-1, -2, -3], [-4, -5, -6]]"},
    {"r -= r.amax(1, keepdim=True); r", "[[0, -2, -1], [], [0, -1]]"},
    {"r.copy_(r.flip(1)), t.fill_(n)", "[[2, 1, 3], [], [4, 5]], [[[2, 2], [2]], [], [[], [2, 2, 2]]]"},
    {"y = x - 3; relu(y, inplace=True); y", "[[0, 0, 0], [1, 2, 3]]"},
    {"m = n; n += 1; y = x; y @= x.T; m, n, x[0]", "2, 3, [1, 2, 3]"},
    {"y = x[0] + 1; y.unsqueeze_(0); y", "[[2, 3, 4]]"},
    {"x /= 2; x", "result type Float can't be cast to the desired output type Long", SERRATE_BAD_ARGUMENT},
    {"y = x[:1] + 1; y += x; y", "output with shape [1, 3] doesn't match the broadcast shape [2, 3]",
     SERRATE_BAD_ARGUMENT},
    {"y = r.sum(1, keepdim=True); y += r; y", "output with shape [3, 1] doesn't match the broadcast shape [3, *]",
     SERRATE_BAD_ARGUMENT},
    {"x += 1; r[:, 0]", "out of range", SERRATE_OUT_OF_RANGE},
    {"x.sort_()", "sort() has no in-place form", SERRATE_BAD_CALL},
    {"x.unsqueeze_(0)", "cannot change the shape of an argument", SERRATE_UNSUPPORTED},

    /* out= */
    {"y = x * 0.0; add(r, 1, out=y); y", "[[4.0, 2.0, 3.0], [], [6.0, 5.0]]"},
    {"sum(stack([x, x]) / 2, 0, out=x); x", "[[0, 2, 2], [4, 4, 6]]"},
    {"a = x * 0; b = x * 0; sort(-x[0], out=(a, b)).indices, a", "[2, 1, 0], [-3, -2, -1]"},
    {"y = x[0] * 1; add(y, x, out=y)", "output with shape [3] doesn't match", SERRATE_BAD_ARGUMENT},
    {"sort(x * 1, out=(x, x))", "share their memory", SERRATE_BAD_ARGUMENT},
    {"sort(x, out=(x * 1, x * 1.0))", "Expected out tensor to have dtype Long", SERRATE_BAD_ARGUMENT},
    {"neg(x, out=n)", "argument 'out' must be Tensor, not int", SERRATE_BAD_CALL},

    /* Assignment */
    {"x[:, ::2] = x[:, :2] * 10; x[1, 1] = n; x", "[[10, 2, 20], [40, 2, 50]]"},
    {"x[None, 0] = x[None, None, 1] * 2; x", "[[8, 10, 12], [4, 5, 6]]"},
    {"r[:, -2:] = 0; t[:, 1:, :1] = 0; r, t", "[[3, 0, 0], [], [0, 0]], [[[1, 2], [0]], [], [[], [0, 5, 6]]]"},
    {"r[::2, 0] = 9; r[r < 3] = 0; x[:, x[0] > 1] = 7; r, x", "[[9, 0, 0], [], [9, 4]], [[1, 7, 7], [4, 7, 7]]"},
    {"x[[0]] = 1; x[1, [2, 2]] = x[1, :2] * 2; r[r > 3] += 1; x, r",
     "[[1, 1, 1], [4, 5, 10]], [[3, 1, 2], [], [6, 5]]"},
    {"r[:, 0] = 9; r", "index 0 is out of bounds for dimension 1 with size 0 (row 1)", SERRATE_OUT_OF_RANGE},

    /* Views */
    {"x[0] += 10; r[:, 1:] *= n; x, r", "[[11, 12, 13], [4, 5, 6]], [[3, 2, 4], [], [5, 8]]"},
    {"y = x[:, 1:]; y[1].zero_(); y, x", "[[2, 3], [0, 0]], [[1, 2, 3], [4, 0, 0]]"},
    {"y = (x * 2).T; y += 1; y[0]", "[3, 9]"},
    {"y = x[0]; x += 1; y * 2", "[4, 6, 8]"},
    {"y = x[0]; x += 1; neg(r[0], out=y); x", "[[-3, -1, -2], [5, 6, 7]]"},
    {"y = x * 2; z = y.T; z += 1; y", "[[3, 5, 7], [9, 11, 13]]"},
    {"x.T[0].add_(10); x.view(-1)[4:].neg_(); x", "[[11, 2, 3], [14, -5, -6]]"},
    {"y = x * 1; z = y[0]; y.t_(); y[1] = 0; z", "[1, 0, 3]"},
    {"x.diagonal(1).zero_(); x[1].expand(2, 3)[1, :1] = 9; x", "[[1, 0, 3], [9, 5, 0]]"},
    {"r.flatten()[2:4] = 0; t.flatten(1)[:, 1::2] *= -1; r, t",
     "[[3, 1, 0], [], [0, 4]], [[[1, -2], [3]], [], [[], [4, -5, 6]]]"},
    {"y = x.double(); y.view(torch.int64).bitwise_and_(2 ** 62); y", "[[0.0, 2.0, 2.0], [2.0, 2.0, 2.0]]"},
    {"x[0].expand(2, 3).add_(x * 1)", "more than one element of the written-to tensor", SERRATE_BAD_ARGUMENT},
    {"x.unfold(1, 2, 1).add_(1)", "refers to a single memory location", SERRATE_UNSUPPORTED},

    /* What copies in PyTorch copies here */
    {"x[:, 1:].contiguous().mul_(2), x", "[[4, 6], [10, 12]], [[1, 2, 3], [4, 5, 6]]"},
    {"x[1:].contiguous().mul_(2); r[:, 1:].contiguous().zero_(); x, r",
     "[[1, 2, 3], [8, 10, 12]], [[3, 1, 2], [], [5, 4]]"},
    {"y = x.T.reshape(-1); z = x.reshape(-1); x *= 0; y, z", "[1, 4, 2, 5, 3, 6], [0, 0, 0, 0, 0, 0]"},
    {"y = x.T + 1; y.flatten().zero_(); y.T.flatten()[0] = 0; y", "[[0, 5], [3, 6], [4, 7]]"},
    {"y = x[:, 1:]; y.copy_(y.mT.contiguous()); x", "[[1, 2, 5], [4, 3, 6]]"},

    /* Two views of one tensor */
    {"x[:, 0] = x[:, 1]; x[0] += x[1]; x", "[[7, 7, 9], [5, 5, 6]]"},
    {"y = x.flatten(); y[::2] = y[1::2]; y[n] = y[n]; x", "[[2, 2, 4], [4, 6, 6]]"},
    {"x[:, n:] = x[:, -1:]; x[:, 1:] = x[0, 1]; x", "[[1, 2, 2], [4, 2, 2]]"},
    {"y = r[::2]; y[:, 0] = y[:, -1]; r", "[[2, 1, 2], [], [4, 4]]"},
    {"y = x[:, 1:]; y += y.T; x", "refer to a single memory location", SERRATE_BAD_ARGUMENT},
    {"r[:, 1:] = r[:, :-1]; r", "refer to a single memory location", SERRATE_BAD_ARGUMENT},
    {"x -= x[:, :1]; x", "refer to a single memory location", SERRATE_BAD_ARGUMENT},
    {"x[:, 1:] = x[:, :-1]; x", "refer to a single memory location", SERRATE_BAD_ARGUMENT},
};

int main(void) {
    return structure_run_cases(cases, COUNT_OF(cases));
}

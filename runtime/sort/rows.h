/* A plan's step that sorts every row of a buffer. */
#ifndef SERRATE_RUNTIME_SORT_ROWS_H
#define SERRATE_RUNTIME_SORT_ROWS_H

#include "runtime/plan/plan.h"

/* Each row along the last dimension of `to` gets as much as it has room for of `kind`, from the same row of `from`.
 * For positions, `extra` may have for each row the place in the sorted row to start at; places past the end repeat the
 * last, and an empty row gives zeros. For a payload, `extra` is that, and there is one row. All three are packed, and
 * on the CPU. */
serrate_status sort_rows(const serrate_tensor *from, const serrate_tensor *extra, const serrate_tensor *to,
                         plan_sort_kind kind, serrate_error *err);

#endif

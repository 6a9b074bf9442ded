/* The catalog: all the tables of functions, and finding one by name. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_CATALOG_H
#define SERRATE_FRONTEND_FUNCTIONS_CATALOG_H

#include "frontend/calls/function.h"

/* Each file under functions/ exports NAME_functions, which ends with a row of zeros. */
#define CATALOG_TABLE(name) extern const function name##_functions[];
#include "frontend/functions/tables.def"
#undef CATALOG_TABLE

/* The rows that `name` means; see function.h. */
function_entry catalog_find(const char *name);

/* Whether a row's result can be a view of an argument. */
bool catalog_gives_views(const function *row);

/* Whether PyTorch lays a row's result out in the dimension order of its operands. */
bool catalog_keeps_order(const function *row);

/* Whether the first release knew the name. A later one must not change what an older program means. */
bool catalog_is_original(const char *name);

/* Whether PyTorch has a function, method or attribute of that name, which is then no misspelling. */
bool catalog_is_torch_name(const char *name);

/* What to say of such a name if the catalog lacks it. The format takes the name. */
#define CATALOG_MISSING \
    "Serrate does not have PyTorch's '%s': compute it outside the kernel and pass the result in, or write it with " \
    "the functions that `serrate info` lists"

#endif

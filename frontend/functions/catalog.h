/* The catalog: all the tables of functions, and finding one by name. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_CATALOG_H
#define SERRATE_FRONTEND_FUNCTIONS_CATALOG_H

#include "frontend/calls/function.h"

/* Each file under functions/ exports NAME_functions, which ends with a row of zeros. */
#define CATALOG_TABLE(name) extern const function name##_functions[];
#include "frontend/functions/tables.def"
#undef CATALOG_TABLE

/* serrate_function_name() lists the identifiers that this knows. */
function_entry catalog_find(const char *name);

#endif

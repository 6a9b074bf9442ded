/* A function of the catalog.
 *
 * A function is a C body and a row in its file's table. `out=`, the trailing underscore, augmented assignment and vmap
 * are added around the body, which knows of none of them. */
#ifndef SERRATE_FRONTEND_CALLS_FUNCTION_H
#define SERRATE_FRONTEND_CALLS_FUNCTION_H

#include <serrate/serrate.h>

typedef struct call call;

/* Adjacent rows of one name are overloads, and the first that accepts the arguments is called.
 *
 * `name` is an identifier ("softmax"), an operator ("+", "[]") or an attribute (".shape").
 *
 * Callers qualify an identifier by where they found it: "Tensor.where", "torch.sum", "F.unfold", "linalg.cross",
 * "special.erf". That means the row of the bare name, unless a row has the longer one. So a function gets a bare row,
 * and a qualified one too only where PyTorch's modules differ.
 *
 * `parameters` is written as in Python: "input: Tensor, dim: Ints = None, keepdim: bool = False, *, alpha: Number = 1".
 *
 *     annotation    accepts
 *     (none)        a tensor or a number
 *     Tensor        a tensor;  Tensors: a tuple of them
 *     Number        a number, or a tensor with no dimensions;  float: the same
 *     int           an integer, or an integer tensor with no dimensions;  Ints: one of these or a tuple of them
 *     Shape         the same as Ints, but an item may be None, as a ragged tensor's shape has
 *     bool, str, dtype, Any
 *
 * Annotations may be joined by " | ". A default of None admits None. Other defaults are numbers, True, False and
 * 'text'. A parameter named `inplace` chooses the in-place form. */
typedef struct function {
    const char *name;
    const char *parameters;
    serrate_value (*body)(call *call);
    int variant; /* for a body that several rows share, such as an ir_op */
} function;

/* What a name given to serrate_builder_call() means. */
typedef struct function_entry {
    const function *overloads; /* NULL if the name is unknown */
    int overload_count;
    enum { FORM_PLAIN, FORM_IN_PLACE /* "add_" */, FORM_AUGMENTED /* "+=" */ } form;
} function_entry;

/* `name` without its qualifier. */
const char *function_short_name(const char *name);

/* Whether `name` has that qualifier, such as "Tensor". */
bool function_is_in(const char *name, const char *qualifier);

/* Whether `name` is that of a function or method, not of an operator or attribute. */
bool function_is_identifier(const char *name);

#endif

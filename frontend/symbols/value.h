/* What a traced function passes and gets: symbols, constants and tuples. These run under arena_try(). */
#ifndef SERRATE_FRONTEND_SYMBOLS_VALUE_H
#define SERRATE_FRONTEND_SYMBOLS_VALUE_H

#include "frontend/symbols/symbol.h"

/* A copy of what the user passed, with a symbol in place of each tensor, which is captured. Refuses a malformed value,
 * and a symbol of another kernel or of a vmap that has ended. Adds the levels of the symbols to `*levels`. */
serrate_value value_adopt(serrate_builder *builder, const serrate_value *value, uint32_t *levels);

/* Of adopted values. */
bool value_is_tensor(const serrate_value *value);
bool value_is_number(const serrate_value *value);

/* Of a tensor or a number. */
serrate_dtype value_dtype(const serrate_value *value);

/* The node of a tensor or a number, with the axes of `levels` unless it is a number that carries none. */
ir_node *value_read(serrate_builder *builder, const serrate_value *value, uint32_t levels);

/* A bool, int or float. */
serrate_value value_of_constant(serrate_dtype dtype, element bits);

/* The constant that a number is in the call being traced, to which this commits the graph. `what` is for messages. */
serrate_value value_specialize(serrate_builder *builder, const serrate_value *number, const char *what);

/* Python's name for its type. */
const char *value_type_name(const serrate_value *value);

#endif

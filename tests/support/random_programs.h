/* Seeded programs, over all the structure functions or within rows. */
#ifndef SERRATE_TESTS_SUPPORT_RANDOM_PROGRAMS_H
#define SERRATE_TESTS_SUPPORT_RANDOM_PROGRAMS_H

#include "tests/support/random_tensors.h"

enum { RANDOM_PROGRAM_BYTES = 8192 };

typedef enum random_kind { RANDOM_STRUCTURE, RANDOM_WITHIN_ROWS } random_kind;

/* Writes a kernel of a few steps that the interpreter can run on `arguments`, which are from random_arguments(). */
void random_program(dice *dice, random_kind kind, const serrate_value *arguments, char source[RANDOM_PROGRAM_BYTES]);

#endif

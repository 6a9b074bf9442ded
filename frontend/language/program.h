/* What is known of a kernel from serrate_kernel_parse() before it is traced. The strings live as long as the kernel. */
#ifndef SERRATE_FRONTEND_LANGUAGE_PROGRAM_H
#define SERRATE_FRONTEND_LANGUAGE_PROGRAM_H

#include <serrate/serrate.h>

/* These are not for a lone expression. A kernel that is no `def`, such as `f = vmap(g)`, has no parameters to find. */
const char *program_kernel_name(const serrate_kernel *kernel);

/* The keyword that can stand for the positional argument at `position`, or NULL. */
const char *program_keyword_at(const serrate_kernel *kernel, int position);

/* The position that can stand for `keyword`, or -1. */
int program_position_of(const serrate_kernel *kernel, const char *keyword);

#endif

/* A kernel's arguments, from NAME[:TYPE]=VALUE and from --args. All are passed by keyword. */
#ifndef SERRATE_CLI_ARGUMENTS_H
#define SERRATE_CLI_ARGUMENTS_H

#include "frontend/cli/support.h"

/* It owns the names, texts, tuples, tensors and paths. */
typedef struct argument_list {
    serrate_dtype default_dtype; /* of JSON's floats; zero means float32 */
    FILE *warnings;              /* or NULL, to give none */
    const char *nulls;           /* NULL, or as --nulls gives it */
    int count;
    serrate_value values[SERRATE_MAX_ARGUMENTS];
    char *paths[SERRATE_MAX_ARGUMENTS];             /* the file that each came from, or NULL */
    bool has_inferred_shape[SERRATE_MAX_ARGUMENTS]; /* it is ragged only where its lists happened to differ */
} argument_list;

/* Whether `word` starts as NAME= or NAME:WORD= does. */
bool is_assignment(const char *word);

/* Refuses a word that is no assignment, or states no type. It reads no file. */
bool check_assignment(const char *word, serrate_error *err);

bool arguments_add_assignment(argument_list *list, const char *assignment, serrate_error *err);

/* Adds the fields of the JSON object in a file. A string that names a data file is looked for beside it. */
bool arguments_add_file(argument_list *list, const char *path, serrate_error *err);

void arguments_release(argument_list *list);

#endif

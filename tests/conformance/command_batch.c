/* Runs the command many times in one process, which saves starting LLVM and a GPU's driver for each case.
 *
 * `command_batch FD` reads calls from standard input. Each is the command's words, its own name first, each ended by a
 * zero byte, and then an empty word. Once the command's output is flushed, its exit status goes to FD as one byte. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_WORDS = 256 };

/* The command's main(), which the build renames. */
int command_main(int argc, char **argv);

/* Returns how many words it has, or zero at the end of the input. They are for free(). */
static int read_call(char *words[MOST_WORDS + 1]) {
    for (int count = 0; count <= MOST_WORDS; count++) {
        char *word = NULL;
        size_t capacity = 0;
        if (getdelim(&word, &capacity, '\0', stdin) <= 1) {
            free(word);
            words[count] = NULL;
            return count;
        }
        words[count] = word;
    }
    abort();
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("Usage: command_batch FD\n", stderr);
        return EXIT_FAILURE;
    }
    int replies = (int)strtol(argv[1], NULL, 10);
    char *words[MOST_WORDS + 1];
    for (int count; (count = read_call(words)) > 0;) {
        optind = 1;
        char status = (char)command_main(count, words);
        for (int i = 0; i < count; i++)
            free(words[i]);
        if (fflush(stdout) != 0 || write(replies, &status, 1) != 1)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

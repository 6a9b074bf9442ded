/* Finding the known name that is nearest to a misspelt one. */
#include "frontend/text/nearest.h"

#include "runtime/core/util.h"

#include <string.h>

/* Comparing only so much keeps a search linear in the size of the text. */
enum { COMPARED_BYTES = 32 };

/* A change of case, or a swap of neighbours, is the likeliest slip and costs least. */
enum { SLIP_COST = 1, EDIT_COST = 2 };

static int substitution_cost(char a, char b) {
    if (a == b)
        return 0;
    return (a ^ b) == 'a' - 'A' ? SLIP_COST : EDIT_COST;
}

static int edit_distance(const char *a, const char *b) {
    int a_length = (int)strnlen(a, COMPARED_BYTES);
    int b_length = (int)strnlen(b, COMPARED_BYTES);
    int cost[COMPARED_BYTES + 1][COMPARED_BYTES + 1];
    for (int j = 0; j <= b_length; j++)
        cost[0][j] = j * EDIT_COST;
    for (int i = 1; i <= a_length; i++) {
        cost[i][0] = i * EDIT_COST;
        for (int j = 1; j <= b_length; j++) {
            int64_t best = min_i64(min_i64(cost[i - 1][j], cost[i][j - 1]) + EDIT_COST,
                                   cost[i - 1][j - 1] + substitution_cost(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_i64(best, cost[i - 2][j - 2] + SLIP_COST);
            cost[i][j] = (int)best;
        }
    }
    return cost[a_length][b_length];
}

void nearest_offer(nearest_name *search, const char *candidate) {
    int distance = edit_distance(search->wanted, candidate);
    if ((!search->best || distance < search->distance) && strcmp(candidate, search->wanted) != 0) {
        search->best = candidate;
        search->distance = distance;
    }
}

const char *nearest_advice(arena *memory, const nearest_name *search) {
    if (!search->best)
        return "";
    if (search->distance <= (int)strnlen(search->wanted, COMPARED_BYTES) * EDIT_COST / 2)
        return arena_format(memory, "; did you mean '%s'?", search->best);
    return arena_format(memory, "; the nearest is '%s'", search->best);
}

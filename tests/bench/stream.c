/* The streaming rate of plain C: bench_stream ITEMS READS:WRITES...
 * For each mix of float arrays it prints bytes a second, with ordinary stores and with non-temporal ones. */
#include "tests/bench/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#ifdef __AVX512F__
#define STORE_PAST_CACHE _mm512_stream_ps
enum { LANES = 16 };
#elif defined __AVX__
#define STORE_PAST_CACHE _mm256_stream_ps
enum { LANES = 8 };
#else
#define STORE_PAST_CACHE(address, value) (*(vector *)(address) = (value))
enum { LANES = 4 };
#endif

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

enum { MOST_ARRAYS = 7, ACCUMULATORS = 4 };

typedef struct stream {
    vector *arrays[MOST_ARRAYS]; /* those read, then those written */
    int64_t vector_count;
    bool is_non_temporal;
    float total; /* keeps the loads alive */
} stream;

/* Inlined, so that each mix gets a loop of its own. */
__attribute__((always_inline)) static inline void move(stream *shared, int reads, int writes) {
    const stream own = *shared;
    vector totals[ACCUMULATORS] = {0};
#pragma omp for schedule(static) nowait
    for (int64_t block = 0; block < own.vector_count; block += ACCUMULATORS) {
        for (int k = 0; k < ACCUMULATORS; k++) {
            vector value = own.arrays[0][block + k];
            for (int read = 1; read < reads; read++)
                value += own.arrays[read][block + k];
            for (int write = reads; write < reads + writes; write++)
                if (own.is_non_temporal)
                    STORE_PAST_CACHE((float *)&own.arrays[write][block + k], value);
                else
                    own.arrays[write][block + k] = value;
            totals[k] += value;
        }
    }
    for (int i = 0; i < ACCUMULATORS * LANES; i++) {
#pragma omp atomic
        shared->total += totals[i / LANES][i % LANES];
    }
}

#define MIXES(X) X(1, 0) X(1, 1) X(3, 1) X(4, 3)

#define DEFINE_MOVE(reads, writes) \
    static void move_##reads##_##writes(void *context) { \
        _Pragma("omp parallel num_threads(serrate_threads_get())") move(context, reads, writes); \
    }
MIXES(DEFINE_MOVE)

static const struct mix {
    const char *name;
    int array_count;
    void (*move)(void *context);
} mixes[] = {
#define LIST_MOVE(reads, writes) {#reads ":" #writes, (reads) + (writes), move_##reads##_##writes},
    MIXES(LIST_MOVE){0},
};

static void report(stream *state, const char *name) {
    const struct mix *mix = mixes;
    while (mix->name && strcmp(mix->name, name) != 0)
        mix++;
    if (!mix->name)
        bench_fail("no loop has that mix of reads and writes");
    double bytes = (double)state->vector_count * sizeof(vector) * mix->array_count;
    printf("%s", name);
    for (int kind = 0; kind < 2; kind++) {
        state->is_non_temporal = kind;
        printf(" %.4g", bytes / bench_seconds(mix->move, state, 1));
    }
    printf("\n");
}

int main(int argc, char **argv) {
    int64_t count = argc > 2 ? strtoll(argv[1], NULL, 10) : 0;
    if (count < 1024)
        bench_fail("usage: bench_stream ITEMS READS:WRITES..., with 1024 items or more");
    stream state = {.vector_count = count / LANES / ACCUMULATORS * ACCUMULATORS};
    for (int i = 0; i < MOST_ARRAYS; i++)
        state.arrays[i] = (vector *)bench_values(bench_floats(1, &count, NULL, count));
    for (int i = 2; i < argc; i++)
        report(&state, argv[i]);
    return EXIT_SUCCESS;
}

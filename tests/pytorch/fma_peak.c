/* Usage: fma_peak THREADS. Prints the most float32 operations a second that this machine's vector units give. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

enum { SUMS = 12, TURNS = 1 << 22, TRIES = 20 }; /* Enough sums to cover the latency of every unit. */

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float unknown = 0.5F;

static void multiply_and_add(void) {
    vector sums[SUMS], x = (vector){0} + unknown;
    for (int i = 0; i < SUMS; i++) sums[i] = x + (float)i;
    for (int turn = 0; turn < TURNS; turn++) {
#pragma GCC unroll 12
        for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * x + x;
    }
    for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
    volatile vector kept = sums[0];
    (void)kept;
}

int main(int argc, char **argv) {
    int threads = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (threads < 1) return 2;
    double best = 0;
    for (int i = 0; i < TRIES; i++) {
        double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        multiply_and_add();
        double rate = 2.0 * LANES * SUMS * TURNS * threads / (omp_get_wtime() - start);
        if (rate > best) best = rate;
    }
    printf("%.0f\n", best);
    return 0;
}

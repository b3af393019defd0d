/* Loops that Python is too slow for. machine.py builds this as a library, for the CPU at hand. */
#include <stdint.h>

#ifdef __AVX512F__
enum { N_LANES = 8 };
#else
enum { N_LANES = 4 };
#endif
/* Enough sums in flight to hide the latency of an addition. */
enum { N_SUMS = 12, N_STREAMS = 4 };

typedef double vector __attribute__((vector_size(N_LANES * sizeof(double)), aligned(8)));

static double add_lanes(const vector *sums, int count)
{
    double total = 0;
    for (int i = 0; i < count * N_LANES; i++)
        total += sums[i / N_LANES][i % N_LANES];
    return total;
}

/* Adds up count numbers, a multiple of 32, from that many places at once: 1 or N_STREAMS. */
double leap_probe_read(const double *numbers, int64_t count, int64_t n_streams)
{
    vector sums[N_STREAMS] = {{0}};
    const int64_t apart = n_streams > 1 ? count / N_STREAMS : N_LANES;
    const int64_t step = n_streams > 1 ? N_LANES : N_LANES * N_STREAMS;
    for (int64_t i = 0; i < count / n_streams; i += step)
#pragma GCC unroll 4
        for (int s = 0; s < N_STREAMS; s++)
            sums[s] += *(const vector *)(numbers + s * apart + i);
    return add_lanes(sums, N_STREAMS);
}

/* Returns how many floating-point operations it did. */
int64_t leap_probe_fma(int64_t n_rounds, double factor, double *result)
{
    vector sums[N_SUMS];
    for (int s = 0; s < N_SUMS; s++)
        sums[s] = (vector){0} + (double)s;
    for (int64_t i = 0; i < n_rounds; i++)
#pragma GCC unroll 12
        for (int s = 0; s < N_SUMS; s++)
            sums[s] = sums[s] * factor + factor;
    *result = add_lanes(sums, N_SUMS);
    return n_rounds * N_SUMS * N_LANES * 2;
}

typedef int gradient_function(void *model, const double *point, double *lp, double *gradient);

/* Takes stanli's gradient at each point, n_passes times over. */
void leap_probe_gradients(gradient_function *function, void *model, const double *points,
                          int64_t n_points, int64_t n_parameters, double *gradient,
                          int64_t n_passes)
{
    double lp = 0;
    for (int64_t i = 0; i < n_passes * n_points; i++)
        function(model, points + i % n_points * n_parameters, &lp, gradient);
}

/* The notation is that of Vehtari et al. (2021), arXiv:1903.08008. */
#include "analysis/diagnostics/ess.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/moments.h"

/* Chains that mix need a few lags, which are cheapest one at a time. Past this many, a Fourier
 * transform gives them all. */
enum { DIRECT_LAGS = 128 };

typedef struct {
    double re, im;
} phasor;

/* Of one scalar, over some of its sequences. */
typedef struct {
    leap_moments means;
    double low, high;  /* its extremes, or else values that are far enough apart to differ */
    double products[]; /* the centred values' at each lag, if ranks divide the sequences */
} sequence_sums;

struct leap_ess {
    leap_division division;
    size_t n_sequences, length; /* the first on this rank */
    size_t n_padded;            /* a power of two, at least twice length */
    phasor *roots;              /* [n_padded / 2] */
    phasor *signal;             /* [n_padded] */
    double *power;              /* [n_padded] */
    char *sums, *spare;         /* [capacity] of sequence_sums */

    /* Of the scalar in hand. */
    const double *centred;
    bool is_transformed; /* signal holds the lagged products */
    const sequence_sums *whole;
    double within, pooled; /* W and var+ */
};

leap_ess *leap_ess_create(const leap_division *division, size_t length, size_t capacity)
{
    leap_ess *ess = calloc(1, sizeof *ess);
    if (!ess)
        return NULL;
    *ess = (leap_ess){*division, 2 * (size_t)division->own.count, length, .n_padded = 4};
    while (ess->n_padded < 2 * length)
        ess->n_padded *= 2;
    ess->roots = calloc(ess->n_padded / 2, sizeof *ess->roots);
    ess->signal = calloc(ess->n_padded, sizeof *ess->signal);
    ess->power = calloc(ess->n_padded, sizeof *ess->power);
    const size_t n_bytes = sizeof(sequence_sums) + (division->comm ? length : 0) * sizeof(double);
    ess->sums = calloc(capacity, n_bytes);
    ess->spare = calloc(capacity, n_bytes);
    if (!ess->roots || !ess->signal || !ess->power || !ess->sums || !ess->spare) {
        leap_ess_destroy(ess);
        return NULL;
    }
    for (size_t k = 0; k < ess->n_padded / 2; k++) {
        double angle = -2 * M_PI * (double)k / (double)ess->n_padded;
        ess->roots[k] = (phasor){cos(angle), sin(angle)};
    }
    return ess;
}

void leap_ess_destroy(leap_ess *ess)
{
    if (!ess)
        return;
    free(ess->roots);
    free(ess->signal);
    free(ess->power);
    free(ess->sums);
    free(ess->spare);
    free(ess);
}

/* The discrete Fourier transform of signal, in place, by radix 2. */
static void transform(const leap_ess *ess)
{
    phasor *x = ess->signal;
    size_t n = ess->n_padded;
    for (size_t i = 1, reversed = 0; i < n; i++) {
        size_t bit = n / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed ^= bit;
        if (i < reversed) {
            phasor kept = x[i];
            x[i] = x[reversed];
            x[reversed] = kept;
        }
    }
    for (size_t half = 1, stride = n / 2; half < n; half *= 2, stride /= 2) {
        for (size_t start = 0; start < n; start += 2 * half) {
            for (size_t k = 0; k < half; k++) {
                phasor w = ess->roots[k * stride], a = x[start + k], b = x[start + k + half];
                phasor turned = {w.re * b.re - w.im * b.im, w.re * b.im + w.im * b.re};
                x[start + k] = (phasor){a.re + turned.re, a.im + turned.im};
                x[start + k + half] = (phasor){a.re - turned.re, a.im - turned.im};
            }
        }
    }
}

/* The transform of the summed power spectra is n_padded times the summed lagged products. Two
 * sequences share a transform, as real and imaginary parts: their cross terms are imaginary. */
static void transform_all_lags(leap_ess *ess)
{
    size_t n = ess->length;
    memset(ess->power, 0, ess->n_padded * sizeof *ess->power);
    for (size_t s = 0; s < ess->n_sequences; s += 2) {
        const double *x = ess->centred + s * n;
        memset(ess->signal, 0, ess->n_padded * sizeof *ess->signal);
        for (size_t i = 0; i < n; i++)
            ess->signal[i] = (phasor){x[i], s + 1 < ess->n_sequences ? x[n + i] : 0};
        transform(ess);
        for (size_t k = 0; k < ess->n_padded; k++) {
            phasor z = ess->signal[k];
            ess->power[k] += z.re * z.re + z.im * z.im;
        }
    }
    for (size_t k = 0; k < ess->n_padded; k++)
        ess->signal[k] = (phasor){ess->power[k] / (double)ess->n_padded, 0};
    transform(ess);
    ess->is_transformed = true;
}

/* Four sums, which the processor advances at once. */
static double dot(const double *a, const double *b, size_t n)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    }
    for (; i < n; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Over this rank's sequences. */
static double sum_products(leap_ess *ess, size_t lag)
{
    size_t n = ess->length;
    if (lag >= DIRECT_LAGS && !ess->is_transformed)
        transform_all_lags(ess);
    double sum = ess->is_transformed ? ess->signal[lag].re : 0;
    for (size_t s = 0; !ess->is_transformed && s < ess->n_sequences; s++)
        sum += dot(ess->centred + s * n, ess->centred + s * n + lag, n - lag);
    return sum;
}

/* The sequences' mean autocovariance, each with divisor length. */
static double autocovariance(leap_ess *ess, size_t lag)
{
    const double sum = ess->division.comm ? ess->whole->products[lag] : sum_products(ess, lag);
    return sum / ((double)ess->length * ess->whole->means.count);
}

static double autocorrelation(leap_ess *ess, size_t lag)
{
    return 1 - (ess->within - autocovariance(ess, lag)) / ess->pooled;
}

/* Subtracts the mean and returns it. Counting from the first value leaves exact zeros where all
 * are equal. */
static double centre(double *values, size_t count)
{
    double first = values[0], sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] - first;
    double mean = first + sum / (double)count;
    for (size_t i = 0; i < count; i++)
        values[i] -= mean;
    return mean;
}

/* Sums autocorrelations in pairs while those stay positive, capping each by the one before. The
 * even lag of the pair that ends the sum is added once, which helps antithetic chains. */
static double autocorrelation_time(leap_ess *ess)
{
    double even = 1, pair = 1 + autocorrelation(ess, 1), cap = INFINITY, sum = 0;
    if (isnan(pair))
        return NAN;
    for (size_t lag = 2; lag + 2 < ess->length && pair > 0; lag += 2) {
        cap = fmin(cap, pair);
        sum += cap;
        even = autocorrelation(ess, lag);
        pair = even + autocorrelation(ess, lag + 1);
    }
    return -1 + 2 * sum + (even > 0 || pair >= 0 ? even : 0);
}

/* To ArviZ's absolute tolerance. */
static bool is_constant(const sequence_sums *sums)
{
    return sums->high - sums->low < 1e-15 && !isnan(sums->means.mean);
}

/* Takes a scalar in hand, and centres its values. */
static void survey(leap_ess *ess, double *values, size_t n_lags, sequence_sums *sums)
{
    *sums = (sequence_sums){.low = values[0], .high = values[0]};
    for (size_t i = 0; i < ess->n_sequences * ess->length && is_constant(sums); i++) {
        sums->low = fmin(sums->low, values[i]);
        sums->high = fmax(sums->high, values[i]);
    }
    for (size_t s = 0; s < ess->n_sequences; s++)
        leap_moments_add(&sums->means, centre(values + s * ess->length, ess->length), 1);
    ess->centred = values;
    ess->is_transformed = false;
    for (size_t lag = n_lags; lag-- > 0;)
        sums->products[lag] = sum_products(ess, lag);
}

static void combine_sums(void *item, const void *next, size_t n_bytes)
{
    sequence_sums *sums = item;
    const sequence_sums *other = next;
    leap_moments_merge(&sums->means, &other->means);
    sums->low = fmin(sums->low, other->low);
    sums->high = fmax(sums->high, other->high);
    for (size_t lag = 0; lag < (n_bytes - sizeof *sums) / sizeof(double); lag++)
        sums->products[lag] += other->products[lag];
}

static leap_mixing conclude(leap_ess *ess, const sequence_sums *whole, bool needs_ess)
{
    ess->whole = whole;
    const double n = (double)ess->length, count = whole->means.count * n;
    const double variance = autocovariance(ess, 0);
    ess->within = variance * n / (n - 1);
    ess->pooled = variance + leap_moments_variance(&whole->means);
    leap_mixing result = {needs_ess ? count : NAN, sqrt(ess->pooled / ess->within)};
    if (needs_ess && !is_constant(whole)) {
        double time = autocorrelation_time(ess), shortest = 1 / log10(count);
        result.ess /= time < shortest ? shortest : time;
    }
    return result;
}

/* One process computes just the lags that turn out to be needed. Several send them all at once. */
void leap_ess_measure(leap_ess *ess, double *values, size_t count, bool needs_ess,
                      leap_mixing *results)
{
    const bool is_divided = ess->division.comm != NULL;
    const size_t n_lags = !is_divided ? 0 : needs_ess ? ess->length : 1;
    const size_t n_bytes = sizeof(sequence_sums) + n_lags * sizeof(double);
    for (size_t i = 0; i < count; i++) {
        sequence_sums *sums = (sequence_sums *)(ess->sums + i * n_bytes);
        survey(ess, values + i * ess->n_sequences * ess->length, n_lags, sums);
        if (!is_divided)
            results[i] = conclude(ess, sums, needs_ess);
    }
    leap_division_combine(&ess->division, (leap_items){ess->sums, ess->spare, count, n_bytes},
                          combine_sums);
    for (size_t i = 0; is_divided && i < count; i++)
        results[i] = conclude(ess, (sequence_sums *)(ess->sums + i * n_bytes), needs_ess);
}

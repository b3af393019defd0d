#include "optimize/hessian.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "kernels/math/fixed_math.h"

/* In standard deviations: the step of a difference, and the reach of the check on its result. */
static const double difference_step = 1e-3, probe_step = 0.03;
/* A pivot is doubtful if it is so small a part of its diagonal element, or so small itself. */
static const double min_part = 1e-5, min_pivot = 1e-8;
enum { MAX_ATTEMPTS = 4, SPANNING_ATTEMPTS = 24 };

typedef struct {
    leap_job *job;
    const leap_mode *mode;
    leap_hessian *result;
    int64_t n;
    double *offsets, *changes; /* [the group's chains][n] */
    double *diagonal;          /* [n], of minus the Hessian */
    double *ratios;            /* [n], of the curvature that a probe found to the expected */
} measurement;

/* Collective over the group. Each chain's change is half of the gradient at mode - offset less that
 * at mode + offset, which is minus the Hessian times its offset; or NaN. */
static leap_status take_differences(const measurement *m, leap_error *err)
{
    leap_job *job = m->job;
    const int64_t n = m->n, n_values = job->grid.chains.count * n;
    memset(m->changes, 0, (size_t)n_values * sizeof(double));
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int64_t i = 0; i < n_values; i++)
            job->positions[i] = m->mode->position[i % n] + sign * m->offsets[i];
        const leap_status st =
            leap_engine_evaluate(job->engine, job->positions, job->results, 1, err);
        if (st != LEAP_OK)
            return st;
        for (int64_t i = 0; i < n_values; i++) {
            const double *result = job->results + i / n * (n + 1);
            m->changes[i] -= isfinite(result[0]) ? 0.5 * sign * result[1 + i % n] : NAN;
        }
        m->result->n_gradients += job->grid.chains.count;
    }
    return LEAP_OK;
}

/* A step that the position can take exactly, however flat or sharp the density is. */
static double choose_step(double position, double variance)
{
    const double most = difference_step * (1.0 + fabs(position));
    const double wanted = variance > 0.0 ? fmin(difference_step * sqrt(variance), most) : most;
    return (position + fmax(wanted, 1e-13 * fabs(position))) - position;
}

/* Collective over the group. Fills count rows, from first, and repeats them if their own diagonal
 * shows that a step was far from the right length. */
static leap_status measure_rows(const measurement *m, int64_t first, int64_t count, leap_error *err)
{
    const int64_t n = m->n;
    const double *position = m->mode->position;
    memset(m->offsets, 0, (size_t)(m->job->grid.chains.count * n) * sizeof(double));
    for (int64_t c = 0, k = first; c < count; c++, k++)
        m->offsets[c * n + k] = choose_step(position[k], m->mode->variances[k]);
    leap_status st = LEAP_OK;
    bool is_settled = false;
    for (int attempt = 0; st == LEAP_OK && !is_settled && attempt < MAX_ATTEMPTS; attempt++) {
        st = take_differences(m, err);
        is_settled = true;
        for (int64_t c = 0, k = first; c < count; c++, k++) {
            double *row = m->result->factor + k * n, *step = &m->offsets[c * n + k];
            for (int64_t i = 0; i < n; i++)
                row[i] = m->changes[c * n + i] / *step;
            const double better =
                choose_step(position[k], isfinite(row[k]) ? 1.0 / row[k] : *step * *step);
            if (better < *step / 4.0 || better > *step * 30.0) {
                *step = better;
                is_settled = false;
            }
        }
    }
    return st;
}

/* Returns the first row without a positive pivot, which it leaves on the diagonal, or else n. */
static int64_t factorise(const measurement *m)
{
    const int64_t n = m->n;
    double *a = m->result->factor;
    for (int64_t i = 0; i < n; i++) {
        m->diagonal[i] = a[i * n + i];
        for (int64_t j = 0; j <= i; j++) {
            double rest = 0.5 * (a[i * n + j] + a[j * n + i]);
            for (int64_t k = 0; k < j; k++)
                rest -= a[i * n + k] * a[j * n + k];
            a[i * n + j] = j < i ? rest / a[j * n + j] : rest;
        }
        if (!(a[i * n + i] > 0.0))
            return i;
        a[i * n + i] = sqrt(a[i * n + i]);
    }
    return n;
}

/* Back-substitutes in place, with the first n_rows of the factor. */
static void solve(const leap_hessian *hessian, int64_t n_rows, double *vector)
{
    for (int64_t i = n_rows - 1; i >= 0; i--) {
        const double *row = hessian->factor + i * hessian->n;
        const double value = vector[i] /= row[i];
        for (int64_t j = 0; j < i; j++)
            vector[j] -= row[j] * value;
    }
}

void leap_hessian_colour(const leap_hessian *hessian, double *vector)
{
    solve(hessian, hessian->n, vector);
}

/* Collective over the group. Rounding can give a flat direction a positive pivot, and a kink gives
 * any that the step asks for, so each pivot's direction is measured again, with a longer step. */
static leap_status probe_rows(const measurement *m, int64_t first, int64_t count, leap_error *err)
{
    const int64_t n = m->n;
    memset(m->offsets, 0, (size_t)(m->job->grid.chains.count * n) * sizeof(double));
    for (int64_t c = 0; c < count; c++) {
        m->offsets[c * n + first + c] = probe_step;
        solve(m->result, first + c + 1, m->offsets + c * n);
    }
    const leap_status st = take_differences(m, err);
    for (int64_t i = 0; i < count * n; i++)
        m->ratios[first + i / n] += m->offsets[i] * m->changes[i] / (probe_step * probe_step);
    return st;
}

/* Collective over the group. A normal's offset times its change is 1 at a standard deviation. That
 * product grows as the offset for a kink, and as its fourth power for a flat top, and the cube root
 * converges for both. */
static leap_status span_rows(const measurement *m, int64_t first, int64_t count, leap_error *err)
{
    const int64_t n = m->n;
    memset(m->offsets, 0, (size_t)(m->job->grid.chains.count * n) * sizeof(double));
    for (int64_t c = 0, k = first; c < count; c++, k++)
        m->offsets[c * n + k] = choose_step(m->mode->position[k], 0.0);
    leap_status st = LEAP_OK;
    for (int attempt = 0; st == LEAP_OK && attempt < SPANNING_ATTEMPTS; attempt++) {
        st = take_differences(m, err);
        for (int64_t c = 0, k = first; c < count; c++, k++) {
            double *offset = &m->offsets[c * n + k];
            const double product = *offset * m->changes[c * n + k];
            *offset *= !isfinite(product)
                           ? 0.5
                           : leap_fixed_exp(-leap_fixed_log(fmin(fmax(product, 0.125), 1e3)) / 3.0);
            m->result->factor[k * n + k] = 1.0 / *offset;
        }
    }
    return st;
}

typedef leap_status row_work(const measurement *m, int64_t first, int64_t count, leap_error *err);

/* Collective, and agreed. */
static leap_status divide_rows(const measurement *m, row_work *work, leap_error *err)
{
    const leap_grid *grid = &m->job->grid;
    leap_status st = LEAP_OK;
    for (int64_t first = grid->chains.first;
         st == LEAP_OK && grid->chains.count > 0 && first < m->n; first += m->job->n_chains)
        st = work(m, first, leap_min(m->n - first, grid->chains.count), err);
    return leap_comm_agree(grid->world, st, err);
}

/* Collective over the first group. Names parameter k, and the one that moves most with it. */
static void describe_flaw(const measurement *m, int64_t k)
{
    double *direction = m->offsets;
    for (int64_t j = 0; j < k; j++)
        direction[j] = m->result->factor[k * m->n + j];
    solve(m->result, k, direction);
    int64_t partner = -1;
    double most = 0.01 * fabs(m->diagonal[k]);
    for (int64_t j = 0; j < k; j++) {
        const double share = direction[j] * direction[j] * m->diagonal[j];
        partner = share > most ? j : partner;
        most = fmax(most, share);
    }
    leap_error *flaw = &m->result->flaw;
    leap_error_set(flaw, "%s", leap_parameter_name_find(m->job, k).text);
    if (partner >= 0)
        leap_error_set(flaw, "%s together with %s", leap_parameter_name_find(m->job, partner).text,
                       flaw->message);
    if (m->result->shape == LEAP_HESSIAN_FLAT)
        leap_error_set(flaw,
                       "the log density is flat along %s, so there is no single mode: the "
                       "data do not determine it, or its best value is at a bound or at infinity",
                       flaw->message);
    else if (m->result->shape == LEAP_HESSIAN_SADDLE)
        leap_error_set(flaw,
                       "the Hessian is not negative definite: the log density curves upward "
                       "along %s, so the point is no mode; try another --init",
                       flaw->message);
    else
        leap_error_set(flaw,
                       "the log density has a kink or an edge at its mode, along %s, so it "
                       "has no Hessian there",
                       flaw->message);
}

static leap_hessian_shape classify(const measurement *m, int64_t k, double pivot)
{
    const double doubt = fmax(min_part * fabs(m->diagonal[k]), min_pivot);
    if (fabs(pivot) <= doubt)
        return LEAP_HESSIAN_FLAT;
    return pivot < 0.0 ? LEAP_HESSIAN_SADDLE : LEAP_HESSIAN_KINK;
}

/* Collective, and agreed. */
static leap_status measure(const measurement *m, leap_error *err)
{
    const leap_grid *grid = &m->job->grid;
    const int64_t n = m->n;
    leap_hessian *result = m->result;
    leap_status st = divide_rows(m, measure_rows, err);
    if (st != LEAP_OK)
        return st;
    leap_comm_sum(grid->peers, result->factor, (size_t)(n * n));
    int64_t k = factorise(m);
    if (k < n) {
        result->shape = classify(m, k, result->factor[k * n + k]);
    } else {
        st = divide_rows(m, probe_rows, err);
        leap_comm_sum(grid->peers, m->ratios, (size_t)n);
        for (k = 0; k < n && m->ratios[k] > 0.5 && m->ratios[k] < 2.0;)
            k++;
        if (k < n)
            result->shape = classify(m, k, result->factor[k * n + k] * result->factor[k * n + k]);
    }
    leap_comm_sum_int64(grid->peers, &result->n_gradients, 1);
    if (st == LEAP_OK && k < n && grid->group_index == 0)
        describe_flaw(m, k);
    return st;
}

/* Collective, and agreed. */
static leap_status span_axes(const measurement *m, leap_error *err)
{
    const leap_grid *grid = &m->job->grid;
    memset(m->result->factor, 0, (size_t)(m->n * m->n) * sizeof(double));
    if (grid->group_index > 0)
        m->result->n_gradients = 0;
    const leap_status st = divide_rows(m, span_rows, err);
    leap_comm_sum(grid->peers, m->result->factor, (size_t)(m->n * m->n));
    leap_comm_sum_int64(grid->peers, &m->result->n_gradients, 1);
    return st;
}

/* Collective, and agreed. */
static leap_status run(leap_status (*work)(const measurement *, leap_error *), leap_job *job,
                       const leap_mode *mode, leap_hessian *hessian, leap_error *err)
{
    const int64_t n = hessian->n, n_own = job->grid.chains.count * n;
    double *room = calloc((size_t)(2 * n_own + 2 * n), sizeof(double));
    leap_status st = hessian->factor && room ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK && hessian->factor && room)
        st = work(&(measurement){job, mode, hessian, n, room, room + n_own, room + 2 * n_own,
                                 room + 2 * n_own + n},
                  err);
    free(room);
    return st;
}

leap_status leap_hessian_measure(leap_job *job, const leap_mode *mode, leap_hessian *hessian,
                                 leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    *hessian = (leap_hessian){.n = n, .factor = calloc((size_t)(n * n), sizeof(double))};
    return run(measure, job, mode, hessian, err);
}

leap_status leap_hessian_span_axes(leap_job *job, const leap_mode *mode, leap_hessian *hessian,
                                   leap_error *err)
{
    return run(span_axes, job, mode, hessian, err);
}

void leap_hessian_free(leap_hessian *hessian)
{
    free(hessian->factor);
}

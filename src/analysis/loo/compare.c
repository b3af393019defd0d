#include "analysis/loo/compare.h"

#include <math.h>
#include <string.h>

enum { MOST = LEAP_LOO_MAX_FITS, MAX_ITERATIONS = 200 };

static void sort_fits(leap_loo_fit *fits, int n_fits)
{
    for (int i = 1; i < n_fits; i++) {
        for (int j = i; j > 0 && fits[j].elpd > fits[j - 1].elpd; j--) {
            const leap_loo_fit better = fits[j];
            fits[j] = fits[j - 1];
            fits[j - 1] = better;
        }
    }
}

static void measure_distance(leap_comm *comm, const leap_loo_fit *best, leap_loo_fit *fit)
{
    fit->elpd_diff = best->elpd - fit->elpd;
    const double mean = fit->elpd_diff / (double)leap_shape_count(&fit->shape);
    double squares = 0;
    for (int64_t i = 0; i < fit->n_elpds; i++)
        squares += pow(best->elpds[i] - fit->elpds[i] - mean, 2);
    leap_comm_sum(comm, &squares, 1);
    fit->se_diff = sqrt(squares);
}

/* Collective. Of the mean log density of the weighted fits: row k of system[n][n + 1] becomes the
 * lower part of the negated Hessian's, and last the gradient. */
static void differentiate(leap_comm *comm, const leap_loo_fit *fits, int n, double *system)
{
    const size_t size = (size_t)n * (size_t)(n + 1);
    memset(system, 0, size * sizeof *system);
    for (int64_t i = 0; i < fits->n_elpds; i++) {
        double highest = -INFINITY, mixture = 0, ratios[MOST];
        for (int k = 0; k < n; k++)
            highest = fmax(highest, fits[k].elpds[i]);
        for (int k = 0; k < n; k++) {
            ratios[k] = exp(fits[k].elpds[i] - highest);
            mixture += fits[k].weight * ratios[k];
        }
        for (int k = 0; k < n; k++) {
            ratios[k] /= mixture;
            system[k * (n + 1) + n] += ratios[k];
            for (int j = 0; j <= k; j++)
                system[k * (n + 1) + j] += ratios[k] * ratios[j];
        }
    }
    leap_comm_sum(comm, system, size);
    for (size_t i = 0; i < size; i++)
        system[i] /= (double)leap_shape_count(&fits->shape);
}

/* Solves a positive definite system, laid out as above, by Cholesky's method, which overwrites it.
 */
static void solve(double *system, int n, double *x)
{
    double(*a)[n + 1] = (double(*)[n + 1]) system;
    for (int k = 0; k < n; k++) {
        x[k] = a[k][n];
        for (int j = 0; j <= k; j++) {
            for (int i = 0; i < j; i++)
                a[k][j] -= a[k][i] * a[j][i];
            a[k][j] = j < k ? a[k][j] / a[j][j] : sqrt(a[k][k]);
            x[k] = j < k ? x[k] - a[k][j] * x[j] : x[k] / a[k][k];
        }
    }
    for (int k = n; k-- > 0;) {
        for (int j = k + 1; j < n; j++)
            x[k] -= a[j][k] * x[j];
        x[k] /= a[k][k];
    }
}

/* Collective. Positive weights that maximise the mean log density less their sum add up to 1. This
 * takes a primal-dual Newton step toward those with weight x slack = barrier, where a slack is what
 * the gradient lacks of 1. Returns the greatest change of a weight, relative to it. */
static double take_step(leap_comm *comm, leap_loo_fit *fits, int n, double *slacks, double barrier)
{
    double system[MOST * (MOST + 1)], steps[MOST], slack_steps[MOST], length = 1, change = 0;
    differentiate(comm, fits, n, system);
    for (int k = 0; k < n; k++) {
        system[k * (n + 1) + k] += slacks[k] / fits[k].weight;
        system[k * (n + 1) + n] += barrier / fits[k].weight - 1;
    }
    solve(system, n, steps);
    for (int k = 0; k < n; k++) {
        slack_steps[k] = (barrier - slacks[k] * steps[k]) / fits[k].weight - slacks[k];
        const double fall = -fmin(steps[k] / fits[k].weight, slack_steps[k] / slacks[k]);
        length = fall * length > 0.9 ? 0.9 / fall : length;
        change = fmax(change, fabs(steps[k]) / fits[k].weight);
    }
    for (int k = 0; k < n; k++) {
        fits[k].weight += length * steps[k];
        slacks[k] += length * slack_steps[k];
    }
    return change;
}

static void stack(leap_comm *comm, leap_loo_fit *fits, int n)
{
    double slacks[MOST], barrier = 0.1 / n, total = 0;
    for (int k = 0; k < n; k++) {
        fits[k].weight = 1.0 / n;
        slacks[k] = 0.1;
    }
    for (int i = 0; i < MAX_ITERATIONS && barrier > 1e-14; i++) {
        double change = take_step(comm, fits, n, slacks, barrier);
        leap_comm_broadcast(comm, &change, sizeof change,
                            0); /* so that all the ranks stop together */
        barrier /= change < 0.3 ? 5 : 1;
    }
    for (int k = 0; k < n; k++)
        total += fits[k].weight;
    for (int k = 0; k < n; k++)
        fits[k].weight /= total;
}

void leap_loo_compare(leap_comm *comm, leap_loo_fit *fits, int n_fits)
{
    sort_fits(fits, n_fits);
    fits->weight = 1;
    for (int i = 1; i < n_fits; i++)
        measure_distance(comm, fits, &fits[i]);
    if (n_fits > 1)
        stack(comm, fits, n_fits);
}

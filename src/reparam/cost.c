/* The product of a coordinate's and its gradient's standard deviations is 1 if it is normal and
 * independent of the others, and otherwise more. A trajectory's length grows with the greatest such
 * product, and its steps shrink with their mean. */
#include "reparam/cost.h"

#include <math.h>

#include "kernels/sampler/history.h"
#include "linalg/blas.h"
#include "linalg/moments.h"
#include "reparam/convert.h"

/* With this many records for each parameter, the metric can undo any correlation, unless some
 * are local. */
enum { RECORDS_FOR_DENSE = 3, LAPACK_LINE = 64 };
/* The most by which a transform counts as widening a ridge. */
static const double most_credited = 2.0;
/* A transform that leaves the posterior this far from normal has missed something. It is then worse
 * than it looks, since the records lack the places that it keeps the chains from. */
static const double failed_abnormality = 0.5, distrust = 1.5, usual_cost = 1.0;

typedef struct {
    int64_t n, n_records;
    double *variances; /* of the positions, and then of the gradients, within the chains */
    leap_matrix
        deviations; /* [2 n][n_records] from the chains' means, if there are few parameters */
    /* The trapezoid rule gives a normal's rise between two records exactly. This is its mean
     * squared error, over the mean square that the rise itself has under a normal. */
    double abnormality;
} appearance;

/* The trapezoid rule's rise between two records, over some of the parameters. */
static double find_rise(const double *before, const double *after, int64_t n, int64_t first,
                        int64_t end)
{
    double rise = 0.0;
    for (int64_t i = 1 + first; i <= end; i++)
        rise += 0.5 * (after[i] - before[i]) * (after[n + i] + before[n + i]);
    return rise;
}

/* `records` has room for two, and `moments` for the means and variances of one. */
static void add_run(leap_prober *p, appearance *a, const leap_record_run *run,
                    leap_stored_transform transform, double *records, double *moments)
{
    const int64_t n = a->n;
    leap_team_fill(moments, 0.0, 4 * n);
    for (int64_t k = 0; k < run->count; k++) {
        double *record = records + k % 2 * (2 * n + 1);
        const double *before = records + (k + 1) % 2 * (2 * n + 1);
        leap_convert_record(run->chain, p->shards, transform, run->first + k, record);
        leap_moments_add(k, record + 1, 2 * n, moments, moments + 2 * n);
        const double error = record[0] - before[0] - find_rise(before, record, n, 0, p->n_shared) -
                             leap_prober_sum(p, true, find_rise(before, record, n, p->n_shared, n));
        a->abnormality += k > 0 ? error * error / (double)(p->n_all * a->n_records) : 0.0;
        if (a->deviations.words)
            leap_team_copy(&LEAP_AT(a->deviations, 0, a->deviations.cols++), record + 1, 2 * n);
    }
    for (int64_t i = 0; i < 2 * n; i++) {
        a->variances[i] += (double)run->count / (double)a->n_records * moments[2 * n + i];
        for (int64_t k = 1; a->deviations.words && k <= run->count; k++)
            LEAP_AT(a->deviations, i, a->deviations.cols - k) -= moments[i];
    }
}

typedef struct {
    double greatest, sum, count;
} products;

static void add_product(products *p, double square)
{
    p->greatest = fmax(p->greatest, sqrt(square));
    p->sum += sqrt(square);
    p->count++;
}

/* Among very many effects with few records, the greatest product would be only noise, and would
 * hide the hyperparameters'. So a local block has the root of its mean fourth power in that place.
 */
static void add_local_block(leap_prober *prober, const appearance *a,
                            const leap_effect_block *block, products *p)
{
    const double count = (double)block->family->n_all_groups;
    double sums[2] = {0};
    for (int64_t j = 0, i = block->start; j < block->count; j++, i += block->stride) {
        const double square = a->variances[i] * a->variances[a->n + i];
        sums[0] += sqrt(square);
        sums[1] += square * square;
    }
    leap_prober_total(prober, true, sums, LEAP_COUNT(sums));
    p->greatest = fmax(p->greatest, sqrt(sqrt(sums[1] / count)));
    p->sum += sums[0];
    p->count += count;
}

/* Those of the effects and their hyperparameters. The metric sees to the other parameters, unless
 * they are tied to local effects. */
static products multiply_coordinates(leap_prober *prober, const appearance *a,
                                     const leap_structure *s)
{
    products p = {0};
    const double *x = a->variances, *g = x + a->n;
    for (int h = 0; h < s->n_hypers; h++)
        add_product(&p, x[s->hypers[h].index] * g[s->hypers[h].index]);
    for (int k = 0; s->n_blocks > s->n_shared_blocks && k < s->n_globals; k++) {
        if (!leap_structure_is_hyperparameter(s, s->globals[k]))
            add_product(&p, x[s->globals[k]] * g[s->globals[k]]);
    }
    for (int b = 0; b < s->n_shared_blocks; b++) {
        const leap_effect_block *block = &s->blocks[b];
        for (int64_t j = 0, i = block->start; j < block->count; j++, i += block->stride)
            add_product(&p, x[i] * g[i]);
    }
    for (int b = s->n_shared_blocks; b < s->n_blocks; b++)
        add_local_block(prober, a, &s->blocks[b], &p);
    return p;
}

/* Those along the axes of the best dense metric. Their squares are the eigenvalues of the product
 * of the two covariances. */
static products multiply_axes(leap_prober *prober, const appearance *a)
{
    const int n = (int)a->n, m = a->deviations.cols;
    const int64_t n_words = a->n * (4 * n + m) + LAPACK_LINE * (a->n + 8);
    double *words = leap_prober_array(prober, n_words);
    leap_matrix_pool pool = {words, words + n_words};
    const leap_matrix x = leap_matrix_block(a->deviations, 0, 0, n, m),
                      g = leap_matrix_block(a->deviations, n, 0, n, m);
    const leap_matrix root = leap_blas_product(&pool, g, leap_matrix_transpose(g));
    products p = {0};
    if (!leap_are_finite(a->variances, 2 * a->n) || !leap_blas_cholesky(root))
        return p;
    const leap_matrix half = leap_blas_product(&pool, leap_matrix_transpose(root), x);
    const leap_matrix whole = leap_blas_product(&pool, half, leap_matrix_transpose(half));
    double *values = leap_matrix_new(&pool, n, 1).words;
    if (!leap_are_finite(whole.words, a->n * a->n))
        return p;
    leap_blas_eigen(&pool, whole, values);
    for (int i = 0; i < n; i++)
        add_product(&p, fabs(values[i]) / m / m);
    return p;
}

/* A ridge that runs through very many effects hardly shows in any of them. */
static double find_widening(const double *words)
{
    double widest = 1.0;
    for (int64_t k = 0; k < (int64_t)leap_transform_head_of(words)->n_directions; k++)
        widest = fmax(widest, 1.0 + *leap_transform_direction_at(words, k));
    return fmin(widest, most_credited);
}

double leap_cost_find(leap_prober *prober, const leap_structure *structure,
                      const leap_record_runs *records, leap_stored_transform transform,
                      double *scales)
{
    const int64_t n = prober->n;
    const leap_scratch *mark = prober->scratch;
    const bool is_dense =
        prober->n_all == prober->n_shared && RECORDS_FOR_DENSE * n <= records->n_records;
    appearance a = {n, records->n_records, .variances = leap_prober_array(prober, 2 * n)};
    if (is_dense)
        a.deviations =
            leap_matrix_over(leap_prober_array(prober, 2 * n * a.n_records), (int)(2 * n), 0);
    double *pair = leap_prober_array(prober, 8 * n + 2), *moments = pair + 4 * n + 2;
    for (int64_t r = 0; r < records->count; r++)
        add_run(prober, &a, &records->items[r], transform, pair, moments);
    const products p =
        is_dense ? multiply_axes(prober, &a) : multiply_coordinates(prober, &a, structure);
    double cost = log(p.greatest * p.sum / p.count);
    if (leap_transform_head_of(transform.words)->n_blocks > 0.0 && structure->n_hypers > 0 &&
        a.abnormality > failed_abnormality)
        cost += distrust * fmax(cost - usual_cost, 0.0);
    cost += log1p(a.abnormality) - (is_dense ? 0.0 : log(find_widening(transform.words)));
    leap_prober_share(prober, &cost, sizeof cost);
    for (int64_t i = 0; i < n; i++)
        scales[i] = sqrt(sqrt(a.variances[i] / a.variances[n + i]));
    leap_prober_release(prober, mark);
    return isfinite(cost) ? cost : INFINITY;
}

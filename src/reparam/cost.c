/* The product of a coordinate's and its gradient's standard deviations is 1 if it is normal and
 * independent of the others, and otherwise more. A trajectory's length grows with the greatest such
 * product, and its steps shrink with their mean. */
#include "reparam/cost.h"

#include <math.h>

#include "linalg/blas.h"

/* With this many records for each parameter, the metric can undo any correlation, unless some
 * are local. */
enum { RECORDS_FOR_DENSE = 3, LAPACK_LINE = 64 };
/* The most by which a transform counts as widening a ridge. */
static const double most_credited = 2.0;
/* A transform that leaves the posterior this far from normal has missed something. It is then worse
 * than it looks, since the records lack the places that it keeps the chains from. Among very many
 * local effects, a chain's last slight drift would look like that too. */
static const double failed_abnormality = 0.5, distrust = 1.5, usual_cost = 1.0;

bool leap_cost_needs_deviations(const leap_prober *prober, int64_t n_records)
{
    return prober->n_all == prober->n_shared && RECORDS_FOR_DENSE * prober->n <= n_records;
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
static void add_local_block(leap_prober *prober, const leap_appearance *a,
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
static products multiply_coordinates(leap_prober *prober, const leap_appearance *a,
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
static products multiply_axes(leap_prober *prober, const leap_appearance *a)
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
                      const leap_appearance *appearance, const double *words)
{
    const leap_scratch *mark = prober->scratch;
    const bool is_dense = appearance->deviations.words != NULL;
    const products p = is_dense ? multiply_axes(prober, appearance)
                                : multiply_coordinates(prober, appearance, structure);
    double cost = log(p.greatest * p.sum / p.count);
    if (leap_transform_head_of(words)->n_blocks > 0.0 && structure->n_hypers > 0 &&
        structure->n_blocks == structure->n_shared_blocks &&
        appearance->abnormality > failed_abnormality)
        cost += distrust * fmax(cost - usual_cost, 0.0);
    cost += log1p(appearance->abnormality) - (is_dense ? 0.0 : log(find_widening(words)));
    leap_prober_share(prober, &cost, sizeof cost);
    leap_prober_release(prober, mark);
    return isfinite(cost) ? cost : INFINITY;
}

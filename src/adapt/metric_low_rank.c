/* The metric's correction: the directions in which the diagonal leaves the variance most off. */
#include <math.h>
#include <string.h>

#include "adapt/pairs.h"

/* Relative to the mean variance. The metric's condition can reach its inverse square. */
static const double ridge = 1e-6;
/* For draws that are not independent. */
static const double noise_margin = 1.3;
static const double held_cutoff = 1.5, curved_cutoff = 16.0;

static bool is_off(double variance, double cutoff)
{
    return variance > 0.0 && isfinite(variance) && fmax(variance, 1.0 / variance) >= cutoff;
}

/* Overwrites a symmetric matrix with its eigenvectors. Returns the eigenvalues in rising order. */
static double *decompose(leap_matrix_pool *pool, leap_matrix m)
{
    double *values = leap_matrix_new(pool, m.rows, 1).words;
    leap_blas_eigen(pool, m, values);
    return values;
}

/* x x' weight + shift I */
static leap_matrix square(leap_matrix_pool *pool, leap_matrix x, double weight, double shift)
{
    leap_matrix result = leap_matrix_new(pool, x.rows, x.rows);
    leap_blas_multiply(result, 0.0, weight, x, leap_matrix_transpose(x));
    for (int i = 0; i < x.rows; i++)
        LEAP_AT(result, i, i) += shift;
    return result;
}

/* The S for which S G S = X, where X and G are the pairs' covariances. With G = L L' it is
 * L^-T sqrt(L' X L) L^-1. The ridge leaves it at 1 where the pairs say nothing.
 *
 * For a normal, that square root is I up to its noise. A direction where it is above `noise` is
 * wider than its gradients suggest, and would be the slowest to mix, so it gets the draws' own
 * width. */
static leap_matrix solve_covariance(leap_matrix_pool *pool, const leap_pairs *p, double noise)
{
    const double weight =
        p->x.rows / (sqrt(leap_matrix_sum_squares(p->x)) * sqrt(leap_matrix_sum_squares(p->g)));
    leap_matrix l = square(pool, p->g, weight, ridge);
    if (!leap_blas_cholesky(l) || !isfinite(weight))
        return (leap_matrix){0};
    leap_matrix root =
        leap_blas_product(pool, leap_matrix_transpose(l),
                          leap_blas_product(pool, square(pool, p->x, weight, ridge), l));
    const double *values = decompose(pool, root);
    for (int j = 0; j < root.cols; j++) {
        const double spread = sqrt(fmax(values[j], ridge * ridge));
        const double factor = sqrt(spread * fmax(spread / (weight * p->x.cols * noise), 1.0));
        leap_matrix_scale_column(root, j, factor);
    }
    leap_blas_divide_left(root, leap_matrix_transpose(l), LEAP_LOWER);
    return square(pool, root, 1.0, 0.0);
}

/* Overwrites the pairs with an orthonormal basis of their span, and returns them in that basis. */
static leap_pairs enter_span(leap_matrix_pool *pool, const leap_pairs *p)
{
    const leap_matrix r = leap_matrix_new(pool, p->both.cols, p->both.cols);
    leap_blas_qr(pool, p->both, r);
    return (leap_pairs){r, leap_matrix_block(r, 0, 0, r.rows, p->x.cols),
                        leap_matrix_block(r, 0, p->x.cols, r.rows, p->x.cols)};
}

/* The least factor by which a variance must be off for its direction to be kept. The fewer the
 * pairs, the more directions look off by chance. */
static double choose_cutoff(leap_metric_form form, const leap_pairs *p)
{
    if (form == LEAP_METRIC_DENSE)
        return 1.0;
    const double noise = exp(0.6 * sqrt((double)p->x.rows / p->x.cols));
    return fmin(fmax(noise, form == LEAP_METRIC_AUTO ? 1.2 : 2.0), 3.0);
}

static void apply_scale(const leap_pairs *p, const double *scale)
{
    for (int k = 0; k < p->x.cols; k++) {
        for (int i = 0; i < p->x.rows; i++) {
            LEAP_AT(p->x, i, k) /= scale[i];
            LEAP_AT(p->g, i, k) *= scale[i];
        }
    }
}

/* Takes the eigenvectors that are furthest off, and returns them. */
static leap_matrix select_directions(leap_matrix_pool *pool, leap_matrix vectors, double cutoff,
                                     const leap_chain *chain)
{
    const double *values = decompose(pool, vectors);
    leap_matrix kept = leap_matrix_new(pool, vectors.rows, vectors.cols);
    kept.cols = 0;
    for (int low = 0, high = vectors.cols - 1;
         low <= high && kept.cols < chain->settings->max_rank;) {
        const int j = values[low] * values[high] < 1.0 ? low++ : high--;
        if (!is_off(values[j], cutoff))
            break;
        memcpy(&LEAP_AT(kept, 0, kept.cols), &LEAP_AT(vectors, 0, j),
               (size_t)kept.rows * sizeof(double));
        leap_chain_stretches(chain)[kept.cols++] = sqrt(values[j]) - 1.0;
    }
    return kept;
}

static double sum_squares_along(leap_matrix columns, const double *direction)
{
    double squares = 0.0;
    for (int k = 0; k < columns.cols; k++) {
        double along = 0.0;
        for (int i = 0; i < columns.rows; i++)
            along += direction[i] * LEAP_AT(columns, i, k);
        squares += along * along;
    }
    return squares;
}

/* With fewer pairs than parameters, some directions fit those pairs alone: each very narrow one has
 * a partner that looks wide. Other pairs give each its true stretch, or drop it.
 *
 * In a curved posterior, most directions hold only in part of it. They are judged by the draws
 * alone, and must be far off. */
static void validate_directions(const leap_pairs *held, const leap_chain *chain, bool is_curved)
{
    const size_t n = (size_t)held->x.rows;
    double *directions = leap_chain_directions(chain), *stretches = leap_chain_stretches(chain);
    size_t rank = 0;
    for (size_t k = 0; k < (size_t)chain->state->rank; k++) {
        double *u = directions + k * n;
        const double squares = sum_squares_along(held->x, u);
        const double variance = is_curved ? squares / held->x.cols
                                          : sqrt(squares / sum_squares_along(held->g, u));
        if (is_off(variance, is_curved ? curved_cutoff : held_cutoff)) {
            memmove(directions + rank * n, u, n * sizeof *u);
            stretches[rank++] = sqrt(variance) - 1.0;
        }
    }
    const size_t n_dropped = (size_t)chain->state->rank - rank;
    memset(directions + rank * n, 0, n_dropped * n * sizeof *directions);
    memset(stretches + rank, 0, n_dropped * sizeof *stretches);
    chain->state->rank = (int)rank;
}

void leap_pairs_fit_directions(leap_matrix_pool *pool, const leap_cluster *cluster,
                               const leap_pairs *p, const leap_pairs *held, leap_metric_form form)
{
    const leap_chain *chain = cluster->members[0].chain;
    const int n = p->x.rows;
    apply_scale(p, leap_chain_vector(chain, LEAP_VECTOR_SCALE));
    apply_scale(held, leap_chain_vector(chain, LEAP_VECTOR_SCALE));
    /* The largest eigenvalue of a sample covariance, by Marchenko and Pastur. */
    const double noise = noise_margin * pow(1.0 + sqrt((double)n / p->x.cols), 2.0);
    const bool is_wide = n > p->both.cols;
    const leap_pairs own = is_wide ? enter_span(pool, p) : *p;
    const leap_matrix covariance =
        solve_covariance(pool, &own, leap_cluster_is_stationary(cluster) ? noise : INFINITY);
    if (!covariance.words)
        return;
    const leap_matrix kept = select_directions(pool, covariance, choose_cutoff(form, p), chain);
    chain->state->rank = kept.cols;
    const leap_matrix directions = leap_matrix_over(leap_chain_directions(chain), n, kept.cols);
    if (is_wide && kept.cols > 0)
        leap_blas_multiply(directions, 0.0, 1.0, p->both, kept);
    else
        leap_matrix_copy(directions, kept);
    const bool is_strict = cluster->is_curved && form != LEAP_METRIC_DENSE;
    if (held->x.cols > 0 || (is_strict && !is_wide))
        validate_directions(held->x.cols > 0 ? held : p, chain, is_strict);
}

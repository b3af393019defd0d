/* The metric's correction: the directions in which the diagonal leaves the variance most off. */
#include <math.h>
#include <string.h>

#include "adapt/pairs.h"

/* Relative to the mean variance. The metric's condition can reach its inverse square. */
static const double ridge = 1e-6;
/* For draws that are not independent. */
static const double noise_margin = 1.3;
static const double held_cutoff = 1.5, curved_cutoff = 16.0;
/* The logarithm of a variance from h noisy pairs errs by 1 / sqrt(h). This many times that counts.
 */
static const double noisy_z = 3.0;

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

/* Returns up to n_max of the eigenvectors that are furthest off, and writes their stretches. */
static leap_matrix select_directions(leap_matrix_pool *pool, leap_matrix vectors, double cutoff,
                                     int n_max, double *stretches)
{
    const double *values = decompose(pool, vectors);
    leap_matrix kept = leap_matrix_new(pool, vectors.rows, vectors.cols);
    kept.cols = 0;
    for (int low = 0, high = vectors.cols - 1; low <= high && kept.cols < n_max;) {
        const int j = values[low] * values[high] < 1.0 ? low++ : high--;
        if (!is_off(values[j], cutoff))
            break;
        memcpy(&LEAP_AT(kept, 0, kept.cols), &LEAP_AT(vectors, 0, j),
               (size_t)kept.rows * sizeof(double));
        stretches[kept.cols++] = sqrt(values[j]) - 1.0;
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
static void validate_directions(const leap_pairs *held, const leap_chain *chain, size_t first,
                                bool is_curved)
{
    const size_t n = (size_t)held->x.rows;
    double *directions = leap_chain_directions(chain), *stretches = leap_chain_stretches(chain);
    double cutoff = is_curved ? curved_cutoff : held_cutoff;
    if (leap_history_is_short(&chain->settings->layout))
        cutoff = fmax(cutoff, exp(noisy_z / sqrt(held->x.cols)));
    size_t rank = first;
    for (size_t k = first; k < (size_t)chain->state->rank; k++) {
        double *u = directions + k * n;
        const double squares = sum_squares_along(held->x, u);
        const double variance =
            is_curved ? squares / held->x.cols : sqrt(squares / sum_squares_along(held->g, u));
        if (is_off(variance, cutoff)) {
            memmove(directions + rank * n, u, n * sizeof *u);
            stretches[rank++] = sqrt(variance) - 1.0;
        }
    }
    const size_t n_dropped = (size_t)chain->state->rank - rank;
    memset(directions + rank * n, 0, n_dropped * n * sizeof *directions);
    memset(stretches + rank, 0, n_dropped * sizeof *stretches);
    chain->state->rank = (int)rank;
}

/* Adds directions to the chain's, from pairs in the metric's scales. They cover these parameters
 * or, with no list, all of them. */
static void add_directions(leap_matrix_pool pool, const leap_cluster *cluster, const leap_pairs *p,
                           const int64_t *parameters, leap_metric_form form)
{
    const leap_chain *chain = cluster->members[0].chain;
    const int n = (int)leap_count_shared(chain->settings), first = chain->state->rank;
    /* The largest eigenvalue of a sample covariance, by Marchenko and Pastur. */
    const double noise = noise_margin * pow(1.0 + sqrt((double)p->x.rows / p->x.cols), 2.0);
    const bool is_wide = !parameters && n > p->both.cols;
    const leap_pairs own = is_wide ? enter_span(&pool, p) : *p;
    const leap_matrix covariance =
        solve_covariance(&pool, &own, cluster->is_stationary ? noise : INFINITY);
    if (!covariance.words)
        return;
    const leap_matrix kept =
        select_directions(&pool, covariance, choose_cutoff(form, p),
                          chain->settings->max_rank - first, leap_chain_stretches(chain) + first);
    chain->state->rank += kept.cols;
    const leap_matrix directions =
        leap_matrix_over(leap_chain_directions(chain) + (int64_t)first * n, n, kept.cols);
    if (is_wide && kept.cols > 0)
        leap_blas_multiply(directions, 0.0, 1.0, p->both, kept);
    for (int k = 0; !is_wide && k < kept.cols; k++) {
        for (int i = 0; i < kept.rows; i++)
            LEAP_AT(directions, parameters ? parameters[i] : i, k) = LEAP_AT(kept, i, k);
    }
}

/* Moves those parameters' part of the pairs to new ones, and leaves zeros. */
static leap_pairs take_apart(leap_matrix_pool *pool, const leap_pairs *p, leap_apart apart)
{
    const leap_pairs own = leap_pairs_new(pool, apart.count, p->x.cols);
    for (int k = 0; k < own.both.cols; k++) {
        for (int i = 0; i < apart.count; i++) {
            LEAP_AT(own.both, i, k) = LEAP_AT(p->both, apart.parameters[i], k);
            LEAP_AT(p->both, apart.parameters[i], k) = 0.0;
        }
    }
    return own;
}

void leap_pairs_fit_directions(leap_matrix_pool *pool, const leap_cluster *cluster,
                               const leap_pairs *p, const leap_pairs *held, leap_apart apart,
                               leap_metric_form form)
{
    const leap_chain *chain = cluster->members[0].chain;
    apply_scale(p, leap_chain_vector(chain, LEAP_VECTOR_SCALE));
    apply_scale(held, leap_chain_vector(chain, LEAP_VECTOR_SCALE));
    if (apart.count > 0) {
        leap_matrix_pool own_pool = *pool;
        const leap_pairs own = take_apart(&own_pool, p, apart);
        add_directions(own_pool, cluster, &own, apart.parameters, form);
    }
    const int first = chain->state->rank;
    const bool is_wide = p->x.rows > p->both.cols;
    if (is_wide && apart.is_all)
        return;
    add_directions(*pool, cluster, p, NULL, form);
    const bool is_strict = cluster->is_curved && form != LEAP_METRIC_DENSE;
    if (held->x.cols > 0 || (is_strict && !is_wide))
        validate_directions(held->x.cols > 0 ? held : p, chain, (size_t)first, is_strict);
}

/* Crossed blocks leave ridges, along which all the effects of one rise as those of another fall.
 * Draws cannot find these among very many parameters. But they lie near the span of a few vectors
 * that each shift or scale a whole block, so a short Krylov sequence from those does.
 *
 * The directions span only the shared effects, since a shard must map its position alone. Their
 * curvatures are those with the local effects integrated out, and those then follow them. */
#include <math.h>

#include "base/minmax.h"
#include "linalg/blas.h"
#include "reparam/fit.h"

enum { MIN_BASIS = 24, MAX_BASIS = 64, BASIS_PER_BLOCK = 8, BASIS_BUDGET = 1 << 22 };
enum { LAPACK_WORDS = 1 << 15 };
/* A direction is kept if its curvature is off by the first factor. A ridge whose curvature is 1 - r
 * has 1 - r^2 once one side of it is integrated out, so the second is the same ridge's then. */
static const double cutoff = 2.5, cutoff_with_local = 1.5625;
static const double least_curvature = 1e-10, least_remainder = 1e-6;

typedef struct {
    const leap_krylov *krylov;
    const leap_fit *fit;
    leap_matrix basis; /* orthonormal columns, over the shared parameters */
    int capacity;
    double *vector, *product; /* [n] each */
} subspace;

/* Adds what the basis lacks of the vector, which is overwritten. */
static void extend(subspace *s, double *vector)
{
    const int n = s->basis.rows;
    const double before = sqrt(leap_team_dot(vector, vector, n));
    for (int k = 0; s->basis.cols < s->capacity && k < 2 * s->basis.cols; k++) {
        const double *column = &LEAP_AT(s->basis, 0, k % s->basis.cols);
        leap_transform_add(vector, -leap_team_dot(column, vector, n), column, n);
    }
    const double length = sqrt(leap_team_dot(vector, vector, n));
    if (s->basis.cols < s->capacity && length > least_remainder * before)
        leap_transform_add(&LEAP_AT(s->basis, 0, s->basis.cols++), 1.0 / length, vector, n);
}

static void start(subspace *s)
{
    const leap_fit *fit = s->fit;
    for (int scales = 0; scales < 2; scales++) {
        for (int b = 0; b < fit->structure->n_shared_blocks; b++) {
            const leap_effect_block *block = &fit->structure->blocks[b];
            const leap_widths widths = leap_fit_widths(fit, b);
            double *effects = s->product;
            if (scales)
                leap_fit_find_effects(fit, b, effects);
            leap_team_fill(s->vector, 0.0, s->basis.rows);
            for (int64_t j = 0; j < block->count; j++)
                s->vector[block->start + j * block->stride] =
                    (scales ? effects[j] : 1.0) / leap_width_at(widths, j);
            extend(s, s->vector);
        }
    }
}

/* The basis times these weights, as the vector's shared part. The rest is 0. */
static void combine(const subspace *s, const double *weights)
{
    leap_team_fill(s->vector, 0.0, s->fit->prober->n);
    for (int k = 0; k < s->basis.cols; k++)
        leap_transform_add(s->vector, weights[k], &LEAP_AT(s->basis, 0, k), s->basis.rows);
}

/* Multiplies the vector by minus the Hessian with the local effects integrated out, into the shared
 * part of the Krylov sequence's residual. The vector becomes minus the shift of their mode, and
 * *curvature its own while they stay. */
static bool multiply(const subspace *s, double *curvature)
{
    const int64_t n_shared = s->basis.rows;
    if (!leap_krylov_multiply_effects(s->fit, s->vector, s->product))
        return false;
    *curvature = leap_team_dot(s->vector, s->product, n_shared);
    leap_krylov_solve(s->krylov, n_shared, s->product, *curvature, s->vector);
    return true;
}

/* Leaves it out if the local effects cannot follow it. */
static void write_direction(const subspace *s, const double *weights, double curvature)
{
    const leap_fit *fit = s->fit;
    const leap_structure *structure = fit->structure;
    const int64_t index = (int64_t)leap_transform_head_of(fit->writer.words)->n_directions;
    bool follows[LEAP_MAX_BLOCKS] = {0};
    leap_ridge ridge = {s->vector, .left = curvature};
    combine(s, weights);
    if (structure->n_blocks > structure->n_shared_blocks && !multiply(s, &ridge.curvature))
        return;
    for (int b = structure->n_shared_blocks; b < structure->n_blocks; b++) {
        follows[b] = leap_fit_is_shifted(fit, b, ridge);
        if (follows[b] && !leap_fit_can_follow(fit, b, ridge))
            return;
    }
    double *words = leap_words_add_direction(&fit->writer);
    for (int b = structure->n_shared_blocks; b < structure->n_blocks; b++) {
        const leap_transform_link link = {LEAP_COLUMN_PULL, (double)(s->basis.rows + index),
                                          .parents = 0.0};
        if (follows[b])
            leap_fit_follow(fit, b, ridge, link);
    }
    combine(s, weights);
    words[0] = 1.0 / sqrt(curvature) - 1.0;
    for (int b = 0; b < structure->n_shared_blocks; b++) {
        const leap_effect_block *block = &structure->blocks[b];
        leap_transform_gather(words + 1 + block->first, s->vector + block->start, block->stride,
                              block->count);
    }
}

static void write_directions(const subspace *s, leap_matrix vectors, const double *values)
{
    const leap_structure *structure = s->fit->structure;
    const double widest =
        structure->n_blocks > structure->n_shared_blocks ? cutoff_with_local : cutoff;
    int kept[LEAP_MAX_TRANSFORM_DIRECTIONS] = {0}, n_kept = 0;
    for (int low = 0, high = vectors.cols - 1;
         low <= high && n_kept < LEAP_MAX_TRANSFORM_DIRECTIONS;) {
        const int j = values[low] * values[high] < 1.0 ? low++ : high--;
        if (values[j] > least_curvature && (values[j] >= cutoff || 1.0 / values[j] >= widest))
            kept[n_kept++] = j;
    }
    n_kept = leap_words_reserve_directions(&s->fit->writer, n_kept);
    for (int k = 0; k < n_kept; k++)
        write_direction(s, &LEAP_AT(vectors, 0, kept[k]), values[kept[k]]);
}

int64_t leap_fit_count_basis(int64_t n_shared)
{
    return leap_min(leap_max(BASIS_BUDGET / leap_max(n_shared, 1), MIN_BASIS), MAX_BASIS);
}

void leap_fit_directions(const leap_krylov *krylov, double *vector, double *product)
{
    const leap_fit *fit = krylov->fit;
    leap_prober *p = fit->prober;
    const int64_t n = p->n_shared;
    if (!leap_structure_may_have_ridges(fit->structure) || n > INT32_MAX)
        return;
    const int capacity = (int)leap_min(
        leap_max(MIN_BASIS, (int64_t)BASIS_PER_BLOCK * fit->structure->n_shared_blocks),
        leap_fit_count_basis(n));
    subspace s = {krylov, fit, leap_matrix_over(leap_prober_array(p, n * capacity), (int)n, 0),
                  capacity, .vector = NULL};
    s.vector = vector;
    s.product = product;
    double *words = leap_prober_array(p, LAPACK_WORDS);
    leap_matrix_pool pool = {words, words + LAPACK_WORDS};
    const leap_matrix projected = leap_matrix_new(&pool, capacity, capacity);
    double *values = leap_matrix_new(&pool, capacity, 1).words;
    start(&s);
    for (int k = 0; k < s.basis.cols; k++) {
        leap_team_copy(vector, &LEAP_AT(s.basis, 0, k), n);
        leap_team_fill(vector + n, 0.0, p->n - n);
        double curvature;
        if (!multiply(&s, &curvature))
            return;
        for (int i = 0; i <= k; i++)
            LEAP_AT(projected, k, i) = leap_team_dot(&LEAP_AT(s.basis, 0, i), krylov->residual, n);
        extend(&s, krylov->residual);
    }
    const leap_matrix vectors = leap_matrix_block(projected, 0, 0, s.basis.cols, s.basis.cols);
    leap_blas_eigen(&pool, vectors, values);
    leap_prober_share(p, words, (size_t)(pool.next - words) * sizeof *words);
    write_directions(&s, vectors, values);
}

/* Crossed blocks leave ridges, along which all the effects of one rise as those of another fall.
 * Draws cannot find these among very many parameters. But they lie near the span of a few vectors
 * that each shift or scale a whole block, so a short Krylov sequence from those does. */
#include <math.h>

#include "base/minmax.h"
#include "linalg/blas.h"
#include "reparam/fit.h"

enum { MIN_BASIS = 24, MAX_BASIS = 64, BASIS_PER_BLOCK = 8, LAPACK_WORDS = 1 << 15 };
/* A direction is kept if its curvature is off by this factor. */
static const double cutoff = 2.5;
static const double least_curvature = 1e-10, least_remainder = 1e-6;

typedef struct {
    const leap_fit *fit;
    leap_matrix basis; /* orthonormal columns */
    int capacity;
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

static void start(subspace *s, double *vector)
{
    const leap_fit *fit = s->fit;
    leap_fit_standardise(fit, fit->point);
    for (int scales = 0; scales < 2; scales++) {
        for (int b = 0; b < fit->structure->n_blocks; b++) {
            const leap_effect_block *block = &fit->structure->blocks[b];
            const double *effect = leap_fit_work(fit, LEAP_WORK_EFFECT, b),
                         *width = leap_fit_work(fit, LEAP_WORK_WIDTH, b);
            leap_team_fill(vector, 0.0, s->basis.rows);
            for (int64_t j = 0; j < block->count; j++)
                vector[block->start + j * block->stride] = (scales ? effect[j] : 1.0) / width[j];
            extend(s, vector);
        }
    }
}

static void write_directions(const subspace *s, leap_matrix vectors, const double *values)
{
    const leap_fit *fit = s->fit;
    int kept[LEAP_MAX_TRANSFORM_DIRECTIONS], n_kept = 0;
    for (int low = 0, high = vectors.cols - 1;
         low <= high && n_kept < LEAP_MAX_TRANSFORM_DIRECTIONS;) {
        const int j = values[low] * values[high] < 1.0 ? low++ : high--;
        if (values[j] > least_curvature && fmax(values[j], 1.0 / values[j]) >= cutoff)
            kept[n_kept++] = j;
    }
    double *words = NULL;
    while (n_kept > 0 && !(words = leap_words_add_directions(&fit->writer, n_kept)))
        n_kept--;
    for (int k = 0; k < n_kept; k++, words += fit->structure->n_effects + 1) {
        leap_blas_multiply(leap_matrix_over(fit->spare[0], s->basis.rows, 1), 0.0, 1.0, s->basis,
                           leap_matrix_block(vectors, 0, kept[k], vectors.rows, 1));
        words[0] = 1.0 / sqrt(values[kept[k]]) - 1.0;
        leap_transform_gather(&fit->transform, fit->spare[0], words + 1);
    }
}

void leap_fit_directions(const leap_fit *fit)
{
    const leap_structure *structure = fit->structure;
    const int64_t n = fit->prober->n;
    if ((structure->is_tree && structure->n_blocks == 1) || n > INT32_MAX)
        return;
    const int capacity = (int)leap_min(
        leap_max(MIN_BASIS, (int64_t)BASIS_PER_BLOCK * structure->n_blocks), MAX_BASIS);
    subspace s = {fit, leap_matrix_over(leap_prober_array(fit->prober, n * capacity), (int)n, 0),
                  capacity};
    double *vector = leap_prober_array(fit->prober, n);
    double *words = leap_prober_array(fit->prober, LAPACK_WORDS);
    leap_matrix_pool pool = {words, words + LAPACK_WORDS};
    const leap_matrix projected = leap_matrix_new(&pool, capacity, capacity);
    double *values = leap_matrix_new(&pool, capacity, 1).words;
    start(&s, vector);
    for (int k = 0; k < s.basis.cols; k++) {
        if (!leap_krylov_multiply_effects(fit, &LEAP_AT(s.basis, 0, k), vector))
            return;
        for (int i = 0; i <= k; i++)
            LEAP_AT(projected, k, i) = leap_team_dot(&LEAP_AT(s.basis, 0, i), vector, n);
        extend(&s, vector);
    }
    const leap_matrix vectors = leap_matrix_block(projected, 0, 0, s.basis.cols, s.basis.cols);
    leap_blas_eigen(&pool, vectors, values);
    write_directions(&s, vectors, values);
}

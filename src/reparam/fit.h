/* Fits a transform (kernels/sampler/transform/map.h) to the density around one point. Vectors have
 * this shard's n parameters. Collective, as in prober.h. */
#ifndef LEAP_REPARAM_FIT_H
#define LEAP_REPARAM_FIT_H

#include "kernels/sampler/transform/gradient.h"
#include "reparam/words.h"

typedef struct {
    leap_prober *prober;
    const leap_structure *structure;
    leap_words_writer writer;
    leap_transform transform;                   /* over the writer's words */
    double *point;                              /* [n], in the program's coordinates */
    double *spare;                              /* [n], for one call of the functions below */
    double global_curvatures[LEAP_MAX_GLOBALS]; /* with the effects that follow integrated out */
} leap_fit;

/* Fills the writer of a fit that has its prober and structure too, and a transform over the writer
 * with any working arrays. Keeps the point's parameters outside the blocks, and moves its effects
 * toward their conditional mode by up to n_rounds steps of Newton's method. False if the density
 * fails near the point. */
bool leap_fit_run(leap_fit *fit, double *point, int n_rounds);

/* Local. Roughly each coordinate's posterior standard deviation, or 0 where it is not known. */
void leap_fit_guess_widths(const leap_fit *fit, double *widths);

/* Local. The most vectors of the shared parameters that the search for directions holds. */
int64_t leap_fit_count_basis(int64_t n_shared);

/* Brings the position's hyperparameters back from very narrow priors and extreme correlations. */
void leap_fit_widen(const leap_structure *structure, double *position);

/* The calls below are for the files of a fit. Those that return bool fail as it does. */

/* On all the shards. */
bool leap_fit_is_valid(const leap_fit *fit);

/* effects.c. It works on the effects that the likelihood sees, whatever the program's parameters
 * are. The first adds a change of a block's effects to a position; NULL stands for ones. The second
 * gives the density's derivatives by them. */
void leap_fit_move(const leap_fit *fit, int block, double step, const double *changes,
                   double *position);
void leap_fit_take_slopes(const leap_fit *fit, int block, const double *gradient, double *slopes);
/* The block's prior standard deviation at the point, or 1 if that is not known. */
double leap_fit_scale(const leap_fit *fit, int block);
/* Local. The position in the sampler's coordinates, which is in the prober's second point. */
const double *leap_fit_standardise(const leap_fit *fit, const double *position);
/* Local. The block's effects at the point, or their locations without the prior's correlations. */
void leap_fit_find_effects(const leap_fit *fit, int block, double *effects);
void leap_fit_find_locations(const leap_fit *fit, int block, double *locations);

/* What gives the widths of a block's effects at the point. */
typedef struct {
    const double *curvatures;
    int64_t step;
    double precision;
} leap_widths;

leap_widths leap_fit_widths(const leap_fit *fit, int block);

static inline double leap_width_at(leap_widths widths, int64_t j)
{
    return sqrt(1.0 / (widths.curvatures[j * widths.step] + widths.precision));
}

/* Local. Sets all the effects in a vector to one value. */
void leap_fit_fill_effects(const leap_fit *fit, double value, double *vector);
/* Local. Sets them to the prober's random numbers. */
void leap_fit_draw_effects(const leap_prober *prober, const leap_structure *structure,
                           double *vector);
/* Local. Changes the block's pulls, or some weights of
 * theirs, so that its coordinates shift by this vector. */
void leap_fit_add_shift(const leap_fit *fit, int block, double factor, const double *shift,
                        double *pulls);

/* How the effects' conditional mode moves with some source. */
typedef struct {
    const double *shift;    /* of their coordinates, when the source falls by 1 */
    double curvature, left; /* the source's, and what is left of that if they follow it */
} leap_ridge;

/* Whether the block's part of the shift matters. */
bool leap_fit_is_shifted(const leap_fit *fit, int block, leap_ridge ridge);
/* Local. The second adds the link through which the block follows the source from the link's
 * centre. False if there is no room. */
bool leap_fit_can_follow(const leap_fit *fit, int block, leap_ridge ridge);
bool leap_fit_follow(const leap_fit *fit, int block, leap_ridge ridge, leap_transform_link link);

/* location.c. Gives the centred blocks their priors' locations. */
bool leap_fit_locations(const leap_fit *fit);

/* curvature.c. Gives the blocks their curvatures, the weights of their parents, and the pulls that
 * make the point their conditional mean. */
bool leap_fit_curvatures(const leap_fit *fit);

/* krylov.c. In the sampler's coordinates, at the *centre*: the point, with its effects at 0.
 * Vectors have n values. */

typedef struct {
    const leap_fit *fit;
    double *residual, *direction, *product;
} leap_krylov;

leap_krylov leap_krylov_begin(const leap_fit *fit);
/* The log density at centre + step x direction, or minus infinity if it fails. The prober's first
 * result then has its gradient. */
double leap_krylov_evaluate(const leap_fit *fit, double step, const double *direction);
/* Minus the Hessian, times a direction along which the step is small. It is in the prober's first
 * result, or NULL. */
const double *leap_krylov_multiply(const leap_fit *fit, double step, const double *direction);
/* The effects' part of that, for a direction among them. */
bool leap_krylov_multiply_effects(const leap_fit *fit, const double *direction, double *product);
/* Local. Copies the effects to another vector, and zeroes the rest of it. */
void leap_krylov_keep_effects(const leap_fit *fit, const double *from, double *to);
/* Solves for minus the Hessian's part of the effects from `first` on, which is 0 or the first local
 * parameter, by conjugate gradients. Ends once their squared residual is small beside `whole` less
 * vector . solution. Returns that product, and leaves the residual of all the effects. */
double leap_krylov_solve(const leap_krylov *k, int64_t first, const double *vector, double whole,
                         double *solution);

/* directions.c. Adds those that the blocks leave much too wide or too narrow. It works in the two
 * vectors. */
void leap_fit_directions(const leap_krylov *krylov, double *vector, double *product);

#endif

/* Judges how costly some coordinates would be to sample in, from draws and gradients that the
 * chains have already made in theirs. Collective, as in prober.h. */
#ifndef LEAP_REPARAM_COST_H
#define LEAP_REPARAM_COST_H

#include "linalg/matrix.h"
#include "reparam/words.h"

/* Those records, in the coordinates that are judged. */
typedef struct {
    int64_t n;
    double *variances;      /* of the n positions, and then of the gradients, within the chains */
    leap_matrix deviations; /* [2 n][records] from the chains' means, if they are needed */
    /* The trapezoid rule gives a normal's rise between two records exactly. This is its mean
     * squared error, over the mean square that the rise itself has under a normal. */
    double abnormality;
} leap_appearance;

/* Local. */
bool leap_cost_needs_deviations(const leap_prober *prober, int64_t n_records);

/* The cost is logarithmic: 0 for independent normals, and infinite if it is not known. */
double leap_cost_find(leap_prober *prober, const leap_structure *structure,
                      const leap_appearance *appearance, const double *words);

#endif

/* Replacements for the algebra that SUNDIALS does in every step of a solver. Debian builds its own
 * without optimisation. */
#ifndef LEAP_RUNTIME_ROUTINES_SUNDIALS_ALGEBRA_H
#define LEAP_RUNTIME_ROUTINES_SUNDIALS_ALGEBRA_H

#include <sunlinsol/sunlinsol_dense.h>

/* Gives a new serial vector these operations, and zeroes it. */
void leap_sundials_start_vector(N_Vector vector);
/* Solves for each block of b, with the LU factors that the dense solver has left in the matrix. */
int leap_sundials_solve_blocks(SUNLinearSolver linear, SUNMatrix lu, N_Vector x, N_Vector b,
                               double tolerance);

#endif

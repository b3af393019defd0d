/* A log density that the library's caller computes. To everything but the pass that evaluates it,
 * it is a program that only declares unconstrained parameters. Local. */
#ifndef LEAP_MODEL_CALLBACK_H
#define LEAP_MODEL_CALLBACK_H

#include "compiler/tree/plan.h"
#include "include/leapshard.h"
#include "model/model.h"

/* Stands for the program's path in messages. */
#define LEAP_CALLBACK_NAME "(the density)"

typedef struct leap_callback {
    leap_density *density;
    void *context;
    int where; /* a LEAP_DENSITY_ value */
    int n_parameters;
    leap_data_request *parameters;
} leap_callback;

/* As leap_program_create. The callback must outlive the program. */
leap_status leap_program_create_callback(const leap_callback *callback, leap_program **out,
                                         leap_error *err);
/* Stands in for compiled code, which takes no compiler. */
leap_status leap_callback_load(leap_module *module, const leap_plan *plan, leap_error *err);

/* NULL for a Stan program's model. */
const leap_callback *leap_callback_of(const leap_model *model);
/* Fills in what the model decides of the batch, and returns what the density does. */
int leap_callback_call(const leap_model *model, leap_density_batch batch);
/* Describes that a density returned this, and returns LEAP_FAILED. */
leap_status leap_callback_fail(const leap_model *model, int code, leap_error *err);

/* As leap_evaluator_gradient. room holds n_chains * (2 * n_parameters + 1) values. */
leap_status leap_callback_evaluate(const leap_model *model, int n_chains,
                                   const double *const *positions, double *const *results,
                                   double *room, leap_error *err);

#endif

/* A log density that the library's caller computes, as a kind of model. Local. */
#ifndef LEAP_MODEL_CALLBACK_H
#define LEAP_MODEL_CALLBACK_H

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

/* Makes a program that only declares the parameters. It is never compiled. It gives the trace its
 * text and axes, and --keep and --drop their names. */
leap_status leap_callback_declare(const leap_callback *callback, leap_program **out,
                                  leap_error *err);

/* NULL for a Stan program's model. */
const leap_callback *leap_callback_of(const leap_model *model);
/* Fills in what the model decides of the batch, and returns what the density does. */
int leap_callback_call(const leap_model *model, leap_density_batch batch);
/* Describes that a density returned this, and returns LEAP_FAILED. */
leap_status leap_callback_fail(const leap_model *model, int code, leap_error *err);

#endif

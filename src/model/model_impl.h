/* What each kind of model supplies: compiled.c for a Stan program, and callback.c for a caller's
 * density. model.h and evaluator.h document the calls. */
#ifndef LEAP_MODEL_MODEL_IMPL_H
#define LEAP_MODEL_MODEL_IMPL_H

#include "model/compiled.h"
#include "model/evaluator.h"
#include "runtime/workspace.h"

/* `self` is what create returned. */
typedef struct {
    /* NULL if memory ran out. */
    void *(*create)(const leap_model *model, int n_chains, int n_threads,
                    leap_solver_budget *budget);
    void (*destroy)(void *self);
    leap_status (*gradient)(void *self, const double *const *positions, double *const *results,
                            leap_error *err);
    /* These are NULL for a density that has no checks to put in order, and no rows of ours. */
    void (*leave)(void *self, const double *const *positions);
    leap_status (*agree)(void *self, leap_status st, leap_error *err);
    bool (*rejection)(void *self, int chain, leap_order *order, leap_error *why);
    int64_t (*rows_visited)(const void *self);
} leap_evaluator_ops;

/* Those that return nothing leave their failure in the workspace, as generated code does. */
typedef struct {
    /* Fills the module's info. */
    leap_status (*load)(leap_module *module, const leap_data *data, leap_error *err);
    /* Reads the data and declares the variables, in the model's workspace. */
    void (*prepare)(leap_model *model);
    /* Reads the initial values that are w->data. */
    void (*unconstrain)(const leap_model *model, leap_workspace *w, double *position);
    void (*write)(const leap_model *model, leap_workspace *w, const double *position,
                  double *values);
    const leap_evaluator_ops *evaluator;
} leap_model_ops;

extern const leap_model_ops leap_compiled_ops, leap_callback_ops;
extern const leap_evaluator_ops leap_compiled_evaluator_ops;

struct leap_module {
    const leap_model_ops *ops;
    const leap_program *program;
    leap_build_options options;
    leap_module_info info;
    leap_code code;                       /* zeroed for a callback */
    const struct leap_callback *callback; /* NULL for a Stan program */
};

struct leap_model {
    leap_workspace workspace; /* prepare's, which owns the data's arrays and the outputs' shapes */
    const leap_module *module;
    leap_model_options options;
    leap_setup setup;
    int64_t *offsets; /* of the outputs */
    leap_model_info info;
    leap_compiled_model compiled; /* zeroed for a callback */
};

/* Starts a workspace for the model's shard. Only the first shard shows what the program prints. */
void leap_model_init_workspace(const leap_model *model, leap_workspace *w);

#endif

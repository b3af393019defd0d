#include "model/evaluator.h"

#include <stdlib.h>

#include "model/model_impl.h"

struct leap_evaluator {
    const leap_evaluator_ops *ops;
    void *self;
    leap_comm *group;
};

leap_status leap_evaluator_create(const leap_model *model, int n_chains, int n_threads,
                                  leap_solver_budget *budget, leap_evaluator **out, leap_error *err)
{
    const leap_evaluator_ops *ops = model->module->ops->evaluator;
    void *self = ops->create(model, n_chains, n_threads, budget);
    *out = self ? malloc(sizeof **out) : NULL;
    if (!*out) {
        ops->destroy(self);
        return LEAP_OUT_OF_MEMORY(err);
    }
    **out = (leap_evaluator){ops, self, model->options.group};
    return LEAP_OK;
}

void leap_evaluator_destroy(leap_evaluator *evaluator)
{
    if (evaluator)
        evaluator->ops->destroy(evaluator->self);
    free(evaluator);
}

leap_status leap_evaluator_gradient(leap_evaluator *evaluator, const double *const *positions,
                                    double *const *results, leap_error *err)
{
    return evaluator->ops->gradient(evaluator->self, positions, results, err);
}

void leap_evaluator_leave(leap_evaluator *evaluator, const double *const *positions)
{
    if (evaluator->ops->leave)
        evaluator->ops->leave(evaluator->self, positions);
}

leap_status leap_evaluator_agree(leap_evaluator *evaluator, leap_status st, leap_error *err)
{
    return evaluator->ops->agree ? evaluator->ops->agree(evaluator->self, st, err)
                                 : leap_comm_agree(evaluator->group, st, err);
}

bool leap_evaluator_rejection(leap_evaluator *evaluator, int chain, leap_order *order,
                              leap_error *why)
{
    return evaluator->ops->rejection &&
           evaluator->ops->rejection(evaluator->self, chain, order, why);
}

int64_t leap_evaluator_rows_visited(const leap_evaluator *evaluator)
{
    return evaluator->ops->rows_visited ? evaluator->ops->rows_visited(evaluator->self) : 0;
}

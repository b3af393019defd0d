#include "io/parts/parameter_runs.h"

void leap_parameter_runs_visit(const leap_parameter_layout *layout, leap_run_visitor *visit,
                               void *context)
{
    int64_t n_shared = 0, n_local = 0, n_own = 0; /* so far */
    for (int64_t k = 0; k <= layout->n_variables; k++) {
        const leap_local_variable none = {.first = layout->n_all};
        const leap_local_variable *v = k < layout->n_variables ? &layout->variables[k] : &none;
        const int64_t n_between = v->first - n_shared - n_local;
        if (n_between > 0)
            visit(context,
                  (leap_parameter_run){true, n_between, n_shared, n_shared + n_local, n_shared});
        n_shared += n_between;
        for (int64_t r = 0; v->length > 0 && r < v->n_runs; r++, n_own += v->length) {
            const int64_t start = r * v->stride + v->start;
            visit(context, (leap_parameter_run){false, v->length, layout->n_shared + n_own,
                                                v->first + start, n_local + start});
        }
        n_local += v->n_runs * v->stride;
    }
}

#include "runtime/setup.h"

#include <stdlib.h>

#include "base/shape.h"
#include "runtime/shards.h"
#include "runtime/storage.h"
#include "runtime/sufficient_stats.h"

bool leap_setup_begin(leap_setup *setup, leap_model_info *info)
{
    *setup = (leap_setup){.info = info};
    setup->reductions_stream = open_memstream(&setup->info->reductions, &setup->reductions_bytes);
    return setup->reductions_stream != NULL;
}

bool leap_setup_finish(leap_setup *setup)
{
    const bool is_written = setup->reductions_stream && fclose(setup->reductions_stream) == 0;
    setup->reductions_stream = NULL;
    leap_stats_destroy(setup->stats);
    setup->stats = NULL;
    return is_written;
}

void leap_setup_free(leap_setup *setup)
{
    if (!setup->info)
        return;
    leap_setup_finish(setup);
    free(setup->info->reductions);
    free(setup->info->digests.items);
    free(setup->info->outputs);
    free(setup->info->given);
    free(setup->info->unconstrained);
}

/* Adds the next variable of the unconstrained vector to the layout. axis is its sharded one, or -1.
 */
static void lay_out(leap_model_info *info, int axis, leap_share own, int rank, const int64_t *dims)
{
    leap_parameter_layout *layout = &info->parameters;
    const int64_t count = leap_shape_count_of(rank, dims), first = layout->n_all;
    layout->n_all += count;
    if (axis < 0) {
        layout->n_shared += count;
        return;
    }
    const int64_t n_inner = leap_shape_count_of(rank - axis - 1, dims + axis + 1);
    layout->variables[layout->n_variables++] =
        (leap_local_variable){first, leap_shape_count_of(axis, dims), dims[axis] * n_inner,
                              own.first * n_inner, own.count * n_inner};
}

/* How many of the program's unconstrained parameters this shard holds. */
static int64_t count_held(const leap_parameter_layout *layout, int64_t n_all)
{
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable *v = &layout->variables[k];
        n_all -= v->n_runs * (v->stride - v->length);
    }
    return n_all;
}

bool leap_setup_declare(leap_context *context, const char *name, leap_role role, bool is_int,
                        int axis, int rank, const int64_t *dims)
{
    leap_workspace *w = context->workspace;
    leap_model_info *info = w->setup->info;
    if (role == LEAP_ROLE_MESSAGES) {
        info->density_message_bytes = dims[0] * (int64_t)sizeof(double);
        return true;
    }
    if (role == LEAP_ROLE_POSITION) {
        info->n_parameters = count_held(&info->parameters, dims[0]);
        return true;
    }
    const leap_share own = leap_shards_own_block(context, axis < 0 ? 0 : dims[axis]);
    double count = 1;
    for (int d = 0; d < rank; d++)
        count *= (double)(d == axis ? own.count : dims[d]);
    if (count >= (double)LEAP_MAX_ARRAY_WORDS) {
        w->status = LEAP_FAIL(&w->err, LEAP_BAD_INPUT, "%s has %.3g elements, too many to hold",
                              name, count);
        return false;
    }
    int64_t *shape = leap_storage_allocate(context, rank);
    leap_output **list = &info->outputs;
    int *n_listed = &info->n_outputs;
    if (role == LEAP_ROLE_GIVEN || role == LEAP_ROLE_UNCONSTRAINED) {
        list = role == LEAP_ROLE_GIVEN ? &info->given : &info->unconstrained;
        n_listed = role == LEAP_ROLE_GIVEN ? &info->n_given : &info->n_unconstrained;
    }
    leap_output *outputs =
        shape ? reallocarray(*list, (size_t)*n_listed + 1, sizeof *outputs) : NULL;
    if (!outputs)
        return leap_storage_fail(w, 1);
    for (int d = 0; d < rank; d++)
        shape[d] = dims[d];
    *list = outputs;
    if (role == LEAP_ROLE_UNCONSTRAINED)
        lay_out(info, axis, own, rank, dims);
    if (list != &info->outputs) {
        outputs[(*n_listed)++] = (leap_output){name, .rank = rank, .dims = shape,
                                               .count = leap_shape_count_of(rank, dims)};
        return true;
    }
    outputs[info->n_outputs++] =
        (leap_output){name,           role,      is_int, rank,      shape,    info->n_values,
                      (int64_t)count, axis >= 0, axis,   own.first, own.count};
    info->n_values += (int64_t)count;
    return true;
}

bool leap_setup_add_digest(leap_setup *setup, leap_data_digest digest)
{
    leap_digests *digests = &setup->info->digests;
    leap_data_digest *items =
        reallocarray(digests->items, (size_t)digests->count + 1, sizeof *items);
    if (items) {
        digests->items = items;
        items[digests->count++] = digest;
    }
    return items != NULL;
}

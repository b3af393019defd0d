/* Lowers declared constraints, by calling the library's functions for each (see
 * src/library/README.md). A bound applies to each scalar of a variable, and a constrained type to
 * each vector or matrix. */
#include "compiler/lower/lower_impl.h"

typedef struct {
    const char *name; /* NULL where there is no constraint */
    int rank;         /* the leading axes that are looped over */
    int n_bounds;
    const leap_value *bounds[2];
} constraint;

/* Lowers a bound, offset or multiplier. `otherwise` stands for one that is not given. */
static const leap_value *lower_limit(leap_lowering *l, const leap_stmt *declaration,
                                     const leap_expr *expr, double otherwise,
                                     leap_node *const *dims)
{
    if (!expr)
        return leap_value_of(l, leap_ir_real(l->ir, otherwise));
    const leap_value *bound = leap_lower_expr(l, expr);
    /* A member's bound is the same in each tuple of an array. */
    int outer_rank = declaration->declared->n_sizes - bound->rank;
    for (int d = 0; d < bound->rank; d++)
        leap_require_equal(
            l, bound->dims[d], dims[outer_rank + d],
            LEAP_FORMAT(l, "a bound of size %%v does not fit %s, of size %%v", declaration->name));
    return bound;
}

static constraint find_constraint(leap_lowering *l, const leap_stmt *declaration,
                                  leap_node *const *dims)
{
    const leap_sized_type *declared = declaration->declared;
    leap_set_span(l, declaration->span);
    if (declared->constraint)
        return (constraint){.name = declared->constraint, .rank = declared->type.array_rank};
    constraint c = {.rank = declared->n_sizes};
    if (declared->offset || declared->multiplier) {
        c.name = "offset_multiplier";
        c.bounds[c.n_bounds++] = lower_limit(l, declaration, declared->offset, 0, dims);
        c.bounds[c.n_bounds++] = lower_limit(l, declaration, declared->multiplier, 1, dims);
    }
    if (declared->lower) {
        c.name = "lower_bound";
        c.bounds[c.n_bounds++] = lower_limit(l, declaration, declared->lower, 0, dims);
    }
    if (declared->upper) {
        c.name = declared->lower ? "lower_upper_bound" : "upper_bound";
        c.bounds[c.n_bounds++] = lower_limit(l, declaration, declared->upper, 0, dims);
    }
    return c;
}

/* Calls the library's function named prefix + constraint + suffix. Its arguments are those of
 * `call`, and then the bounds at `index`. Messages cite call.name. */
static const leap_value *apply(leap_lowering *l, const constraint *c, const char *prefix,
                               const char *suffix, leap_call call, leap_node *const *index)
{
    const leap_value *args[5];
    for (int i = 0; i < call.n_args; i++)
        args[i] = leap_value_force(l, call.args[i]);
    for (int i = 0; i < c->n_bounds; i++)
        args[call.n_args++] = leap_value_of(
            l, leap_value_element(l, c->bounds[i], index + c->rank - c->bounds[i]->rank));
    const char *name = LEAP_FORMAT(l, "%s%s%s", prefix, c->name, suffix);
    if (!leap_library_has(l, name))
        LEAP_REFUSE(l, "the type %s is not supported", c->name);
    l->library_call = call.name;
    const leap_value *result = leap_lower_call(l, NULL, &(leap_call){name, call.n_args, args});
    l->library_call = NULL;
    return result;
}

/* The number of unconstrained values behind one vector or matrix of a constrained type. */
static leap_node *free_size(leap_lowering *l, const leap_stmt *declaration, leap_node *const *dims)
{
    constraint c = find_constraint(l, declaration, dims);
    const leap_value *sizes[2];
    leap_call call = {declaration->name, 0, sizes};
    for (int d = c.rank; d < declaration->declared->n_sizes; d++)
        sizes[call.n_args++] = leap_value_of(l, dims[d]);
    return leap_value_scalar(l, apply(l, &c, "", "_free_size", call, NULL));
}

/* Reshapes the unconstrained values so that their leading axes are those that the constraint loops
 * over. */
static const leap_value *arrange_free(leap_lowering *l, const leap_stmt *declaration,
                                      leap_node *const *dims, const leap_value *free)
{
    if (free && free->memory && free->memory->declaration == declaration)
        return free;
    leap_type type = declaration->declared->type;
    leap_node *sizes[LEAP_IR_MAX_RANK];
    for (int d = 0; d < declaration->declared->n_sizes; d++)
        sizes[d] = dims[d];
    if (declaration->declared->constraint) {
        type.kind = LEAP_TYPE_VECTOR;
        sizes[type.array_rank] = free_size(l, declaration, dims);
    }
    return leap_value_reshape(l, free, type, sizes);
}

leap_node *leap_count_free(leap_lowering *l, const leap_stmt *declaration, leap_node *const *dims)
{
    const leap_value *arranged = arrange_free(l, declaration, dims, NULL);
    return leap_multiply_all(l, arranged->rank, arranged->dims);
}

const leap_value *leap_allocate_free(leap_lowering *l, const leap_stmt *declaration,
                                     leap_node *const *dims)
{
    const leap_value *arranged = arrange_free(l, declaration, dims, NULL);
    const leap_value *free =
        leap_value_allocate(l, arranged->type, arranged->dims, declaration->name, true);
    free->memory->declaration = declaration;
    return free;
}

int leap_find_free_dims(leap_lowering *l, const leap_stmt *declaration, leap_node *const *dims,
                        leap_node **stored)
{
    const leap_value *arranged = arrange_free(l, declaration, dims, NULL);
    const int rank = arranged->rank;
    for (int d = 0; d < rank; d++) {
        const bool is_by_column = arranged->type.kind == LEAP_TYPE_MATRIX && d >= rank - 2;
        stored[d] = arranged->dims[is_by_column ? 2 * rank - 3 - d : d];
    }
    return rank;
}

const leap_value *leap_constrain(leap_lowering *l, const leap_leaf *leaf, const leap_value *free)
{
    const leap_stmt *declaration = leaf->declaration;
    leap_node *const *dims = leaf->dims;
    constraint c = find_constraint(l, declaration, dims);
    free = arrange_free(l, declaration, dims, free);
    const leap_value *variable = leap_leaf_allocate(l, leaf, true);
    leap_nest nest = leap_nest_open(l, c.rank, dims);
    const leap_value *place = leap_value_at(l, variable, c.rank, nest.index);
    const leap_value *args[3] = {leap_value_at(l, free, c.rank, nest.index)};
    leap_call call = {declaration->name, 1, args};
    for (int d = 0; d < place->rank && place->rank == 2; d++)
        args[call.n_args++] = leap_value_of(l, place->dims[d]);
    leap_value_assign(l, place, c.name ? apply(l, &c, "", "_jacobian", call, nest.index) : args[0],
                      declaration->name);
    leap_nest_close(l, &nest);
    return variable;
}

void leap_unconstrain(leap_lowering *l, const leap_stmt *declaration, const leap_value *value,
                      const leap_value *free)
{
    leap_check_constraint(l, declaration, value);
    constraint c = find_constraint(l, declaration, value->dims);
    free = arrange_free(l, declaration, value->dims, free);
    leap_nest nest = leap_nest_open(l, c.rank, value->dims);
    const leap_value *part = leap_value_at(l, value, c.rank, nest.index);
    if (c.name)
        part =
            apply(l, &c, "", "_unconstrain", (leap_call){declaration->name, 1, &part}, nest.index);
    leap_value_assign(l, leap_value_at(l, free, c.rank, nest.index), part, declaration->name);
    leap_nest_close(l, &nest);
}

void leap_check_constraint(leap_lowering *l, const leap_stmt *declaration, const leap_value *value)
{
    constraint c = find_constraint(l, declaration, value->dims);
    if (!c.name)
        return;
    leap_nest nest = leap_nest_open(l, c.rank, value->dims);
    leap_format what = {.format = declaration->name};
    for (int d = 0; d < c.rank; d++)
        leap_format_append(l, &what, d == 0 ? "[%v" : ",%v",
                           leap_ir_offset(&l->b, nest.index[d], 1));
    leap_format_append(l, &what, c.rank > 0 ? "]" : "", NULL);
    const leap_value *args[] = {leap_value_of_text(l, what),
                                leap_value_at(l, value, c.rank, nest.index)};
    apply(l, &c, "check_", "", (leap_call){"", 2, args}, nest.index);
    leap_nest_close(l, &nest);
}

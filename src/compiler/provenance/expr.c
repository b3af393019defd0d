/* The provenance of expressions. */
#include "compiler/provenance/provenance_impl.h"

/* Terms share their subexpressions, so a taller one may be huge when it is written out. */
enum { MAX_TERM_HEIGHT = 10 };

leap_origin leap_origin_choose(leap_provenance_finder *f, leap_origin value,
                               const leap_origin *choice)
{
    value.key = leap_digest_add(value.key, choice->key);
    value.nameless = leap_digest_add(value.nameless, choice->nameless);
    value.is_statistic = (value.is_statistic || value.parameters.count == 0) &&
                         (choice->is_statistic || choice->parameters.count == 0);
    value.inputs = leap_set_union(f->arena, value.inputs, choice->inputs);
    value.parameters = leap_set_union(f->arena, value.parameters, choice->parameters);
    value.reduced = leap_set_union(f->arena, value.reduced, choice->reduced);
    value.loops = leap_set_union(f->arena, value.loops, choice->loops);
    value.is_direct |= choice->is_direct;
    value.has_first = value.is_row = false;
    value.term = NULL;
    return value;
}

leap_origin leap_origin_join(leap_provenance_finder *f, leap_origin a, const leap_origin *b)
{
    a = leap_origin_choose(f, a, b);
    a.counts = leap_set_union(f->arena, a.counts, b->counts);
    a.lengths = leap_set_union(f->arena, a.lengths, b->lengths);
    a.mixes_rows |= b->mixes_rows;
    a.row_axes |= b->row_axes;
    a.has_values |= b->has_values;
    a.variate = leap_variate_join(f, a.variate, &b->variate);
    a.observed = leap_set_union(f->arena, a.observed, b->observed);
    a.qualifiers = leap_set_union(f->arena, a.qualifiers, b->qualifiers);
    a.has_logarithm |= b->has_logarithm;
    a.jacobian = b->jacobian > a.jacobian ? b->jacobian : a.jacobian;
    return a;
}

/* Returns the part's term, to become an operand of *term. If the part has none, or too tall a one,
 * *term becomes NULL. */
static leap_expr *take_part(leap_expr **term, const leap_origin *part)
{
    if (!*term || !part->term || part->term->height >= MAX_TERM_HEIGHT)
        return *term = NULL;
    if ((*term)->height <= part->term->height)
        (*term)->height = part->term->height + 1;
    return part->term;
}

static leap_expr *substitute(leap_provenance_finder *f, const leap_expr *expr,
                             const leap_origin *args)
{
    leap_expr *copy = leap_tree_copy_node(f->arena, expr), *term = copy;
    for (int i = 0; i < expr->n_args; i++)
        copy->args[i] = take_part(&term, &args[i]);
    return term;
}

static leap_origin read_variable(leap_provenance_finder *f, leap_expr *expr)
{
    leap_provenance_variable *binding = leap_interpreter_look_up(&f->in, expr->name);
    if (!binding || expr->type.kind == LEAP_TYPE_FUNCTION)
        return (leap_origin){.key = leap_digest_add_text(0, expr->name)};
    leap_origin origin = binding->origin;
    origin.row_axes |= binding->row_axes;
    origin.lengths = leap_set_union(f->arena, origin.lengths, binding->counts);
    if (!binding->declaration || binding == f->assigned)
        return origin;
    if (binding->written_in < f->statement)
        origin.term = leap_tree_copy_node(f->arena, expr);
    if (!binding->first_read || f->clock < binding->first_read)
        binding->first_read = f->clock;
    if (leap_origin_is_reduced(&origin)) {
        leap_reduced *r = leap_reduced_note(f, binding, NULL, binding->declaration->span, &origin);
        r->name = binding->name;
        r->is_generated = false;
        leap_reduced_set_type(f, r, binding->type, &origin);
    }
    return origin;
}

leap_origin leap_provenance_index(leap_provenance_finder *f, leap_expr *expr)
{
    if (!expr)
        return (leap_origin){0};
    leap_origin origin = leap_provenance_expr(f, expr);
    leap_reduced_mark_structural(&origin);
    if (!origin.is_direct && f->block != LEAP_BLOCK_PARAMETERS)
        origin.reduced = (leap_set){0};
    return origin;
}

static leap_origin visit_indexed(leap_provenance_finder *f, leap_expr *expr)
{
    const leap_origin base = leap_provenance_expr(f, expr->args[0]);
    leap_origin result = base;
    leap_expr *term = substitute(f, expr, &base);
    uint32_t row_axes = 0, rest = base.row_axes;
    int n_kept = 0;
    for (int i = 0; i < expr->n_indices; i++, rest >>= 1) {
        const leap_index index = expr->indices[i];
        const leap_origin first = leap_provenance_index(f, index.first),
                          last = leap_provenance_index(f, index.last);
        result = leap_origin_choose(f, leap_origin_choose(f, result, &first), &last);
        result.key = leap_digest_add(result.key, index.is_range);
        leap_variate_select(f, &result, &first);
        if ((index.is_range || leap_type_rank(index.first->type) > 0) && n_kept < 31)
            row_axes |= ((rest & 1) | (first.row_axes & 1)) << n_kept++;
        leap_expr *part = index.first ? take_part(&term, &first) : NULL;
        term = index.last ? NULL : term;
        if (term)
            term->indices[i].first = part;
    }
    result.row_axes = row_axes | rest << n_kept;
    result.term = term;
    result.is_row = base.row_axes && !result.row_axes && result.is_direct &&
                    result.parameters.count == 0 && result.inputs.count == base.inputs.count &&
                    result.loops.count == 0;
    if (result.is_row && base.mixes_rows)
        leap_reduced_note_row(f, expr, &result);
    return result;
}

static leap_origin measure(leap_provenance_finder *f, const leap_expr *expr, const leap_origin *of)
{
    const leap_type type = expr->args[0]->type;
    uint32_t axes = of->row_axes;
    if (leap_tree_calls(expr, "rows"))
        axes &= type.kind != LEAP_TYPE_ROW_VECTOR;
    else if (leap_tree_calls(expr, "cols"))
        axes &= type.kind == LEAP_TYPE_MATRIX ? 2 : type.kind == LEAP_TYPE_ROW_VECTOR;
    else if (leap_tree_calls(expr, "size") && type.array_rank > 0)
        axes &= 1;
    return (leap_origin){.key = leap_digest_add_text(of->key, expr->name),
                         .term = substitute(f, expr, of),
                         .counts = axes ? leap_origin_row_counts(f, of) : (leap_set){0},
                         .loops = of->loops};
}

leap_origin leap_provenance_operation(leap_provenance_finder *f, leap_expr *expr,
                                      const leap_origin *args)
{
    if (leap_tree_calls(expr, "rows cols size num_elements dims"))
        return measure(f, expr, args);
    const uint64_t kind =
        leap_digest_add(leap_digest_of(expr->kind, expr->op), (uint64_t)expr->integer);
    leap_origin result = {.key = leap_digest_add_text(kind, expr->name) +
                                 leap_digest_of_real(0, expr->real)};
    result.nameless = result.key;
    /* An int beside a container that a function makes is one of its sizes or positions. */
    const bool has_sizes = expr->kind == LEAP_EXPR_CALL && leap_type_rank(expr->type) > 0;
    uint32_t sized_rows = 0;
    bool has_only_rows = true;
    for (int i = 0; i < expr->n_args; i++) {
        leap_origin arg = args[i];
        if (has_sizes && leap_type_is(expr->args[i]->type, LEAP_TYPE_INT)) {
            leap_reduced_mark_structural(&arg);
            sized_rows |= arg.counts.count > 0 && leap_type_rank(expr->type) == 1;
            arg.lengths = arg.counts;
            arg.counts = (leap_set){0};
        }
        result = leap_origin_join(f, result, &arg);
        has_only_rows &= arg.is_row || !arg.is_direct;
    }
    result.term = substitute(f, expr, args);
    if (expr->kind == LEAP_EXPR_CALL && leap_name_ends(expr->name, "_rng"))
        f->n_random++;
    if (expr->kind == LEAP_EXPR_INT) {
        result.has_first = true;
        result.first = expr->integer;
    } else if ((expr->op == LEAP_OPERATOR_ADD || expr->op == LEAP_OPERATOR_SUBTRACT) &&
               args[0].has_first && args[1].has_first) {
        result.has_first =
            !(expr->op == LEAP_OPERATOR_ADD
                  ? __builtin_add_overflow(args[0].first, args[1].first, &result.first)
                  : __builtin_sub_overflow(args[0].first, args[1].first, &result.first));
    }
    leap_provenance_variates(f, expr, args, &result);
    leap_provenance_rows(f, expr, args, &result);
    result.row_axes |= sized_rows;
    result.is_row = has_only_rows && result.is_direct && !result.row_axes &&
                    result.parameters.count == 0 && result.loops.count == 0;
    result.is_order = leap_tree_calls(expr, "sort_indices_asc sort_indices_desc") &&
                      result.row_axes && result.parameters.count == 0;
    if (result.is_order && args[0].is_order)
        leap_reduced_note_ranks(f, expr, expr->span, expr->type, &result);
    result.mixes_rows |= leap_tree_calls(
        expr, "sort_asc sort_desc sort_indices_asc sort_indices_desc cumulative_sum ");
    return result;
}

/* Follows reduce_sum as it is compiled: as one call of its function, for the whole range. */
static bool visit_partial_sum(leap_provenance_finder *f, leap_expr *expr, const leap_origin *args,
                              leap_origin *result)
{
    leap_origin *passed = LEAP_NEW(f->arena, leap_origin, (size_t)expr->n_args);
    leap_expr **given = LEAP_NEW(f->arena, leap_expr *, (size_t)expr->n_args);
    for (int i = 0; i < expr->n_args; i++) {
        passed[i] = args[i == 0 ? 1 : i];
        given[i] = expr->args[i == 0 ? 1 : i];
    }
    given[1] = leap_tree_int(f->arena, expr->span, 1);
    given[2] = leap_tree_call(f->arena, "size", given[0], NULL);
    passed[1] = leap_provenance_expr(f, given[1]);
    passed[2] = measure(f, given[2], passed);
    return leap_provenance_function(f, expr->args[0], passed, given, result);
}

/* A solver calls its function with its own last arguments, at points of its choosing. So each
 * argument is treated as if it depended on a parameter, and only averages of them count as
 * reductions. */
static leap_set visit_callback(leap_provenance_finder *f, leap_expr *expr, const leap_origin *args)
{
    const leap_function *function = expr->n_args > 0 && expr->args[0]->kind == LEAP_EXPR_VARIABLE
                                        ? expr->args[0]->function
                                        : NULL;
    const int first = function ? expr->n_args - function->n_arguments : -1;
    if (first < 0 || leap_tree_calls(expr, "map_rect"))
        return (leap_set){0};
    leap_origin *passed = LEAP_NEW(f->arena, leap_origin, (size_t)function->n_arguments), result;
    for (int i = 0; i < function->n_arguments; i++) {
        const bool is_passed =
            leap_type_equal(function->arguments[i].type, expr->args[first + i]->type);
        passed[i] = is_passed ? args[first + i] : (leap_origin){0};
        passed[i].parameters = leap_provenance_add_parameter(f, passed[i].parameters, expr->name);
    }
    leap_expr use = *expr->args[0];
    return leap_provenance_function(f, &use, passed, expr->args + first, &result) ? result.reduced
                                                                                  : (leap_set){0};
}

static leap_origin visit_expr(leap_provenance_finder *f, leap_expr *expr)
{
    if (expr->kind == LEAP_EXPR_VARIABLE)
        return read_variable(f, expr);
    if (expr->kind == LEAP_EXPR_INDEX)
        return visit_indexed(f, expr);
    leap_origin *args = LEAP_NEW(f->arena, leap_origin, (size_t)expr->n_args), result;
    for (int i = 0; i < expr->n_args; i++)
        args[i] = leap_provenance_expr(f, expr->args[i]);
    /* One row counts as a reduction where it is applied to all rows, as in `t - t[1]`. It does not
     * in `t[2] - t[1]`, nor where y[1] starts a recurrence. */
    for (int i = 0; expr->kind == LEAP_EXPR_BINARY && i < 2; i++) {
        const leap_origin *other = &args[1 - i];
        if (args[i].is_row && other->parameters.count == 0 &&
            leap_set_equal(other->inputs, args[i].inputs) &&
            (other->row_axes || leap_origin_varies_by_row(other)))
            leap_reduced_note_row(f, expr->args[i], &args[i]);
    }
    if (leap_tree_calls(expr, "reduce_sum reduce_sum_static") &&
        visit_partial_sum(f, expr, args, &result))
        return result;
    if (expr->kind != LEAP_EXPR_CALL || !expr->function ||
        !leap_provenance_function(f, expr, args, expr->args, &result)) {
        result = leap_provenance_operation(f, expr, args);
        result.reduced = leap_set_union(f->arena, result.reduced, visit_callback(f, expr, args));
        return result;
    }
    /* A user's density is that of its first argument, whatever it does with that. */
    if (leap_is_distribution(expr) && args[0].variate.sources.count > 0) {
        bool passes_on = false;
        LEAP_EACH_IN (leap_variate, inner, result.observed)
            passes_on |=
                !inner->is_bound && !leap_set_intersects(inner->sources, args[0].variate.sources);
        if (!passes_on) {
            result.observed = (leap_set){0};
            result.jacobian = LEAP_JACOBIAN_NONE;
            leap_provenance_variates(f, expr, args, &result);
        }
    }
    return result;
}

leap_origin leap_provenance_expr(leap_provenance_finder *f, leap_expr *expr)
{
    leap_interpreter_enter(&f->in);
    const leap_origin origin = visit_expr(f, expr);
    leap_interpreter_leave(&f->in);
    return origin;
}

/* Which operations reduce rows. */
#include "compiler/provenance/provenance_impl.h"

bool leap_origin_is_reduced(const leap_origin *origin)
{
    return origin->reduced.count > 0 && !origin->is_direct && origin->parameters.count == 0;
}

bool leap_counts_are_free(leap_set counts)
{
    LEAP_EACH_IN (leap_variable_facts, count, counts)
        if (count->is_free)
            return true;
    return false;
}

bool leap_origin_varies_by_row(const leap_origin *origin)
{
    LEAP_EACH_IN (leap_loop_facts, loop, origin->loops)
        if (loop->is_free)
            return true;
    return false;
}

leap_set leap_origin_row_counts(leap_provenance_finder *f, const leap_origin *origin)
{
    leap_set counts = {0};
    LEAP_EACH_IN (leap_variable_facts, input, origin->inputs)
        if (input->row_size)
            counts = leap_set_with(f->arena, counts, input->row_size);
    return counts.count > 0 ? counts : leap_set_with(f->arena, counts, &f->computed_count);
}

static bool has_extensive(leap_set reduced)
{
    LEAP_EACH_IN (leap_reduced, r, reduced)
        if (r->is_extensive)
            return true;
    return false;
}

leap_reduced *leap_reduced_note(leap_provenance_finder *f, const void *node, const void *variable,
                                leap_span span, leap_origin *origin)
{
    leap_provenance *found = &f->found;
    leap_reduced *r = NULL;
    for (int i = 0; i < found->n_reduced && !r; i++)
        if (found->reduced[i]->node == node && found->reduced[i]->variable == variable)
            r = found->reduced[i];
    if (!r) {
        r = LEAP_NEW(f->arena, leap_reduced, 1);
        *r = (leap_reduced){origin->key, .span = span, .node = node, .variable = variable,
                            .statement = f->statement};
        r->is_generated = f->block == LEAP_BLOCK_GENERATED_QUANTITIES;
        LEAP_APPEND(f->arena, found->reduced, found->n_reduced, r);
    }
    r->is_loop_carried |= r->key != origin->key;
    r->key = origin->key;
    r->nameless = origin->nameless;
    r->inputs = leap_set_union(f->arena, r->inputs, origin->inputs);
    r->parts = leap_set_union(f->arena, r->parts, leap_set_without(f->arena, origin->reduced, r));
    r->is_extensive = has_extensive(r->parts);
    origin->reduced = leap_set_with(f->arena, (leap_set){0}, r);
    return r;
}

/* As leap_reduced_note, for a value that reduces rows itself. */
static leap_reduced *note_basic(leap_provenance_finder *f, const void *node, const void *variable,
                                leap_span span, leap_origin *origin)
{
    leap_reduced *r = leap_reduced_note(f, node, variable, span, origin);
    r->is_basic = r->is_extensive = true;
    origin->is_direct = origin->has_first = origin->is_row = origin->mixes_rows = false;
    origin->counts = (leap_set){0};
    origin->variate = (leap_variate){0};
    return r;
}

/* An int that grows with the rows counts some of them. */
void leap_reduced_set_type(leap_provenance_finder *f, leap_reduced *reduced, leap_type type,
                           leap_origin *origin)
{
    reduced->is_int = type.kind == LEAP_TYPE_INT;
    if (reduced->is_int && reduced->is_extensive)
        origin->counts = leap_set_with(f->arena, origin->counts, &f->computed_count);
}

static uint32_t axis_of(const leap_expr *expr, const leap_origin *args, int arg, bool is_column)
{
    const leap_type type = expr->args[arg]->type;
    if (type.kind == LEAP_TYPE_MATRIX)
        return args[arg].row_axes >> is_column & 1;
    return type.kind == (is_column ? LEAP_TYPE_ROW_VECTOR : LEAP_TYPE_VECTOR) && args[arg].row_axes;
}

/* The row_axes of a vector or matrix, given whether its rows and its columns run over the data's
 * rows. */
static uint32_t lay_out(leap_type type, uint32_t rows, uint32_t columns)
{
    if (type.kind == LEAP_TYPE_MATRIX)
        return rows | columns << 1;
    return type.kind == LEAP_TYPE_ROW_VECTOR ? columns : rows;
}

static uint32_t find_row_axes(const leap_expr *expr, const leap_origin *args)
{
    const int rank = leap_type_rank(expr->type);
    if ((rank == 0 && expr->type.kind != LEAP_TYPE_TUPLE) ||
        leap_tree_calls(expr, "quantile qr_R qr_thin_R svd_V singular_values"))
        return 0;
    const bool has_containers = expr->n_args == 2 && leap_type_rank(expr->args[0]->type) > 0 &&
                                leap_type_rank(expr->args[1]->type) > 0;
    if (has_containers && (expr->op == LEAP_OPERATOR_MULTIPLY || leap_tree_calls(expr, "multiply")))
        return lay_out(expr->type, axis_of(expr, args, 0, false), axis_of(expr, args, 1, true));
    if (has_containers && expr->op == LEAP_OPERATOR_LEFT_DIVIDE)
        return lay_out(expr->type, axis_of(expr, args, 0, true), axis_of(expr, args, 1, true));
    if (expr->op == LEAP_OPERATOR_TRANSPOSE || leap_tree_calls(expr, "transpose"))
        return lay_out(expr->type, axis_of(expr, args, 0, true), axis_of(expr, args, 0, false));
    if (leap_tree_calls(expr, "col sub_col rows_dot_self rows_dot_product tcrossprod"))
        return lay_out(expr->type, axis_of(expr, args, 0, false), axis_of(expr, args, 0, false));
    if (leap_tree_calls(expr,
                        "row sub_row columns_dot_self columns_dot_product crossprod quad_form "
                        "quad_form_sym")) {
        const int last = strncmp(expr->name, "quad", 4) == 0;
        return lay_out(expr->type, axis_of(expr, args, last, true),
                       axis_of(expr, args, last, true));
    }
    uint32_t alike = 0, others = 0;
    for (int i = 0; i < expr->n_args; i++) {
        const leap_type type = expr->args[i]->type;
        if (leap_type_rank(type) == rank)
            alike |= args[i].row_axes;
        else if (args[i].row_axes)
            others |= rank == 2 && type.kind == LEAP_TYPE_ROW_VECTOR ? 2 : 1;
    }
    return alike ? alike : others;
}

/* Whether the place at hand is reached at most once, or just once for each index of the loop. */
static bool runs_once(const leap_provenance_finder *f, const leap_loop_facts *loop)
{
    const leap_enclosing *c = f->control;
    if (loop && (!c || c->loop != loop))
        return false;
    for (c = loop ? c->outer : c; c; c = c->outer)
        if (c->loop)
            return false;
    return f->block == LEAP_BLOCK_TRANSFORMED_DATA;
}

/* Records whether a stored value can replace the expression. It must be a scalar that varies by at
 * most one counted loop, so that an array indexed by that loop holds it. */
static void mark_replaceable(leap_provenance_finder *f, leap_reduced *r, leap_expr *expr,
                             leap_origin *result)
{
    r->loop = result->loops.count == 1 ? result->loops.items[0] : NULL;
    const bool is_scalar =
        leap_type_is(expr->type, LEAP_TYPE_REAL) || leap_type_is(expr->type, LEAP_TYPE_INT);
    const bool has_table =
        result->loops.count == 0 || (r->loop && r->loop->last && !r->loop->is_free);
    const bool is_known = f->loop_depth <= LEAP_MAX_REPEATED_LOOPS;
    r->expr = is_scalar && has_table && is_known && leap_origin_is_reduced(result) ? expr : NULL;
    r->term = r->is_loop_carried ? NULL : result->term;
    r->runs_once = runs_once(f, r->loop);
    leap_reduced_set_type(f, r, expr->type, result);
}

/* A sum of the fit's rows must not be divided by the number of the new ones. */
static void note_scaling(leap_provenance_finder *f, leap_expr *expr, const leap_origin *args,
                         leap_origin *result)
{
    const bool is_reduced = leap_origin_is_reduced(result);
    bool is_scaled = false, has_own_count = true;
    for (int i = 0; i < expr->n_args; i++) {
        for (int k = 0; k < expr->n_args && args[i].counts.count > 0; k++)
            is_scaled |=
                k != i && (is_reduced ? args[k].reduced.count > 0 : has_extensive(args[k].reduced));
        LEAP_EACH_IN (leap_variable_facts, count, args[i].counts)
            has_own_count &= count == &f->computed_count && has_extensive(args[i].reduced);
    }
    if (!is_scaled || leap_tree_calls(expr, "rep_vector rep_row_vector rep_array rep_matrix"))
        return;
    leap_reduced *r = leap_reduced_note(f, expr, NULL, expr->span, result);
    r->name = ((leap_reduced *)r->parts.items[0])->name;
    r->is_scaled = true;
    r->has_own_count = has_own_count;
    r->is_extensive = expr->type.kind == LEAP_TYPE_INT && r->is_extensive;
    r->is_basic = is_reduced && !has_own_count && expr->type.kind != LEAP_TYPE_INT;
    result->counts = (leap_set){0};
    mark_replaceable(f, r, expr, result);
}

void leap_reduced_note_row(leap_provenance_finder *f, leap_expr *expr, leap_origin *origin)
{
    leap_reduced *r = note_basic(f, expr, NULL, expr->span, origin);
    r->name = "indexing";
    r->is_extensive = false;
    mark_replaceable(f, r, expr, origin);
}

/* Records a reduction whose result still has rows or parameters, so that no trace can store it. */
static leap_reduced *note_unstorable(leap_provenance_finder *f, const void *node, leap_span span,
                                     const char *name, leap_origin *origin)
{
    leap_reduced *r = leap_reduced_note(f, node, name, span, origin);
    r->name = name;
    r->is_basic = true;
    return r;
}

/* Ranks that serve as indices only put sorted rows back in order. They are marked extensive so that
 * they count as the layout of the rows at hand. */
void leap_reduced_note_ranks(leap_provenance_finder *f, const void *node, leap_span span,
                             leap_type type, leap_origin *origin)
{
    leap_reduced *r = note_unstorable(f, node, span, "ranking", origin);
    r->is_int = type.kind == LEAP_TYPE_INT;
    r->is_extensive = true;
}

/* Whether each row loops over all the rows, as for its rank or its group's mean. Weights that the
 * data give for each pair of rows do not count. */
static bool compares_rows(const leap_loop_facts *inner, const leap_origin *origin)
{
    LEAP_EACH_IN (leap_variable_facts, input, origin->inputs)
        if (input->is_square)
            return false;
    LEAP_EACH_IN (leap_loop_facts, outer, origin->loops)
        if (inner->is_whole && leap_set_equal(outer->counts, inner->counts))
            return true;
    return false;
}

/* A variable that has rows of its own, or is computed for one row, is not a reduction. */
void leap_reduced_note_fold(leap_provenance_finder *f, const leap_loop_facts *loop,
                            leap_provenance_variable *variable)
{
    leap_origin *origin = &variable->origin;
    const bool is_data = origin->is_direct && origin->parameters.count == 0;
    if (is_data && loop->is_free && compares_rows(loop, origin))
        note_unstorable(f, loop->stmt, loop->stmt->span, variable->name, origin);
    if (leap_counts_are_free(variable->counts) ||
        leap_set_intersects(variable->counts, loop->counts) || leap_origin_varies_by_row(origin))
        return;
    origin->is_statistic = true;
    if (is_data) {
        leap_reduced *r = note_basic(f, loop->stmt, variable->name, loop->stmt->span, origin);
        r->name = variable->name;
        r->after = loop->stmt;
        origin->term = NULL;
        mark_replaceable(
            f, r, leap_tree_variable(f->arena, r->span, variable->name, variable->type), origin);
    }
}

/* Whether the operation averages over rows something that has parameters, as in centring a curve.
 * Other sums with parameters are mostly the density's own terms. */
static bool averages_draws(const leap_expr *expr, const leap_origin *args, bool reduces)
{
    if (reduces)
        return leap_tree_calls(expr, "mean sd variance");
    return expr->op == LEAP_OPERATOR_DIVIDE && leap_type_rank(expr->type) == 0 &&
           args[0].is_statistic && args[0].is_direct && args[0].parameters.count > 0 &&
           args[0].observed.count == 0 && leap_counts_are_free(args[1].counts);
}

/* A state such as `array[3] real y0` has no rows, in a program whose other data do. */
static bool sums_a_state(const leap_provenance_finder *f, const leap_origin *result)
{
    LEAP_EACH_IN (leap_variable_facts, input, result->inputs)
        if (input->is_array && !input->has_constant_sizes)
            return false;
    return f->has_rows;
}

void leap_provenance_rows(leap_provenance_finder *f, leap_expr *expr, const leap_origin *args,
                          leap_origin *result)
{
    static const char intensive[] = "mean sd variance min max quantile";
    /* Each row of these results depends on all the rows. */
    static const char row_long[] =
        "qr qr_thin qr_Q qr_thin_Q svd svd_U softmax log_softmax rank generalized_inverse";
    leap_reduced_mark_operands(f, expr, args);
    bool has_rows = false, has_data = false;
    for (int i = 0; i < expr->n_args; i++) {
        has_rows |= args[i].row_axes != 0;
        has_data |= args[i].row_axes != 0 && args[i].is_direct;
    }
    result->row_axes = has_rows ? find_row_axes(expr, args) : 0;
    const bool is_fixed = result->parameters.count == 0;
    const bool reduces = has_rows && !result->row_axes && !leap_origin_varies_by_row(result) &&
                         expr->kind != LEAP_EXPR_MEMBER &&
                         !leap_tree_calls(expr, "row col sub_row sub_col");
    /* Rows that are computed from their number alone, such as a linear trend, count as data. */
    if (reduces && is_fixed && !result->is_direct && leap_counts_are_free(result->lengths) &&
        leap_tree_calls(expr, intensive)) {
        result->inputs =
            leap_set_union(f->arena, result->inputs,
                           leap_set_without(f->arena, result->lengths, &f->computed_count));
        has_data = result->inputs.count > 0;
    }
    if (has_data && is_fixed && leap_tree_calls(expr, row_long) &&
        !leap_origin_varies_by_row(&args[0])) {
        note_unstorable(f, expr, expr->span, expr->name, result);
    } else if (has_data && is_fixed && reduces &&
               (leap_tree_calls(expr, intensive) || !sums_a_state(f, result))) {
        leap_reduced *r = note_basic(f, expr, NULL, expr->span, result);
        r->name = expr->kind == LEAP_EXPR_CALL ? expr->name : "product";
        r->is_extensive = !leap_tree_calls(expr, intensive);
        mark_replaceable(f, r, expr, result);
    } else {
        result->is_statistic |= reduces;
        if ((has_data || !reduces) && averages_draws(expr, args, reduces))
            note_unstorable(f, expr, expr->span, reduces ? expr->name : "average", result);
        note_scaling(f, expr, args, result);
    }
    if (has_data &&
        leap_tree_calls(expr,
                        "qr qr_thin qr_Q qr_thin_Q qr_R qr_thin_R svd svd_U svd_V singular_values"))
        LEAP_EACH_IN (leap_reduced, r, result->reduced)
            r->decomposed = r->node == expr ? args[0].key : r->decomposed;
}

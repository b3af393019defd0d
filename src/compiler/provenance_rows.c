/* Which operations reduce rows, and what becomes of their results. */
#include "compiler/provenance_impl.h"

bool leap_origin_is_reduced(const leap_origin *origin)
{
    return origin->reduced.count > 0 && !origin->is_direct && origin->parameters.count == 0;
}

bool leap_counts_are_free(leap_set counts)
{
    LEAP_EACH_IN (leap_datum, count, counts)
        if (count->is_free)
            return true;
    return false;
}

bool leap_origin_varies_by_row(const leap_origin *origin)
{
    LEAP_EACH_IN (leap_loop, loop, origin->loops)
        if (loop->is_free)
            return true;
    return false;
}

leap_set leap_origin_row_counts(leap_tracer *t, const leap_origin *origin)
{
    leap_set counts = {0};
    LEAP_EACH_IN (leap_datum, input, origin->inputs)
        if (input->row_size)
            counts = leap_set_with(t->arena, counts, input->row_size);
    return counts.count > 0 ? counts : leap_set_with(t->arena, counts, &t->computed_count);
}

static bool has_extensive(leap_set reduced)
{
    LEAP_EACH_IN (leap_reduced, r, reduced)
        if (r->is_extensive)
            return true;
    return false;
}

leap_reduced *leap_reduced_note(leap_tracer *t, const void *node, const void *variable,
                                leap_span span, leap_origin *origin)
{
    leap_provenance *found = &t->found;
    leap_reduced *r = NULL;
    for (int i = 0; i < found->n_reduced && !r; i++)
        if (found->reduced[i]->node == node && found->reduced[i]->variable == variable)
            r = found->reduced[i];
    if (!r) {
        r = LEAP_NEW(t->arena, leap_reduced, 1);
        *r = (leap_reduced){
            .span = span, .node = node, .variable = variable, .statement = t->statement};
        r->is_generated = t->block == LEAP_BLOCK_GENERATED_QUANTITIES;
        LEAP_APPEND(t->arena, found->reduced, found->n_reduced, r);
    }
    r->key = origin->key;
    r->inputs = leap_set_union(t->arena, r->inputs, origin->inputs);
    r->parts = leap_set_union(t->arena, r->parts, leap_set_without(t->arena, origin->reduced, r));
    r->is_extensive = has_extensive(r->parts);
    origin->reduced = leap_set_with(t->arena, (leap_set){0}, r);
    return r;
}

leap_reduced *leap_reduced_note_basic(leap_tracer *t, const void *node, const void *variable,
                                      leap_span span, leap_origin *origin)
{
    leap_reduced *r = leap_reduced_note(t, node, variable, span, origin);
    r->is_basic = r->is_extensive = true;
    origin->is_direct = origin->has_first = origin->is_row = origin->mixes_rows = false;
    origin->counts = (leap_set){0};
    origin->variate = (leap_variate){0};
    return r;
}

/* An int that grows with the rows counts some of them. */
void leap_reduced_set_type(leap_tracer *t, leap_reduced *reduced, leap_type type,
                           leap_origin *origin)
{
    reduced->is_int = type.kind == LEAP_TYPE_INT;
    if (reduced->is_int && reduced->is_extensive)
        origin->counts = leap_set_with(t->arena, origin->counts, &t->computed_count);
}

/* In a loop, two values may each be a part of the other, so these stop at what is already marked.
 */
void leap_reduced_mark_used(leap_set reduced, bool sizes_parameter)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        if (r->is_used && (r->sizes_parameter || !sizes_parameter))
            continue;
        r->is_used = true;
        r->sizes_parameter |= sizes_parameter;
        leap_reduced_mark_used(r->parts, sizes_parameter);
    }
}

static bool has_used_factor(const leap_provenance *found, uint64_t matrix)
{
    for (int i = 0; matrix && i < found->n_reduced; i++)
        if (found->reduced[i]->decomposed == matrix && found->reduced[i]->is_used)
            return true;
    return false;
}

/* The coefficients of Q mean something only with its R, and with what is computed from that. */
void leap_reduced_mark_factors(leap_tracer *t)
{
    leap_set marked = {0};
    for (int i = 0; i < t->found.n_reduced; i++) {
        leap_reduced *r = t->found.reduced[i];
        if (!r->is_used &&
            (has_used_factor(&t->found, r->decomposed) || leap_set_meets(r->parts, marked))) {
            r->is_used = true;
            marked = leap_set_with(t->arena, marked, r);
        }
    }
}

static void mark_structural(leap_set reduced, bool only_counts)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        if (r->is_structural || !r->is_int || (only_counts && !r->is_extensive))
            continue;
        r->is_structural = true;
        mark_structural(r->parts, only_counts);
    }
}

/* In `year[n] - min(year) + 1`, the minimum says what a row means, not where the rows are. */
void leap_reduced_mark_structural(leap_origin *origin)
{
    mark_structural(origin->reduced, origin->is_direct);
}

static void mark_applied(leap_tracer *t, leap_set reduced, bool meets_draws, leap_set coefficients)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        const leap_set all = leap_set_union(t->arena, r->coefficients, coefficients);
        if (r->is_applied && (r->meets_draws || !meets_draws) && all.count == r->coefficients.count)
            continue;
        r->is_applied = true;
        r->meets_draws |= meets_draws;
        r->coefficients = all;
        mark_applied(t, r->parts, meets_draws, coefficients);
    }
}

static void note_meetings(leap_tracer *t, const leap_expr *expr, const leap_origin *args)
{
    const bool is_density = leap_is_distribution(expr);
    const bool is_arithmetic =
        is_density ? strstr(expr->name, "_glm_") != NULL
                   : expr->kind != LEAP_EXPR_BINARY || expr->op >= LEAP_OPERATOR_ADD;
    if (is_density && !args[0].has_values)
        return;
    for (int i = 0; i < expr->n_args; i++) {
        for (int k = 0; args[i].reduced.count > 0 && k < expr->n_args; k++) {
            const leap_origin *other = &args[k];
            const bool has_draws = other->parameters.count > 0 && !other->is_statistic;
            const bool has_rows = other->is_direct && (other->row_axes || other->loops.count > 0);
            const bool is_first = is_arithmetic && has_draws && args[i].parameters.count == 0;
            if (k != i && (has_draws || has_rows))
                mark_applied(t, args[i].reduced, is_first,
                             is_first && !other->has_values ? other->parameters : (leap_set){0});
        }
    }
}

static uint32_t axis_of(const leap_expr *expr, const leap_origin *args, int arg, bool is_column)
{
    const leap_type type = expr->args[arg]->type;
    if (type.kind == LEAP_TYPE_MATRIX)
        return args[arg].row_axes >> is_column & 1;
    return type.kind == (is_column ? LEAP_TYPE_ROW_VECTOR : LEAP_TYPE_VECTOR) && args[arg].row_axes;
}

/* Of a vector or matrix whose rows and columns are these. */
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
        leap_calls_any(expr, "quantile qr_R qr_thin_R svd_V singular_values "))
        return 0;
    const bool has_containers = expr->n_args == 2 && leap_type_rank(expr->args[0]->type) > 0 &&
                                leap_type_rank(expr->args[1]->type) > 0;
    if (has_containers && (expr->op == LEAP_OPERATOR_MULTIPLY || leap_calls_any(expr, "multiply ")))
        return lay_out(expr->type, axis_of(expr, args, 0, false), axis_of(expr, args, 1, true));
    if (has_containers && expr->op == LEAP_OPERATOR_LEFT_DIVIDE)
        return lay_out(expr->type, axis_of(expr, args, 0, true), axis_of(expr, args, 1, true));
    if (expr->op == LEAP_OPERATOR_TRANSPOSE || leap_calls_any(expr, "transpose "))
        return lay_out(expr->type, axis_of(expr, args, 0, true), axis_of(expr, args, 0, false));
    if (leap_calls_any(expr, "col sub_col rows_dot_self rows_dot_product tcrossprod "))
        return lay_out(expr->type, axis_of(expr, args, 0, false), axis_of(expr, args, 0, false));
    if (leap_calls_any(expr, "row sub_row columns_dot_self columns_dot_product crossprod quad_form "
                             "quad_form_sym ")) {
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

/* A term in more loops, or in one that is not counted, has no simple table. */
static void offer_scalar(leap_tracer *t, leap_reduced *r, leap_expr *expr, leap_origin *result)
{
    r->loop = result->loops.count == 1 ? result->loops.items[0] : NULL;
    const bool is_scalar =
        leap_type_is(expr->type, LEAP_TYPE_REAL) || leap_type_is(expr->type, LEAP_TYPE_INT);
    const bool has_table =
        result->loops.count == 0 || (r->loop && r->loop->last && !r->loop->is_free);
    const bool is_known = t->loop_depth <= LEAP_MOST_REPEATED_LOOPS;
    r->expr = is_scalar && has_table && is_known && leap_origin_is_reduced(result) ? expr : NULL;
    r->term = result->term;
    leap_reduced_set_type(t, r, expr->type, result);
}

/* A sum of the fit's rows must not be divided by the number of the new ones. */
static void note_scaling(leap_tracer *t, leap_expr *expr, const leap_origin *args,
                         leap_origin *result)
{
    const bool is_reduced = leap_origin_is_reduced(result);
    bool is_scaled = false;
    for (int i = 0; i < expr->n_args; i++)
        for (int k = 0; k < expr->n_args && args[i].counts.count > 0; k++)
            is_scaled |=
                k != i && (is_reduced ? args[k].reduced.count > 0 : has_extensive(args[k].reduced));
    if (!is_scaled || leap_calls_any(expr, "rep_vector rep_row_vector rep_array rep_matrix "))
        return;
    leap_reduced *r = leap_reduced_note(t, expr, NULL, expr->span, result);
    r->name = ((leap_reduced *)r->parts.items[0])->name;
    r->is_scaled = true;
    r->is_extensive = expr->type.kind == LEAP_TYPE_INT && r->is_extensive;
    r->is_basic = is_reduced && expr->type.kind != LEAP_TYPE_INT;
    result->counts = (leap_set){0};
    offer_scalar(t, r, expr, result);
}

void leap_reduced_note_row(leap_tracer *t, leap_expr *expr, leap_origin *origin)
{
    leap_reduced *r = leap_reduced_note_basic(t, expr, NULL, expr->span, origin);
    r->name = "indexing";
    r->is_extensive = false;
    offer_scalar(t, r, expr, origin);
}

/* It keeps its rows or its parameters, so no trace can hold it. */
static void note_unstorable(leap_tracer *t, const void *node, leap_span span, const char *name,
                            leap_origin *origin)
{
    leap_reduced *r = leap_reduced_note(t, node, name, span, origin);
    r->name = name;
    r->is_basic = true;
}

/* Each row goes through all the rows, as for its rank or its group's mean, and not by weights that
 * the data give for each pair. */
static bool compares_rows(const leap_loop *inner, const leap_origin *origin)
{
    LEAP_EACH_IN (leap_datum, input, origin->inputs)
        if (input->is_square)
            return false;
    LEAP_EACH_IN (leap_loop, outer, origin->loops)
        if (inner->is_whole && leap_set_equal(outer->counts, inner->counts))
            return true;
    return false;
}

/* What has rows of its own, or is computed for one row, is not reduced. */
void leap_reduced_note_fold(leap_tracer *t, const leap_loop *loop, leap_binding *variable)
{
    leap_origin *origin = &variable->origin;
    const bool is_data = origin->is_direct && origin->parameters.count == 0;
    if (is_data && loop->is_free && compares_rows(loop, origin))
        note_unstorable(t, loop->stmt, loop->stmt->span, variable->name, origin);
    if (leap_counts_are_free(variable->counts) || leap_set_meets(variable->counts, loop->counts) ||
        leap_origin_varies_by_row(origin))
        return;
    origin->is_statistic = true;
    if (is_data) {
        leap_reduced *r =
            leap_reduced_note_basic(t, loop->stmt, variable->name, loop->stmt->span, origin);
        r->name = variable->name;
        leap_reduced_set_type(t, r, variable->type, origin);
    }
}

void leap_trace_rows(leap_tracer *t, leap_expr *expr, const leap_origin *args, leap_origin *result)
{
    static const char intensive[] = "mean sd variance min max quantile ";
    /* Each row of these results depends on all the rows. */
    static const char row_long[] =
        "qr qr_thin qr_Q qr_thin_Q svd svd_U softmax log_softmax rank generalized_inverse ";
    note_meetings(t, expr, args);
    bool has_rows = false, has_data = false;
    for (int i = 0; i < expr->n_args; i++) {
        has_rows |= args[i].row_axes != 0;
        has_data |= args[i].row_axes != 0 && args[i].is_direct;
    }
    result->row_axes = has_rows ? find_row_axes(expr, args) : 0;
    const bool is_fixed = result->parameters.count == 0;
    const bool reduces = has_rows && !result->row_axes && !leap_origin_varies_by_row(result) &&
                         !leap_calls_any(expr, "row col sub_row sub_col ");
    /* Rows that are made from their number alone, as a trend is. */
    if (reduces && is_fixed && !result->is_direct && leap_counts_are_free(result->lengths) &&
        leap_calls_any(expr, intensive)) {
        result->inputs =
            leap_set_union(t->arena, result->inputs,
                           leap_set_without(t->arena, result->lengths, &t->computed_count));
        has_data = result->inputs.count > 0;
    }
    if (has_data && is_fixed && leap_calls_any(expr, row_long) &&
        !leap_origin_varies_by_row(&args[0])) {
        note_unstorable(t, expr, expr->span, expr->name, result);
    } else if (has_data && is_fixed && reduces) {
        leap_reduced *r = leap_reduced_note_basic(t, expr, NULL, expr->span, result);
        r->name = expr->kind == LEAP_EXPR_CALL ? expr->name : "product";
        r->is_extensive = !leap_calls_any(expr, intensive);
        offer_scalar(t, r, expr, result);
    } else {
        result->is_statistic |= reduces;
        /* As where a curve is centred. Sums with parameters are mostly of the density itself. */
        if (has_data && reduces && leap_calls_any(expr, "mean sd variance "))
            note_unstorable(t, expr, expr->span, expr->name, result);
        note_scaling(t, expr, args, result);
    }
    if (has_data &&
        leap_calls_any(expr,
                       "qr qr_thin qr_Q qr_thin_Q qr_R qr_thin_R svd svd_U svd_V singular_values "))
        LEAP_EACH_IN (leap_reduced, r, result->reduced)
            r->decomposed = r->node == expr ? args[0].key : r->decomposed;
}

/* What happens to data on their way to being the variate of a density. */
#include "compiler/provenance/provenance_impl.h"

bool leap_is_distribution(const leap_expr *expr)
{
    return expr->kind == LEAP_EXPR_CALL && expr->n_args > 0 && leap_name_is_conditional(expr->name);
}

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

leap_variate leap_variate_join(leap_provenance_finder *f, leap_variate a, const leap_variate *b)
{
    a.sources = leap_set_union(f->arena, a.sources, b->sources);
    a.selectors = leap_set_union(f->arena, a.selectors, b->selectors);
    a.order = greater(a.order, b->order);
    a.form = greater(a.form, b->form);
    a.is_uncertain |= b->is_uncertain;
    return a;
}

/* An index of which nothing is known, such as a running position, is taken to go in order. */
leap_variate leap_variate_pick(leap_provenance_finder *f, leap_variate variate,
                               const leap_origin *index)
{
    variate.selectors = leap_set_union(f->arena, variate.selectors, index->inputs);
    if (index->has_first && index->first != 1)
        variate.order += leap_digest_of(0, index->first);
    variate.order += index->variate.order;
    return variate;
}

/* The variate after a store at these indices. Elements that are stored at the indices that they
 * were read from keep their order, whatever order the loop takes them in. */
static leap_variate move(leap_provenance_finder *f, leap_variate variate,
                         const leap_origin *indices)
{
    const leap_variate *place = &indices->variate;
    if (variate.order == place->order && leap_set_equal(variate.selectors, place->selectors)) {
        variate.order = 0;
        variate.selectors = (leap_set){0};
    } else if (place->selectors.count > 0) {
        variate.selectors = leap_set_union(f->arena, variate.selectors, place->selectors);
        variate.order = leap_digest_add_text(variate.order, "scattered");
    } else if (place->order == leap_digest_of(1, LEAP_OPERATOR_SUBTRACT)) {
        variate.order += place->order;
    }
    return variate;
}

static leap_set observe(leap_provenance_finder *f, leap_set observed, leap_variate variate)
{
    LEAP_EACH_IN (leap_variate, known, observed)
        if (leap_set_equal(known->sources, variate.sources) &&
            leap_set_equal(known->selectors, variate.selectors) && known->order == variate.order &&
            known->form == variate.form && known->is_bound == variate.is_bound)
            return observed;
    leap_variate *copy = LEAP_NEW(f->arena, leap_variate, 1);
    *copy = variate;
    return leap_set_with(f->arena, observed, copy);
}

/* Applies a change of position to the value's own variate and to those of its densities. */
static void reindex(leap_provenance_finder *f, leap_origin *value,
                    leap_variate (*change)(leap_provenance_finder *, leap_variate,
                                           const leap_origin *),
                    const leap_origin *index)
{
    if (value->variate.sources.count > 0)
        value->variate = change(f, value->variate, index);
    const leap_set observed = value->observed;
    value->observed = (leap_set){0};
    LEAP_EACH_IN (leap_variate, variate, observed)
        value->observed = observe(f, value->observed, change(f, *variate, index));
}

void leap_variate_select(leap_provenance_finder *f, leap_origin *value, const leap_origin *index)
{
    reindex(f, value, leap_variate_pick, index);
}

void leap_variate_place(leap_provenance_finder *f, leap_origin *value, const leap_origin *indices)
{
    if (indices->variate.order != 0 || indices->variate.selectors.count > 0)
        reindex(f, value, move, indices);
}

void leap_variate_condition(leap_provenance_finder *f, leap_origin *value,
                            const leap_origin *condition)
{
    LEAP_EACH_IN (leap_variate, variate, value->observed)
        if (variate->is_bound)
            value->qualifiers = leap_set_union(f->arena, value->qualifiers, condition->inputs);
}

static void apply_density(leap_provenance_finder *f, const leap_expr *expr, const leap_origin *args,
                          leap_origin *result)
{
    leap_variate variate = args[0].variate;
    variate.is_bound = leap_name_ends(expr->name, "cdf");
    if (variate.sources.count > 0)
        result->observed = observe(f, result->observed, variate);
    if (leap_tree_calls(expr, "binomial_lpmf binomial_logit_lpmf beta_binomial_lpmf"))
        result->qualifiers = leap_set_union(f->arena, result->qualifiers, args[1].inputs);
    result->variate = (leap_variate){0};
}

static bool is_sum(const leap_expr *expr)
{
    return expr->op == LEAP_OPERATOR_ADD || expr->op == LEAP_OPERATOR_SUBTRACT;
}

/* For an operation with parameters that is no density. Data that a bare parameter multiplies are a
 * predictor; the other data may be observations. */
static void apply_with_parameters(leap_provenance_finder *f, const leap_expr *expr,
                                  const leap_origin *args, leap_origin *result)
{
    const bool is_product = expr->op == LEAP_OPERATOR_MULTIPLY ||
                            expr->op == LEAP_OPERATOR_ELEMENT_MULTIPLY ||
                            leap_tree_calls(expr, "dot_product rows_dot_product");
    result->variate = (leap_variate){0};
    for (int i = 0; i < expr->n_args; i++) {
        const bool is_predictor = is_product && args[i].parameters.count == 0 &&
                                  !args[1 - i].has_values && !args[1 - i].has_logarithm;
        if (!is_predictor)
            result->variate = leap_variate_join(f, result->variate, &args[i].variate);
    }
    result->variate.is_uncertain = true;
}

static void apply_to_data(leap_provenance_finder *f, const leap_expr *expr, const leap_origin *args,
                          leap_origin *result)
{
    leap_variate *variate = &result->variate;
    const leap_expr *length = leap_tree_calls(expr, "tail") ? expr->args[1] : NULL;
    if (length && length->op == LEAP_OPERATOR_SUBTRACT && length->args[1]->kind == LEAP_EXPR_INT) {
        /* As for y[2:N], where it is tail(y, N - 1). */
        variate->order += leap_digest_of(0, length->args[1]->integer + 1);
    } else if (length || leap_tree_calls(expr, "reverse sort_asc sort_desc")) {
        variate->order = leap_digest_add_text(variate->order, expr->name);
    } else if (leap_tree_calls(expr, "segment col row sub_col sub_row block")) {
        *variate = leap_variate_pick(f, args[0].variate, &args[1]);
    } else if (expr->kind == LEAP_EXPR_BINARY && is_sum(expr)) {
        /* A shift changes no density. */
        variate->is_uncertain |= variate->sources.count > 1;
    } else if (expr->kind == LEAP_EXPR_BINARY ||
               (expr->kind == LEAP_EXPR_CALL &&
                !leap_tree_calls(expr,
                                 "to_vector to_row_vector to_matrix to_array_1d to_array_2d "
                                 "to_int head append_row append_col append_array transpose"))) {
        variate->form = leap_digest_add_text(variate->form + expr->op, expr->name);
        for (int i = 0; i < expr->n_args; i++) {
            if (args[i].variate.sources.count > 0)
                continue;
            variate->form = leap_digest_add(variate->form, args[i].nameless);
            if (args[i].is_direct)
                variate->selectors = leap_set_union(f->arena, variate->selectors, args[i].inputs);
        }
        variate->is_uncertain |= variate->sources.count > 1;
    }
}

/* Whether a term without parameters, added to the densities of these variates, may be a Jacobian.
 */
static leap_jacobian classify_term(leap_set observed, const leap_origin *term)
{
    LEAP_EACH_IN (leap_variate, variate, observed)
        if (leap_set_intersects(term->inputs, variate->sources) ||
            leap_set_intersects(term->inputs, variate->selectors))
            return LEAP_JACOBIAN_OF_DATA;
    const bool is_constant = observed.count > 0 && term->inputs.count == 0 && term->has_logarithm;
    return is_constant ? LEAP_JACOBIAN_CONSTANT : LEAP_JACOBIAN_NONE;
}

void leap_provenance_variates(leap_provenance_finder *f, const leap_expr *expr,
                              const leap_origin *args, leap_origin *result)
{
    for (int i = 0; is_sum(expr) && i < 2; i++) {
        const leap_origin *a = &args[i], *b = &args[1 - i];
        if (b->observed.count == 0 && b->parameters.count == 0)
            result->jacobian = greater(result->jacobian, classify_term(a->observed, b));
        /* As in y[N - n + 1] and y[N + n]. */
        if (a->counts.count > 0 && a->loops.count == 0 && b->has_first && b->loops.count > 0 &&
            expr->type.kind == LEAP_TYPE_INT)
            result->variate.order = leap_digest_of(1, expr->op);
    }
    result->has_logarithm |= leap_tree_calls(expr, "log log1m log1p log_inv_logit log1m_inv_logit");
    if (expr->kind == LEAP_EXPR_TERNARY)
        leap_variate_condition(f, result, &args[0]);
    if (leap_is_distribution(expr))
        apply_density(f, expr, args, result);
    else if (result->parameters.count > 0)
        apply_with_parameters(f, expr, args, result);
    else if (result->variate.sources.count > 0)
        apply_to_data(f, expr, args, result);
}

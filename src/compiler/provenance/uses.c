/* How the program uses the values that reduce rows. */
#include "compiler/provenance/provenance_impl.h"

/* In a loop, two values may each be a part of the other, so each walk here stops at what is already
 * marked. */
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

/* Whether the value repeats a used one's computation on data that the density does not read, with
 * the same rows, and is combined with coefficients. For example, brms centres a copy of X for each
 * category, but fits all categories with the first copy. */
static bool repeats_used(leap_provenance_finder *f, const leap_reduced *r)
{
    if (r->is_generated || r->coefficients.count == 0 ||
        leap_set_intersects(r->inputs, f->found.target.inputs))
        return false;
    const leap_set counts = leap_origin_row_counts(f, &(leap_origin){.inputs = r->inputs});
    for (int i = 0; i < f->found.n_reduced; i++) {
        const leap_reduced *other = f->found.reduced[i];
        if (other->is_used && other->nameless == r->nameless &&
            leap_set_equal(counts,
                           leap_origin_row_counts(f, &(leap_origin){.inputs = other->inputs})))
            return true;
    }
    return false;
}

/* The coefficients of a QR decomposition's Q mean something only with its R, so R and what is
 * computed from it count as used too. */
void leap_reduced_mark_implied(leap_provenance_finder *f)
{
    leap_set marked = {0};
    for (int i = 0; i < f->found.n_reduced; i++) {
        leap_reduced *r = f->found.reduced[i];
        if (!r->is_used && (has_used_factor(&f->found, r->decomposed) || repeats_used(f, r) ||
                            leap_set_intersects(r->parts, marked))) {
            r->is_used = true;
            marked = leap_set_with(f->arena, marked, r);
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

/* In `year[n] - min(year) + 1`, the minimum codes each row's value. Only a count describes the
 * rows' layout there. */
void leap_reduced_mark_structural(leap_origin *origin)
{
    mark_structural(origin->reduced, origin->is_direct);
}

static void mark_applied(leap_provenance_finder *f, leap_set reduced, bool is_with_draws,
                         leap_set coefficients)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        const leap_set all = leap_set_union(f->arena, r->coefficients, coefficients);
        if (r->is_applied && (r->is_with_draws || !is_with_draws) &&
            all.count == r->coefficients.count)
            continue;
        r->is_applied = true;
        r->is_with_draws |= is_with_draws;
        r->coefficients = all;
        mark_applied(f, r->parts, is_with_draws, coefficients);
    }
}

/* Records what a reduced value is combined with before any parameter reaches it. */
static void mark_partners(leap_provenance_finder *f, leap_set reduced, bool is_with_rows,
                          leap_set partners)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        const leap_set all = leap_set_union(f->arena, r->partners, partners);
        if ((r->is_with_rows || !is_with_rows) && all.count == r->partners.count)
            continue;
        r->is_with_rows |= is_with_rows;
        r->partners = all;
        mark_partners(f, r->parts, is_with_rows, partners);
    }
}

void leap_reduced_mark_operands(leap_provenance_finder *f, const leap_expr *expr,
                                const leap_origin *args)
{
    const bool is_density = leap_is_distribution(expr);
    const bool is_arithmetic =
        is_density ? strstr(expr->name, "_glm_") != NULL
                   : expr->kind != LEAP_EXPR_BINARY || expr->op >= LEAP_OPERATOR_ADD;
    const bool is_sum = expr->op == LEAP_OPERATOR_ADD || expr->op == LEAP_OPERATOR_SUBTRACT;
    if (is_density && !args[0].has_values)
        return;
    for (int i = 0; i < expr->n_args; i++) {
        for (int k = 0; args[i].reduced.count > 0 && k < expr->n_args; k++) {
            const leap_origin *other = &args[k];
            const bool has_draws = other->parameters.count > 0 && !other->is_statistic;
            const bool has_rows = other->is_direct && (other->row_axes || other->loops.count > 0);
            const bool is_first = is_arithmetic && has_draws && args[i].parameters.count == 0;
            if (k != i && args[i].parameters.count == 0)
                mark_partners(f, args[i].reduced, has_rows,
                              is_sum && leap_origin_is_reduced(other) ? other->reduced
                                                                      : (leap_set){0});
            if (k != i && (has_draws || has_rows))
                mark_applied(f, args[i].reduced, is_first,
                             is_first && !other->has_values ? other->parameters : (leap_set){0});
        }
    }
}

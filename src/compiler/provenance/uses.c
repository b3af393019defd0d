/* What becomes of the values that reduce rows. */
#include "compiler/provenance/provenance_impl.h"

/* In a loop, two values may each be a part of the other, so these stop at what is marked. */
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

/* It is computed as a used one is, from the same rows of data that the density does not read, and
 * meets coefficients. So brms centres a copy of X for each category, and fits them all with one. */
static bool repeats_used(leap_tracer *t, const leap_reduced *r)
{
    if (r->is_generated || r->coefficients.count == 0 ||
        leap_set_intersects(r->inputs, t->found.target.inputs))
        return false;
    const leap_set counts = leap_origin_row_counts(t, &(leap_origin){.inputs = r->inputs});
    for (int i = 0; i < t->found.n_reduced; i++) {
        const leap_reduced *other = t->found.reduced[i];
        if (other->is_used && other->nameless == r->nameless &&
            leap_set_equal(counts,
                           leap_origin_row_counts(t, &(leap_origin){.inputs = other->inputs})))
            return true;
    }
    return false;
}

/* The coefficients of Q mean something only with its R, and with what is computed from that. */
void leap_reduced_mark_implied(leap_tracer *t)
{
    leap_set marked = {0};
    for (int i = 0; i < t->found.n_reduced; i++) {
        leap_reduced *r = t->found.reduced[i];
        if (!r->is_used && (has_used_factor(&t->found, r->decomposed) || repeats_used(t, r) ||
                            leap_set_intersects(r->parts, marked))) {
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

/* What a reduced value meets before any parameter does. */
static void mark_partners(leap_tracer *t, leap_set reduced, bool meets_rows, leap_set partners)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        const leap_set all = leap_set_union(t->arena, r->partners, partners);
        if ((r->meets_rows || !meets_rows) && all.count == r->partners.count)
            continue;
        r->meets_rows |= meets_rows;
        r->partners = all;
        mark_partners(t, r->parts, meets_rows, partners);
    }
}

void leap_reduced_mark_meetings(leap_tracer *t, const leap_expr *expr, const leap_origin *args)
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
                mark_partners(t, args[i].reduced, has_rows,
                              is_sum && leap_origin_is_reduced(other) ? other->reduced
                                                                      : (leap_set){0});
            if (k != i && (has_draws || has_rows))
                mark_applied(t, args[i].reduced, is_first,
                             is_first && !other->has_values ? other->parameters : (leap_set){0});
        }
    }
}

#include "record/observations.h"

#include "io/trace/observed.h"

typedef struct {
    const leap_fit_inputs *fit;
    const char *variable;
    leap_observations *found;
} search;

static void add_digests(const leap_fit_inputs *fit, leap_set data, leap_digests *to)
{
    LEAP_EACH_IN (leap_variable_facts, datum, data) {
        const leap_data_digest *digest = leap_digests_find(fit->digests, datum->name);
        if (digest && !leap_digests_find(*to, datum->name))
            LEAP_APPEND(fit->arena, to->items, to->count, *digest);
    }
}

/* A source that any density takes as it is has its own scale, as in a hurdle model. */
static void add_variates(const search *s, leap_set observed, bool are_bounds, const leap_set *among)
{
    leap_observations *found = s->found;
    LEAP_EACH_IN (leap_variate, variate, observed) {
        if (variate->is_bound != are_bounds ||
            (among && !leap_set_intersects(*among, variate->sources)))
            continue;
        uint64_t form = variate->form;
        LEAP_EACH_IN (leap_variate, other, observed)
            if (!other->is_bound && other->form == 0 &&
                leap_set_intersects(other->sources, variate->sources))
                form = 0;
        add_digests(s->fit, variate->sources, &found->sources);
        add_digests(s->fit, variate->selectors, &found->selectors);
        found->form = form > found->form ? form : found->form;
        found->order = variate->order > found->order ? variate->order : found->order;
        found->is_uncertain |= variate->is_uncertain;
    }
}

static void find_in_program(const search *s)
{
    const leap_provenance provenance =
        leap_provenance_find(s->fit->arena, s->fit->ast, s->fit->ast);
    const leap_origin *log_lik = leap_provenance_of(&provenance, s->variable);
    leap_observations *found = s->found;
    if (!log_lik)
        return;
    found->jacobian = log_lik->jacobian;
    add_digests(s->fit, log_lik->qualifiers, &found->qualifiers);
    add_variates(s, log_lik->observed, false, NULL);
    if (found->sources.count == 0)
        add_variates(s, log_lik->observed, true, NULL);
    if (found->sources.count > 0)
        return;
    /* It is written by hand. The model block may still name a density. */
    add_variates(s, provenance.target.observed, false, &log_lik->inputs);
    if (found->sources.count == 0)
        add_digests(s->fit, log_lik->variate.sources, &found->sources);
    if (found->sources.count == 0)
        add_digests(s->fit, log_lik->inputs, &found->sources);
    add_digests(s->fit, log_lik->variate.selectors, &found->selectors);
    found->is_uncertain = true;
    found->jacobian = LEAP_JACOBIAN_NONE;
}

static void find(void *context)
{
    const search *s = context;
    leap_observations *found = s->found;
    if (s->fit->ast)
        find_in_program(s);
    if (found->sources.count > 0)
        return;
    found->sources = leap_observed_digest(s->fit->arena, s->fit->path, s->variable);
    found->is_uncertain = true;
}

leap_status leap_observations_find(const leap_fit_inputs *fit, const char *variable,
                                   leap_observations *out, leap_error *err)
{
    *out = (leap_observations){.path = fit->path};
    return leap_arena_run(fit->arena, find, &(search){fit, variable, out}, err);
}

static leap_likeness look_for(const leap_data_digest *digest, leap_digests among)
{
    const leap_data_digest *alike = leap_digests_find_alike(among, digest);
    return alike ? leap_digests_compare(alike, digest) : LEAP_DIGESTS_DIFFER;
}

/* The likeness of the item of a that is least like any of b, which *name then names. With
 * only_namesakes, it leaves out the items whose names b lacks. */
static leap_likeness find_all(leap_digests a, leap_digests b, bool only_namesakes,
                              const char **name)
{
    leap_likeness least = LEAP_DIGESTS_AGREE;
    for (int i = 0; i < a.count; i++) {
        const leap_likeness likeness = look_for(&a.items[i], b);
        if (likeness < least && (!only_namesakes || leap_digests_find(b, a.items[i].name))) {
            least = likeness;
            *name = a.items[i].name;
        }
    }
    return least;
}

leap_status leap_observations_check_fitted(const leap_fit_inputs *fit, const leap_ast *program,
                                           leap_digests given, const char *variable,
                                           leap_error *err)
{
    leap_fit_inputs other = *fit;
    other.ast = program;
    other.digests = given;
    leap_observations found;
    const leap_status st = leap_observations_find(&other, variable, &found, err);
    int n_unseen = 0;
    const char *name = NULL;
    for (int i = 0; fit->digests.count > 0 && i < found.sources.count; i++) {
        if (look_for(&found.sources.items[i], fit->digests) == LEAP_DIGESTS_DIFFER &&
            n_unseen++ == 0)
            name = found.sources.items[i].name;
    }
    if (st != LEAP_OK || !name || (found.is_uncertain && n_unseen < found.sources.count))
        return st;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s is of %s, but none of the data that %s was fitted to has those values in "
                     "that order; write it in terms of the run's own data, and give those",
                     variable, name, fit->path);
}

static leap_likeness least_of(leap_likeness a, leap_likeness b)
{
    return a < b ? a : b;
}

/* As where the data are log(y), and the log likelihood subtracts them to be that of y. */
static bool comes_transformed(const leap_observations *o)
{
    return o->jacobian == LEAP_JACOBIAN_OF_DATA && o->form == 0;
}

/* What is certainly observed in one fit must be in the other. If neither is certain, they must
 * share something, and not differ under one name. */
static leap_likeness compare_sources(const leap_observations *a, const leap_observations *b,
                                     leap_error *why)
{
    const char *in_a = a->sources.items->name, *in_b = b->sources.items->name;
    leap_likeness likeness = LEAP_DIGESTS_DIFFER;
    for (int i = 0; i < a->sources.count; i++) {
        const leap_likeness own = look_for(&a->sources.items[i], b->sources);
        likeness = own > likeness ? own : likeness;
    }
    if (!a->is_uncertain || b->is_uncertain)
        likeness = least_of(likeness, find_all(a->sources, b->sources, a->is_uncertain, &in_a));
    if (!b->is_uncertain || a->is_uncertain)
        likeness = least_of(likeness, find_all(b->sources, a->sources, b->is_uncertain, &in_b));
    if (likeness == LEAP_DIGESTS_UNKNOWN)
        leap_error_set(why, "%s is of ints in one and %s of reals in the other", in_a, in_b);
    else if (a->sources.count != b->sources.count)
        leap_error_set(why, "they observe different variables, such as %s and %s", in_a, in_b);
    else
        leap_error_set(
            why, "%s in the first differs from %s in the second, in its values or their order",
            in_a, in_b);
    if (likeness != LEAP_DIGESTS_DIFFER || comes_transformed(a) == comes_transformed(b))
        return likeness;
    leap_error_set(why, "%s is not %s, but one log likelihood has a term that may be the Jacobian",
                   in_a, in_b);
    return LEAP_DIGESTS_UNKNOWN;
}

leap_likeness leap_observations_compare(const leap_observations *a, const leap_observations *b,
                                        leap_error *why)
{
    if (a->sources.count == 0 || b->sources.count == 0) {
        leap_error_set(why, "neither a program nor observed_data says what %s observed",
                       a->sources.count ? b->path : a->path);
        return LEAP_DIGESTS_UNKNOWN;
    }
    const leap_likeness likeness = compare_sources(a, b, why);
    if (likeness != LEAP_DIGESTS_AGREE)
        return likeness;
    const bool is_uncertain = a->is_uncertain || b->is_uncertain;
    const char *name = a->sources.items->name, *selector = NULL;
    if (find_all(a->selectors, b->selectors, is_uncertain, &selector) == LEAP_DIGESTS_DIFFER ||
        find_all(b->selectors, a->selectors, is_uncertain, &selector) == LEAP_DIGESTS_DIFFER)
        leap_error_set(why, "%s picks or scales the elements of %s differently", selector, name);
    else if (find_all(a->qualifiers, b->qualifiers, true, &selector) == LEAP_DIGESTS_DIFFER)
        leap_error_set(why, "%s, which censors %s or counts its trials, differs", selector, name);
    else if (!is_uncertain && a->order != b->order)
        leap_error_set(why, "they take different elements of %s, or in a different order", name);
    else if (!is_uncertain && (a->jacobian ? 0 : a->form) != (b->jacobian ? 0 : b->form))
        leap_error_set(why,
                       "their densities are of different functions of %s, and lack the logarithm "
                       "of the Jacobian that would bring them to one scale",
                       name);
    else
        return LEAP_DIGESTS_AGREE;
    return LEAP_DIGESTS_DIFFER;
}

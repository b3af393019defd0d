/* The location of a centred block's prior, as a linear function of what comes before the block.
 *
 * Only the prior depends on its scale, so between two scales the gradient differs by a constant
 * times (location - effect). How that difference changes with a source, beside how it changes with
 * the effect itself, is the source's weight. */
#include <math.h>
#include <string.h>

#include "reparam/fit.h"

/* How far the hyperparameters go toward wide priors, where any prior is near a normal. */
static const double widenings[2] = {1.5, 4.0};
static const double step = 1e-3, negligible = 1e-7;

typedef struct {
    const leap_fit *fit;
    int b;
    const leap_effect_block *block;
    double *position;
    double *usual, *per_effect; /* the difference at the fit's point, and its change by a step */
    double *weights;
} locator;

/* The difference at the locator's position, which then goes back to the fit's point. */
static bool measure(const locator *l, double *difference)
{
    leap_prober *p = l->fit->prober;
    const leap_family *family = l->block->family;
    leap_prober_place(p, l->position);
    memcpy(l->position, l->fit->point, (size_t)p->n * sizeof(double));
    for (int side = 0; side < 2; side++) {
        for (int h = 0; h < family->n_hypers; h++)
            p->points[side][family->hypers[h].index] = widenings[side] * family->hypers[h].widening;
    }
    if (!leap_prober_run(p, 2))
        return false;
    for (int64_t j = 0, i = 1 + l->block->start; j < l->block->count; j++, i += l->block->stride)
        difference[j] = p->results[0][i] - p->results[1][i];
    return true;
}

/* After a source has taken a step. False if it has no weight. */
static bool weigh(const locator *l)
{
    if (!measure(l, l->weights))
        return false;
    bool has_weight = false;
    for (int64_t j = 0; j < l->block->count; j++) {
        const double rounding =
            1e-14 * fabs(l->fit->prober->results[0][1 + l->block->start + j * l->block->stride]);
        const double change = l->usual[j] - l->weights[j];
        const bool counts = fabs(change) > rounding + negligible * fabs(l->per_effect[j]);
        l->weights[j] = counts && l->per_effect[j] != 0.0 ? change / l->per_effect[j] : 0.0;
        has_weight |= l->weights[j] != 0.0;
    }
    return leap_prober_any(l->fit->prober, has_weight);
}

static void add_link(const locator *l, double source, double parents)
{
    double *weights = leap_words_add_link(
        &l->fit->writer, l->b,
        (leap_transform_link){LEAP_COLUMN_LOCATION, source, .parents = parents});
    if (weights)
        leap_transform_scatter(weights, l->block->step, 1.0, l->weights, l->block->count);
}

/* The link to a non-centred parent is to its scaled effect, which includes such a parameter. */
static bool scales_parent(const locator *l, int64_t index)
{
    for (int p = 0; p < l->block->n_parents; p++) {
        const leap_family *family = l->fit->structure->blocks[l->block->parents[p].block].family;
        for (int h = 0; !leap_family_is_centred(family) && h < family->n_hypers; h++) {
            if (family->hypers[h].index == index)
                return true;
        }
    }
    return false;
}

static void link_sources(const locator *l)
{
    const leap_structure *s = l->fit->structure;
    for (int p = 0; p < l->block->n_parents; p++) {
        const int source = l->block->parents[p].block;
        if (s->blocks[source].family == l->block->family)
            continue;
        leap_fit_move(l->fit, source, step, NULL, l->position);
        if (weigh(l))
            add_link(l, source, leap_words_parent_link(l->fit->writer.words, l->b, p)->parents);
    }
    leap_prober_shuffle(l->fit->prober);
    for (int g = 0; g < s->n_globals; g++)
        l->position[s->globals[g]] += step * leap_prober_random(l->fit->prober, s->globals[g]);
    const bool has_any = weigh(l);
    for (int g = 0; has_any && g < s->n_globals; g++) {
        if (scales_parent(l, s->globals[g]) || !leap_words_has_room(&l->fit->writer, l->b, false))
            continue;
        l->position[s->globals[g]] += step;
        if (weigh(l))
            add_link(l, (double)s->globals[g], 0.0);
    }
}

static bool locate(locator *l)
{
    const leap_fit *fit = l->fit;
    const int64_t count = l->block->count;
    memcpy(l->position, fit->point, (size_t)fit->prober->n * sizeof(double));
    if (!measure(l, l->usual))
        return false;
    leap_fit_move(fit, l->b, step, NULL, l->position);
    if (!measure(l, l->per_effect))
        return false;
    for (int64_t j = 0; j < count; j++)
        l->per_effect[j] -= l->usual[j];
    link_sources(l);
    /* The constant is what the links leave. Those of the block's prior correlations do not count.
     */
    double *location = leap_words_column(&fit->writer, l->b, LEAP_COLUMN_LOCATION);
    double *linked = l->weights;
    leap_fit_find_locations(fit, l->b, linked);
    for (int64_t j = 0; j < count; j++) {
        const double effect = fit->point[l->block->start + j * l->block->stride];
        if (l->per_effect[j] != 0.0)
            location[j * l->block->step] =
                effect - step * l->usual[j] / l->per_effect[j] - linked[j];
    }
    return true;
}

bool leap_fit_locations(const leap_fit *fit)
{
    const leap_structure *s = fit->structure;
    double *arrays = leap_prober_array(fit->prober, 3 * s->largest);
    for (int b = 0; b < s->n_blocks; b++) {
        const int64_t count = s->blocks[b].count;
        locator l = {fit, b, &s->blocks[b], fit->spare, arrays, arrays + count, arrays + 2 * count};
        if (leap_family_is_centred(s->blocks[b].family) && !locate(&l))
            return false;
    }
    return true;
}

#include "reparam/structure.h"

#include <string.h>

#include "base/minmax.h"

enum {
    /* A family without a scale needs this many groups, and many more if they depend on each other.
     */
    MIN_PLAIN_GROUPS = 8,
    MIN_COUPLED_GROUPS = 65,
    /* Without any scale, the metric alone serves this many parameters, if none is local. */
    MAX_FOR_METRIC = 128,
    MAX_GRADIENTS = 4000, /* after which no more families are tried */
};

static const double base_radius = 0.4;

/* Whether each group's components are on one shard, however many shards there are. */
static bool keeps_groups_whole(const leap_parameter *parameter, bool is_slowest)
{
    const leap_local_variable *local = parameter->local;
    return !local || (is_slowest ? local->n_runs == 1 : local->stride == parameter->fastest);
}

/* The groups lie along the longer of the outer axes, if that leaves few enough components. */
static leap_family arrange(const leap_parameter *parameter)
{
    const int64_t n_all = leap_max(parameter->slowest, parameter->fastest);
    const int64_t n_components = parameter->n_all / n_all;
    const bool is_slowest = parameter->slowest > parameter->fastest;
    if (n_components > LEAP_MAX_COMPONENTS || n_all < n_components + 2 ||
        !keeps_groups_whole(parameter, is_slowest))
        return (leap_family){parameter, parameter->count, 1,
                             1,         parameter->n_all, .n_components = 1};
    const int64_t n_groups = parameter->count / n_components;
    return (leap_family){parameter,
                         n_groups,
                         is_slowest ? n_components : 1,
                         is_slowest ? 1 : n_groups,
                         n_all,
                         .n_components = (int)n_components};
}

static leap_effect_block block_of(const leap_family *family, int component)
{
    const bool is_local = family->parameter->local != NULL;
    return (leap_effect_block){family,
                               leap_family_index(family, 0, component),
                               family->group_stride,
                               family->n_groups,
                               .step = is_local ? family->group_stride : 1,
                               .component = component,
                               .is_local = is_local};
}

static bool holds_hyperparameter(const leap_parameter *parameter, const leap_family *families,
                                 int n_families)
{
    for (const leap_family *family = families; family < families + n_families; family++) {
        for (int h = 0; h < family->n_hypers; h++) {
            const int64_t offset = family->hypers[h].index - parameter->start;
            if (offset >= 0 && offset < parameter->count)
                return true;
        }
    }
    return false;
}

/* Of two with as many groups, a bounded one is the likelier to multiply the other. */
static bool precedes(const leap_family *family, const leap_family *other)
{
    if (!family->parameter->local != !other->parameter->local)
        return !family->parameter->local;
    return family->n_all_groups != other->n_all_groups
               ? family->n_all_groups < other->n_all_groups
               : family->parameter->is_bounded && !other->parameter->is_bounded;
}

bool leap_structure_is_hyperparameter(const leap_structure *structure, int64_t index)
{
    for (int h = 0; h < structure->n_hypers; h++) {
        if (structure->hypers[h].index == index)
            return true;
    }
    return false;
}

/* Inserts the family's blocks, if they are worth it. */
static void add_family(leap_prober *prober, const leap_base *base, const leap_family *family,
                       leap_structure *s)
{
    const int n_new = family->n_components;
    const bool is_plain = family->n_hypers == 0;
    if (s->n_blocks + n_new > LEAP_MAX_BLOCKS ||
        (is_plain && family->n_all_groups < MIN_PLAIN_GROUPS))
        return;
    leap_effect_block blocks[LEAP_MAX_COMPONENTS];
    for (int k = 0; k < n_new; k++) {
        blocks[k] = block_of(family, k);
        blocks[k].is_diagonal = leap_parents_is_diagonal(prober, base, &blocks[k]);
        if (is_plain && !blocks[k].is_diagonal &&
            !(s->n_hypers > 0 && family->n_all_groups >= MIN_COUPLED_GROUPS))
            return;
    }
    int place = s->n_blocks;
    while (place > 0 && precedes(family, s->blocks[place - 1].family))
        place--;
    memmove(s->blocks + place + n_new, s->blocks + place,
            (size_t)(s->n_blocks - place) * sizeof *blocks);
    memcpy(s->blocks + place, blocks, (size_t)n_new * sizeof *blocks);
    s->n_blocks += n_new;
    for (int h = 0; h < family->n_hypers; h++) {
        if (!leap_structure_is_hyperparameter(s, family->hypers[h].index))
            LEAP_APPEND(prober->arena, s->hypers, s->n_hypers, family->hypers[h]);
    }
}

static void number_effects(leap_prober *prober, leap_structure *s)
{
    bool *is_effect = leap_prober_allocate(prober, prober->n_shared, sizeof(bool));
    for (leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        block->first = s->n_effects;
        s->n_effects += block->count;
        s->n_all_effects += block->family->n_all_groups;
        s->largest = leap_max(s->largest, block->count);
        if (block->is_local)
            continue;
        s->n_shared_blocks++;
        s->n_shared_effects += block->count;
        for (int64_t j = 0; j < block->count; j++)
            is_effect[block->start + j * block->stride] = true;
    }
    for (int64_t i = 0; i < prober->n_shared && s->n_globals < LEAP_MAX_GLOBALS; i++) {
        if (!is_effect[i])
            LEAP_APPEND(prober->arena, s->globals, s->n_globals, i);
    }
}

/* At a random point within the radius. It has no gradient if the density fails there. */
static leap_base evaluate_base(leap_prober *prober, double radius)
{
    leap_base base = {leap_prober_array(prober, prober->n), NULL};
    leap_prober_shuffle(prober);
    for (int64_t i = 0; radius > 0.0 && i < prober->n; i++)
        base.point[i] = radius * leap_prober_random(prober, i);
    leap_prober_place(prober, base.point);
    if (leap_prober_run(prober, 1))
        base.gradient = memcpy(leap_prober_array(prober, prober->n), prober->results[0] + 1,
                               (size_t)prober->n * sizeof(double));
    return base;
}

typedef struct {
    leap_family *items;
    int count;
} family_list;

/* Of the parameters from the first on. */
static family_list search(leap_prober *prober, leap_parameters parameters, int first,
                          const double *origin)
{
    family_list found = {0};
    for (int p = first; p < parameters.count; p++) {
        if (parameters.items[p].n_all < LEAP_MIN_GROUPS)
            continue;
        leap_family family = arrange(&parameters.items[p]);
        if (prober->n_gradients < MAX_GRADIENTS)
            leap_scales_find(prober, parameters, origin, &family);
        LEAP_APPEND(prober->arena, found.items, found.count, family);
    }
    return found;
}

/* A vector's parts take its place if any of them has a scale that the whole lacks. */
static family_list find_families(leap_prober *prober, leap_parameters parameters,
                                 const double *origin)
{
    const family_list wholes = search(prober, parameters, 0, origin);
    family_list found = {0};
    for (leap_family *whole = wholes.items; whole < wholes.items + wholes.count; whole++) {
        family_list parts = {0};
        if (whole->starts_part)
            parts = search(prober, leap_parts_replace(prober->arena, parameters, whole),
                           parameters.count - 1, origin);
        bool gains = false;
        for (int k = 0; k < parts.count; k++)
            gains |= parts.items[k].n_hypers > whole->n_hypers;
        const family_list kept = gains ? parts : (family_list){whole, 1};
        for (int k = 0; k < kept.count; k++)
            LEAP_APPEND(prober->arena, found.items, found.count, kept.items[k]);
    }
    return found;
}

leap_structure leap_structure_find(leap_prober *prober, leap_parameters parameters)
{
    leap_structure s = {.blocks = LEAP_NEW(prober->arena, leap_effect_block, LEAP_MAX_BLOCKS)};
    bool has_family = false;
    for (int p = 0; p < parameters.count; p++)
        has_family |= parameters.items[p].n_all >= LEAP_MIN_GROUPS;
    const leap_base origin = has_family ? evaluate_base(prober, 0.0) : (leap_base){0};
    if (!origin.gradient)
        return s;
    const family_list found = find_families(prober, parameters, origin.gradient);
    const leap_family *families = found.items;
    const int n_families = found.count;
    const bool is_beyond_metric = prober->n_all > leap_min(MAX_FOR_METRIC, prober->n_shared);
    bool may_gain = is_beyond_metric;
    for (int f = 0; f < n_families; f++)
        may_gain |= families[f].n_hypers > 0;
    if (!may_gain)
        return s;
    leap_base base = evaluate_base(prober, base_radius);
    base = base.gradient ? base : origin;
    for (int f = 0; f < n_families; f++) {
        if (families[f].n_hypers > 0 &&
            !holds_hyperparameter(families[f].parameter, families, n_families))
            add_family(prober, &base, &families[f], &s);
    }
    for (int f = 0; f < n_families && (s.n_hypers > 0 || is_beyond_metric); f++) {
        if (families[f].n_hypers == 0 && prober->n_gradients < MAX_GRADIENTS &&
            !holds_hyperparameter(families[f].parameter, families, n_families))
            add_family(prober, &base, &families[f], &s);
    }
    number_effects(prober, &s);
    leap_parents_find(prober, &base, &s);
    return s;
}

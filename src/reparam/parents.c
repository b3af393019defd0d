/* Finds which effects depend on which. An effect has a parent in another block if its gradient
 * depends on just one effect there. Moving those whose index has some bit set then either changes
 * the gradient as moving them all does, or not at all, and so spells out the parent's index.
 *
 * A local effect's parent is a shared effect, or else the same group's effect in a local block:
 * with other shards, no other local effect need be beside it. */
#include <math.h>
#include <string.h>

#include "reparam/structure.h"

static const double step = 0.1, tolerance = 1e-4;
/* One among this many of a block's effects may have several parents, and so get none. */
enum { AMBIGUOUS_AMONG = 20 };

enum { EVERY_EFFECT = -1, N_DIAGONAL_TRIALS = 4 };
enum { AMBIGUOUS = -2, NO_PARENT = -1 };

static double *go_back(const leap_prober *prober, const leap_base *base)
{
    return memcpy(prober->points[0], base->point, (size_t)prober->n * sizeof(double));
}

/* Whether each of the child's gradients depends on no effect of the source but its own group's. */
static bool ties_own_group(leap_prober *prober, const leap_base *base,
                           const leap_effect_block *source, const leap_effect_block *child)
{
    for (int trial = 0; trial < N_DIAGONAL_TRIALS; trial++) {
        double *point = go_back(prober, base);
        leap_prober_shuffle(prober);
        for (int64_t j = 0, i = source->start; j < source->count; j++, i += source->stride) {
            const double random = leap_prober_random(prober, i);
            const bool moves =
                trial < 2
                    ? leap_program_index(prober->oracle->layout, i) / source->stride % 2 == trial
                    : random > 0.0;
            point[i] += moves ? step * random : 0.0;
        }
        if (!leap_prober_run(prober, 1))
            return false;
        double changes[2] = {0}; /* of the groups that stayed, and of those that moved */
        for (int64_t j = 0, i = child->start; j < child->count; j++, i += child->stride) {
            const int64_t own = source->start + j * source->stride;
            changes[point[own] != base->point[own]] +=
                fabs(leap_prober_change(prober->results[0][1 + i], base->gradient[i]));
        }
        leap_prober_total(prober, child->is_local, changes, 2);
        if (changes[0] > tolerance * changes[1])
            return false;
    }
    return true;
}

bool leap_parents_is_diagonal(leap_prober *prober, const leap_base *base,
                              const leap_effect_block *block)
{
    return ties_own_group(prober, base, block, block);
}

/* Moves the source's effects that have the bit, and leaves the gradient's changes in `changes`. */
static bool respond(leap_prober *prober, const leap_base *base, const leap_effect_block *source,
                    int bit, double *changes)
{
    double *point = go_back(prober, base);
    for (int64_t j = 0; j < source->count; j++)
        point[source->start + j * source->stride] += bit < 0 || (j >> bit & 1) ? step : 0.0;
    const bool is_finite = leap_prober_run(prober, 1);
    for (int64_t i = 0; i < prober->n; i++)
        changes[i] =
            is_finite ? leap_prober_change(prober->results[0][1 + i], base->gradient[i]) : 0.0;
    return is_finite;
}

/* Adds a bit to the child's parents. False if too many of them are now ambiguous. */
static bool read_bit(leap_prober *prober, const leap_effect_block *child, int64_t n_parents,
                     int bit, const double *whole, const double *part, int64_t *parents)
{
    double excess = 0.0;
    for (int64_t j = 0, i = child->start; j < child->count; j++, i += child->stride) {
        const double margin = tolerance * fabs(whole[i]);
        if (parents[j] >= 0 && fabs(part[i] - whole[i]) <= margin)
            parents[j] |= (int64_t)1 << bit;
        else if (fabs(part[i]) > margin && parents[j] != NO_PARENT)
            parents[j] = AMBIGUOUS;
        if (parents[j] >= n_parents)
            parents[j] = AMBIGUOUS;
        excess += (parents[j] == AMBIGUOUS) * AMBIGUOUS_AMONG - (parents[j] != NO_PARENT);
    }
    return leap_prober_sum(prober, child->is_local, excess) <= 0.0;
}

static bool is_moved(leap_prober *prober, const leap_effect_block *child, const double *whole)
{
    bool has_change = false;
    for (int64_t j = 0; j < child->count; j++)
        has_change |= whole[child->start + j * child->stride] != 0.0;
    return leap_prober_any(prober, has_change);
}

/* The first guess of the child's parents. */
static int64_t *begin_parents(leap_prober *prober, const leap_effect_block *child,
                              const double *whole)
{
    int64_t *parents = leap_prober_allocate(prober, child->count, sizeof *parents);
    for (int64_t j = 0; j < child->count; j++)
        parents[j] = whole[child->start + j * child->stride] != 0.0 ? 0 : NO_PARENT;
    return parents;
}

static void add_parents(leap_arena *arena, leap_effect_block *child, int source, const int64_t *of)
{
    const leap_parents parents = {source,
                                  of ? LEAP_NEW(arena, int64_t, (size_t)child->count) : NULL};
    for (int64_t j = 0; of && j < child->count; j++)
        parents.of[j] = of[j] < 0 ? NO_PARENT : of[j];
    LEAP_APPEND(arena, child->parents, child->n_parents, parents);
}

/* For two local blocks. */
static bool has_same_groups(leap_prober *prober, const leap_base *base,
                            const leap_effect_block *source, const leap_effect_block *child)
{
    return !leap_prober_any(prober, source->count != child->count) &&
           ties_own_group(prober, base, source, child);
}

static void find_children(leap_prober *prober, const leap_base *base, leap_structure *s, int b,
                          double *whole, double *part)
{
    const leap_effect_block *source = &s->blocks[b];
    const leap_scratch *mark = prober->scratch;
    int64_t *parents[LEAP_MAX_BLOCKS] = {0};
    int n_open = 0;
    s->is_tree &= respond(prober, base, source, EVERY_EFFECT, whole);
    for (int c = b + 1; c < s->n_blocks; c++) {
        leap_effect_block *child = &s->blocks[c];
        const bool is_sibling = child->family == source->family;
        if (!is_sibling && !is_moved(prober, child, whole))
            continue;
        if (is_sibling || (source->is_local && has_same_groups(prober, base, source, child)))
            add_parents(prober->arena, child, b, NULL);
        else if (source->is_local)
            s->is_tree = false;
        else
            parents[c] = begin_parents(prober, child, whole);
        n_open += parents[c] != NULL;
    }
    for (int bit = 0; n_open > 0 && (source->count - 1) >> bit > 0; bit++) {
        const bool is_finite = respond(prober, base, source, bit, part);
        for (int c = b + 1; c < s->n_blocks; c++) {
            if (!parents[c] || (is_finite && read_bit(prober, &s->blocks[c], source->count, bit,
                                                      whole, part, parents[c])))
                continue;
            parents[c] = NULL;
            s->is_tree = false;
            n_open--;
        }
    }
    for (int c = b + 1; c < s->n_blocks; c++) {
        if (parents[c])
            add_parents(prober->arena, &s->blocks[c], b, parents[c]);
    }
    leap_prober_release(prober, mark);
}

void leap_parents_find(leap_prober *prober, const leap_base *base, leap_structure *structure)
{
    double *whole = leap_prober_array(prober, 2 * prober->n), *part = whole + prober->n;
    structure->is_tree = true;
    for (int b = 0; b < structure->n_blocks; b++) {
        structure->is_tree &= structure->blocks[b].is_diagonal;
        if (b + 1 < structure->n_blocks)
            find_children(prober, base, structure, b, whole, part);
    }
}

/* Finds which effects depend on which. An effect has a parent in another block if its gradient
 * depends on just one effect there. Moving those whose index has some bit set then either changes
 * the gradient as moving them all does, or not at all, and so spells out the parent's index. */
#include <math.h>
#include <string.h>

#include "reparam/structure.h"

static const double step = 0.1, tolerance = 1e-4;
/* The share of a block's effects that may have several parents, and so get none. */
static const double max_ambiguous = 0.05;

enum { EVERY_EFFECT = -1, N_DIAGONAL_TRIALS = 4 };
enum { AMBIGUOUS = -2, NO_PARENT = -1 };

static double *go_back(const leap_prober *prober, const leap_base *base)
{
    return memcpy(prober->points[0], base->point, (size_t)prober->n * sizeof(double));
}

bool leap_parents_is_diagonal(leap_prober *prober, const leap_base *base,
                              const leap_effect_block *block)
{
    for (int trial = 0; trial < N_DIAGONAL_TRIALS; trial++) {
        double *point = go_back(prober, base);
        for (int64_t j = 0; j < block->count; j++) {
            const double random = leap_prober_random(prober);
            const bool moves = trial < 2 ? j % 2 == trial : random > 0.0;
            point[block->start + j * block->stride] += moves ? step * random : 0.0;
        }
        if (!leap_prober_run(prober, 1))
            return false;
        double moved = 0.0, unmoved = 0.0;
        for (int64_t j = 0, i = block->start; j < block->count; j++, i += block->stride)
            *(point[i] != base->point[i] ? &moved : &unmoved) +=
                fabs(leap_prober_change(prober->results[0][1 + i], base->gradient[i]));
        if (unmoved > tolerance * moved)
            return false;
    }
    return true;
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
static bool read_bit(const leap_effect_block *child, int64_t n_parents, int bit,
                     const double *whole, const double *part, int64_t *parents)
{
    int64_t n_ambiguous = 0, n_tied = 0;
    for (int64_t j = 0, i = child->start; j < child->count; j++, i += child->stride) {
        const double margin = tolerance * fabs(whole[i]);
        if (parents[j] >= 0 && fabs(part[i] - whole[i]) <= margin)
            parents[j] |= (int64_t)1 << bit;
        else if (fabs(part[i]) > margin && parents[j] != NO_PARENT)
            parents[j] = AMBIGUOUS;
        if (parents[j] >= n_parents)
            parents[j] = AMBIGUOUS;
        n_ambiguous += parents[j] == AMBIGUOUS;
        n_tied += parents[j] != NO_PARENT;
    }
    return (double)n_ambiguous <= max_ambiguous * (double)n_tied;
}

/* The first guess of the child's parents, or NULL if the source does not move it. */
static int64_t *begin_parents(leap_arena *arena, const leap_effect_block *child,
                              const leap_effect_block *source, const double *whole)
{
    int64_t *parents = NULL;
    const bool is_sibling = child->family == source->family;
    for (int64_t j = 0; j < child->count && !parents; j++) {
        if (is_sibling || whole[child->start + j * child->stride] != 0.0)
            parents = LEAP_NEW(arena, int64_t, (size_t)child->count);
    }
    for (int64_t j = 0; parents && j < child->count; j++) {
        const bool is_moved = whole[child->start + j * child->stride] != 0.0;
        parents[j] = is_sibling ? j : is_moved ? 0 : NO_PARENT;
    }
    return parents;
}

static void find_children(leap_prober *prober, const leap_base *base, leap_structure *s, int b,
                          double *whole, double *part)
{
    const leap_effect_block *source = &s->blocks[b];
    int64_t *parents[LEAP_MAX_BLOCKS] = {0};
    int n_open = 0;
    s->is_tree &= respond(prober, base, source, EVERY_EFFECT, whole);
    for (int c = b + 1; c < s->n_blocks; c++) {
        parents[c] = begin_parents(prober->arena, &s->blocks[c], source, whole);
        n_open += parents[c] && s->blocks[c].family != source->family;
    }
    for (int bit = 0; n_open > 0 && (source->count - 1) >> bit > 0; bit++) {
        const bool is_finite = respond(prober, base, source, bit, part);
        for (int c = b + 1; c < s->n_blocks; c++) {
            if (!parents[c] || s->blocks[c].family == source->family ||
                (is_finite && read_bit(&s->blocks[c], source->count, bit, whole, part, parents[c])))
                continue;
            parents[c] = NULL;
            s->is_tree = false;
            n_open--;
        }
    }
    for (int c = b + 1; c < s->n_blocks; c++) {
        leap_effect_block *child = &s->blocks[c];
        for (int64_t j = 0; parents[c] && j < child->count; j++)
            parents[c][j] = parents[c][j] < 0 ? NO_PARENT : parents[c][j];
        if (parents[c])
            LEAP_APPEND(prober->arena, child->parents, child->n_parents,
                        ((leap_parents){b, parents[c]}));
    }
}

void leap_parents_find(leap_prober *prober, const leap_base *base, leap_structure *structure)
{
    double *whole = leap_prober_array(prober, prober->n),
           *part = leap_prober_array(prober, prober->n);
    structure->is_tree = true;
    for (int b = 0; b < structure->n_blocks; b++) {
        structure->is_tree &= structure->blocks[b].is_diagonal;
        if (b + 1 < structure->n_blocks)
            find_children(prober, base, structure, b, whole, part);
    }
}

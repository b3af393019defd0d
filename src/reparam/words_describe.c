/* Says what a transform does, in the names of the program's parameters. */
#include <inttypes.h>

#include "base/console.h"
#include "reparam/words.h"

/* Where the parameter begins, as the words count it. */
static int64_t find_start(const leap_parameter *parameter)
{
    return parameter->local ? parameter->local->first : parameter->start;
}

static bool covers(const leap_parameter *parameter, double index)
{
    const double offset = index - (double)find_start(parameter);
    return offset >= 0.0 && offset < (double)parameter->n_all;
}

static bool holds(const leap_parameter *parameter, double shared_index)
{
    return !parameter->local && covers(parameter, shared_index);
}

static bool holds_block(const leap_parameter *parameter, const leap_transform_block *block)
{
    return leap_transform_is_local(block) == (parameter->local != NULL) &&
           covers(parameter, block->start);
}

typedef bool relation(const double *words, const leap_transform_block *block,
                      const leap_parameter *other);

static bool is_scaled_by(const double *words, const leap_transform_block *block,
                         const leap_parameter *other)
{
    for (int64_t k = 0; k <= (int64_t)block->n_earlier; k++) {
        const leap_transform_factor *factor = leap_transform_factor_at(words, block, k);
        for (int64_t t = 0; t < (int64_t)factor->n_terms; t++) {
            if (holds(other, leap_transform_terms_of(words, factor)[t].parameter))
                return true;
        }
    }
    return false;
}

static bool is_linked(const double *words, const leap_transform_block *block,
                      const leap_parameter *other, bool to_parents)
{
    for (const leap_transform_link *link = leap_transform_link_at(words, block->link); link;
         link = leap_transform_link_at(words, link->next)) {
        if ((link->parents != 0.0) == to_parents &&
            (to_parents ? holds_block(other, leap_transform_block_at(words, (int64_t)link->source))
                        : holds(other, link->source)))
            return true;
    }
    return false;
}

static bool lies_within(const double *words, const leap_transform_block *block,
                        const leap_parameter *other)
{
    return !holds_block(other, block) && is_linked(words, block, other, true);
}

static bool follows(const double *words, const leap_transform_block *block,
                    const leap_parameter *other)
{
    return is_linked(words, block, other, false) && !is_scaled_by(words, block, other);
}

/* The blocks of one parameter, or the block of one part of a vector. */
typedef struct {
    const double *words;
    const leap_transform_block *first, *end;
} family;

/* Lists the parameters that any of the blocks is related to, after the heading. */
static void list(const family *f, leap_parameters parameters, relation *is_related,
                 const char *heading, FILE *stream)
{
    for (const leap_parameter *p = parameters.items; p < parameters.items + parameters.count; p++) {
        const leap_transform_block *block = f->first;
        while (block < f->end && !is_related(f->words, block, p))
            block++;
        if (block < f->end) {
            fprintf(stream, "%s%s", heading, p->name);
            heading = ", ";
        }
    }
}

static void describe(const family *f, const leap_parameter *p, leap_parameters parameters,
                     FILE *stream)
{
    const int64_t n_components = f->end - f->first, n_groups = (int64_t)f->first->count;
    const int64_t offset = (int64_t)f->first->start - find_start(p);
    fputs(p->name, stream);
    if (n_groups * n_components < p->n_all)
        fprintf(stream, "[%" PRId64 ":%" PRId64 "]", offset + 1, offset + n_groups);
    fprintf(stream, ", %" PRId64 " groups of %" PRId64 " %seffect%s", n_groups, n_components,
            (f->end - 1)->n_earlier > 0.0 ? "correlated " : "", leap_plural(n_components));
    list(f, parameters, is_scaled_by,
         f->first->unit == 0.0 ? "; centred, scaled by " : "; non-centred, scaled by ", stream);
    list(f, parameters, lies_within, "; within ", stream);
    list(f, parameters, follows, "; following ", stream);
    fputc('\n', stream);
}

void leap_words_describe(const double *words, leap_parameters parameters, const char *prefix,
                         FILE *stream)
{
    const leap_transform_block *const blocks = leap_transform_block_at(words, 0);
    const leap_transform_block *const end =
        blocks + (int64_t)leap_transform_head_of(words)->n_blocks;
    for (const leap_parameter *p = parameters.items; p < parameters.items + parameters.count; p++) {
        for (family f = {words, blocks, blocks}; f.first < end; f.first = f.end) {
            f.end = f.first + 1;
            if (!holds_block(p, f.first))
                continue;
            while (!leap_parameter_is_vector(p) && f.end < end && holds_block(p, f.end))
                f.end++;
            fputs(prefix, stream);
            describe(&f, p, parameters, stream);
        }
    }
}

#include "io/variable/column_stack.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    leap_variable *variable;
    int64_t *numbers; /* the new number of each of its labels, or NULL */
} part;

typedef struct {
    bool is_matrix;
    leap_shape shape; /* of the parts together */
    /* NULL, or for each dimension the index in the parts of each of the variable's, or NULL. */
    int64_t **picks;
    int n_parts;
    part parts[];
} stack;

static leap_status read_part(const part *p, leap_slab slab, bool as_integers, void *values,
                             leap_error *err)
{
    const leap_status status =
        leap_variable_read(p->variable, slab, as_integers || p->numbers, values, err);
    if (status != LEAP_OK || !p->numbers)
        return status;
    const leap_shape shape = leap_variable_shape(p->variable), box = leap_slab_shape(&shape, slab);
    int64_t *integers = values;
    for (int64_t i = 0, count = leap_shape_count(&box); i < count; i++) {
        if (integers[i] < 1 || integers[i] > p->variable->labels->count) {
            char text[24];
            snprintf(text, sizeof text, "%" PRId64, integers[i]);
            const leap_variable as_read = {
                .name = p->variable->name, .path = p->variable->path, .shape = shape};
            return leap_variable_fail(&as_read, slab, i, text, "which has no label", err);
        }
        integers[i] = p->numbers[integers[i] - 1];
        if (!as_integers)
            memcpy(&integers[i], &(double){(double)integers[i]}, sizeof(double));
    }
    return LEAP_OK;
}

static leap_status read_parts(const stack *s, leap_slab slab, bool as_integers, void *values,
                              leap_error *err)
{
    if (!s->is_matrix)
        return read_part(&s->parts[0], slab, as_integers, values, err);
    const leap_slab rows = slab.axis == 0 ? slab : leap_slab_whole(&s->shape);
    const leap_slab columns = slab.axis == 1 ? slab : (leap_slab){.count = s->n_parts};
    int64_t *column = calloc((size_t)rows.count, sizeof *column);
    leap_status status = column ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int64_t j = 0; j < columns.count && status == LEAP_OK; j++) {
        status = read_part(&s->parts[columns.first + j], rows, as_integers, column, err);
        for (int64_t i = 0; i < rows.count; i++)
            memcpy((int64_t *)values + i * columns.count + j, &column[i], sizeof *column);
    }
    free(column);
    return status;
}

static leap_status read_slab(leap_variable *variable, leap_slab slab, bool as_integers,
                             void *values, leap_error *err)
{
    const stack *s = variable->source;
    if (!s->picks)
        return read_parts(s, slab, as_integers, values, err);
    const leap_slab source = s->picks[slab.axis] ? leap_slab_whole(&s->shape) : slab;
    const leap_shape from = leap_slab_shape(&s->shape, source),
                     to = leap_slab_shape(&variable->shape, slab);
    int64_t *all = calloc((size_t)leap_shape_count(&from), sizeof *all);
    const leap_status status =
        all ? read_parts(s, source, as_integers, all, err) : LEAP_OUT_OF_MEMORY(err);
    for (int64_t i = 0, count = leap_shape_count(&to); status == LEAP_OK && i < count; i++) {
        int64_t index[LEAP_MAX_RANK], position = 0;
        leap_shape_locate(&to, i, index);
        index[slab.axis] += s->picks[slab.axis] ? slab.first : 0;
        for (int d = 0; d < to.rank; d++)
            position = position * from.dims[d] + (s->picks[d] ? s->picks[d][index[d]] : index[d]);
        memcpy((int64_t *)values + i, &all[position], sizeof *all);
    }
    free(all);
    return status;
}

static void release(leap_variable *variable, bool is_final)
{
    stack *s = variable->source;
    if (is_final) {
        for (int i = 0; i < s->n_parts; i++)
            free(s->parts[i].numbers);
        for (int d = 0; s->picks && d < s->shape.rank; d++)
            free(s->picks[d]);
        free(s->picks);
        free(s);
    } else if (!variable->is_released && leap_shape_count(&variable->shape) > 1) {
        variable->is_released = true;
        for (int i = 0; i < s->n_parts; i++)
            leap_variable_release(s->parts[i].variable, true);
    }
}

static const leap_source_ops OPS = {.read = read_slab, .release = release};

/* Gives the variable what follows from its parts. */
static leap_status describe(leap_variable *variable, leap_error *err)
{
    stack *s = variable->source;
    s->shape = leap_variable_shape(s->parts[0].variable);
    if (s->is_matrix)
        s->shape = leap_shape_of(2, (int64_t[]){s->shape.dims[0], s->n_parts});
    for (int d = 0; d < s->shape.rank; d++)
        variable->shape.dims[d] =
            s->picks && s->picks[d] ? variable->shape.dims[d] : s->shape.dims[d];
    variable->shape.rank = s->shape.rank;
    bool is_whole = true;
    variable->is_single = true;
    variable->int_bytes = 0;
    for (int i = 0; i < s->n_parts; i++) {
        const leap_variable *p = s->parts[i].variable;
        const int n_bytes = leap_variable_int_bytes(p);
        variable->int_bytes = n_bytes > variable->int_bytes ? n_bytes : variable->int_bytes;
        is_whole = is_whole && leap_variable_is_whole(p);
        variable->is_single = variable->is_single && leap_variable_real_bytes(p) < 8;
    }
    variable->int_bytes = is_whole ? variable->int_bytes : 0;
    for (int i = 0; i < s->n_parts; i++) {
        if (s->parts[i].variable->problem) {
            variable->path = s->parts[i].variable->path;
            return leap_variable_reject(variable, err, "%s", s->parts[i].variable->problem);
        }
    }
    return LEAP_OK;
}

leap_status leap_stack_attach(leap_variable *variable, leap_variable *const *parts, int n_parts,
                              bool is_matrix, leap_error *err)
{
    stack *s = malloc(sizeof *s + (size_t)n_parts * sizeof *s->parts);
    if (!s)
        return LEAP_OUT_OF_MEMORY(err);
    *s = (stack){.is_matrix = is_matrix, .n_parts = n_parts};
    variable->ops = &OPS;
    variable->source = s;
    for (int i = 0; i < n_parts; i++) {
        s->parts[i] = (part){.variable = parts[i]};
        parts[i]->n_holders++;
    }
    return describe(variable, err);
}

leap_status leap_stack_wrap(leap_variables *variables, leap_variable **variable, leap_error *err)
{
    leap_variable *inner = *variable,
                  *outer = leap_variables_add(variables, inner->name, inner->path);
    if (!outer)
        return LEAP_OUT_OF_MEMORY(err);
    outer->is_hidden = inner->is_hidden;
    inner->is_hidden = true;
    if (!inner->is_transposed && !leap_labels_add_all(&outer->columns, &inner->columns))
        return LEAP_OUT_OF_MEMORY(err);
    *variable = outer;
    return leap_stack_attach(outer, &inner, 1, false, err);
}

leap_variable *leap_stack_part(const leap_variable *variable, int index)
{
    const stack *s = variable->source;
    return variable->ops == &OPS && index < s->n_parts ? s->parts[index].variable : NULL;
}

leap_status leap_stack_replace(leap_variable *variable, int index, leap_variable *other,
                               leap_error *err)
{
    stack *s = variable->source;
    other->n_holders++;
    s->parts[index].variable->n_holders--;
    s->parts[index].variable = other;
    free(variable->problem);
    variable->problem = NULL;
    return describe(variable, err);
}

leap_status leap_stack_pick(leap_variable *variable, int dimension, const int64_t *indices,
                            int64_t count, leap_error *err)
{
    stack *s = variable->source;
    const int d = variable->is_transposed ? s->shape.rank - 1 - dimension : dimension;
    bool is_same = count == variable->shape.dims[d];
    for (int64_t i = 0; is_same && i < count; i++)
        is_same = indices[i] == i;
    if (is_same)
        return LEAP_OK;
    s->picks = s->picks ? s->picks : calloc((size_t)s->shape.rank, sizeof *s->picks);
    int64_t *picks = s->picks ? calloc((size_t)count + 1, sizeof *picks) : NULL;
    if (!picks)
        return LEAP_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < count; i++)
        picks[i] = s->picks[d] ? s->picks[d][indices[i]] : indices[i];
    free(s->picks[d]);
    s->picks[d] = picks;
    variable->shape.dims[d] = count;
    return LEAP_OK;
}

leap_status leap_stack_renumber(leap_variable *variable, const leap_labels *labels, int first,
                                leap_error *err)
{
    stack *s = variable->source;
    for (int i = 0; i < s->n_parts; i++) {
        const leap_labels *old = s->parts[i].variable->labels;
        int64_t *numbers = s->parts[i].numbers = calloc((size_t)old->count + 1, sizeof *numbers);
        if (!numbers)
            return LEAP_OUT_OF_MEMORY(err);
        for (int64_t j = 0; j < old->count; j++)
            numbers[j] = leap_labels_find(labels, old->items[j]) - 1 + first;
    }
    variable->labels = first == 1 ? labels : NULL;
    variable->int_bytes = leap_narrowest_bytes((double)labels->count);
    return LEAP_OK;
}

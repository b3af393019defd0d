#include "io/stack.h"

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

static leap_status read_slab(leap_variable *variable, leap_slab slab, bool as_integers,
                             void *values, leap_error *err)
{
    const stack *s = variable->source;
    if (!s->is_matrix)
        return read_part(&s->parts[0], slab, as_integers, values, err);
    const leap_slab rows = slab.axis == 0 ? slab : leap_slab_whole(&variable->shape);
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

static void release(leap_variable *variable, bool is_final)
{
    stack *s = variable->source;
    if (is_final) {
        for (int i = 0; i < s->n_parts; i++)
            free(s->parts[i].numbers);
        free(s);
    } else if (!variable->is_released && leap_shape_count(&variable->shape) > 1) {
        variable->is_released = true;
        for (int i = 0; i < s->n_parts; i++)
            leap_variable_release(s->parts[i].variable, true);
    }
}

static const leap_source_ops OPS = {.read = read_slab, .release = release};

leap_status leap_stack_attach(leap_variable *variable, leap_variable *const *parts, int n_parts,
                              bool is_matrix, leap_error *err)
{
    stack *s = malloc(sizeof *s + (size_t)n_parts * sizeof *s->parts);
    if (!s)
        return LEAP_OUT_OF_MEMORY(err);
    *s = (stack){.is_matrix = is_matrix, .n_parts = n_parts};
    variable->ops = &OPS;
    variable->source = s;
    variable->shape = leap_variable_shape(parts[0]);
    if (is_matrix)
        variable->shape = leap_shape_of(2, (int64_t[]){variable->shape.dims[0], n_parts});
    bool is_whole = true;
    variable->is_single = true;
    for (int i = 0; i < n_parts; i++) {
        s->parts[i] = (part){.variable = parts[i]};
        parts[i]->n_holders++;
        const int n_bytes = leap_variable_int_bytes(parts[i]);
        variable->int_bytes = n_bytes > variable->int_bytes ? n_bytes : variable->int_bytes;
        is_whole = is_whole && leap_variable_is_whole(parts[i]);
        variable->is_single = variable->is_single && leap_variable_real_bytes(parts[i]) < 8;
    }
    variable->int_bytes = is_whole ? variable->int_bytes : 0;
    for (int i = 0; i < n_parts; i++) {
        if (parts[i]->problem) {
            variable->path = parts[i]->path;
            return leap_variable_reject(variable, err, "%s", parts[i]->problem);
        }
    }
    return LEAP_OK;
}

const leap_variable *leap_stack_part(const leap_variable *variable, int index)
{
    const stack *s = variable->source;
    return variable->ops == &OPS && index < s->n_parts ? s->parts[index].variable : NULL;
}

leap_status leap_stack_renumber(leap_variable *variable, const leap_labels *labels, leap_error *err)
{
    stack *s = variable->source;
    for (int i = 0; i < s->n_parts; i++) {
        const leap_labels *old = s->parts[i].variable->labels;
        int64_t *numbers = s->parts[i].numbers = calloc((size_t)old->count + 1, sizeof *numbers);
        if (!numbers)
            return LEAP_OUT_OF_MEMORY(err);
        for (int64_t j = 0; j < old->count; j++)
            numbers[j] = leap_labels_find(labels, old->items[j]);
    }
    variable->labels = labels;
    variable->int_bytes = leap_narrowest_bytes((double)labels->count);
    return LEAP_OK;
}

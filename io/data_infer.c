/* What the data imply without giving it: the numbers of labels, and sizes. */
#include <inttypes.h>
#include <string.h>

#include "io/data_impl.h"
#include "io/stack.h"
#include "io/text.h"

typedef struct {
    leap_data *data;
    const leap_data_options *options;
    leap_error *err;
} context;

/* name, if the program declares an int scalar of that name; or else NULL. */
static const char *as_size(const context *c, const char *name)
{
    const leap_declaration *declared = name ? leap_data_declaration(c->options, name) : NULL;
    return declared && declared->is_int && declared->rank == 0 ? name : NULL;
}

/* The size whose labels the variable shares, or NULL. */
static const char *find_bound(const context *c, const leap_variable *variable)
{
    const leap_declaration *declared = leap_data_declaration(c->options, variable->name);
    return declared ? as_size(c, declared->upper) : NULL;
}

/* The first part that has labels, or the first that has none. */
static const leap_variable *find_part(const leap_variable *variable, bool has_labels)
{
    const leap_variable *part = NULL;
    for (int i = 0; (part = leap_stack_part(variable, i)); i++) {
        if ((part->labels != NULL) == has_labels)
            break;
    }
    return part;
}

static bool awaits_numbers(const leap_variable *variable)
{
    return !variable->problem && !variable->labels && find_part(variable, true);
}

/* A dataset with labels goes behind a stack, as a column does. */
static leap_status wrap(const context *c, leap_variable *variable)
{
    leap_variable *stack = leap_variables_add(&c->data->variables, variable->name, variable->path);
    variable->is_hidden = true;
    return stack ? leap_stack_attach(stack, &variable, 1, false, c->err)
                 : LEAP_OUT_OF_MEMORY(c->err);
}

static leap_status check_is_index(const context *c, leap_variable *variable)
{
    const leap_variable *text = find_part(variable, true), *numbers = find_part(variable, false);
    const leap_declaration *declared = leap_data_declaration(c->options, variable->name);
    leap_error why;
    if (declared && !declared->is_int)
        leap_error_set(&why, "the program declares %s as real", variable->name);
    else if (numbers)
        leap_error_set(&why, "%s, which is bound with it, holds numbers", numbers->name);
    else if (declared && declared->starts_at_zero && !find_bound(c, variable))
        leap_error_set(&why,
                       "text becomes an index from 1 and the program declares %s from 0; "
                       "write it as numbers, or as TRUE and FALSE",
                       variable->name);
    else
        return LEAP_OK;
    return leap_variable_reject(variable, c->err, "column %s holds text, such as %s, but %s",
                                leap_text_excerpt(text->name).text,
                                leap_text_excerpt(text->labels->items[0]).text, why.message);
}

/* The next variable from *position that is numbered together with first. */
static leap_variable *next_in_group(const context *c, const leap_variable *first, size_t *position)
{
    const char *bound = find_bound(c, first);
    while (*position < c->data->variables.count) {
        leap_variable *variable = c->data->variables.items[(*position)++];
        if (variable == first)
            return variable;
        const char *other = bound && awaits_numbers(variable) ? find_bound(c, variable) : NULL;
        if (other && strcmp(other, bound) == 0)
            return variable;
    }
    return NULL;
}

/* Puts the labels that are known first, whether or not these data have them. */
static leap_status continue_known(const context *c, leap_variable *index)
{
    const char *bound = find_bound(c, index);
    leap_labels all = {0};
    leap_status status =
        leap_data_find_known_labels(c->options, bound ? bound : index->name, &all, c->err);
    const int64_t n_known = all.count;
    for (int64_t i = 0; status == LEAP_OK && n_known > 0 && i < index->own_labels.count; i++)
        if (leap_labels_add(&all, index->own_labels.items[i]) == 0)
            status = LEAP_OUT_OF_MEMORY(c->err);
    if (n_known == 0)
        return status;
    if (all.count > n_known)
        leap_data_note(
            c->options,
            "%s has %" PRId64
            " label%s that the fit did not have, such as %s; they are numbered after its %" PRId64,
            bound ? bound : index->name, all.count - n_known, all.count > n_known + 1 ? "s" : "",
            leap_text_excerpt(all.items[n_known]).text, n_known);
    leap_labels_clear(&index->own_labels);
    index->own_labels = all;
    return status;
}

/* Numbers that were labels in the fit, through --factor, would be taken for other labels. */
static leap_status note_unlabelled(const context *c, const leap_variable *index)
{
    const char *bound = find_bound(c, index);
    leap_labels known = {0};
    const leap_status status =
        leap_data_find_known_labels(c->options, bound ? bound : index->name, &known, c->err);
    if (known.count > 0 && index->shape.rank > 0)
        leap_data_note(c->options,
                       "%s holds numbers where the fit had labels, so 1 stands for %s; if they are "
                       "labels, name their column in --factor",
                       index->name, leap_text_excerpt(known.items[0]).text);
    leap_labels_clear(&known);
    return status;
}

/* Labels that a file has put in order keep it, unless they must be merged with others. */
static leap_status merge_labels(const context *c, leap_variable *first)
{
    leap_labels *merged = &first->own_labels;
    bool keeps_order = true;
    size_t position = 0;
    for (const leap_variable *member; (member = next_in_group(c, first, &position));) {
        const leap_variable *part = NULL;
        for (int i = 0; (part = leap_stack_part(member, i)); i++) {
            const leap_labels *labels = part->labels;
            keeps_order = keeps_order && labels->has_order &&
                          (merged->count == 0 || leap_labels_equal(merged, labels));
            for (int64_t j = 0; j < labels->count; j++) {
                if (leap_labels_add(merged, labels->items[j]) == 0)
                    return LEAP_OUT_OF_MEMORY(c->err);
            }
        }
    }
    if (!keeps_order)
        leap_labels_sort(merged);
    leap_status status = continue_known(c, first);
    position = 0;
    for (leap_variable *member; status == LEAP_OK && (member = next_in_group(c, first, &position));)
        status = leap_stack_renumber(member, merged, c->err);
    return status;
}

static void note_labels(const context *c, const leap_variable *index, const char *bound)
{
    const leap_labels *labels = index->labels;
    leap_error list = {""};
    for (int64_t i = 0; i < labels->count;
         i = i == 2 && labels->count > 4 ? labels->count - 1 : i + 1)
        leap_error_set(&list, "%s%s%" PRId64 " is %s", list.message,
                       i == 0  ? ""
                       : i > 3 ? " ... "
                               : ", ",
                       i + 1, leap_text_excerpt(labels->items[i]).text);
    leap_data_note(c->options, "in %s, %s", index->name, list.message);
    const char *first = NULL, *second = NULL;
    if (c->options->notes && leap_labels_find_twins(labels, &first, &second))
        leap_data_note(
            c->options,
            "in %s, %s and %s look alike, but are two labels; if they are one, spell them the same",
            index->name, leap_text_excerpt(first).text, leap_text_excerpt(second).text);
    for (int i = 0; bound && i < c->options->n_declarations; i++) {
        const leap_declaration *other = &c->options->declarations[i];
        for (int axis = 0; axis < other->rank; axis++) {
            if (other->sizes[axis].name && strcmp(other->sizes[axis].name, bound) == 0)
                leap_data_note(c->options, "%s has size %s, so it must be in that order",
                               other->name, bound);
        }
    }
}

static leap_status give_count(const context *c, const leap_variable *index, const char *bound)
{
    const int64_t count = index->labels->count;
    int64_t given = count;
    if (!leap_data_has(c->data, bound)) {
        const leap_status status = leap_variables_add_scalar(&c->data->variables, bound,
                                                             index->path, (double)count, c->err);
        if (status != LEAP_OK)
            return status;
        leap_data_note(c->options, "%s = %" PRId64 ", from the labels of %s", bound, count,
                       index->name);
    }
    leap_variable *size = leap_data_find(c->data, bound, NULL);
    if (leap_data_peek_int(c->data, bound, &given) && given != count)
        return leap_variable_reject(size, c->err,
                                    "%s is %" PRId64 ", but %s, which it bounds, has %" PRId64
                                    " labels in %s; leave %s out, and they are counted",
                                    bound, given, index->name, count, index->path, bound);
    size->labels = index->labels;
    size->names_labels = true;
    return LEAP_OK;
}

leap_status leap_data_number_labels(leap_data *data, const leap_data_options *options,
                                    leap_error *err)
{
    const context c = {data, options, err};
    const leap_variables *all = &data->variables;
    leap_status status = LEAP_OK;
    for (size_t i = 0; i < all->count && status == LEAP_OK; i++) {
        if (all->items[i]->labels && !all->items[i]->is_hidden)
            status = wrap(&c, all->items[i]);
        else if (awaits_numbers(all->items[i]))
            status = check_is_index(&c, all->items[i]);
    }
    for (size_t i = 0; i < all->count && status == LEAP_OK; i++) {
        leap_variable *index = all->items[i];
        if (!awaits_numbers(index))
            continue;
        const char *bound = find_bound(&c, index);
        status = merge_labels(&c, index);
        index->names_labels = status == LEAP_OK && !bound;
        if (status == LEAP_OK && bound)
            status = give_count(&c, index, bound);
        if (status == LEAP_OK && leap_data_wants(options, index->name, false))
            note_labels(&c, index, bound);
    }
    for (int i = 0; i < options->n_declarations && status == LEAP_OK; i++) {
        const leap_variable *index = leap_data_find(data, options->declarations[i].name, NULL);
        if (index && !index->labels && !index->problem && options->declarations[i].is_int)
            status = note_unlabelled(&c, index);
    }
    return status;
}

/* How many of the sizes that are already known differ from the shape's. */
static int count_conflicts(const context *c, const leap_declaration *declared,
                           const leap_shape *shape)
{
    int count = 0;
    for (int axis = 0; axis < declared->rank; axis++) {
        int64_t size = declared->sizes[axis].value;
        if (declared->sizes[axis].name)
            leap_data_peek_int(c->data, declared->sizes[axis].name, &size);
        count += size >= 0 && size != shape->dims[axis];
    }
    return count;
}

/* False if the variable's shape tells nothing of its declared sizes. */
static bool find_shape(const context *c, const leap_declaration *declared, leap_shape *shape)
{
    const leap_variable *variable = leap_data_find(c->data, declared->name, NULL);
    if (!variable || variable->problem)
        return false;
    *shape = leap_variable_shape(variable);
    /* R writes one element as a scalar, and [] stands for an empty array of any rank. */
    const int64_t count = leap_shape_count(shape);
    while (count <= 1 && shape->rank < declared->rank && shape->rank < LEAP_MAX_RANK)
        shape->dims[shape->rank++] = count == 1 ? 1 : -1;
    if (shape->rank != declared->rank)
        return false;
    /* With the sizes that were meant, the error will say that it is transposed. */
    const leap_shape reversed = leap_shape_reverse(shape);
    if (count > 0 && count_conflicts(c, declared, &reversed) < count_conflicts(c, declared, shape))
        *shape = reversed;
    return true;
}

static const char *find_missing_size(const context *c, const leap_declaration *declared, int axis)
{
    const char *size = as_size(c, declared->sizes[axis].name);
    return size && !leap_data_has(c->data, size) ? size : NULL;
}

static leap_status infer_from(const context *c, const leap_declaration *declared)
{
    leap_shape shape;
    leap_status status = LEAP_OK;
    if (!find_shape(c, declared, &shape))
        return LEAP_OK;
    for (int axis = 0; axis < declared->rank && status == LEAP_OK; axis++) {
        const char *size = find_missing_size(c, declared, axis);
        if (!size || shape.dims[axis] < 0)
            continue;
        status = leap_variables_add_scalar(&c->data->variables, size,
                                           leap_data_find(c->data, declared->name, NULL)->path,
                                           (double)shape.dims[axis], c->err);
        leap_data_note(c->options, "%s = %" PRId64 ", from the size of %s", size, shape.dims[axis],
                       declared->name);
    }
    return status;
}

/* A size is declared, and so is checked, before the array that should have given it. The array's
 * fault is the one to report. */
static leap_status pass_fault_on(const context *c, const leap_declaration *declared,
                                 const char *size)
{
    const leap_variable *variable = leap_data_find(c->data, declared->name, NULL);
    leap_error fault;
    const leap_status status =
        variable ? leap_data_check_usable(c->data, variable, &fault)
                 : leap_data_fail_missing(c->data, declared->name, declared->rank, &fault);
    if (variable && status == LEAP_OK) {
        if (variable->shape.rank == declared->rank)
            return LEAP_OK;
        const leap_shape shape = leap_variable_shape(variable);
        leap_error_set(&fault, "%s: %s %s, but in the program it has %d dimension%s",
                       variable->path, variable->name, leap_shape_describe(&shape).text,
                       declared->rank, declared->rank == 1 ? "" : "s");
    }
    leap_variable *stand_in = leap_variables_add(&c->data->variables, size, NULL);
    if (!stand_in)
        return LEAP_OUT_OF_MEMORY(c->err);
    if (variable)
        return leap_variable_reject(stand_in, c->err, "%s", fault.message);
    return leap_variable_reject(stand_in, c->err,
                                "variable %s is missing, and cannot be inferred: %s", size,
                                fault.message);
}

leap_status leap_data_infer_sizes(leap_data *data, const leap_data_options *options,
                                  leap_error *err)
{
    const context c = {data, options, err};
    const leap_declaration *first = options->declarations;
    const int count = data->variables.count > 0 ? options->n_declarations : 0;
    leap_status status = LEAP_OK;
    /* Vectors first, since they cannot be transposed. */
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count && status == LEAP_OK; i++)
            status = (first[i].rank > 1) == pass ? infer_from(&c, &first[i]) : LEAP_OK;
    }
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < first[i].rank && status == LEAP_OK; axis++) {
            const char *size = find_missing_size(&c, &first[i], axis);
            status = size ? pass_fault_on(&c, &first[i], size) : LEAP_OK;
        }
        const leap_variable *index = leap_data_find(data, first[i].name, NULL);
        const char *bound = as_size(&c, first[i].upper);
        if (status == LEAP_OK && bound && !leap_data_has(data, bound) && (!index || index->problem))
            status = pass_fault_on(&c, &first[i], bound);
    }
    return status;
}

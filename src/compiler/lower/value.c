/* The values that lowering works with: how they are made, read, stored and assigned. */
#include <math.h>

#include "compiler/lower/lower_impl.h"
#include "lang/lang.h"

static void limit_depth(leap_lowering *l, int depth)
{
    if (depth > LEAP_MAX_LOWERED_DEPTH)
        LEAP_REFUSE(l, "the program is too deep: over %d levels once inlined",
                    LEAP_MAX_LOWERED_DEPTH);
}

void leap_lower_enter(leap_lowering *l)
{
    limit_depth(l, ++l->depth);
    if (++l->n_lowered > LEAP_MAX_LOWERED)
        LEAP_REFUSE(l, "the program is too large: over %d operations once inlined",
                    LEAP_MAX_LOWERED);
}

void leap_lower_leave(leap_lowering *l)
{
    l->depth--;
}

leap_type leap_plain_type(leap_type_kind kind)
{
    return (leap_type){.kind = kind};
}

leap_ir_type leap_element_type(leap_type type)
{
    return type.kind == LEAP_TYPE_INT ? LEAP_IR_INT : LEAP_IR_REAL;
}

void leap_require_supported(leap_lowering *l, leap_type type)
{
    for (int i = 0; i < type.n_members; i++) {
        leap_type member = type.members[i];
        member.array_rank += type.array_rank;
        leap_require_supported(l, member);
    }
    if (type.kind >= LEAP_TYPE_COMPLEX && type.kind <= LEAP_TYPE_COMPLEX_MATRIX)
        LEAP_REFUSE(l, "complex numbers are not supported");
    if (leap_type_rank(type) > LEAP_IR_MAX_RANK)
        LEAP_REFUSE(l, "a variable can have at most %d dimensions", LEAP_IR_MAX_RANK);
}

leap_value *leap_value_new(leap_lowering *l, leap_type type, leap_node *const *dims, int n_sources,
                           const leap_value *const *sources)
{
    leap_require_supported(l, type);
    leap_value *value = LEAP_NEW(l->ir->arena, leap_value, 1);
    *value = (leap_value){.type = type,
                          .rank = leap_type_rank(type),
                          .n_sources = n_sources,
                          .sources = LEAP_NEW(l->ir->arena, const leap_value *, (size_t)n_sources),
                          .span = l->b.span,
                          .library_call = l->library_call};
    for (int d = 0; dims && d < value->rank; d++)
        value->dims[d] = dims[d];
    for (int i = 0; i < n_sources; i++) {
        value->sources[i] = sources[i];
        if (sources[i] && sources[i]->height >= value->height)
            value->height = sources[i]->height + 1;
    }
    limit_depth(l, value->height);
    return value;
}

const leap_value *leap_value_map(leap_lowering *l, leap_type type, const leap_value *source,
                                 leap_element_function *element, bool is_cheap)
{
    leap_value *value = leap_value_new(l, type, source->dims, 1, &source);
    value->element = element;
    value->is_elementwise = true;
    value->is_cheap = is_cheap;
    return value;
}

const leap_value *leap_value_of(leap_lowering *l, leap_node *scalar)
{
    if (scalar->type == LEAP_IR_BOOL)
        scalar = leap_ir_select(&l->b, scalar, leap_ir_int(l->ir, 1), leap_ir_int(l->ir, 0));
    leap_type_kind kind = scalar->type == LEAP_IR_INT ? LEAP_TYPE_INT : LEAP_TYPE_REAL;
    leap_value *value = leap_value_new(l, leap_plain_type(kind), NULL, 0, NULL);
    value->scalar = scalar;
    return value;
}

const leap_value *leap_value_of_text(leap_lowering *l, leap_format text)
{
    leap_value *value = leap_value_new(l, leap_plain_type(LEAP_TYPE_STRING), NULL, 0, NULL);
    value->text = text;
    return value;
}

const leap_value *leap_value_as_data(leap_lowering *l, const leap_value *value, bool is_data)
{
    if (value->is_data == is_data)
        return value;
    leap_value *copy = LEAP_NEW(l->ir->arena, leap_value, 1);
    *copy = *value;
    copy->is_data = is_data;
    return copy;
}

const leap_value *leap_value_allocate(leap_lowering *l, leap_type type, leap_node *const *dims,
                                      const char *name, bool is_assigned)
{
    leap_value *value = leap_value_new(l, type, dims, 0, NULL);
    value->memory = leap_ir_memory(&l->b, leap_element_type(type), name, value->rank, dims);
    if (!is_assigned)
        value->memory->fill =
            type.kind == LEAP_TYPE_INT ? leap_ir_int(l->ir, INT32_MIN) : leap_ir_real(l->ir, NAN);
    return value;
}

const leap_value *leap_leaf_allocate(leap_lowering *l, const leap_leaf *leaf, bool is_assigned)
{
    const leap_stmt *declaration = leaf->declaration;
    const leap_value *value = leap_value_allocate(l, declaration->declared->type, leaf->dims,
                                                  declaration->name, is_assigned);
    value->memory->declaration = leaf->is_users ? declaration : NULL;
    return value;
}

leap_node *leap_value_element(leap_lowering *l, const leap_value *value, leap_node *const *index)
{
    if (value->scalar)
        return value->scalar;
    if (value->memory)
        return leap_ir_load(&l->b, value->memory, index);
    leap_span span = l->b.span;
    const char *library_call = l->library_call;
    l->b.span = value->span;
    l->library_call = value->library_call;
    leap_node *element = NULL;
    if (value->remap) {
        leap_node *source_index[LEAP_IR_MAX_RANK];
        value->remap(l, value, index, source_index);
        element = leap_value_element(l, value->sources[0], source_index);
    } else if (value->element) {
        element = value->element(l, value, index);
    } else {
        LEAP_REFUSE(l, "a number is needed here, not %s",
                    leap_type_name(l->ir->arena, value->type));
    }
    l->b.span = span;
    l->library_call = library_call;
    return value->type.kind == LEAP_TYPE_INT ? element
                                             : leap_ir_unary(&l->b, LEAP_OP_TO_REAL, element);
}

const leap_value *leap_value_force(leap_lowering *l, const leap_value *value)
{
    if (value->rank > 0 || !(value->memory || value->remap || value->element))
        return value;
    return leap_value_of(l, leap_value_element(l, value, NULL));
}

/* Whether reading an element twice costs no more than storing it and loading it. */
static bool is_cheap(const leap_value *value)
{
    if (value->element && !value->is_cheap)
        return false;
    for (int i = 0; i < value->n_sources; i++)
        if (!is_cheap(value->sources[i]))
            return false;
    return true;
}

static void copy(leap_lowering *l, const leap_value *place, const leap_value *value)
{
    leap_nest nest = leap_nest_open(l, place->rank, place->dims);
    leap_value_store(l, place, nest.index, leap_value_element(l, value, nest.index));
    leap_nest_close(l, &nest);
}

/* A new temporary that holds the value's elements. */
static const leap_value *stored(leap_lowering *l, const leap_value *value)
{
    const leap_value *temporary =
        leap_value_allocate(l, value->type, value->dims, "temporary", true);
    copy(l, temporary, value);
    return temporary;
}

const leap_value *leap_value_reusable(leap_lowering *l, const leap_value *value)
{
    if (is_cheap(value))
        return value;
    if (!leap_is_tuple(value))
        return stored(l, value);
    const leap_value **leaves = leap_new_leaves(l, value->type);
    for (int i = 0; i < value->n_sources; i++)
        leaves[i] = leap_value_reusable(l, value->sources[i]);
    return leap_value_of_leaves(l, value->type, leaves);
}

const leap_value *leap_value_copy(leap_lowering *l, const leap_value *value)
{
    const leap_value **leaves = leap_new_leaves(l, value->type);
    for (int i = 0; i < leap_count_leaves(value->type); i++)
        leaves[i] = leap_value_force(l, stored(l, leap_value_leaf(value, i)));
    return leap_value_of_leaves(l, value->type, leaves);
}

const leap_value *leap_value_promote(leap_lowering *l, const leap_value *value, leap_type type)
{
    if (type.kind == LEAP_TYPE_ANY || leap_type_promotion_cost(value->type, type) == 0)
        return value;
    leap_require_supported(l, type);
    if (leap_type_promotion_cost(value->type, type) < 0)
        LEAP_REFUSE(l, "%s is needed here, not %s", leap_type_name(l->ir->arena, type),
                    leap_type_name(l->ir->arena, value->type));
    if (!leap_is_tuple(value))
        return leap_value_force(l, leap_value_retype(l, value, type));
    const leap_value **leaves = leap_new_leaves(l, type);
    for (int i = 0; i < value->n_sources; i++)
        leaves[i] = leap_value_promote(l, value->sources[i], leap_leaf_type(type, i));
    return leap_value_of_leaves(l, type, leaves);
}

void leap_value_store(leap_lowering *l, const leap_value *place, leap_node *const *index,
                      leap_node *element)
{
    if (place->remap) {
        leap_node *source_index[LEAP_IR_MAX_RANK];
        place->remap(l, place, index, source_index);
        leap_value_store(l, place->sources[0], source_index, element);
        return;
    }
    if (place->memory->type == LEAP_IR_REAL)
        element = leap_ir_unary(&l->b, LEAP_OP_TO_REAL, element);
    if (element->type != place->memory->type)
        LEAP_REFUSE(l, "an int is needed here, not real");
    leap_ir_write(&l->b, LEAP_OP_STORE, place->memory, index, element);
}

/* Whether an element of the value reads the memory, other than as the same element of `place`. That
 * is NULL unless every value on the way here was elementwise. */
static bool reads_elsewhere(const leap_value *value, const leap_node *memory,
                            const leap_value *place)
{
    if (value == place)
        return false;
    if (value->memory == memory)
        return !place || place->memory != memory;
    for (int i = 0; i < value->n_sources; i++)
        if (reads_elsewhere(value->sources[i], memory, value->is_elementwise ? place : NULL))
            return true;
    return false;
}

/* The stored value that an assignment's left side is a view of. */
static const leap_value *variable_of(const leap_value *place)
{
    while (!place->memory)
        place = place->sources[0];
    return place;
}

/* Whether an assignment's left side has an array of indices, which may name an element twice. */
static bool has_list(const leap_value *place)
{
    return !place->memory && (place->n_sources > 1 || has_list(place->sources[0]));
}

/* Assigns a tuple. Its leaves are copied in turn, so a leaf that reads the destination of an
 * earlier one is first saved in a temporary. */
static void assign_leaves(leap_lowering *l, const leap_value *place, const leap_value *value)
{
    const leap_value **leaves = leap_new_leaves(l, place->type);
    for (int i = 0; i < place->n_sources; i++) {
        leaves[i] = value->sources[i];
        for (int k = 0; k < i && leaves[i] == value->sources[i]; k++)
            if (reads_elsewhere(leaves[i], variable_of(place->sources[k])->memory, NULL))
                leaves[i] = stored(l, leaves[i]);
    }
    for (int i = 0; i < place->n_sources; i++)
        leap_value_assign(l, place->sources[i], leaves[i],
                          variable_of(place->sources[i])->memory->name);
}

/* Checks the sizes of an assignment. Within an empty array, the sizes of the elements need not
 * agree. */
static void require_same_sizes(leap_lowering *l, const leap_value *place, const leap_value *value,
                               const char *name)
{
    leap_builder *b = &l->b;
    for (int d = 0; d < place->rank; d++) {
        leap_node *holds = leap_ir_binary(b, LEAP_OP_EQUAL, value->dims[d], place->dims[d]);
        for (int k = 0; k < d && !leap_ir_is_constant(holds, 1); k++)
            holds = leap_ir_binary(
                b, LEAP_OP_OR, holds,
                leap_ir_binary(b, LEAP_OP_EQUAL, place->dims[k], leap_ir_int(l->ir, 0)));
        const char *axis = place->rank > 1 ? LEAP_FORMAT(l, " along dimension %d", d + 1) : "";
        leap_guard(
            l, holds,
            LEAP_FORMAT(l, "a value of size %%v%s cannot be assigned to %s, where the size is %%v",
                        axis, name),
            value->dims[d], place->dims[d]);
    }
}

void leap_value_assign(leap_lowering *l, const leap_value *place, const leap_value *value,
                       const char *name)
{
    bool has_tuple = leap_is_tuple(place) || leap_is_tuple(value);
    if (has_tuple ? leap_type_promotion_cost(value->type, place->type) < 0
                  : place->rank != value->rank)
        LEAP_REFUSE(l, "%s cannot be assigned to %s", leap_type_name(l->ir->arena, value->type),
                    leap_type_name(l->ir->arena, place->type));
    if (has_tuple) {
        assign_leaves(l, place, value);
        return;
    }
    require_same_sizes(l, place, value, name);
    const leap_value *variable = variable_of(place);
    /* The variable may be fused away, and leave a function's stored result as its only copy. */
    leap_node *source = place == variable ? value->memory : NULL;
    if (source && !source->declaration && leap_ir_top(source)->op == LEAP_OP_ENTRY)
        source->declaration = variable->memory->declaration;
    if (reads_elsewhere(value, variable->memory, has_list(place) ? NULL : place))
        value = stored(l, value);
    copy(l, place, value);
}

leap_node *leap_value_scalar(leap_lowering *l, const leap_value *value)
{
    if (!value->scalar)
        LEAP_REFUSE(l, "a scalar is needed here, not %s",
                    leap_type_name(l->ir->arena, value->type));
    return value->scalar;
}

leap_node *leap_value_real(leap_lowering *l, const leap_value *value)
{
    return leap_ir_unary(&l->b, LEAP_OP_TO_REAL, leap_value_scalar(l, value));
}

leap_node *leap_value_truth(leap_lowering *l, const leap_value *value)
{
    leap_node *x = leap_value_scalar(l, value);
    return leap_ir_unary(&l->b, LEAP_OP_NOT,
                         leap_ir_binary(&l->b, LEAP_OP_EQUAL, x, leap_ir_zero(l->ir, x->type)));
}

leap_node *leap_multiply_all(leap_lowering *l, int n, leap_node *const *factors)
{
    leap_node *product = leap_ir_int(l->ir, 1);
    for (int i = 0; i < n; i++)
        product = leap_ir_binary(&l->b, LEAP_OP_MULTIPLY, product, factors[i]);
    return product;
}

leap_nest leap_nest_open(leap_lowering *l, int rank, leap_node *const *dims)
{
    leap_nest nest = {.rank = rank};
    for (int d = 0; d < rank; d++)
        nest.index[d] = leap_ir_open(&l->b, LEAP_OP_FOR, dims[d]);
    return nest;
}

void leap_nest_close(leap_lowering *l, const leap_nest *nest)
{
    if (nest->rank > 0)
        leap_ir_close(&l->b, nest->index[0]);
}

/* Tuples. A tuple, or an array of them, is held as its leaves: the members at any depth that are
 * not tuples, each with the dimensions of the arrays around it before its own. */
#include "compiler/lower/lower_impl.h"
#include "compiler/provenance/reductions.h"

bool leap_is_tuple(const leap_value *value)
{
    return value->type.kind == LEAP_TYPE_TUPLE;
}

const leap_value *leap_value_leaf(const leap_value *value, int leaf)
{
    return leap_is_tuple(value) ? value->sources[leaf] : value;
}

const leap_value **leap_new_leaves(leap_lowering *l, leap_type type)
{
    return LEAP_NEW(l->ir->arena, const leap_value *, (size_t)leap_count_leaves(type));
}

const leap_value *leap_value_of_leaves(leap_lowering *l, leap_type type,
                                       const leap_value *const *leaves)
{
    if (type.kind != LEAP_TYPE_TUPLE)
        return leaves[0];
    return leap_value_new(l, type, leaves[0]->dims, leap_count_leaves(type), leaves);
}

const leap_value *leap_value_of_members(leap_lowering *l, int n_members,
                                        const leap_value *const *members)
{
    leap_type *types = LEAP_NEW(l->ir->arena, leap_type, (size_t)n_members);
    const leap_value **leaves = NULL;
    int n_leaves = 0;
    for (int i = 0; i < n_members; i++) {
        types[i] = members[i]->type;
        for (int k = 0; k < leap_count_leaves(types[i]); k++)
            LEAP_APPEND(l->ir->arena, leaves, n_leaves, leap_value_leaf(members[i], k));
    }
    leap_type type = {.kind = LEAP_TYPE_TUPLE, .n_members = n_members, .members = types};
    return leap_value_new(l, type, NULL, n_leaves, leaves);
}

const leap_value *leap_value_member(leap_lowering *l, const leap_value *tuple, int member)
{
    if (member < 0 || member >= tuple->type.n_members)
        LEAP_REFUSE(l, "this value has no member %d", member + 1);
    int first = 0;
    for (int i = 0; i < member; i++)
        first += leap_count_leaves(tuple->type.members[i]);
    leap_type type = tuple->type.members[member];
    type.array_rank += tuple->type.array_rank;
    return leap_value_of_leaves(l, type, tuple->sources + first);
}

/* The member as if it were declared alone, inside the arrays around the tuple. */
static const leap_stmt *declare_member(leap_lowering *l, const leap_stmt *tuple, int member)
{
    const leap_sized_type *outer = tuple->declared, *inner = &outer->members[member];
    leap_sized_type *declared = LEAP_NEW(l->ir->arena, leap_sized_type, 1);
    *declared = *inner;
    declared->type.array_rank += outer->n_sizes;
    declared->n_sizes += outer->n_sizes;
    declared->sizes = LEAP_NEW(l->ir->arena, leap_expr *, (size_t)declared->n_sizes);
    for (int d = 0; d < declared->n_sizes; d++)
        declared->sizes[d] =
            d < outer->n_sizes ? outer->sizes[d] : inner->sizes[d - outer->n_sizes];
    leap_stmt *declaration = LEAP_NEW(l->ir->arena, leap_stmt, 1);
    *declaration = (leap_stmt){.kind = LEAP_STMT_DECLARE,
                               .span = tuple->span,
                               .name = LEAP_FORMAT(l, "%s.%d", tuple->name, member + 1),
                               .declared = declared};
    return declaration;
}

/* Computes the sizes of a declaration, and appends its leaves to `whole`. The first n_known sizes
 * are already set: they are those of the arrays of tuples around it. */
static void measure(leap_lowering *l, leap_sized_variable *whole, leap_leaf part, int n_known)
{
    const leap_stmt *declaration = part.declaration;
    const leap_sized_type *declared = declaration->declared;
    for (int d = n_known; d < declared->n_sizes; d++) {
        bool is_repeated = d > n_known && declared->sizes[d] == declared->sizes[d - 1];
        part.dims[d] = is_repeated
                           ? part.dims[d - 1]
                           : leap_checked_size(l, leap_lower_expr(l, declared->sizes[d]),
                                               l->library_call ? "the result" : declaration->name);
    }
    if (declared->type.kind != LEAP_TYPE_TUPLE)
        LEAP_APPEND(l->ir->arena, whole->leaves, whole->n_leaves, part);
    for (int i = 0; i < declared->type.n_members; i++) {
        part.declaration = declare_member(l, declaration, i);
        measure(l, whole, part, declared->n_sizes);
    }
}

leap_sized_variable leap_lower_sizes(leap_lowering *l, const leap_stmt *declaration)
{
    leap_set_span(l, declaration->span);
    leap_require_supported(l, declaration->declared->type);
    leap_sized_variable whole = {.declaration = declaration};
    const bool is_users = !l->library_call && !leap_is_added_name(declaration->name);
    measure(l, &whole, (leap_leaf){declaration, .is_users = is_users}, 0);
    return whole;
}

/* Where a leaf's unconstrained values lie among those of its variable. Its first `rank` axes are
 * those of the arrays of tuples around it. For each index along them it has `length` consecutive
 * values, from `start` plus the index times the strides. */
typedef struct {
    int rank;
    leap_node *start, *length, *strides[LEAP_IR_MAX_RANK];
} scattering;

/* Fills in the scattering of each leaf of a type, and returns how many unconstrained values the
 * type has. As in CmdStan, whole tuples follow each other, and the first index of an array of them
 * changes fastest. */
static leap_node *scatter(leap_lowering *l, leap_type type, int outer_rank, leap_node *start,
                          const leap_leaf *leaves, scattering *places)
{
    leap_builder *b = &l->b;
    if (type.kind != LEAP_TYPE_TUPLE) {
        leap_node *total = leap_count_free(l, leaves->declaration, leaves->dims);
        leap_node *length = leap_ir_binary(b, LEAP_OP_DIVIDE, total,
                                           leap_multiply_all(l, outer_rank, leaves->dims));
        *places = (scattering){.rank = outer_rank, .start = start, .length = length};
        return length;
    }
    int rank = outer_rank + type.array_rank, n_leaves = 0;
    leap_node *length = leap_ir_int(l->ir, 0);
    for (int i = 0; i < type.n_members; i++) {
        leap_node *added =
            scatter(l, type.members[i], rank, leap_ir_binary(b, LEAP_OP_ADD, start, length),
                    leaves + n_leaves, places + n_leaves);
        length = leap_ir_binary(b, LEAP_OP_ADD, length, added);
        n_leaves += leap_count_leaves(type.members[i]);
    }
    for (int d = outer_rank; d < rank; d++) {
        for (int i = 0; i < n_leaves; i++)
            places[i].strides[d] = length;
        length = leap_ir_binary(b, LEAP_OP_MULTIPLY, length, leaves->dims[d]);
    }
    return length;
}

static void remap_scattered(leap_lowering *l, const leap_value *view, leap_node *const *index,
                            leap_node **source_index)
{
    leap_builder *b = &l->b;
    const scattering *place = view->details;
    source_index[0] = leap_ir_binary(b, LEAP_OP_ADD, index[place->rank], place->start);
    for (int d = 0; d < place->rank; d++)
        source_index[0] =
            leap_ir_binary(b, LEAP_OP_ADD, source_index[0],
                           leap_ir_binary(b, LEAP_OP_MULTIPLY, index[d], place->strides[d]));
}

const leap_value **leap_split_free(leap_lowering *l, const leap_sized_variable *variable,
                                   const leap_value *free)
{
    leap_type type = variable->declaration->declared->type;
    const leap_value **parts = leap_new_leaves(l, type);
    parts[0] = free;
    if (type.kind != LEAP_TYPE_TUPLE)
        return parts;
    scattering *places = LEAP_NEW(l->ir->arena, scattering, (size_t)variable->n_leaves);
    scatter(l, type, 0, leap_ir_int(l->ir, 0), variable->leaves, places);
    for (int i = 0; i < variable->n_leaves; i++) {
        leap_type runs = {.kind = LEAP_TYPE_VECTOR, .array_rank = places[i].rank};
        leap_value *view = leap_value_new(l, runs, variable->leaves[i].dims, 1, &free);
        view->dims[places[i].rank] = places[i].length;
        view->remap = remap_scattered;
        view->details = &places[i];
        parts[i] = leap_value_flatten(l, view, free->type);
    }
    return parts;
}

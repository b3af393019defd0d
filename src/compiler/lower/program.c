/* Lowers a whole program. Its data and transformed data become the setup block. Its other blocks
 * become the entry points: the density, the writing of a draw, and the unconstraining of initial
 * values. */
#include <string.h>

#include "compiler/lower/lower_impl.h"
#include "compiler/provenance/reductions.h"
#include "compiler/tree/slice.h"

/* A parameter, transformed parameter or generated quantity. Its sizes are data, so the setup block
 * computes them, and also the range of the unconstrained vector that a parameter takes. */
typedef struct {
    leap_sized_variable sized;
    leap_node *free_start, *n_free;
} variable;

typedef struct {
    leap_lowering l;
    variable *variables[LEAP_N_BLOCKS]; /* one for each of a block's statements */
    leap_node *n_free;
    int n_written; /* how many of a draw's variables have their output so far */
} program;

/* A variable that the runtime fills from the data or the initial values. */
static const leap_value *read_variable(leap_lowering *l, const leap_leaf *leaf)
{
    const leap_value *value = leap_leaf_allocate(l, leaf, true);
    value->memory->storage = LEAP_STORAGE_FILE;
    return leap_value_force(l, value);
}

/* If the plan knows that this int of the data is a constant or equals an earlier one, checks that
 * and returns the known value. */
static const leap_value *specialise(program *p, const char *name, const leap_value *value)
{
    leap_lowering *l = &p->l;
    for (int i = 0; i < l->ir->plan->n_known; i++) {
        const leap_known_int *known = &l->ir->plan->known[i];
        if (strcmp(known->name, name) != 0)
            continue;
        const leap_value *planned = known->same_as
                                        ? leap_look_up(l, known->same_as)
                                        : leap_value_of(l, leap_ir_int(l->ir, known->value));
        leap_require_equal(l, value->scalar, planned->scalar,
                           LEAP_FORMAT(l, "%s is %%v, but the code was built for %%v", name));
        return planned;
    }
    return value;
}

static void lower_data(program *p)
{
    leap_lowering *l = &p->l;
    const leap_stmt *block = l->ir->ast->blocks[LEAP_BLOCK_DATA];
    for (int i = 0; i < block->n_statements; i++) {
        const leap_stmt *declaration = block->statements[i];
        if (declaration->kind != LEAP_STMT_DECLARE)
            continue;
        leap_sized_variable sized = leap_lower_sizes(l, declaration);
        const leap_value **leaves = leap_new_leaves(l, declaration->declared->type);
        for (int k = 0; k < sized.n_leaves; k++) {
            const leap_leaf *leaf = &sized.leaves[k];
            leaves[k] = specialise(p, leaf->declaration->name, read_variable(l, leaf));
            leap_check_constraint(l, leaf->declaration, leaves[k]);
        }
        leap_bind(l, declaration->name,
                  leap_value_of_leaves(l, declaration->declared->type, leaves));
    }
}

static leap_node *declare(leap_lowering *l, const char *name, leap_role role, leap_type type,
                          leap_node *const *dims)
{
    leap_node *node =
        leap_ir_add(&l->b, LEAP_OP_DECLARE, leap_element_type(type), leap_type_rank(type), dims);
    node->name = name;
    node->role = role;
    return node;
}

/* Computes the sizes of a block's variables in the setup block, and declares those that a draw
 * holds. */
static void measure(program *p, leap_block_kind kind, leap_role role)
{
    leap_lowering *l = &p->l;
    const leap_stmt *block = l->ir->ast->blocks[kind];
    p->variables[kind] = LEAP_NEW(l->ir->arena, variable, (size_t)block->n_statements);
    for (int i = 0; i < block->n_statements; i++) {
        if (block->statements[i]->kind != LEAP_STMT_DECLARE)
            continue;
        variable *v = &p->variables[kind][i];
        v->sized = leap_lower_sizes(l, block->statements[i]);
        v->free_start = p->n_free;
        v->n_free = leap_ir_int(l->ir, 0);
        for (int k = 0; k < v->sized.n_leaves; k++) {
            const leap_leaf *leaf = &v->sized.leaves[k];
            const leap_stmt *declaration = leaf->declaration;
            if (!leap_plan_drops(l->ir->plan, block->statements[i]->name))
                declare(l, declaration->name, role, declaration->declared->type, leaf->dims)
                    ->declaration = declaration;
            if (role == LEAP_ROLE_PARAMETER)
                v->n_free = leap_ir_binary(&l->b, LEAP_OP_ADD, v->n_free,
                                           leap_count_free(l, declaration, leaf->dims));
        }
        p->n_free = leap_ir_binary(&l->b, LEAP_OP_ADD, p->n_free, v->n_free);
    }
}

/* Runs a block's statements, then checks its variables' constraints. */
static void lower_block(program *p, const leap_ast *ast, leap_block_kind kind)
{
    leap_lowering *l = &p->l;
    const leap_stmt *block = ast->blocks[kind];
    leap_sized_variable *declared = NULL;
    int n_declared = 0;
    for (int i = 0; i < block->n_statements; i++) {
        const leap_stmt *stmt = block->statements[i];
        if (stmt->kind != LEAP_STMT_DECLARE) {
            leap_lower_statement(l, stmt);
            continue;
        }
        leap_sized_variable sized =
            p->variables[kind] ? p->variables[kind][i].sized : leap_lower_sizes(l, stmt);
        if (leap_is_added_name(stmt->name))
            leap_bind(l, stmt->name, read_variable(l, sized.leaves));
        else
            leap_lower_declaration(l, &sized);
        LEAP_APPEND(l->ir->arena, declared, n_declared, sized);
    }
    for (int i = 0; i < n_declared; i++) {
        const leap_value *value = leap_look_up(l, declared[i].declaration->name);
        for (int k = 0; k < declared[i].n_leaves; k++)
            leap_check_constraint(l, declared[i].leaves[k].declaration, leap_value_leaf(value, k));
    }
}

/* If the initial values give this parameter, writes it unconstrained to `free`. */
static void take_initial(leap_lowering *l, const leap_leaf *leaf, const leap_value *free)
{
    leap_node *is_given = leap_ir_add(&l->b, LEAP_OP_HAS_INITIAL, LEAP_IR_BOOL, 0, NULL);
    is_given->name = leaf->declaration->name;
    leap_node *branch = leap_ir_open(&l->b, LEAP_OP_IF, is_given);
    leap_unconstrain(l, leaf->declaration, read_variable(l, leaf), free);
    leap_ir_close(&l->b, branch);
}

/* See compiler/shard/position.c. That of a scalar or a tuple is a vector. */
static const leap_value *view_parameter(leap_lowering *l, const variable *v, int number)
{
    const leap_stmt *declaration = v->sized.declaration;
    const leap_type type = declaration->declared->type;
    const bool is_flat = type.kind == LEAP_TYPE_TUPLE || leap_type_rank(type) == 0;
    const leap_value *view = is_flat ? leap_value_allocate(l, leap_plain_type(LEAP_TYPE_VECTOR),
                                                           &v->n_free, declaration->name, true)
                                     : leap_allocate_free(l, declaration, v->sized.leaves->dims);
    view->memory->storage = LEAP_STORAGE_INPUT;
    view->memory->variable = number;
    return view;
}

/* Binds each parameter to its constrained value. With with_initial, a given initial value first
 * replaces the parameter's range of `position`. */
static void lower_parameters(program *p, const leap_value *position, bool with_initial)
{
    leap_lowering *l = &p->l;
    const bool has_views = l->ir->plan->has_local_parameters && !with_initial;
    int n_views = 0;
    for (int i = 0; i < l->ir->ast->blocks[LEAP_BLOCK_PARAMETERS]->n_statements; i++) {
        const variable *v = &p->variables[LEAP_BLOCK_PARAMETERS][i];
        const leap_stmt *declaration = v->sized.declaration;
        if (!declaration)
            continue;
        leap_set_span(l, declaration->span);
        const leap_value **free =
            leap_split_free(l, &v->sized,
                            has_views ? view_parameter(l, v, ++n_views)
                                      : leap_value_slice(l, position, 0, v->free_start, v->n_free));
        const leap_value **leaves = leap_new_leaves(l, declaration->declared->type);
        for (int k = 0; k < v->sized.n_leaves; k++) {
            const leap_leaf *leaf = &v->sized.leaves[k];
            if (with_initial)
                take_initial(l, leaf, free[k]);
            leaves[k] = leap_constrain(l, leaf, free[k]);
        }
        leap_bind(l, declaration->name,
                  leap_value_of_leaves(l, declaration->declared->type, leaves));
    }
}

/* Binds the parameters when the program only generates quantities. The position then holds their
 * constrained values, one leaf after another, each in row-major order. */
static void take_parameters(program *p, const leap_value *position)
{
    leap_lowering *l = &p->l;
    leap_node *start = leap_ir_int(l->ir, 0);
    for (int i = 0; i < l->ir->ast->blocks[LEAP_BLOCK_PARAMETERS]->n_statements; i++) {
        const leap_sized_variable *sized = &p->variables[LEAP_BLOCK_PARAMETERS][i].sized;
        if (!sized->declaration)
            continue;
        leap_set_span(l, sized->declaration->span);
        const leap_type whole = sized->declaration->declared->type;
        const leap_value **leaves = leap_new_leaves(l, whole);
        for (int k = 0; k < sized->n_leaves; k++) {
            const leap_leaf *leaf = &sized->leaves[k];
            const char *name = leaf->declaration->name;
            const leap_type type = leaf->declaration->declared->type;
            const leap_type row_major = {LEAP_TYPE_REAL, .array_rank = leap_type_rank(type)};
            leap_node *count = leap_multiply_all(l, row_major.array_rank, leaf->dims);
            const leap_value *given = leap_value_slice(l, position, 0, start, count);
            leaves[k] = leap_leaf_allocate(l, leaf, true);
            leap_value_assign(l, leaves[k], leap_value_reshape(l, given, row_major, leaf->dims),
                              name);
            start = leap_ir_binary(&l->b, LEAP_OP_ADD, start, count);
        }
        leap_bind(l, sized->declaration->name, leap_value_of_leaves(l, whole, leaves));
    }
}

/* Tells the runtime which parameters take_parameters expects. */
static void declare_given(program *p)
{
    for (int i = 0; i < p->l.ir->ast->blocks[LEAP_BLOCK_PARAMETERS]->n_statements; i++) {
        const leap_sized_variable *sized = &p->variables[LEAP_BLOCK_PARAMETERS][i].sized;
        for (const leap_leaf *leaf = sized->leaves; leaf && leaf < sized->leaves + sized->n_leaves;
             leaf++)
            declare(&p->l, leaf->declaration->name, LEAP_ROLE_GIVEN,
                    leaf->declaration->declared->type, leaf->dims);
    }
}

/* Tells the runtime how the unconstrained vector is laid out. A tuple counts as one vector. */
static void declare_unconstrained(program *p)
{
    leap_lowering *l = &p->l;
    for (int i = 0; i < l->ir->ast->blocks[LEAP_BLOCK_PARAMETERS]->n_statements; i++) {
        const variable *v = &p->variables[LEAP_BLOCK_PARAMETERS][i];
        const leap_stmt *declaration = v->sized.declaration;
        if (!declaration)
            continue;
        leap_node *dims[LEAP_IR_MAX_RANK] = {v->n_free};
        leap_type stored = {.kind = LEAP_TYPE_REAL, .array_rank = 1};
        if (declaration->declared->type.kind != LEAP_TYPE_TUPLE)
            stored.array_rank = leap_find_free_dims(l, declaration, v->sized.leaves->dims, dims);
        declare(l, declaration->name, LEAP_ROLE_UNCONSTRAINED, stored, dims);
    }
}

/* Copies a leaf to the draw's next output. A scalar is written as an array of one element. */
static void write_leaf(program *p, const leap_leaf *leaf, const leap_value *value)
{
    leap_lowering *l = &p->l;
    leap_node *const one[] = {leap_ir_int(l->ir, 1)};
    leap_type row_major = {.kind = LEAP_TYPE_REAL, .array_rank = value->rank ? value->rank : 1};
    const leap_value *output = leap_value_allocate(l, row_major, value->rank ? leaf->dims : one,
                                                   leaf->declaration->name, true);
    output->memory->storage = LEAP_STORAGE_OUTPUT;
    output->memory->declaration = leaf->declaration;
    output->memory->variable = ++p->n_written;
    if (value->rank == 0)
        output = leap_value_at(l, output, 1, (leap_node *[]){leap_ir_int(l->ir, 0)});
    leap_value_assign(l, output, value, leaf->declaration->name);
}

static void write_block(program *p, leap_block_kind kind)
{
    leap_lowering *l = &p->l;
    for (int i = 0; i < l->ir->ast->blocks[kind]->n_statements; i++) {
        const leap_sized_variable *sized = &p->variables[kind][i].sized;
        if (!sized->declaration || leap_plan_drops(l->ir->plan, sized->declaration->name))
            continue;
        for (int k = 0; k < sized->n_leaves; k++)
            write_leaf(p, &sized->leaves[k],
                       leap_value_leaf(leap_look_up(l, sized->declaration->name), k));
    }
}

/* A vector that the caller of an entry point provides. */
static const leap_value *external(leap_lowering *l, const char *name, leap_storage storage,
                                  leap_node *length)
{
    const leap_value *value =
        leap_value_allocate(l, leap_plain_type(LEAP_TYPE_VECTOR), &length, name, true);
    value->memory->storage = storage;
    return value;
}

/* Starts an entry point at the end of the setup block, with only the data in scope. */
static leap_node *open_entry(leap_lowering *l, const char *name, leap_local *data)
{
    l->b = (leap_builder){.ir = l->ir, .block = &l->ir->setup, .span = {0, 1, 1}};
    leap_node *entry = leap_ir_add(&l->b, LEAP_OP_ENTRY, LEAP_IR_VOID, 0, NULL);
    entry->name = name;
    l->b = leap_builder_inside(l->ir, entry->body);
    l->locals = data;
    l->target = NULL;
    l->n_random = leap_ir_slot(&l->b, "n_random", leap_ir_int(l->ir, 0));
    l->running_total = leap_ir_slot(&l->b, "running_total", leap_ir_real(l->ir, 0));
    /* It is used only in a program that calls target(), and is what that call reads. */
    static const leap_stmt target = {LEAP_STMT_DECLARE, .name = "target()"};
    l->running_total->declaration = &target;
    return entry;
}

static void lower_entries(program *p)
{
    leap_lowering *l = &p->l;
    leap_ir *ir = l->ir;
    leap_local *data = l->locals;

    ir->density = open_entry(l, "density", data);
    const leap_value *position = external(l, "position", LEAP_STORAGE_INPUT, p->n_free);
    ir->position = position->memory;
    ir->target = l->target = leap_ir_slot(&l->b, "target", leap_ir_real(ir, 0));
    ir->target->storage = LEAP_STORAGE_TARGET;
    if (!ir->plan->is_generate_only) {
        lower_parameters(p, position, false);
        lower_block(p, ir->ast, LEAP_BLOCK_TRANSFORMED_PARAMETERS);
        lower_block(p, ir->ast, LEAP_BLOCK_MODEL);
        leap_feed_running_total(l);
    }

    const leap_ast *kept = leap_slice_draw(ir->arena, ir->ast, ir->plan);
    ir->write = open_entry(l, "write", data);
    position = external(l, "position", LEAP_STORAGE_INPUT, p->n_free);
    if (ir->plan->is_generate_only)
        take_parameters(p, position);
    else
        lower_parameters(p, position, false);
    write_block(p, LEAP_BLOCK_PARAMETERS);
    lower_block(p, kept, LEAP_BLOCK_TRANSFORMED_PARAMETERS);
    write_block(p, LEAP_BLOCK_TRANSFORMED_PARAMETERS);
    lower_block(p, kept, LEAP_BLOCK_GENERATED_QUANTITIES);
    write_block(p, LEAP_BLOCK_GENERATED_QUANTITIES);

    if (l->ir->plan->with_initial) {
        ir->unconstrain = open_entry(l, "unconstrain", data);
        lower_parameters(p, external(l, "position", LEAP_STORAGE_OUTPUT, p->n_free), true);
    }
}

void leap_lower(leap_ir *ir)
{
    program p = {.l = {.ir = ir, .b = {.ir = ir, .block = &ir->setup, .span = {0, 1, 1}}},
                 .n_free = leap_ir_int(ir, 0)};
    p.l.n_random = leap_ir_slot(&p.l.b, "n_random", leap_ir_int(ir, 0));
    leap_library_load(&p.l);
    lower_data(&p);
    const bool stores_reductions = !ir->plan->is_generate_only && !ir->trial;
    lower_block(&p, stores_reductions ? leap_reductions_store(ir->arena, ir->ast) : ir->ast,
                LEAP_BLOCK_TRANSFORMED_DATA);
    measure(&p, LEAP_BLOCK_PARAMETERS, LEAP_ROLE_PARAMETER);
    measure(&p, LEAP_BLOCK_TRANSFORMED_PARAMETERS, LEAP_ROLE_TRANSFORMED);
    measure(&p, LEAP_BLOCK_GENERATED_QUANTITIES, LEAP_ROLE_GENERATED);
    if (ir->plan->is_generate_only)
        declare_given(&p);
    else
        declare_unconstrained(&p);
    declare(&p.l, "position", LEAP_ROLE_POSITION, leap_plain_type(LEAP_TYPE_VECTOR), &p.n_free);
    lower_entries(&p);
}

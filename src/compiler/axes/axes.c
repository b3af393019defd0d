/* Goes through a program's blocks, decides what had to wait for all of them, and lists the axes. */
#include "compiler/axes/axes_impl.h"

/* A variable of a block's outermost scope, or a member of one. */
typedef struct {
    const char *name;
    leap_use_role role;
    leap_span span;
    leap_axis_value value;
    leap_axis_node *bound; /* of an int among the data: the axis that its upper bound counts */
    bool starts_at_zero, selects;
} variable;

typedef struct {
    leap_axis_finder f;
    const leap_ast *ast;
    int n_variables;
    variable *variables;
    leap_axes axes;
} program;

/* v has the dimensions of the arrays around the tuples that it is a member of. */
static void add_variable(program *p, variable v, leap_axis_value own, const leap_sized_type *type)
{
    leap_arena *arena = p->f.arena;
    const leap_axis_value outer = v.value;
    v.value = own;
    v.value.rank += outer.rank;
    v.value.dims = LEAP_NEW(arena, leap_axis_node *, (size_t)v.value.rank);
    for (int d = 0; d < v.value.rank; d++)
        v.value.dims[d] = d < outer.rank ? outer.dims[d] : own.dims[d - outer.rank];
    for (int i = 0; i < own.n_members; i++) {
        variable member = v;
        member.name = leap_arena_format(arena, "%s.%d", v.name, i + 1);
        add_variable(p, member, own.members[i], &type->members[i]);
    }
    if (v.role == LEAP_BY_DATA && own.values) {
        v.bound = type->upper ? leap_axis_locate(&p->f, type->upper).counts : NULL;
        v.starts_at_zero =
            type->lower && type->lower->kind == LEAP_EXPR_INT && type->lower->integer == 0;
    }
    if (v.bound)
        leap_axis_root(v.bound)->is_size = v.bound->is_declared = true;
    if (own.n_members == 0)
        LEAP_APPEND(arena, p->variables, p->n_variables, v);
}

static void run_block(program *p, leap_block_kind kind)
{
    leap_stmt *block = p->ast->blocks[kind];
    p->f.is_in_transformed_data = kind == LEAP_BLOCK_TRANSFORMED_DATA;
    if (kind == LEAP_BLOCK_MODEL) {
        leap_interpret(&p->f.in, block);
        return;
    }
    const leap_use_role role = kind == LEAP_BLOCK_DATA         ? LEAP_BY_DATA
                               : kind == LEAP_BLOCK_PARAMETERS ? LEAP_BY_PARAMETER
                                                               : LEAP_BY_DERIVED;
    for (int i = 0; i < block->n_statements; i++) {
        leap_stmt *stmt = block->statements[i];
        leap_interpret_in_block(&p->f.in, stmt);
        if (stmt->kind != LEAP_STMT_DECLARE)
            continue;
        leap_axis_variable *binding = p->f.in.scope->state;
        if (role == LEAP_BY_DATA && binding->is_reassignable) {
            binding->is_reassignable = false;
            binding->value.counts = leap_axis_new(&p->f);
        }
        if (role == LEAP_BY_DATA && binding->value.rank > 0) {
            binding->value.rows = LEAP_NEW(p->f.arena, leap_axis_rows, 1);
            binding->value.rows->axis = binding->value.dims[0];
        }
        add_variable(p, (variable){stmt->name, role, .span = stmt->span}, binding->value,
                     stmt->declared);
    }
}

/* Indices with the same upper bound select from the axis that it counts. For a count or a single
 * number, the bound is only a limit. */
static void apply_bounds(const program *p)
{
    variable *end = p->variables + p->n_variables;
    for (variable *v = p->variables; v < end; v++) {
        leap_axis_node *values = v->value.values ? leap_axis_root(v->value.values) : NULL;
        if (!values)
            continue;
        /* From 0 to a variable is a loose way to declare an index, unless a use says otherwise. */
        const bool has_size = v->bound && v->bound->extent_span.line == 0;
        if (v->starts_at_zero && !values->facts.is_index && (values->reason || !has_size)) {
            leap_axis_order(values, v->span, "declares it from 0");
            values->facts.is_count = true;
        }
        v->selects = values->facts.is_index || (!values->reason && v->value.rank > 0);
    }
    for (const variable *v = p->variables; v < end; v++) {
        if (v->bound && (v->selects || (!v->starts_at_zero && v->value.rank > 0)))
            leap_axis_unify(v->value.values, v->bound);
    }
}

static void apply_guards(const leap_axis_finder *f)
{
    for (int i = 0; i < f->n_guards; i++) {
        leap_axis_node *values = leap_axis_root(f->guards[i].values);
        const leap_axis_node *size = leap_axis_root(f->guards[i].other);
        if (values->facts.extent > 0 ? values->facts.extent == size->facts.extent : values == size)
            values->facts.is_guarded = true;
        else
            leap_axis_order(values, f->guards[i].span, "compares it with a number");
    }
}

static void find_quantities(const leap_axis_finder *f)
{
    for (int i = f->n_operands - 1; i >= 0; i--)
        leap_axis_root(f->operands[i].values)->facts.is_quantity |=
            leap_axis_root(f->operands[i].other)->facts.is_quantity;
}

/* A flattened axis that is unified with a declared or indexed one is matched by position, so its
 * factors' order matters. The last comes first, since it may have an earlier one as a factor. */
static void order_factors(const leap_axis_finder *f)
{
    for (int i = f->n_flattened - 1; i >= 0; i--) {
        const leap_axis_node *flat = f->flattened[i], *root = leap_axis_root(f->flattened[i]);
        if (root->is_size || root->facts.is_index)
            leap_axis_order(f->flattened[i], flat->span, "flattens its axis");
        for (int k = 0; root->reason && k < flat->n_factors; k++)
            leap_axis_order(flat->factors[k], root->span, root->reason);
    }
}

static const char *name_line(const program *p, leap_span span)
{
    return leap_arena_format(p->f.arena, "line %d of %s", span.line, p->ast->files[span.file].path);
}

static void add_use(program *p, const variable *v, int dimension, leap_axis_node *node)
{
    leap_arena *arena = p->f.arena;
    const bool is_firm = dimension == LEAP_AXIS_SIZE ? node->is_declared : v->selects;
    node = leap_axis_root(node);
    if (node->number == 0) {
        leap_axis_facts axis = node->facts;
        if (node->reason)
            axis.meaning =
                leap_arena_format(arena, "%s %s", name_line(p, node->span), node->reason);
        if (axis.extent > 0)
            axis.extent_line = name_line(p, node->extent_span);
        LEAP_APPEND(arena, p->axes.items, p->axes.count, axis);
        node->number = p->axes.count;
    }
    leap_axis_use use = {v->name, v->role, dimension, node->number - 1, .is_firm = is_firm};
    use.is_all_counted = dimension == 0 && v->value.rows && v->value.rows->is_all_counted;
    LEAP_APPEND(arena, p->axes.uses, p->axes.n_uses, use);
}

leap_axes leap_axes_find(leap_arena *arena, const leap_ast *ast)
{
    program p = {.f = {.arena = arena}, .ast = ast};
    p.f.in = (leap_interpreter){arena, &p.f, .visit = leap_axis_visit};
    leap_axis_enter(&p.f);
    for (leap_block_kind kind = 0; kind < LEAP_N_BLOCKS; kind++)
        run_block(&p, kind);
    apply_bounds(&p);
    apply_guards(&p.f);
    find_quantities(&p.f);
    order_factors(&p.f);
    for (const variable *v = p.variables; v < p.variables + p.n_variables; v++) {
        if (v->role == LEAP_BY_DATA && v->value.values)
            add_use(&p, v, LEAP_AXIS_VALUES, v->value.values);
        if (v->role == LEAP_BY_DATA && v->value.counts)
            add_use(&p, v, LEAP_AXIS_SIZE, v->value.counts);
        for (int d = 0; d < v->value.rank; d++)
            add_use(&p, v, d, v->value.dims[d]);
    }
    return p.axes;
}

/* Which sizes of the data count rows. New data may have other numbers of rows, but not of what the
 * parameters are sized by, such as columns and groups. */
#include "compiler/provenance/provenance_impl.h"

typedef struct {
    const leap_stmt *block;
    leap_variable_facts *data; /* one for each of its statements */
} data_block;

static leap_variable_facts *find_size(const data_block *s, const leap_expr *size)
{
    for (int i = 0; i < s->block->n_statements; i++)
        if (s->data[i].name && !s->data[i].is_array && leap_tree_mentions(size, s->data[i].name))
            return &s->data[i];
    return NULL;
}

/* Whether the name is in a size that the block declares, directly or through transformed data such
 * as `int Kc = K - 1`. */
static bool is_size_in(const leap_ast *ast, leap_block_kind kind, const char *name,
                       bool has_aliases)
{
    const leap_stmt *block = ast->blocks[kind], *aliases = ast->blocks[LEAP_BLOCK_TRANSFORMED_DATA];
    for (int i = 0; i < block->n_statements; i++) {
        const leap_sized_type *declared = block->statements[i]->declared;
        for (int d = 0; declared && d < declared->n_sizes; d++)
            if (leap_tree_mentions(declared->sizes[d], name))
                return true;
    }
    for (int i = 0; has_aliases && i < aliases->n_statements; i++) {
        const leap_stmt *alias = aliases->statements[i];
        if (alias->declared && leap_type_is(alias->declared->type, LEAP_TYPE_INT) &&
            leap_tree_mentions(alias->value, name) && is_size_in(ast, kind, alias->name, false))
            return true;
    }
    return false;
}

static bool is_length_of_column(const data_block *s, const leap_variable_facts *size)
{
    for (int i = 0; size && i < s->block->n_statements; i++) {
        const leap_sized_type *declared = s->block->statements[i]->declared;
        if (declared && declared->n_sizes == 1 && find_size(s, declared->sizes[0]) == size)
            return true;
    }
    return false;
}

/* The axis that looks most like rows, or the first of several that do. */
static int choose_row_axis(const data_block *s, const leap_sized_type *declared)
{
    int axis = 0, best = 0;
    for (int d = 0; d < declared->n_sizes; d++) {
        const leap_variable_facts *size = find_size(s, declared->sizes[d]);
        const int score = size ? 1 + !size->sizes_parameter + is_length_of_column(s, size) : 0;
        axis = score > best ? d : axis;
        best = score > best ? score : best;
    }
    return axis;
}

static void bind(leap_provenance_finder *f, const leap_stmt *stmt, leap_variable_facts *datum,
                 int row_axis)
{
    leap_origin origin = {
        .key = leap_digest_add_text(0, datum->name),
        .term = leap_tree_variable(f->arena, stmt->span, datum->name, stmt->declared->type),
        .row_axes = datum->is_array && row_axis < 32 ? 1U << row_axis : 0,
        .is_direct = !datum->is_size,
        .has_values = datum->is_array};
    const leap_set itself = leap_set_with(f->arena, (leap_set){0}, datum);
    if (datum->counts_rows)
        origin.counts = itself;
    if (!datum->is_size)
        origin.inputs = itself;
    if (datum->is_array)
        origin.variate.sources = itself;
    leap_provenance_bind(f, datum->name, stmt->declared->type, origin);
}

static leap_variable_facts describe(const leap_stmt *stmt, const leap_ast *ast, const leap_ast *fit)
{
    const leap_type type = stmt->declared->type;
    const char *name = stmt->name;
    leap_variable_facts datum = {name, .is_array = leap_type_rank(type) > 0 ||
                                                   type.kind == LEAP_TYPE_TUPLE};
    datum.has_constant_sizes = stmt->declared->n_sizes > 0;
    for (int d = 0; d < stmt->declared->n_sizes; d++)
        datum.has_constant_sizes &= stmt->declared->sizes[d]->kind == LEAP_EXPR_INT;
    if (!leap_type_is(type, LEAP_TYPE_INT))
        return datum;
    datum.sizes_parameter = is_size_in(ast, LEAP_BLOCK_PARAMETERS, name, true) ||
                            is_size_in(fit, LEAP_BLOCK_PARAMETERS, name, true);
    datum.is_size = datum.sizes_parameter || is_size_in(ast, LEAP_BLOCK_DATA, name, true) ||
                    is_size_in(ast, LEAP_BLOCK_TRANSFORMED_DATA, name, true);
    return datum;
}

/* Whether it counts the columns of some array, and the rows of none that has columns. */
static bool counts_columns(const data_block *s, const leap_variable_facts *size)
{
    bool is_any = false;
    for (int i = 0; i < s->block->n_statements; i++) {
        const leap_sized_type *declared = s->block->statements[i]->declared;
        if (declared && declared->n_sizes > 1 && s->data[i].row_size == size)
            return false;
        for (int d = 0; declared && declared->n_sizes > 1 && d < declared->n_sizes; d++)
            is_any |= find_size(s, declared->sizes[d]) == size;
    }
    return is_any;
}

/* Decides which row counts new data may change. One that also sizes a parameter is free only if the
 * program has no other. */
static void find_free(const data_block *s)
{
    bool has_free = false;
    for (leap_variable_facts *d = s->data; d < s->data + s->block->n_statements; d++) {
        d->is_free = d->counts_rows && !counts_columns(s, d);
        has_free |= d->is_free && !d->sizes_parameter;
    }
    for (leap_variable_facts *d = s->data; d < s->data + s->block->n_statements; d++)
        d->is_free &= !(has_free && d->sizes_parameter);
}

void leap_provenance_data(leap_provenance_finder *f, const leap_ast *fit)
{
    const leap_stmt *block = f->found.ast->blocks[LEAP_BLOCK_DATA];
    const data_block s = {block,
                          LEAP_NEW(f->arena, leap_variable_facts, (size_t)block->n_statements)};
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->declared)
            s.data[i] = describe(block->statements[i], f->found.ast, fit);
    int *axes = LEAP_NEW(f->arena, int, (size_t)block->n_statements);
    for (int i = 0; i < block->n_statements; i++) {
        const leap_sized_type *declared = block->statements[i]->declared;
        if (!declared || declared->n_sizes == 0)
            continue;
        axes[i] = choose_row_axis(&s, declared);
        leap_variable_facts *size = s.data[i].row_size = find_size(&s, declared->sizes[axes[i]]);
        for (int d = 0; size && d < declared->n_sizes; d++)
            s.data[i].is_square |= d != axes[i] && find_size(&s, declared->sizes[d]) == size;
        if (size)
            size->counts_rows = f->has_rows = true;
    }
    find_free(&s);
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->declared)
            bind(f, block->statements[i], &s.data[i], axes[i]);
}

leap_set leap_provenance_add_parameter(leap_provenance_finder *f, leap_set parameters,
                                       const char *name)
{
    leap_variable_facts *parameter = LEAP_NEW(f->arena, leap_variable_facts, 1);
    parameter->name = name;
    return leap_set_with(f->arena, parameters, parameter);
}

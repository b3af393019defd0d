/* Which sizes of the data count rows. New data may have other numbers of rows, but not of what the
 * parameters are sized by, such as columns and groups. */
#include "compiler/provenance_impl.h"

typedef struct {
    const leap_stmt *block;
    leap_datum *data; /* one for each of its statements */
} survey;

static leap_datum *find_size(const survey *s, const leap_expr *size)
{
    for (int i = 0; i < s->block->n_statements; i++)
        if (s->data[i].name && !s->data[i].is_array && leap_tree_mentions(size, s->data[i].name))
            return &s->data[i];
    return NULL;
}

/* Directly, or through transformed data such as `int Kc = K - 1`. */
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

static bool is_length_of_column(const survey *s, const leap_datum *size)
{
    for (int i = 0; size && i < s->block->n_statements; i++) {
        const leap_sized_type *declared = s->block->statements[i]->declared;
        if (declared && declared->n_sizes == 1 && find_size(s, declared->sizes[0]) == size)
            return true;
    }
    return false;
}

/* The first of the axes that look most like rows. */
static int choose_row_axis(const survey *s, const leap_sized_type *declared)
{
    int axis = 0, best = 0;
    for (int d = 0; d < declared->n_sizes; d++) {
        const leap_datum *size = find_size(s, declared->sizes[d]);
        const int score = size ? 1 + !size->sizes_parameter + is_length_of_column(s, size) : 0;
        axis = score > best ? d : axis;
        best = score > best ? score : best;
    }
    return axis;
}

static void bind(leap_tracer *t, const leap_stmt *stmt, leap_datum *datum, int row_axis)
{
    leap_origin origin = {
        .key = leap_digest_add_text(0, datum->name),
        .term = leap_tree_variable(t->arena, stmt->span, datum->name, stmt->declared->type),
        .row_axes = datum->is_array && row_axis < 32 ? 1U << row_axis : 0,
        .is_direct = !datum->is_size,
        .has_values = datum->is_array};
    const leap_set itself = leap_set_with(t->arena, (leap_set){0}, datum);
    if (datum->counts_rows)
        origin.counts = itself;
    if (!datum->is_size)
        origin.inputs = itself;
    if (datum->is_array)
        origin.variate.sources = itself;
    leap_trace_bind(t, datum->name, stmt->declared->type, origin);
}

void leap_trace_data(leap_tracer *t)
{
    const leap_ast *ast = t->found.ast;
    const leap_stmt *block = ast->blocks[LEAP_BLOCK_DATA];
    const survey s = {block, LEAP_NEW(t->arena, leap_datum, (size_t)block->n_statements)};
    for (int i = 0; i < block->n_statements; i++) {
        const leap_stmt *stmt = block->statements[i];
        if (!stmt->declared)
            continue;
        const leap_type type = stmt->declared->type;
        leap_datum *datum = &s.data[i];
        *datum = (leap_datum){stmt->name, type.kind == LEAP_TYPE_INT,
                              .is_array = leap_type_rank(type) > 0 || type.kind == LEAP_TYPE_TUPLE};
        if (!leap_type_is(type, LEAP_TYPE_INT))
            continue;
        datum->sizes_parameter = is_size_in(ast, LEAP_BLOCK_PARAMETERS, stmt->name, true);
        datum->is_size = datum->sizes_parameter ||
                         is_size_in(ast, LEAP_BLOCK_DATA, stmt->name, true) ||
                         is_size_in(ast, LEAP_BLOCK_TRANSFORMED_DATA, stmt->name, true);
    }
    int *axes = LEAP_NEW(t->arena, int, (size_t)block->n_statements);
    bool has_free = false;
    for (int i = 0; i < block->n_statements; i++) {
        const leap_sized_type *declared = block->statements[i]->declared;
        if (!declared || declared->n_sizes == 0)
            continue;
        axes[i] = choose_row_axis(&s, declared);
        leap_datum *size = s.data[i].row_size = find_size(&s, declared->sizes[axes[i]]);
        if (size) {
            size->counts_rows = true;
            has_free |= !size->sizes_parameter;
        }
    }
    for (int i = 0; i < block->n_statements; i++) {
        /* Where each row has a parameter, the rows are rows all the same. */
        s.data[i].is_free = s.data[i].counts_rows && !(has_free && s.data[i].sizes_parameter);
        if (block->statements[i]->declared)
            bind(t, block->statements[i], &s.data[i], axes[i]);
    }
}

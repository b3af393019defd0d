#include "job/inputs.h"

#include "base/console.h"
#include "compiler/axes/axes.h"
#include "jit/program_impl.h"
#include "lang/types.h"

typedef struct {
    leap_arena *arena;
    const leap_program *program;
    leap_declaration *declarations;
    int count;
    leap_axes axes;
} lister;

static const char *name_of(const leap_expr *expr)
{
    return expr && expr->kind == LEAP_EXPR_VARIABLE ? expr->name : NULL;
}

static int64_t literal_of(const leap_expr *expr)
{
    return expr && expr->kind == LEAP_EXPR_INT ? expr->integer : -1;
}

/* outer has the name, and the sizes of the arrays around the tuples that this is a member of. */
static void add_declaration(lister *l, leap_declaration outer, const leap_sized_type *type)
{
    leap_declared_size *sizes =
        LEAP_NEW(l->arena, leap_declared_size, (size_t)(outer.rank + type->n_sizes + 1));
    leap_declaration d = {.name = outer.name, .sizes = sizes, .is_unread = outer.is_unread};
    for (int i = 0; i < outer.rank; i++)
        sizes[d.rank++] = outer.sizes[i];
    for (int i = 0; i < type->n_sizes; i++)
        sizes[d.rank++] = (leap_declared_size){name_of(type->sizes[i]), literal_of(type->sizes[i])};
    if (type->type.kind == LEAP_TYPE_TUPLE) {
        for (int i = 0; i < type->type.n_members; i++) {
            d.name = leap_arena_format(l->arena, "%s.%d", outer.name, i + 1);
            add_declaration(l, d, &type->members[i]);
        }
        return;
    }
    if (leap_type_kind_scalar(type->type.kind) == LEAP_TYPE_COMPLEX)
        sizes[d.rank++] = (leap_declared_size){.value = 2};
    d.is_int = type->type.kind == LEAP_TYPE_INT;
    d.upper = name_of(type->upper);
    d.starts_at_zero = literal_of(type->lower) == 0;
    LEAP_APPEND(l->arena, l->declarations, l->count, d);
}

/* Data that a narrowed program does not read may still give it sizes and labels. */
leap_axes leap_inputs_find_axes(leap_arena *arena, const leap_program *program)
{
    leap_ast ast = *program->ast;
    if (program->whole)
        ast.blocks[LEAP_BLOCK_DATA] = program->whole->blocks[LEAP_BLOCK_DATA];
    return leap_axes_find(arena, &ast);
}

/* What a narrowed program still reads comes first, so that it is blamed for a missing size. */
static void list_declarations(void *context)
{
    lister *l = context;
    l->axes = leap_inputs_find_axes(l->arena, l->program);
    const leap_stmt *read = l->program->ast->blocks[LEAP_BLOCK_DATA];
    const leap_stmt *all = l->program->whole ? l->program->whole->blocks[LEAP_BLOCK_DATA] : read;
    for (int is_read = 1; is_read >= 0; is_read--) {
        for (int i = 0; i < all->n_statements; i++) {
            const leap_stmt *statement = all->statements[i];
            const bool stays = i < read->n_statements && read->statements[i]->declared;
            if (statement->kind == LEAP_STMT_DECLARE && stays == is_read)
                add_declaration(l,
                                (leap_declaration){.name = statement->name, .is_unread = !is_read},
                                statement->declared);
        }
    }
}

bool leap_inputs_are_given(const leap_data_source *data)
{
    return data->files.count + data->reading.sets.count + data->reading.held.count > 0;
}

leap_status leap_inputs_describe(const leap_job_request *request, const leap_program *program,
                                 leap_arena *arena, leap_data_options *out, leap_error *err)
{
    lister l = {.arena = arena, .program = program};
    const leap_status st = program ? leap_arena_run(arena, list_declarations, &l, err) : LEAP_OK;
    *out = (leap_data_options){
        .paths = request->data->files.paths,
        .n_paths = request->data->files.count,
        .reading = request->data->reading,
        .has_program = program != NULL,
        .declarations = l.declarations,
        .n_declarations = l.count,
        .axes = l.axes,
        .notes = leap_console_is_first() ? leap_messages() : NULL,
    };
    out->reading.fit = request->fit_labels;
    return st;
}

leap_status leap_inputs_open(const leap_job_request *request, const leap_program *program,
                             leap_data **out, leap_error *err)
{
    *out = NULL;
    leap_data_options described;
    leap_arena *arena = leap_arena_create();
    leap_status st = arena ? leap_inputs_describe(request, program, arena, &described, err)
                           : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = leap_data_create(&described, out, err);
    leap_arena_destroy(arena);
    return st;
}

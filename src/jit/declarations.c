#include "jit/declarations.h"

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

/* Data that a sliced program does not read may still give it sizes and labels. */
leap_axes leap_declarations_find_axes(leap_arena *arena, const leap_program *program)
{
    leap_ast ast = *program->ast;
    ast.blocks[LEAP_BLOCK_DATA] = leap_program_tree(program)->blocks[LEAP_BLOCK_DATA];
    return leap_axes_find(arena, &ast);
}

/* The variables that a sliced program still reads come first, so that the message about a missing
 * size names one of those. */
static void list_declarations(void *context)
{
    lister *l = context;
    l->axes = leap_declarations_find_axes(l->arena, l->program);
    const leap_stmt *read = l->program->ast->blocks[LEAP_BLOCK_DATA];
    const leap_stmt *all = leap_program_tree(l->program)->blocks[LEAP_BLOCK_DATA];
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

leap_status leap_declarations_list(const leap_program *program, leap_arena *arena,
                                   leap_data_options *options, leap_error *err)
{
    lister l = {.arena = arena, .program = program};
    const leap_status st = leap_arena_run(arena, list_declarations, &l, err);
    options->has_program = true;
    options->declarations = l.declarations;
    options->n_declarations = l.count;
    options->axes = l.axes;
    return st;
}

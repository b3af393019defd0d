#include "jit/dropped.h"

#include <string.h>

#include "base/spelling.h"
#include "compiler/tree/slice.h"
#include "jit/program_impl.h"

static const leap_block_kind kinds[] = {LEAP_BLOCK_PARAMETERS, LEAP_BLOCK_TRANSFORMED_PARAMETERS,
                                        LEAP_BLOCK_GENERATED_QUANTITIES};

bool leap_program_has_variable(const leap_program *program, const char *name)
{
    const size_t length = strcspn(name, ".");
    for (size_t k = 0; k < LEAP_COUNT(kinds); k++) {
        const leap_stmt *block = program->ast->blocks[kinds[k]];
        for (int i = 0; i < block->n_statements; i++) {
            const leap_stmt *stmt = block->statements[i];
            if (stmt->kind == LEAP_STMT_DECLARE && strlen(stmt->name) == length &&
                strncmp(stmt->name, name, length) == 0)
                return true;
        }
    }
    return false;
}

static bool is_among(leap_words list, const char *name)
{
    for (int i = 0; i < list.count; i++)
        if (strcmp(list.words[i], name) == 0)
            return true;
    return false;
}

bool leap_build_drops(const leap_build_options *options, const char *name)
{
    return is_among(options->drop, name) ||
           (options->keep.count > 0 && !is_among(options->keep, name));
}

static leap_words list_variables(leap_arena *arena, const leap_ast *ast)
{
    leap_words list = {0};
    for (size_t k = 0; k < LEAP_COUNT(kinds); k++) {
        const leap_stmt *block = ast->blocks[kinds[k]];
        for (int i = 0; i < block->n_statements; i++)
            if (block->statements[i]->kind == LEAP_STMT_DECLARE)
                LEAP_APPEND(arena, list.words, list.count, block->statements[i]->name);
    }
    return list;
}

static void check_names(leap_arena *arena, const char *option, leap_words given,
                        leap_words variables)
{
    for (int i = 0; i < given.count; i++) {
        if (is_among(variables, given.words[i]))
            continue;
        leap_spelling spelling = {.typed = given.words[i]};
        for (int v = 0; v < variables.count; v++)
            leap_spelling_offer(&spelling, variables.words[v]);
        leap_arena_abandon(arena, LEAP_BAD_INPUT,
                           "%s names '%s', which is not a parameter, transformed parameter or "
                           "generated quantity%s",
                           option, given.words[i],
                           spelling.nearest
                               ? leap_arena_format(arena, "; did you mean %s?", spelling.nearest)
                               : "");
    }
}

void leap_plan_choose_dropped(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                              const leap_build_options *options)
{
    const leap_words variables = list_variables(arena, ast);
    check_names(arena, "--keep", options->keep, variables);
    check_names(arena, "--drop", options->drop, variables);
    for (int i = 0; i < variables.count; i++) {
        const char *name = variables.words[i];
        if (is_among(options->keep, name) && is_among(options->drop, name))
            leap_arena_abandon(arena, LEAP_BAD_INPUT, "both --keep and --drop name %s", name);
        if (leap_build_drops(options, name))
            LEAP_APPEND(arena, plan->dropped, plan->n_dropped, name);
    }
    if (plan->n_dropped > 0 && plan->n_dropped == variables.count)
        leap_arena_abandon(arena, LEAP_BAD_INPUT, "--drop leaves no variable to write");
}

typedef struct {
    leap_program *program;
    leap_build_options options;
} slicing;

static void slice(void *context)
{
    const slicing *n = context;
    leap_program *program = n->program;
    leap_plan plan = {0};
    leap_plan_choose_dropped(&plan, program->arena, program->ast, &n->options);
    leap_words kept = n->options.keep;
    const leap_stmt *generated = program->ast->blocks[LEAP_BLOCK_GENERATED_QUANTITIES];
    for (int i = 0; n->options.keep.count == 0 && i < generated->n_statements; i++) {
        const leap_stmt *stmt = generated->statements[i];
        if (stmt->kind == LEAP_STMT_DECLARE && !leap_plan_drops(&plan, stmt->name))
            LEAP_APPEND(program->arena, kept.words, kept.count, stmt->name);
    }
    if (kept.count == 0)
        leap_arena_abandon(
            program->arena, LEAP_BAD_INPUT,
            "%s has no generated quantities%s; --keep can name a transformed parameter",
            program->ast->files[0].path, n->options.drop.count ? " that --drop leaves" : "");
    program->kept = kept;
    program->whole = program->ast;
    program->ast = leap_slice_program(program->arena, program->whole, kept.words, kept.count);
}

leap_status leap_program_slice(leap_program *program, leap_words keep, leap_words drop,
                               leap_error *err)
{
    return leap_arena_run(program->arena, slice, &(slicing){program, {.keep = keep, .drop = drop}},
                          err);
}

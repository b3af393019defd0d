#include "jit/build.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/compiler.h"
#include "jit/distinct.h"
#include "jit/dropped.h"
#include "kernels/model/pass.h"

int64_t leap_build_count_data(const leap_build *b)
{
    const leap_stmt *block = b->program->ast->blocks[LEAP_BLOCK_DATA];
    int64_t count = 0;
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->kind == LEAP_STMT_DECLARE)
            count += leap_data_count(b->data, block->statements[i]->name);
    return count;
}

int64_t leap_build_find_largest_size(const leap_build *b)
{
    const leap_stmt *block = b->program->ast->blocks[LEAP_BLOCK_DATA];
    int64_t most = leap_build_count_data(b), value = 0;
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->kind == LEAP_STMT_DECLARE &&
            leap_data_peek_int(b->data, block->statements[i]->name, &value) && value > most)
            most = value;
    return most;
}

static bool peek_int(const void *data, const char *name, int64_t *value)
{
    return data && leap_data_peek_int(data, name, value);
}

static int element_bytes(const void *data, const char *name, bool is_int)
{
    if (!data)
        return sizeof(double);
    return is_int ? leap_data_int_bytes(data, name) : leap_data_real_bytes(data, name);
}

static int64_t size_along(const void *data, const char *name, int axis)
{
    return data && axis < leap_data_rank(data, name) ? leap_data_size(data, name, axis) : -1;
}

static void complete_plan(void *context)
{
    leap_build *b = context;
    b->view = (leap_data_view){b->data, peek_int, element_bytes, size_along, leap_count_distinct};
    leap_plan_read_data(&b->plan, b->arena, b->program->ast, &b->view);
    leap_plan_choose_dropped(&b->plan, b->arena, b->program->ast, &b->options);
    const bool may_pay = !b->data || leap_build_find_largest_size(b) >= LEAP_MIN_COLLAPSED_ROWS;
    const bool may_collapse = b->plan.collapsing == LEAP_COLLAPSE_AS_IF_LONG ||
                              (b->plan.collapsing == LEAP_COLLAPSE_AUTO && may_pay);
    leap_plan_complete(&b->plan, b->arena, b->program->ast, &b->view, may_collapse);
}

/* Which of its two words an environment variable holds. */
typedef enum { UNSET, FIRST, SECOND } setting;

static leap_status read_setting(const char *name, const char *first, const char *second,
                                setting *choice, leap_error *err)
{
    const char *given = getenv(name), *text = given ? given : "";
    *choice = strcmp(text, first) == 0 ? FIRST : strcmp(text, second) == 0 ? SECOND : UNSET;
    if (*text && *choice == UNSET)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is \"%s\", not %s or %s", name, text, first,
                         second);
    return LEAP_OK;
}

static leap_status read_settings(const leap_build_options *options, leap_plan *plan,
                                 leap_error *err)
{
    setting lanes, optimise, collapse;
    if (read_setting("LEAPSHARD_LANES", "rows", "chains", &lanes, err) != LEAP_OK ||
        read_setting("LEAPSHARD_OPTIMISE", "on", "off", &optimise, err) != LEAP_OK ||
        read_setting("LEAPSHARD_COLLAPSE", "auto", "always", &collapse, err) != LEAP_OK)
        return LEAP_BAD_INPUT;
    plan->lanes = lanes == UNSET   ? LEAP_LANES_AUTO
                  : lanes == FIRST ? LEAP_LANES_ROWS
                                   : LEAP_LANES_CHAINS;
    plan->is_unoptimised = optimise == SECOND;
    plan->collapsing = collapse == SECOND ? LEAP_COLLAPSE_ALWAYS : options->collapsing;
    /* A build that checks terms keeps its rows, so that it can name the one that is not finite. */
    if (options->collapsing == LEAP_COLLAPSE_NEVER || options->checks_terms || plan->is_unoptimised)
        plan->collapsing = LEAP_COLLAPSE_NEVER;
    return LEAP_OK;
}

leap_status leap_build_plan(leap_build *b, const leap_program *program, const leap_data *data,
                            const leap_build_options *options, leap_error *err)
{
    *b = (leap_build){.program = program, .data = data, .arena = leap_arena_create()};
    b->plan.is_generate_only = b->program->whole != NULL;
    b->options = *options;
    if (b->plan.is_generate_only)
        b->options = (leap_build_options){.n_chains = 1,
                                          .without_gradient = true,
                                          .collapsing = LEAP_COLLAPSE_NEVER,
                                          .for_gpu = options->for_gpu,
                                          .keep = b->program->kept,
                                          .target = options->target};
    options = &b->options;
    b->target = options->target;
    leap_status st = b->arena ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK && !b->target)
        st = leap_isa_choose(&b->target, err);
    if (st == LEAP_OK)
        st = read_settings(options, &b->plan, err);
    if (st != LEAP_OK)
        return st;
    b->plan.for_gpu = options->for_gpu;
    b->plan.vector_width = options->for_gpu ? LEAP_WARP : b->target->vector_width;
    b->plan.batch_width = 1;
    while (b->plan.batch_width < options->n_chains && b->plan.batch_width < LEAP_MAX_BATCH_WIDTH &&
           b->plan.batch_width < b->plan.vector_width)
        b->plan.batch_width *= 2;
    b->plan.without_jacobian = options->without_jacobian;
    b->plan.with_constants = options->with_constants;
    b->plan.keeps_data_checks = options->keeps_data_checks;
    b->plan.checks_terms = options->checks_terms;
    b->plan.min_local_parameters = b->plan.is_unoptimised ? 0 : options->min_local_parameters;
    b->plan.min_local_groups = options->min_local_groups;
    b->plan.with_initial = options->with_initial;
    b->plan.without_gradient = options->without_gradient;
    return leap_arena_run(b->arena, complete_plan, b, err);
}

leap_ir *leap_build_compile(leap_build *b)
{
    return leap_compile(b->arena, b->program->ast, &b->plan);
}

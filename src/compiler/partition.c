/* The partition of a program among the shards, and what `explain` says of its row loops. */
#include <string.h>

#include "compiler/collapse/collapse.h"
#include "compiler/compiler.h"
#include "compiler/opt/opt.h"

static bool is_named(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = strstr(list, name); at; at = strstr(at + 1, name))
        if ((at == list || at[-1] == ' ') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

/* The names of the data that the loop reads from its own shard, or from whole copies. */
static const char *list_data(const leap_ir *ir, leap_node *loop, bool sharded)
{
    const char *list = "";
    int n_computed = 0;
    bool *is_listed = LEAP_NEW(ir->arena, bool, (size_t)ir->n_nodes);
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *memory = leap_is_data_load(ir, node) ? node->args[0] : NULL;
        if (!memory || memory->is_sharded != sharded || is_listed[memory->id])
            continue;
        is_listed[memory->id] = true;
        if (strcmp(memory->name, "column") == 0)
            n_computed++;
        else if (!is_named(list, memory->name))
            list = leap_arena_format(ir->arena, "%s%s%s", list, *list ? ", " : "", memory->name);
    }
    if (n_computed > 0)
        return leap_arena_format(ir->arena, "%s%s%d computed column%s", list, *list ? " and " : "",
                                 n_computed, n_computed == 1 ? "" : "s");
    return *list ? list : "none";
}

static void describe_loop(leap_ir *ir, leap_node *loop)
{
    const char *lanes = ir->batch_width > 1 ? "chains" : "nothing";
    leap_add_note(
        ir, loop->span,
        leap_arena_format(ir->arena,
                          "row loop, divided among shards and threads, with %s in the vector "
                          "lanes\n    sharded data: %s\n    data that every shard holds: %s",
                          loop->lanes > 1 ? "rows" : lanes, list_data(ir, loop, true),
                          list_data(ir, loop, false)));
}

void leap_partition(leap_ir *ir)
{
    if (ir->plan->is_unoptimised)
        return;
    leap_choose_shards(ir);
    leap_narrow_data(ir);
    leap_confine_to_blocks(ir);
    if (ir->collapse_choices) {
        leap_choose_collapses(ir);
        return;
    }
    const leap_collapsed *collapsed = leap_collapse(ir);
    leap_make_columns(ir);
    leap_make_halos(ir);
    leap_simplify(ir);
    leap_reuse_arrays(ir);
    leap_bypass_collapsed(ir, collapsed);
    leap_regroup_rows(ir);
    for (leap_node *top = ir->density->body->first; top; top = top->next) {
        const leap_collapsed *pair = collapsed;
        while (pair->loop && pair->summary != top)
            pair++;
        if (top->is_row_loop && !pair->loop)
            describe_loop(ir, top);
    }
}

/* The text of `leapshard explain`. */
#include <math.h>
#include <string.h>

#include "compiler/analysis/footprint.h"
#include "compiler/compiler.h"
#include "compiler/schedule/cuda_draws.h"
#include "compiler/shard/shard.h"
#include "kernels/model/draws.h"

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
        if (memory->purpose == LEAP_PURPOSE_COLUMN)
            n_computed++;
        else if (!is_named(list, memory->name))
            list = leap_arena_format(ir->arena, "%s%s%s", list, *list ? ", " : "", memory->name);
    }
    if (n_computed > 0)
        return leap_arena_format(ir->arena, "%s%s%d computed column%s", list, *list ? " and " : "",
                                 n_computed, n_computed == 1 ? "" : "s");
    return *list ? list : "none";
}

/* Whether the row loop runs over the summary rows of a collapsed one. */
static bool is_summary_loop(const leap_ir *ir, leap_node *loop)
{
    for (const leap_node *top = ir->setup.first; top; top = top->next)
        if (top->op == LEAP_OP_STATS_TAKE && leap_ir_uses(loop, top->args[0]))
            return true;
    return false;
}

static void describe_row_loops(leap_ir *ir, FILE *stream)
{
    const char *lanes = ir->batch_width > 1 ? "chains" : "nothing";
    for (leap_node *loop = ir->density->body->first; loop; loop = loop->next)
        if (loop->is_row_loop && !is_summary_loop(ir, loop))
            fprintf(stream,
                    "%s:%d: row loop, divided among shards and threads, with %s in the vector "
                    "lanes\n    sharded data: %s\n    data that every shard holds: %s\n",
                    ir->ast->files[loop->span.file].path, loop->span.line,
                    loop->lanes > 1 ? "rows" : lanes, list_data(ir, loop, true),
                    list_data(ir, loop, false));
}

static void describe_kernels(leap_ir *ir, FILE *stream)
{
    leap_placement *placements = NULL;
    const int n_placements = leap_place_draw_loops(ir, &placements);
    const char *said = "";
    for (int i = 0; i < n_placements; i++) {
        const leap_span span = placements[i].loop->span;
        const char *why = placements[i].why;
        const char *line =
            leap_arena_format(ir->arena, "    %s:%d: on the %s%s\n", ir->ast->files[span.file].path,
                              span.line, why ? "host, because " : "GPU", why ? why : "");
        if (!strstr(said, line))
            said = leap_arena_format(ir->arena, "%s%s", said, line);
    }
    if (*said)
        fprintf(stream,
                "a draw's loops over rows, with a GPU and at least %d rows on its shard (with "
                "fewer, on the host):\n%s",
                LEAP_MIN_DRAW_ROWS, said);
}

static void describe_array(const leap_array_fate *why, double bytes, const char *fate, FILE *stream)
{
    const leap_node *array = why->array;
    fprintf(stream, "    %-20s %-10s ", array->name, array->is_sharded ? "sharded" : "replicated");
    if (isnan(bytes))
        fprintf(stream, "%15s", "?");
    else
        fprintf(stream, "%15.0f", ceil(bytes));
    fputs(fate, stream);
    if (why->becomes)
        fprintf(stream, "; overwritten by %s", why->becomes);
    if (!array->is_sharded && why->whole_at.line)
        fprintf(stream, "; line %d needs all of it", why->whole_at.line);
    fputc('\n', stream);
}

static bool is_kept(const leap_ir *ir, const leap_node *array, leap_node *const *last_users,
                    int n_shards)
{
    for (const leap_node *top = array; top != ir->density; top = top->next)
        if ((top == array || (n_shards == 1 && leap_find_viewed(top) == array)) &&
            leap_ir_top(last_users[top->id])->op == LEAP_OP_ENTRY)
            return true;
    return false;
}

static void describe_arrays(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream)
{
    const double *values = leap_evaluate_setup(ir, view);
    leap_node *const *last_users = leap_find_last_users(ir);
    fprintf(stream, "arrays, with their bytes on each of %d shard%s:\n", n_shards,
            n_shards == 1 ? "" : "s");
    LEAP_EACH_NODE (array, ir) {
        bool is_output = array->storage == LEAP_STORAGE_OUTPUT && array->variable > 0;
        if (!leap_ir_is_array(array) || !(array->parent == &ir->setup || is_output) ||
            (is_output && leap_ir_is_constant(array->args[0], 1) && array->n_args == 1))
            continue;
        /* A window that is no copy, or that is a few rows which all shards share. */
        if (leap_find_viewed(array) ? n_shards == 1 : array->purpose == LEAP_PURPOSE_COMMON_HALO)
            continue;
        const char *fate = "  in each draw";
        if (!is_output)
            fate = is_kept(ir, array, last_users, n_shards) ? "  kept" : "  freed after loading";
        const leap_node *viewed = leap_find_viewed(array);
        if (viewed)
            fate = leap_arena_format(ir->arena,
                                     "%s; a copy of the rows that line %d reaches, estimated", fate,
                                     array->span.line);
        describe_array(leap_fate_of(ir, array),
                       leap_array_bytes(viewed ? viewed : array, values) /
                           (array->is_sharded ? n_shards : 1),
                       fate, stream);
    }
}

void leap_explain(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream)
{
    fputs("plan: ", stream);
    leap_plan_print(ir->plan, stream);
    for (int i = 0; i < ir->n_notes; i++) {
        const leap_note *note = &ir->notes[i];
        fprintf(stream, "%s:%d: %s\n", ir->ast->files[note->span.file].path, note->span.line,
                note->text);
    }
    describe_row_loops(ir, stream);
    describe_kernels(ir, stream);
    describe_arrays(ir, view, n_shards, stream);
    if (ir->plan->is_generate_only)
        return;
    const double n_parameters = leap_find_footprint(ir, view).n_parameters;
    if (n_parameters > 0)
        fprintf(stream, "message: %.0f bytes for each chain at each step, if there are shards\n",
                (n_parameters + 1) * sizeof(double));
    for (const leap_node *top = ir->density->body->first; top; top = top->next)
        if (top->is_row_loop)
            return;
    fputs("There is no row loop, so more ranks or threads help only by running more chains.\n",
          stream);
}

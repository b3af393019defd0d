/* The text of `leapshard explain`: the plan, the density's loops, a draw's loops on a GPU, and the
 * arrays. It names a memory only by its `declaration`, so only the user's variables appear. */
#include <math.h>
#include <string.h>

#include "compiler/analysis/footprint.h"
#include "compiler/compiler.h"
#include "compiler/ir/describe.h"
#include "compiler/schedule/cuda_draws.h"
#include "compiler/shard/partition.h"
#include "kernels/model/draws.h"

#define TEXT(ir, ...) leap_arena_format((ir)->arena, __VA_ARGS__)

typedef struct {
    int count;
    leap_note *items;
} note_list;

static bool is_before(leap_span a, leap_span b)
{
    return a.file < b.file || (a.file == b.file && a.line < b.line);
}

static bool has_note(const note_list *list, leap_note note)
{
    for (const leap_note *other = list->items; other && other < list->items + list->count; other++)
        if (other->span.file == note.span.file && other->span.line == note.span.line &&
            strcmp(other->text, note.text) == 0)
            return true;
    return false;
}

/* Keeps the list in the order of the program's lines. */
static void insert_note(leap_ir *ir, note_list *list, leap_note note)
{
    LEAP_APPEND(ir->arena, list->items, list->count, note);
    int at = list->count - 1;
    for (; at > 0 && is_before(note.span, list->items[at - 1].span); at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = note;
}

static void print_notes(const leap_ir *ir, const note_list *list, const char *indent, FILE *stream)
{
    for (int i = 0; i < list->count; i++) {
        const leap_note *note = &list->items[i];
        fprintf(stream, "%s%s:%d: %s\n", indent, ir->ast->files[note->span.file].path,
                note->span.line, note->text);
    }
}

/* What the array holds once the data are prepared: another may have been built in its place. */
static const leap_node *find_content(leap_ir *ir, const leap_node *array)
{
    const leap_node *successor = leap_fate_of(ir, array)->becomes;
    return successor ? successor : array;
}

static bool is_named(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = strstr(list, name); at; at = strstr(at + 1, name))
        if ((at == list || at[-1] == ' ') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

/* The data that the loop reads from its own shard, or from whole copies. */
static const char *list_data(leap_ir *ir, leap_node *loop, bool sharded)
{
    const char *list = "", *noun = "column";
    int n_computed = 0;
    leap_node_list listed = {0};
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *array = leap_is_data_load(ir, node) ? node->args[0] : NULL;
        if (!array || array->is_sharded != sharded || array->purpose == LEAP_PURPOSE_SHIFTS ||
            leap_list_has(&listed, array))
            continue;
        leap_list_append(ir, &listed, node->args[0]);
        const leap_stmt *variable = find_content(ir, array)->declaration;
        if (variable && !is_named(list, variable->name))
            list = TEXT(ir, "%s%s%s", list, *list ? ", " : "", variable->name);
        n_computed += !variable;
        noun = !variable && (!sharded || array->n_args > 1) ? "array" : noun;
    }
    if (n_computed > 0)
        return TEXT(ir, "%s%s%d computed %s%s", list, *list ? " and " : "", n_computed, noun,
                    n_computed == 1 ? "" : "s");
    return *list ? list : "none";
}

static bool is_summary_loop(leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (node->op == LEAP_OP_LOAD && node->args[0]->purpose == LEAP_PURPOSE_SUMMARY)
            return true;
    return false;
}

static leap_note describe_row_loop(leap_ir *ir, leap_node *loop)
{
    const char *lanes = loop->lanes > 1       ? "with rows in the vector lanes"
                        : ir->batch_width > 1 ? "with chains in the vector lanes"
                                              : "not vectorised";
    return (leap_note){loop->span,
                       TEXT(ir,
                            "row loop, divided among shards and threads, %s\n"
                            "    sharded data: %s\n    data that every shard holds: %s",
                            lanes, list_data(ir, loop, true), list_data(ir, loop, false))};
}

/* Prints the row loops among the passes' notes. Returns whether there are any. */
static bool print_density_loops(leap_ir *ir, FILE *stream)
{
    note_list list = {0};
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop))
        if (!is_summary_loop(loop))
            insert_note(ir, &list, describe_row_loop(ir, loop));
    const bool has_row_loops = list.count > 0;
    for (int i = 0; i < ir->n_notes; i++)
        if (!has_note(&list, ir->notes[i]))
            insert_note(ir, &list, ir->notes[i]);
    print_notes(ir, &list, "", stream);
    return has_row_loops;
}

static void print_draw_loops(leap_ir *ir, FILE *stream)
{
    leap_placement *placements = NULL;
    const int n_placements = leap_place_draw_loops(ir, &placements);
    note_list list = {0};
    for (int i = 0; i < n_placements; i++) {
        const char *why = placements[i].why;
        const leap_note note = {placements[i].loop->span,
                                why ? TEXT(ir, "on the host, because %s", why) : "on the GPU"};
        if (!has_note(&list, note))
            insert_note(ir, &list, note);
    }
    if (list.count > 0)
        fprintf(stream,
                "a draw's loops over rows, with a GPU and at least %d rows on its shard (with "
                "fewer, on the host):\n",
                LEAP_MIN_DRAW_ROWS);
    print_notes(ir, &list, "    ", stream);
}

/* A line of the table of arrays. */
typedef struct {
    const leap_stmt *variable; /* NULL for an intermediate result */
    const char *name, *remark;
    bool is_sharded;
    double bytes; /* over all shards; NaN if the data's sizes do not decide it */
} table_row;

typedef struct {
    leap_ir *ir;
    int n_shards;
    const double *values; /* see leap_evaluate_setup */
    int n_rows;
    table_row *rows;
} table;

/* A row joins one that would read the same, or else follows the others of its variable. */
static void add_row(table *t, table_row row)
{
    int at = t->n_rows;
    for (int i = 0; i < t->n_rows; i++) {
        table_row *other = &t->rows[i];
        if (other->variable != row.variable || strcmp(other->name, row.name) != 0)
            continue;
        if (other->is_sharded == row.is_sharded && strcmp(other->remark, row.remark) == 0) {
            other->bytes += row.bytes;
            return;
        }
        at = i + 1;
    }
    LEAP_APPEND(t->ir->arena, t->rows, t->n_rows, row);
    memmove(t->rows + at + 1, t->rows + at, (size_t)(t->n_rows - 1 - at) * sizeof row);
    t->rows[at] = row;
}

static bool is_kept(const table *t, const leap_node *array, leap_node *const *last_users)
{
    for (const leap_node *top = array; top != t->ir->density; top = top->next)
        if ((top == array || (t->n_shards == 1 && leap_halo_source(top) == array)) &&
            leap_ir_top(last_users[top->id])->op == LEAP_OP_ENTRY)
            return true;
    return false;
}

/* Why the array exists, unless it is just the variable that it is listed as. */
static const char *describe_purpose(const leap_ir *ir, const leap_node *array)
{
    const char *line = leap_describe_line(ir, array->span);
    if (array->purpose == LEAP_PURPOSE_SHIFTS)
        return "; where each row that has moved came from, at most";
    if (leap_halo_source(array) && array->next->op == LEAP_OP_MOVE)
        return "; the rows that move to the shard, estimated";
    if (leap_halo_source(array))
        return TEXT(ir, "; a copy of the rows that %s reaches, estimated", line);
    if (array->purpose == LEAP_PURPOSE_SUMMARY)
        return "; sufficient statistics";
    if (!array->declaration)
        return "; computed from the data";
    return array->purpose == LEAP_PURPOSE_COPY
               ? TEXT(ir, "; a copy of the elements that %s reads", line)
               : "";
}

static const char *describe_need(leap_ir *ir, const leap_node *array)
{
    const leap_span span = leap_fate_of(ir, array)->whole_at;
    return array->is_sharded || !span.line
               ? ""
               : TEXT(ir, "; %s needs all of it", leap_describe_line(ir, span));
}

static void add_data_row(table *t, const leap_node *array, bool is_kept_later)
{
    leap_ir *ir = t->ir;
    const leap_node *viewed = leap_halo_source(array), *content = find_content(ir, array);
    /* An array that a variable is built in is listed as that, unless it was another variable. */
    const leap_node *listed = array->declaration ? array : content;
    const bool is_overwritten =
        listed != content && !(content->declaration &&
                               strcmp(content->declaration->name, listed->declaration->name) == 0);
    const char *successor =
        is_overwritten ? TEXT(ir, "; overwritten by %s", leap_describe_memory(ir, content, array))
                       : "";
    add_row(
        t, (table_row){listed->declaration,
                       listed->declaration ? listed->declaration->name
                                           : TEXT(ir, "(%s)", leap_describe_line(ir, listed->span)),
                       TEXT(ir, "%s%s%s%s", is_kept_later ? "kept" : "freed after loading",
                            describe_purpose(ir, listed), successor, describe_need(ir, array)),
                       array->is_sharded, leap_array_bytes(viewed ? viewed : array, t->values)});
}

static bool has_constant_sizes(const leap_node *array)
{
    for (int d = 0; d < array->n_args; d++)
        if (array->args[d]->op != LEAP_OP_CONSTANT)
            return false;
    return true;
}

/* Leaves out a halo that is no copy or has only a few rows, and scratch space of a fixed size. */
static void add_data_rows(table *t)
{
    leap_node *const *last_users = leap_find_last_users(t->ir);
    for (const leap_node *array = t->ir->setup.first; array; array = array->next) {
        const bool needs_shards = leap_halo_source(array) || array->purpose == LEAP_PURPOSE_SHIFTS;
        if (!leap_ir_is_array(array) || array->purpose == LEAP_PURPOSE_SURPLUS ||
            (needs_shards ? t->n_shards == 1 : array->purpose == LEAP_PURPOSE_COMMON_HALO))
            continue;
        const bool is_kept_later = is_kept(t, array, last_users);
        if (is_kept_later || array->declaration || !has_constant_sizes(array))
            add_data_row(t, array, is_kept_later);
    }
}

/* An array in which every shard holds all of a draw's variable, or NULL. An array that is fused
 * into the loops that use it has lost their axes, or is gone. */
static const leap_node *find_whole_copy(leap_ir *ir, const leap_node *output)
{
    const leap_node *const entries[] = {ir->density, ir->write};
    for (size_t i = 0; i < LEAP_COUNT(entries); i++)
        for (const leap_node *top = entries[i]->body->first; top; top = top->next)
            if (leap_ir_is_array(top) && top->declaration == output->declaration &&
                top->n_args == output->n_args && !top->is_sharded)
                return top;
    return NULL;
}

static bool is_local_parameter(const leap_ir *ir, const leap_node *output)
{
    for (const leap_node *top = ir->setup.first; top; top = top->next)
        if (top->op == LEAP_OP_DECLARE && top->role == LEAP_ROLE_UNCONSTRAINED && top->is_sharded &&
            strcmp(top->name, output->name) == 0)
            return true;
    return false;
}

/* The shards may divide the writing of a variable that each of them holds whole, as each does
 * every shared parameter. That variable is replicated. */
static void add_draw_rows(table *t)
{
    leap_ir *ir = t->ir;
    for (const leap_node *output = ir->setup.first; output; output = output->next) {
        if (output->op != LEAP_OP_DECLARE || !output->declaration || output->n_args == 0)
            continue;
        const leap_node *whole = find_whole_copy(ir, output);
        if (is_local_parameter(ir, output)) {
            const char *need = whole ? "; gathered to write a draw" : "";
            add_row(t, (table_row){output->declaration, output->declaration->name,
                                   TEXT(ir, "in each draw; a local parameter%s", need), true,
                                   leap_array_bytes(output, t->values)});
            continue;
        }
        const bool is_parameter = output->role == LEAP_ROLE_PARAMETER;
        const bool is_sharded = output->is_sharded && !is_parameter && !whole;
        const char *writing =
            output->is_sharded && !is_sharded ? "; each shard writes its rows of the trace" : "";
        const char *need = whole && !is_parameter ? describe_need(ir, whole) : "";
        add_row(t, (table_row){output->declaration, output->declaration->name,
                               TEXT(ir, "in each draw%s%s", need, writing), is_sharded,
                               leap_array_bytes(output, t->values)});
    }
}

/* Local variables of different blocks or functions can have one name. */
static bool has_namesake(const table *t, const table_row *row)
{
    for (int i = 0; i < t->n_rows; i++)
        if (t->rows[i].variable != row->variable && strcmp(t->rows[i].name, row->name) == 0)
            return true;
    return false;
}

static void print_arrays(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream)
{
    table t = {ir, n_shards, .values = leap_evaluate_setup(ir, view)};
    add_data_rows(&t);
    add_draw_rows(&t);
    if (t.n_rows > 0)
        fprintf(stream, "arrays, with their bytes on each of %d shard%s:\n", n_shards,
                n_shards == 1 ? "" : "s");
    bool has_unknown = false;
    for (int i = 0; i < t.n_rows; i++) {
        const table_row *row = &t.rows[i];
        has_unknown |= isnan(row->bytes);
        const double bytes = ceil(row->bytes / (row->is_sharded ? n_shards : 1));
        fprintf(stream, "    %-20s %-10s %15s  %s", row->name,
                row->is_sharded ? "sharded" : "replicated",
                isnan(bytes) ? "?" : TEXT(ir, "%.0f", bytes), row->remark);
        if (has_namesake(&t, row))
            fprintf(stream, "; declared at %s", leap_describe_line(ir, row->variable->span));
        fputc('\n', stream);
    }
    if (has_unknown)
        fputs("    (? means not known until the data are read)\n", stream);
}

static const char *describe_collective(const leap_ir *ir, const leap_node *node)
{
    const char *name = leap_describe_memory(ir, node->args[0], node);
    if (node->op == LEAP_OP_EXCHANGE)
        return TEXT(ir, "an exchange of the borders of %s, with the shards that share them", name);
    return TEXT(ir, "%s of %s", node->op == LEAP_OP_SCAN ? "a scan" : "an all-reduce", name);
}

static void print_collectives(leap_ir *ir, const leap_data_view *view, FILE *stream)
{
    note_list list = {0};
    int count = 0;
    bool has_borders = false;
    for (const leap_node *top = ir->density->body->first; top; top = top->next) {
        if (!leap_ir_is_collective(top))
            continue;
        count++;
        has_borders |= top->op == LEAP_OP_EXCHANGE;
        const leap_note note = {top->span, describe_collective(ir, top)};
        if (top->sweep != LEAP_SWEEP_REVERSE && !has_note(&list, note))
            insert_note(ir, &list, note);
    }
    for (const leap_node *top = ir->setup.first; top; top = top->next)
        if (top->op == LEAP_OP_DECLARE && top->role == LEAP_ROLE_MESSAGES)
            fprintf(stream,
                    "and %.0f bytes%s, in %d collective%s inside the density and its reverse:\n",
                    fmax(leap_array_bytes(top, leap_evaluate_setup(ir, view)), 0),
                    has_borders ? " besides the borders" : "", count, count == 1 ? "" : "s");
    print_notes(ir, &list, "    ", stream);
}

void leap_explain(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream)
{
    fputs("plan: ", stream);
    leap_plan_print(ir->plan, stream);
    const bool has_row_loops = print_density_loops(ir, stream);
    print_draw_loops(ir, stream);
    print_arrays(ir, view, n_shards, stream);
    if (ir->plan->is_generate_only)
        return;
    const leap_parameter_counts counts = leap_count_parameters(ir, view);
    if (counts.local > 0)
        fprintf(stream, "parameters: %.0f shared, and %.0f local to the shards\n",
                counts.all - counts.local, counts.local);
    if (counts.all > 0)
        fprintf(stream, "message: %.0f bytes for each chain at each step, if there are shards\n",
                (counts.all - counts.local + 1) * sizeof(double));
    print_collectives(ir, view, stream);
    if (!has_row_loops && !leap_has_divided_loop(ir->density))
        fputs("There is no row loop, so more ranks or threads help only by running more chains.\n",
              stream);
}

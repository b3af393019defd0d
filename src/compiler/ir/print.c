/* Prints the IR, one node to a line: `%7: real by chain = add(%5, %6)`, and then any attributes. A
 * value is named by its position in the program, and a memory by its name and position. */
#include <inttypes.h>

#include "compiler/ir/ir.h"
#include "compiler/ir/numbering.h"

static const char *const type_names[] = {"void", "bool", "int", "real"};
static const char *const storage_names[] = {"local",  "file", "input",  "output", "target",
                                            "hosted", "tape", "buffer", "given"};
static const char *const variance_names[] = {"", " by chain", " by row", " by chain and row"};

static const char *const reduction_names[] = {"sum", "min", "max"};
static const char *const sweep_names[] = {"", " forward", " reverse"};

const char *leap_routine_name(const leap_node *call)
{
#define QUOTE(name) #name,
    static const char *const names[] = {LEAP_EACH_ROUTINE(QUOTE)};
#undef QUOTE
    return names[call->routine];
}

typedef struct {
    FILE *stream;
    leap_numbering numbering;         /* a node is named by its order */
    const leap_loop_threads *threads; /* by id, or NULL */
} printer;

static void print_operand(const printer *p, const leap_node *node)
{
    FILE *stream = p->stream;
    if (node->op == LEAP_OP_MEMORY)
        fprintf(stream, "%s.%d", node->name, leap_order_of(&p->numbering, node));
    else if (node->op != LEAP_OP_CONSTANT)
        fprintf(stream, "%%%d", leap_order_of(&p->numbering, node));
    else if (node->type == LEAP_IR_REAL)
        fprintf(stream, "%.17g", node->real);
    else
        fprintf(stream, "%" PRId64, node->integer);
}

/* What the node means, besides its operation and arguments. */
static void print_attributes(const printer *p, const leap_node *node)
{
    FILE *stream = p->stream;
    if (node->op == LEAP_OP_MEMORY) {
        fprintf(stream, " %s", storage_names[node->storage]);
    } else if (node->name) {
        fputs(" \"", stream);
        for (const char *c = node->name; *c; c++)
            fputc(*c == '\n' ? ' ' : *c, stream);
        fputc('"', stream);
    }
    if (node->op == LEAP_OP_MATH)
        fprintf(stream, " %s", leap_math_describe(node->function)->name);
    if (node->op == LEAP_OP_REDUCE)
        fprintf(stream, " %s", reduction_names[node->reduction]);
    if (node->op == LEAP_OP_CALL)
        fprintf(stream, " %s%s", leap_routine_name(node), sweep_names[node->sweep]);
    if (leap_ir_is_shard_service(node))
        fprintf(stream, "%s%s",
                node->is_put   ? " put"
                : node->is_sum ? " sum"
                               : "",
                sweep_names[node->sweep]);
    if (node->callee)
        fprintf(stream, " of callee %d", node->callee->number);
    if (node->fill) {
        fputs(" filled with ", stream);
        print_operand(p, node->fill);
    }
    if (node->is_reversed)
        fputs(" reversed", stream);
    if (node->is_speculative)
        fputs(" speculative", stream);
}

/* What the passes have decided about how it is stored or run. */
static void print_decisions(const printer *p, const leap_node *node)
{
    FILE *stream = p->stream;
    if (node->is_sharded)
        fprintf(stream, " sharded along axis %d", node->axis);
    if (node->bytes)
        fprintf(stream, " in %d bits", 8 * node->bytes);
    if (node->tile)
        fprintf(stream, " in tiles of %d", node->tile);
    if (node->is_remote)
        fputs(node->is_colocated ? " colocated" : " remote", stream);
    if (node->is_row_loop || node->is_divided)
        fputs(node->is_row_loop ? " rows" : " divided among shards", stream);
    if (node->is_balanced)
        fputs(" by work", stream);
    if (node->is_row_loop && node->lanes)
        fprintf(stream, ", %d to a vector", node->lanes);
    if (node->vectors > 1)
        fprintf(stream, ", %d vectors at a time%s", node->vectors,
                node->has_streams ? " from their own stretches" : "");
    if (node->log_sign)
        fprintf(stream, " as %slog", node->log_sign < 0 ? "-" : "");
    if (p->threads && p->threads[node->id].is_thread_parallel)
        fputs(" divided among threads", stream);
    if (p->threads && p->threads[node->id].is_cooperative)
        fputs(" run by all threads", stream);
}

static void print_block(const printer *p, const leap_block *block, int depth)
{
    FILE *stream = p->stream;
    for (const leap_node *node = block->first; node; node = node->next) {
        fprintf(stream, "%*s", 2 * depth, "");
        if (node->type != LEAP_IR_VOID && node->op != LEAP_OP_DECLARE) {
            print_operand(p, node);
            fprintf(stream, ": %s%s = ", type_names[node->type], variance_names[node->varies]);
        }
        fprintf(stream, "%s(", leap_op_describe(node->op)->name);
        for (int i = 0; i < node->n_args; i++) {
            fputs(i ? ", " : "", stream);
            print_operand(p, node->args[i]);
        }
        fputc(')', stream);
        print_attributes(p, node);
        print_decisions(p, node);
        if (node->body)
            fprintf(stream, "  # line %d", node->span.line);
        fputc('\n', stream);
        if (node->body)
            print_block(p, node->body, depth + 1);
        if (node->otherwise && node->otherwise->first) {
            fprintf(stream, "%*selse\n", 2 * depth, "");
            print_block(p, node->otherwise, depth + 1);
        }
    }
}

void leap_ir_print(leap_ir *ir, FILE *stream)
{
    if (ir->batch_width > 1)
        fprintf(stream, "# the density takes %d chains at a time\n", ir->batch_width);
    print_block(&(printer){stream, leap_ir_number(ir), ir->loop_threads}, &ir->setup, 0);
    for (leap_callee *c = leap_ir_callees(ir); c; c = c->next) {
        fprintf(stream, "callee %d: %s\n", c->number, c->function->name);
        print_block(&(printer){stream, leap_ir_number(&c->ir), NULL}, &c->ir.setup, 1);
    }
}

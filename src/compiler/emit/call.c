/* Calls of the runtime's routines, and the functions that these call back. */
#include "compiler/emit/emit.h"

/* A bit for each of the call's lanes that is running. */
static const char *running_lanes(const leap_emitter *e, int n_lanes)
{
    if (!e->mask || n_lanes == 1)
        return "~0U";
    const char *bits = "0U";
    for (int lane = 0; lane < n_lanes; lane++)
        bits =
            LEAP_TEXT(e, "%s | (unsigned)%s << %d", bits, leap_c_lane(e, e->mask, 0, lane), lane);
    return bits;
}

void leap_emit_call(leap_emitter *e, const leap_node *call)
{
    static const char *const sweeps[] = {"VALUE", "FORWARD", "REVERSE"};
    leap_writer *w = &e->w;
    const leap_node *to = call->args[0], *from = call->args[1];
    int n_lanes = leap_c_lanes(e, call->varies);
    /* In a block of its own, so that a function's calls share one place on the stack. */
    leap_writer_line(w, "{");
    w->depth++;
    leap_writer_line(w, "const leap_invocation call = {");
    w->depth++;
    leap_writer_line(w, ".routine = LEAP_ROUTINE_%s, .sweep = LEAP_SWEEP_%s,",
                     leap_routine_name(call), sweeps[call->sweep]);
    leap_writer_line(w, ".name = %s, .file = %d, .line = %d, .column = %d,",
                     leap_c_string(e, call->name), call->span.file, call->span.line,
                     call->span.column);
    if (call->serials)
        leap_writer_line(w, ".first_serial = %d, .own_serial = %d,", call->serials[0],
                         call->serials[call->depth]);
    const leap_node *loop = leap_divided_around(call);
    if (call->serials && loop && loop->n_args > 1 + loop->is_row_loop)
        leap_writer_line(w, ".row = &(int64_t){%s + %s},", leap_c_name(e, loop),
                         leap_c_operand(e, leap_ir_last_arg(loop), 0, 1));
    if (call->callee)
        leap_writer_line(w, ".forward = forward_%d,", call->callee->number);
    if (call->callee && call->callee->ir.reverse)
        leap_writer_line(w, ".reverse = reverse_%d,", call->callee->number);
    leap_writer_line(w, ".n_lanes = %d, .running = %s,", n_lanes, running_lanes(e, n_lanes));
    leap_writer_line(w, ".from = %s, .n_from = %s,", leap_c_name(e, from),
                     leap_c_operand(e, from->args[0], 0, 1));
    leap_writer_line(w, ".to = %s, .n_to = %s,", leap_c_name(e, to),
                     leap_c_operand(e, to->args[0], 0, 1));
    leap_writer_line(w, ".wanted = %s};",
                     call->n_args > 2 ? leap_c_name(e, call->args[2]) : "NULL");
    w->depth--;
    leap_writer_line(w, "context->tape_top = tape_top;");
    leap_emit_stop(e, "!context->runtime->call(context, &call)");
    leap_writer_line(w, "tape_top = context->tape_top, tape_end = context->tape_end;");
    leap_writer_close(w, "");
}

static void emit_sweep(leap_emitter *e, const char *name, int number, leap_node *entry)
{
    leap_writer_open(&e->w,
                     "static void %s_%d(leap_context *context, const double *position, "
                     "double *result)",
                     name, number);
    leap_emit_tape_start(e);
    leap_emit_block(e, entry->body);
    leap_emit_tape_end(e);
    leap_writer_close(&e->w, "\n");
}

void leap_emit_callees(const leap_emitter *program)
{
    leap_writer w = program->w;
    for (const leap_callee *c = leap_ir_callees(program->ir); c; c = c->next) {
        leap_writer_line(&w, "static __attribute__((unused)) leap_callee_code forward_%d%s;",
                         c->number,
                         c->ir.reverse ? LEAP_TEXT(program, ", reverse_%d", c->number) : "");
    }
    for (leap_callee *c = leap_ir_callees(program->ir); c; c = c->next) {
        leap_emitter e = leap_emitter_start(&c->ir, program->dialect, w.stream);
        e.stops_at_failure = true;
        leap_writer_line(&e.w, "/* %s */", c->function->name);
        emit_sweep(&e, "forward", c->number, c->ir.density);
        if (c->ir.reverse)
            emit_sweep(&e, "reverse", c->number, c->ir.reverse);
    }
}

/* Finds each function's nodes and imports, and writes the structs that carry these. */
#include "compiler/emit/outline.h"

static void own(leap_outline *code, leap_function_outline *fn, leap_node *node)
{
    leap_list_append(code->ir, &fn->own, node);
    code->home[node->id] = fn;
}

static void use(leap_outline *code, leap_function_outline *fn, leap_node *node)
{
    if (node->op == LEAP_OP_MEMORY)
        for (int d = 0; d < node->n_args; d++)
            use(code, fn, node->args[d]);
    if (!code->home[node->id] || code->home[node->id] == fn || code->importer[node->id] == fn ||
        node->storage == LEAP_STORAGE_TAPE)
        return;
    code->importer[node->id] = fn;
    leap_list_append(code->ir, &fn->imports, node);
}

static void find_imports(leap_outline *code, leap_function_outline *fn)
{
    for (int i = 0; i < fn->own.count; i++)
        LEAP_EACH_WITHIN (node, fn->own.nodes[i])
            for (int a = 0; a < node->n_args; a++)
                use(code, fn, node->args[a]);
}

static void own_entry(leap_outline *code, leap_function_outline *fn, const leap_node *entry)
{
    for (leap_node *top = entry ? entry->body->first : NULL; top; top = top->next)
        own(code, fn, top);
    find_imports(code, fn);
}

static void find_row_loops(leap_outline *code)
{
    leap_ir *ir = code->ir;
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop)) {
        leap_list_append(ir, &code->loops, loop);
        LEAP_EACH_WITHIN (node, loop)
            if (node->op == LEAP_OP_ADD_TO && !leap_ir_within(node->args[0], loop))
                leap_list_include(ir, &code->sums, node->args[0]);
    }
}

static void divide_density(leap_outline *code)
{
    int n_seen = 0;
    for (leap_node *top = code->ir->density->body->first; top; top = top->next) {
        bool is_after_rows = n_seen > 0 && n_seen == code->loops.count;
        if (top->is_row_loop)
            own(code, &code->rows[n_seen++], top);
        else
            own(code, is_after_rows ? &code->epilogue : &code->prologue, top);
    }
    find_imports(code, &code->prologue);
    /* On a GPU, the epilogue itself gathers the sums and finishes the result. */
    find_imports(code, &code->epilogue);
    for (int i = 0; i < code->sums.count && code->ir->plan->for_gpu; i++)
        use(code, &code->epilogue, code->sums.nodes[i]);
    use(code, &code->epilogue, code->ir->result->args[0]);
    for (int i = 0; i < code->loops.count; i++)
        find_imports(code, &code->rows[i]);
    for (int i = 0; i < 2 * code->loops.count; i++)
        use(code, &code->counting, code->loops.nodes[i / 2]->args[i % 2]);
    for (int i = 0; i < code->sums.count; i++)
        use(code, &code->summing, code->sums.nodes[i]);
}

leap_outline *leap_outline_program(leap_ir *ir)
{
    leap_outline *code = LEAP_NEW(ir->arena, leap_outline, 1);
    code->ir = ir;
    find_row_loops(code);
    code->rows = LEAP_NEW(ir->arena, leap_function_outline, (size_t)code->loops.count);
    code->home = LEAP_NEW_BY_ID(ir, const leap_function_outline *);
    code->importer = LEAP_NEW_BY_ID(ir, const leap_function_outline *);
    for (leap_node *top = ir->setup.first; top->op != LEAP_OP_ENTRY; top = top->next)
        own(code, &code->prepare, top);
    divide_density(code);
    own_entry(code, &code->write, ir->write);
    own_entry(code, &code->unconstrain, ir->unconstrain);
    return code;
}

static const char *declaration(const leap_emitter *e, const leap_node *node, const char *name)
{
    if (leap_ir_is_array(node))
        return LEAP_TEXT(e, "%s *%s", leap_c_element_type(e, node), name);
    return LEAP_TEXT(e, "%s %s", leap_c_type(e, node->type, leap_c_lanes(e, node->varies)), name);
}

void leap_emit_fields(leap_emitter *e, const leap_outline *code, const leap_function_outline *fn)
{
    leap_writer_line(&e->w, "char unused;");
    for (int i = 0; i < fn->own.count; i++) {
        const leap_node *node = fn->own.nodes[i];
        if (code->importer[node->id])
            leap_writer_line(&e->w, "%s;", declaration(e, node, leap_c_name(e, node)));
    }
}

void leap_emit_imports(leap_emitter *e, const leap_outline *code, const leap_function_outline *fn)
{
    leap_node *loop = fn->own.count && fn->own.nodes[0]->is_row_loop ? fn->own.nodes[0] : NULL;
    for (int i = 0; i < fn->imports.count; i++) {
        const leap_node *node = fn->imports.nodes[i];
        /* A row loop adds to partial sums of its own, not to the chain context's. */
        if (loop && leap_ir_writes(loop, node))
            continue;
        for (int copy = 0; copy < leap_c_copies(e, node->varies); copy++)
            leap_writer_line(&e->w, "%s = %s[%d].%s;",
                             declaration(e, node, leap_c_variable(e, node, copy)),
                             code->home[node->id] == &code->prepare ? "data" : "chain_context",
                             copy, leap_c_name(e, node));
    }
    e->line = 0;
}

void leap_emit_exports(leap_emitter *e, const leap_outline *code, const leap_function_outline *fn)
{
    for (int i = 0; i < fn->own.count; i++) {
        const char *name = leap_c_name(e, fn->own.nodes[i]);
        if (code->importer[fn->own.nodes[i]->id])
            leap_writer_line(&e->w, "%s->%s = %s;", fn == &code->prepare ? "data" : "chain_context",
                             name, name);
    }
}

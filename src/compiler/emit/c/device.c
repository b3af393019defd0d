/* What the C file of a program for a GPU says about its CUDA file: the text itself, its checks, and
 * the arrays of data that it reads. See kernels/model/pass.h. */
#include <stdlib.h>
#include <string.h>

#include "compiler/emit/c/emit_c_impl.h"
#include "compiler/emit/cuda/emit_cuda.h"

/* The text of the CUDA file, outside the arena until it is whole. */
typedef struct {
    const leap_outline *code;
    FILE *stream;
    leap_node_list sites;
} capture;

static void capture_file(void *context)
{
    capture *c = context;
    c->sites = leap_emit_cuda_file(c->code, c->stream);
}

static leap_node_list emit_source(leap_emitter *e, const leap_outline *code)
{
    char *text = NULL;
    size_t n_bytes = 0;
    leap_error err;
    capture c = {.code = code, .stream = open_memstream(&text, &n_bytes)};
    leap_status st =
        c.stream ? leap_arena_run(e->ir->arena, capture_file, &c, &err) : LEAP_OUT_OF_MEMORY(&err);
    if (c.stream && fclose(c.stream) != 0)
        st = LEAP_OUT_OF_MEMORY(&err);
    leap_writer_line(&e->w, "static const char source[] =");
    for (char *end = NULL, *line = st == LEAP_OK ? strtok_r(text, "\n", &end) : NULL; line;
         line = strtok_r(NULL, "\n", &end))
        leap_writer_line(&e->w, "    %s \"\\n\"", leap_c_string(e, line));
    leap_writer_line(&e->w, "    ;");
    free(text);
    if (st != LEAP_OK)
        leap_arena_abandon(e->ir->arena, st, "%s", err.message);
    return c.sites;
}

static bool is_read_on_device(const leap_outline *code, const leap_node *array)
{
    LEAP_EACH_WITHIN (node, code->ir->density)
        if (leap_ir_read_memory(node) == array)
            return true;
    return false;
}

static void emit_array_visitor(leap_emitter *e, const leap_outline *code)
{
    leap_writer_open(&e->w, "static void visit_arrays(const void *its_data, "
                            "void (*visit)(void *, size_t, int64_t), void *context)");
    leap_writer_line(&e->w, "const struct data *const data = its_data;");
    for (int i = 0; i < code->prepare.own.count; i++) {
        const leap_node *node = code->prepare.own.nodes[i];
        const char *name = leap_c_name(e, node);
        if (code->importer[node->id] && node->op != LEAP_OP_MEMORY)
            leap_writer_line(&e->w, "const %s %s = data->%s;", leap_c_type(e, node->type, 1), name,
                             name);
        if (leap_ir_is_array(node) && is_read_on_device(code, node))
            leap_writer_line(&e->w,
                             "visit(context, offsetof(struct data, %s), leap_words_of(%s, %d));",
                             name, leap_c_length(e, node), leap_element_bytes(node));
    }
    leap_writer_close(&e->w, "");
}

void leap_emit_device_code(leap_emitter *e, const leap_outline *code)
{
    leap_writer_line(&e->w, "#include \"kernels/model/pass.h\"");
    leap_emit_cuda_chain_context(e, code);
    const leap_offloading *offloading = e->ir->offloading;
    leap_node_list sites = emit_source(e, code);
    leap_writer_open(&e->w, "static const leap_site sites[%d] =", sites.count + 1);
    for (int i = 0; i < sites.count; i++)
        leap_writer_line(&e->w, "%s,", leap_c_site(e, sites.nodes[i]));
    leap_writer_line(&e->w, "{0}");
    leap_writer_close(&e->w, ";");
    emit_array_visitor(e, code);
    if (offloading->n_kernels)
        leap_emit_draw_code(e, code, offloading);
    leap_writer_line(
        &e->w,
        "static const leap_device_code device = {source, sizeof(struct chain_context), "
        "sites, visit_arrays, %s};",
        offloading->n_kernels ? "&draws" : "NULL");
}

#include "job/fit_inputs.h"

#include <stdlib.h>
#include <string.h>

#include "lang/lang.h"
#include "lang/source.h"

typedef struct {
    leap_fit_inputs *inputs;
    const leap_trace_reader *reader;
    char *stored;             /* the attribute that was read last */
    char *included, *lengths; /* what is left of those attributes */
} reading;

static char *read_text(reading *r, const char *name)
{
    free(r->stored);
    r->stored = leap_trace_reader_text(r->reader, name);
    return leap_arena_format(r->inputs->arena, "%s", r->stored ? r->stored : "");
}

/* The length of the comment, string or other character that the text starts with. */
static size_t skip(const char *text)
{
    if (text[0] == '/' && text[1] == '/')
        return strcspn(text, "\n");
    const char *end = text[0] == '"' ? "\"" : text[0] == '/' && text[1] == '*' ? "*/" : NULL;
    const char *found = end ? strstr(text + strlen(end), end) : NULL;
    return found ? (size_t)(found - text) + strlen(end) : 1;
}

/* Puts each included file in the place of its directive. A trace that does not give their lengths
 * has them all put in the first place, which is right for one file, and for files of functions. */
static const char *expand(reading *r, const char *text, int depth)
{
    leap_arena *arena = r->inputs->arena;
    const char *done = "";
    for (const char *at = text; *at && depth < LEAP_MAX_SOURCE_FILES; at += skip(at)) {
        while (strncmp(at, "#include", strlen("#include")) == 0) {
            const size_t n_left = strlen(r->included);
            const size_t n_stated = *r->lengths ? strtoul(r->lengths, &r->lengths, 10) : n_left;
            const int length = (int)(n_stated < n_left ? n_stated : n_left);
            const char *file = leap_arena_format(arena, "%.*s", length, r->included);
            r->included += length;
            done = leap_arena_format(arena, "%s%.*s%s\n", done, (int)(at - text), text,
                                     expand(r, file, depth + 1));
            at += strlen("#include");
            at += strspn(at, " \t\n");
            text = at += *at == '"' ? skip(at) : strcspn(at, " \t\n");
        }
        if (!*at)
            break;
    }
    return leap_arena_format(arena, "%s%s", done, text);
}

static bool is_int(const leap_ast *ast, const char *name)
{
    const leap_stmt *block = ast->blocks[LEAP_BLOCK_DATA];
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->declared && strcmp(block->statements[i]->name, name) == 0)
            return block->statements[i]->declared->type.kind == LEAP_TYPE_INT;
    return false;
}

static leap_digests read_digests(reading *r, const char *attribute)
{
    leap_digests digests = {0};
    char *rest = read_text(r, attribute);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        const uint64_t value = line ? strtoull(line, NULL, 16) : 0;
        if (line)
            LEAP_APPEND(r->inputs->arena, digests.items, digests.count,
                        ((leap_data_digest){name, value, value, true, true}));
    }
    return digests;
}

static void read_all(void *context)
{
    reading *r = context;
    leap_fit_inputs *inputs = r->inputs;
    inputs->path = leap_arena_format(inputs->arena, "%s", leap_trace_reader_path(r->reader));
    inputs->reductions = read_text(r, LEAP_FIT_REDUCTIONS);
    r->included = read_text(r, "included");
    r->lengths = read_text(r, LEAP_FIT_INCLUDED_BYTES);
    const char *program = expand(r, read_text(r, "program"), 0);
    leap_ast *ast = NULL;
    leap_error ignored;
    if (*program && leap_lang_load(inputs->arena, inputs->path, program, &ast, &ignored) == LEAP_OK)
        inputs->ast = ast;
    /* A digest may be of ints or of reals. A second digest or the variable's declaration tells
     * which. */
    inputs->digests = read_digests(r, LEAP_FIT_DIGESTS);
    const leap_digests of_reals = read_digests(r, LEAP_FIT_REAL_DIGESTS);
    for (int i = 0; i < inputs->digests.count; i++) {
        leap_data_digest *digest = &inputs->digests.items[i];
        const leap_data_digest *of_real = leap_digests_find(of_reals, digest->name);
        if (of_real) {
            digest->as_reals = of_real->as_reals;
        } else if (inputs->ast) {
            digest->has_ints = is_int(inputs->ast, digest->name);
            digest->has_reals = !digest->has_ints;
        }
    }
}

leap_status leap_fit_inputs_read(leap_fit_inputs *inputs, const leap_trace_reader *reader,
                                 leap_error *err)
{
    reading r = {inputs, .reader = reader};
    inputs->arena = leap_arena_create();
    const leap_status st =
        inputs->arena ? leap_arena_run(inputs->arena, read_all, &r, err) : LEAP_OUT_OF_MEMORY(err);
    free(r.stored);
    return st;
}

void leap_fit_inputs_free(leap_fit_inputs *inputs)
{
    leap_arena_destroy(inputs->arena);
    *inputs = (leap_fit_inputs){0};
}

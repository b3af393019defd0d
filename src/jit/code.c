#include "jit/code.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/emit/c/emit_c.h"
#include "jit/build.h"
#include "jit/cache.h"

typedef struct {
    leap_build *build;
    FILE *stream;
} emission;

static void compile_and_emit(void *context)
{
    const emission *e = context;
    leap_emit_c(leap_build_compile(e->build), e->stream);
}

static leap_status generate(void *context, FILE *stream, leap_error *err)
{
    leap_build *b = context;
    return leap_arena_run(b->arena, compile_and_emit, &(emission){b, stream}, err);
}

/* All that decides the generated code, so that the cache is searched before any is generated. */
static void print_key(const leap_build *b, FILE *stream)
{
    leap_plan_print(&b->plan, stream);
    for (int i = 0; i < b->program->kept.count; i++)
        fprintf(stream, "%s kept\n", b->program->kept.words[i]);
    for (int i = 0; i < b->program->reductions.n_taken; i++)
        fprintf(stream, "%s taken\n", b->program->reductions.taken[i].name);
    const leap_ast *ast = b->program->ast;
    for (int i = 0; i < ast->n_files; i++)
        fwrite(ast->files[i].text, 1, strlen(ast->files[i].text) + 1, stream);
}

static leap_status load(leap_build *b, leap_code *code, leap_error *err)
{
    char *key = NULL;
    leap_cache_request request = {.target = b->target, .generate = generate, .context = b};
    FILE *stream = open_memstream(&key, &request.key_bytes);
    if (stream)
        print_key(b, stream);
    leap_status st = stream && fclose(stream) == 0 ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    request.key = key;
    if (st == LEAP_OK)
        st = leap_cache_load(&request, &code->handle, &code->was_cached, err);
    free(key);
    if (st != LEAP_OK)
        return st;
    code->compiled = dlsym(code->handle, LEAP_COMPILED_SYMBOL);
    if (!code->compiled)
        return LEAP_FAIL(err, LEAP_FAILED, "the cache holds no compiled program: %s", dlerror());
    return LEAP_OK;
}

leap_status leap_code_load(const leap_program *program, const leap_data *data,
                           const leap_build_options *options, leap_code *code, leap_error *err)
{
    leap_build b;
    leap_status st = leap_build_plan(&b, program, data, options, err);
    *code = (leap_code){
        .ast = program->ast, .isa = b.target, .is_generate_only = b.plan.is_generate_only};
    if (st == LEAP_OK)
        st = load(&b, code, err);
    leap_arena_destroy(b.arena);
    return st;
}

void leap_code_unload(leap_code *code)
{
    if (code->handle)
        dlclose(code->handle);
}

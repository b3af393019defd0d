#include "jit/code.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiler/emit/c/emit_c.h"
#include "embed/embedded.h"
#include "jit/build.h"
#include "jit/cache_share.h"
#include "jit/toolchain.h"

typedef struct {
    leap_build *build;
    FILE *stream;
} emission;

static void compile_and_emit(void *context)
{
    const emission *e = context;
    leap_emit_c(leap_build_compile(e->build), e->stream);
}

/* Leaves the generated C in a folder of the cache, with the headers that it includes. */
static leap_status write_sources(leap_build *b, const char *folder, leap_error *err)
{
    char *text = NULL;
    size_t n_bytes = 0;
    emission e = {b, open_memstream(&text, &n_bytes)};
    if (!e.stream)
        return LEAP_OUT_OF_MEMORY(err);
    leap_status st = leap_arena_run(b->arena, compile_and_emit, &e, err);
    if (fclose(e.stream) != 0 && st == LEAP_OK)
        st = LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = leap_cache_write(folder, LEAP_TOOLCHAIN_SOURCE, text, n_bytes, err);
    free(text);
    for (const leap_embedded_file *file = leap_kernel_files; file->name && st == LEAP_OK; file++)
        st = leap_cache_write(folder, file->name, file->text, strlen(file->text), err);
    return st;
}

static leap_status make_shared_object(void *context, const char *folder, leap_error *err)
{
    leap_build *b = context;
    leap_status st = write_sources(b, folder, err);
    if (st != LEAP_OK)
        return st;
    st = leap_toolchain_compile(folder, b->target, err);
    if (st != LEAP_OK)
        leap_cache_advise("--simd", b->target->name, err);
    return st;
}

/* All that decides the machine code. It takes no code generation, so a cached program is quick. */
static void print_key(const leap_build *b, FILE *stream)
{
    fprintf(stream, "%s %s\n", b->target->flag, leap_toolchain_identity());
    leap_plan_print(&b->plan, stream);
    for (int i = 0; i < b->program->kept.count; i++)
        fprintf(stream, "%s kept\n", b->program->kept.words[i]);
    for (int i = 0; i < b->program->reductions.n_taken; i++)
        fprintf(stream, "%s taken\n", b->program->reductions.taken[i].name);
    const leap_ast *ast = b->program->ast;
    for (int i = 0; i < ast->n_files; i++)
        fwrite(ast->files[i].text, 1, strlen(ast->files[i].text) + 1, stream);
}

/* The caller frees the key, even after a failure. */
static leap_status write_recipe(leap_build *b, leap_cache_recipe *recipe, char **key,
                                leap_error *err)
{
    *recipe = (leap_cache_recipe){
        .file = LEAP_TOOLCHAIN_OUTPUT, .make = make_shared_object, .context = b};
    FILE *stream = open_memstream(key, &recipe->key_bytes);
    if (stream)
        print_key(b, stream);
    const leap_status st = stream && fclose(stream) == 0 ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    recipe->key = *key;
    return st;
}

static leap_status find_entry(void *recipe, leap_cache_entry *entry, leap_error *err)
{
    return recipe ? leap_cache_find(recipe, entry, err) : LEAP_OK;
}

/* The loader would expand $ORIGIN, $LIB and $PLATFORM in a path, so a folder with a dollar sign
 * goes by its descriptor. The file's own name stays: the loader tells objects apart by name. */
static void *open_shared_object(char *path)
{
    if (!strchr(path, '$'))
        return dlopen(path, RTLD_NOW | RTLD_LOCAL);
    char *slash = strrchr(path, '/'), alias[128];
    *slash = '\0';
    const int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *slash = '/';
    snprintf(alias, sizeof alias, "/proc/self/fd/%d%.64s", folder, slash);
    void *handle = dlopen(alias, RTLD_NOW | RTLD_LOCAL);
    if (folder >= 0)
        close(folder);
    return handle;
}

/* The file stays open while the code is loaded, so that no other takes its name. */
static void open_received(const leap_cache_entry *entry, leap_code *code)
{
    const int file = memfd_create("leapshard-program", MFD_CLOEXEC);
    code->received = file < 0 ? NULL : fdopen(file, "w");
    if (!code->received && file >= 0)
        close(file);
    if (!code->received || fwrite(entry->bytes, entry->n_bytes, 1, code->received) != 1 ||
        fflush(code->received) != 0)
        return;
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    code->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Collective over any ranks. One that has failed already has no recipe, and takes part all the
 * same. One that cannot load what it was sent, as where memory may not be executed, uses the cache.
 */
static leap_status open_entry(leap_comm *ranks, leap_cache_recipe *recipe, leap_code *code,
                              leap_error *err)
{
    const uint64_t digest = recipe ? XXH3_64bits(recipe->key, recipe->key_bytes) : 0;
    leap_cache_entry entry = {0};
    leap_status st =
        ranks ? leap_cache_share(ranks, digest, find_entry, recipe, &entry, err) : LEAP_OK;
    if (st == LEAP_OK && entry.bytes && !entry.path[0])
        open_received(&entry, code);
    if (st == LEAP_OK && recipe && !code->handle && !entry.path[0]) {
        free(entry.bytes);
        st = leap_cache_find(recipe, &entry, err);
    }
    if (st == LEAP_OK && entry.path[0])
        code->handle = open_shared_object(entry.path);
    code->was_cached = entry.was_cached;
    free(entry.bytes);
    return st;
}

static leap_status find_symbol(leap_code *code, leap_error *err)
{
    if (!code->handle)
        return LEAP_FAIL(err, LEAP_FAILED,
                         "cannot load the compiled program: %s. If its file system is mounted "
                         "noexec, or a node with a newer system built it, " LEAP_CACHE_ADVICE,
                         dlerror());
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
    if (st == LEAP_OK && b.plan.repeated_loop) {
        code->repeated_loop = strdup(b.plan.repeated_loop);
        st = code->repeated_loop ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    }
    leap_cache_recipe recipe = {0};
    char *key = NULL;
    if (st == LEAP_OK)
        st = write_recipe(&b, &recipe, &key, err);
    const leap_status opened =
        open_entry(options->ranks, st == LEAP_OK ? &recipe : NULL, code, err);
    if (st == LEAP_OK)
        st = opened == LEAP_OK ? find_symbol(code, err) : opened;
    free(key);
    leap_arena_destroy(b.arena);
    return st;
}

void leap_code_unload(leap_code *code)
{
    free(code->repeated_loop);
    if (code->handle)
        dlclose(code->handle);
    if (code->received)
        fclose(code->received);
}

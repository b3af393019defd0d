#include "jit/cuda/nvrtc.h"

#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/arena.h"
#include "base/digest.h"
#include "base/minmax.h"
#include "jit/cache_share.h"

#define NVRTC_FUNCTIONS(X)       \
    X(nvrtcVersion)              \
    X(nvrtcGetErrorString)       \
    X(nvrtcGetNumSupportedArchs) \
    X(nvrtcGetSupportedArchs)    \
    X(nvrtcCreateProgram)        \
    X(nvrtcCompileProgram)       \
    X(nvrtcGetProgramLogSize)    \
    X(nvrtcGetProgramLog)        \
    X(nvrtcGetCUBINSize)         \
    X(nvrtcGetCUBIN)             \
    X(nvrtcDestroyProgram)

#define NVRTC(compiler, err, function, ...) \
    check((compiler), (compiler)->function(__VA_ARGS__), #function, (err))

#define CUBIN_FILE "program.cubin"

enum { OLDEST_NVRTC = 12, NEWEST_NVRTC = 13 };

typedef struct {
    NVRTC_FUNCTIONS(LEAP_DYNLOAD_MEMBER)
    int major, minor;
    char path[PATH_MAX]; /* without links, so that it ends in the patch level too */
} nvrtc;

/* One compilation, whose arena holds the lists. */
typedef struct {
    int capability;
    const leap_cuda_source *source;
    nvrtc compiler;
    leap_arena *arena;
    const char **options, **header_names, **header_texts;
    int n_options, n_header_names, n_header_texts;
    XXH128_hash_t *key; /* its first part says which compilers' cubins will do */
    int n_key_parts;
} compilation;

leap_cuda_source leap_cuda_source_of_sampler(void)
{
    static const leap_embedded_file standard_headers[] = {
        {"math.h", ""},   {"stdbool.h", ""}, {"stddef.h", ""},
        {"stdint.h", ""}, {"string.h", ""},  {NULL, NULL},
    };
    static const char *const options[] = {"--fmad=false", NULL};
    return (leap_cuda_source){
        .name = "kernels/sampler/sampler.cu",
        .text = "#include \"kernels/sampler/sampler.cu\"\n",
        .headers = standard_headers,
        .options = options,
    };
}

leap_cuda_source leap_cuda_source_of_code(const leap_code *code)
{
    return (leap_cuda_source){.name = "program.cu", .text = code->compiled->device->source};
}

static leap_status check(const nvrtc *compiler, nvrtcResult result, const char *call,
                         leap_error *err)
{
    return result == NVRTC_SUCCESS ? LEAP_OK
                                   : LEAP_FAIL(err, LEAP_FAILED, "%s failed: %s", call,
                                               compiler->nvrtcGetErrorString(result));
}

static void *find_version(int major, leap_error *err)
{
    char file[32];
    snprintf(file, sizeof file, "libnvrtc.so.%d", major);
    return leap_dynload_open_cuda(file, err);
}

static leap_status fail_without_nvrtc(const leap_error *why, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "no NVRTC: %s. Set CUDA_HOME to the CUDA toolkit",
                     why->message);
}

/* A driver loads the cubins of its own major version and of older ones. */
static int newest_loadable(const leap_cuda_driver *driver)
{
    return (int)leap_min(driver->version / 1000, NEWEST_NVRTC);
}

static leap_status find_library(const leap_cuda_driver *driver, void **library, leap_error *err)
{
    const int newest = newest_loadable(driver);
    leap_error other;
    *library = NULL;
    for (int major = newest; major >= OLDEST_NVRTC && !*library; major--)
        *library = find_version(major, major == newest ? err : &other);
    if (*library)
        return LEAP_OK;
    if (newest < NEWEST_NVRTC && find_version(NEWEST_NVRTC, &other))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the NVIDIA driver is too old for the CUDA %d toolkit: it supports CUDA "
                         "%d.%d. Update it, or set CUDA_HOME to a CUDA %d toolkit",
                         NEWEST_NVRTC, newest, driver->version % 1000 / 10, newest);
    return fail_without_nvrtc(err, err);
}

static leap_status check_architecture(const nvrtc *compiler, const leap_gpu *gpu, leap_error *err)
{
    int n_known = 0;
    leap_status st = NVRTC(compiler, err, nvrtcGetNumSupportedArchs, &n_known);
    int *known = calloc((size_t)n_known + 1, sizeof *known);
    if (st == LEAP_OK)
        st = known ? NVRTC(compiler, err, nvrtcGetSupportedArchs, known) : LEAP_OUT_OF_MEMORY(err);
    bool is_known = false;
    for (int i = 0; st == LEAP_OK && i < n_known; i++)
        is_known = is_known || known[i] == gpu->capability;
    free(known);
    if (st == LEAP_OK && !is_known)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "NVRTC %d.%d (%s) cannot compile for the %s (sm_%d). Use a newer toolkit",
                         compiler->major, compiler->minor, compiler->path, gpu->name,
                         gpu->capability);
    return st;
}

/* NVRTC opens its library of builtins by name, so it finds one off the loader's path only if that
 * is already loaded. Where none lies beside it, its own search decides. */
static void load_builtins(const nvrtc *compiler)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d",
             (int)(strrchr(compiler->path, '/') - compiler->path), compiler->path, compiler->major,
             compiler->minor);
    /* NOLINTNEXTLINE(bugprone-unused-return-value): NVRTC reports it if it finds none */
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static leap_status bind_compiler(void *library, const leap_gpu *gpu, nvrtc *compiler,
                                 leap_error *err)
{
#define ENTRY(name) LEAP_DYNLOAD_ENTRY(nvrtc, name)
    static const leap_dynload_entry entries[] = {NVRTC_FUNCTIONS(ENTRY)};
    const char *missing = leap_dynload_bind(library, entries, LEAP_COUNT(entries), compiler);
    if (missing)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "NVRTC lacks %s", missing);
    Dl_info file;
    if (!dladdr(dlsym(library, "nvrtcVersion"), &file) || !realpath(file.dli_fname, compiler->path))
        return LEAP_FAIL(err, LEAP_FAILED, "cannot find the file of NVRTC, which is loaded");
    leap_status st = NVRTC(compiler, err, nvrtcVersion, &compiler->major, &compiler->minor);
    return st == LEAP_OK ? check_architecture(compiler, gpu, err) : st;
}

/* Without a driver to suit, the oldest serves the most nodes. */
static leap_status open_oldest_compiler(int capability, nvrtc *compiler, leap_error *err)
{
    const leap_gpu gpu = {.name = "GPU", .capability = capability};
    leap_status st = LEAP_BAD_INPUT;
    bool has_any = false;
    leap_error why;
    for (int major = OLDEST_NVRTC; major <= NEWEST_NVRTC && st != LEAP_OK; major++) {
        void *library = find_version(major, &why);
        has_any = has_any || library;
        if (library)
            st = bind_compiler(library, &gpu, compiler, err);
    }
    return has_any ? st : fail_without_nvrtc(&why, err);
}

/* Returns the text, which is now part of the key. */
static const char *keyed(compilation *c, const char *text)
{
    LEAP_APPEND(c->arena, c->key, c->n_key_parts, XXH3_128bits(text, strlen(text)));
    return text;
}

static void add_option(compilation *c, const char *option)
{
    LEAP_APPEND(c->arena, c->options, c->n_options, keyed(c, option));
}

static void add_headers(compilation *c, const leap_embedded_file *files)
{
    for (; files && files->name; files++) {
        LEAP_APPEND(c->arena, c->header_names, c->n_header_names, keyed(c, files->name));
        LEAP_APPEND(c->arena, c->header_texts, c->n_header_texts, keyed(c, files->text));
    }
}

static void list_inputs(void *context)
{
    compilation *c = context;
    keyed(c, "");
    keyed(c, c->source->text);
    add_option(c, leap_arena_format(c->arena, "--gpu-architecture=sm_%d", c->capability));
    add_option(c, "-std=c++17");
    for (const char *const *option = c->source->options; option && *option; option++)
        add_option(c, *option);
    add_headers(c, leap_kernel_files);
    add_headers(c, c->source->headers);
}

/* Adds the compiler's log to the message. */
static void append_log(const nvrtc *compiler, nvrtcProgram program, leap_error *err)
{
    size_t n_bytes = 0;
    char *log = compiler->nvrtcGetProgramLogSize(program, &n_bytes) == NVRTC_SUCCESS
                    ? calloc(n_bytes + 1, 1)
                    : NULL;
    if (log && compiler->nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS) {
        for (size_t end = strlen(log); end > 0 && log[end - 1] == '\n'; end--)
            log[end - 1] = '\0';
        leap_error_set(err, "%s\n%s", err->message, log);
    }
    free(log);
}

static leap_status write_cubin(const nvrtc *compiler, nvrtcProgram program, const char *folder,
                               leap_error *err)
{
    size_t n_bytes = 0;
    leap_status st = NVRTC(compiler, err, nvrtcGetCUBINSize, program, &n_bytes);
    char *cubin = malloc(n_bytes + 1);
    if (st == LEAP_OK)
        st = cubin ? NVRTC(compiler, err, nvrtcGetCUBIN, program, cubin) : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = leap_cache_write(folder, CUBIN_FILE, cubin, n_bytes, err);
    free(cubin);
    return st;
}

static leap_status make_cubin(void *context, const char *folder, leap_error *err)
{
    const compilation *c = context;
    const nvrtc *compiler = &c->compiler;
    load_builtins(compiler);
    nvrtcProgram program = NULL;
    leap_status st = NVRTC(compiler, err, nvrtcCreateProgram, &program, c->source->text,
                           c->source->name, c->n_header_names, c->header_texts, c->header_names);
    if (st != LEAP_OK)
        return st;
    st = NVRTC(compiler, err, nvrtcCompileProgram, program, c->n_options, c->options);
    if (st == LEAP_OK)
        st = write_cubin(compiler, program, folder, err);
    else
        append_log(compiler, program, err);
    const nvrtcResult destroyed = compiler->nvrtcDestroyProgram(&program);
    return st == LEAP_OK ? check(compiler, destroyed, "nvrtcDestroyProgram", err) : st;
}

/* The caller destroys c->arena, even on failure. */
static leap_status begin(compilation *c, int capability, const leap_cuda_source *source,
                         leap_error *err)
{
    *c = (compilation){.capability = capability, .source = source, .arena = leap_arena_create()};
    return c->arena ? leap_arena_run(c->arena, list_inputs, c, err) : LEAP_OUT_OF_MEMORY(err);
}

/* A run keeps its cubins under its NVRTC's exact release, so that a new toolkit makes its own.
 * Those made ahead are for nodes that have none, and go by the major version alone: release is "".
 * Only the latest recipe is valid. */
static leap_cache_recipe recipe_for(compilation *c, int major, const char *release)
{
    c->key[0] = XXH3_128bits_withSeed(release, strlen(release), (XXH64_hash_t)major);
    return (leap_cache_recipe){
        .key = (const char *)c->key,
        .key_bytes = (size_t)c->n_key_parts * sizeof *c->key,
        .file = CUBIN_FILE,
        .make = make_cubin,
        .context = c,
    };
}

/* Gives a cubin that was made ahead or else, with entry->bytes NULL, opens the compiler. */
static leap_status find_precompiled(compilation *c, const leap_gpu *gpu, leap_cache_entry *entry,
                                    leap_error *err)
{
    for (int major = newest_loadable(&gpu->driver); major >= OLDEST_NVRTC; major--) {
        const leap_cache_recipe recipe = recipe_for(c, major, "");
        if (leap_cache_look(&recipe, entry))
            return LEAP_OK;
    }
    void *library = NULL;
    leap_status st = find_library(&gpu->driver, &library, err);
    if (st == LEAP_OK)
        st = bind_compiler(library, gpu, &c->compiler, err);
    char architecture[32];
    snprintf(architecture, sizeof architecture, "sm_%d", gpu->capability);
    if (st != LEAP_OK)
        leap_cache_advise("--gpu", architecture, err);
    return st;
}

typedef struct {
    const leap_gpu *gpu; /* NULL if nothing is wanted */
    const leap_cuda_source *source;
} request;

/* The rest of a source follows from its name. */
static uint64_t digest_of(request r)
{
    if (!r.gpu)
        return 0;
    const uint64_t kind = leap_digest_of(r.gpu->capability, newest_loadable(&r.gpu->driver));
    return leap_digest_add_text(leap_digest_add_text(kind, r.source->name), r.source->text);
}

static leap_status find_compiler(void *context, leap_cache_entry *unused, leap_error *err)
{
    (void)unused;
    const request *r = context;
    if (!r->gpu)
        return LEAP_OK;
    compilation c;
    leap_cache_entry entry = {0};
    leap_status st = begin(&c, r->gpu->capability, r->source, err);
    if (st == LEAP_OK)
        st = find_precompiled(&c, r->gpu, &entry, err);
    free(entry.bytes);
    leap_arena_destroy(c.arena);
    return st;
}

leap_status leap_cuda_find_compiler(leap_comm *ranks, const leap_gpu *gpu, leap_error *err)
{
    const leap_cuda_source source = leap_cuda_source_of_sampler();
    request r = {gpu, &source};
    leap_cache_entry none;
    return leap_cache_share(ranks, digest_of(r), find_compiler, &r, &none, err);
}

static leap_status find_cubin(void *context, leap_cache_entry *entry, leap_error *err)
{
    const request *r = context;
    if (!r->gpu)
        return LEAP_OK;
    compilation c;
    leap_status st = begin(&c, r->gpu->capability, r->source, err);
    if (st == LEAP_OK)
        st = find_precompiled(&c, r->gpu, entry, err);
    if (st == LEAP_OK && !entry->bytes) {
        char release[PATH_MAX + 32];
        snprintf(release, sizeof release, "%d %s", c.compiler.minor, c.compiler.path);
        const leap_cache_recipe recipe = recipe_for(&c, c.compiler.major, release);
        st = leap_cache_find(&recipe, entry, err);
    }
    leap_arena_destroy(c.arena);
    return st;
}

leap_status leap_cuda_fetch(leap_comm *ranks, leap_gpu *gpu, const leap_code *code, leap_error *err)
{
    if (gpu)
        leap_cuda_forget(gpu);
    const leap_cuda_source sources[] = {leap_cuda_source_of_sampler(),
                                        code ? leap_cuda_source_of_code(code)
                                             : (leap_cuda_source){0}};
    leap_status st = LEAP_OK;
    for (size_t i = 0; i < LEAP_COUNT(sources); i++) {
        const bool wants = gpu && st == LEAP_OK && sources[i].text;
        request r = {wants ? gpu : NULL, &sources[i]};
        leap_cache_entry entry;
        const leap_status found =
            leap_cache_share(ranks, digest_of(r), find_cubin, &r, &entry, err);
        if (wants) {
            st = found;
            gpu->cubins[i].digest = digest_of(r);
            gpu->cubins[i].bytes = entry.bytes;
        }
    }
    return st;
}

void leap_cuda_forget(leap_gpu *gpu)
{
    for (size_t i = 0; i < LEAP_COUNT(gpu->cubins); i++) {
        free(gpu->cubins[i].bytes);
        gpu->cubins[i].bytes = NULL;
    }
}

static const char *find_fetched(request r)
{
    for (size_t i = 0; i < LEAP_COUNT(r.gpu->cubins); i++) {
        if (r.gpu->cubins[i].bytes && r.gpu->cubins[i].digest == digest_of(r))
            return r.gpu->cubins[i].bytes;
    }
    return NULL;
}

leap_status leap_cuda_compile(const leap_gpu *gpu, const leap_cuda_source *source, CUmodule *module,
                              bool *was_cached, leap_error *err)
{
    request r = {gpu, source};
    const char *fetched = find_fetched(r);
    leap_cache_entry entry = {.was_cached = fetched != NULL};
    leap_status st = fetched ? LEAP_OK : find_cubin(&r, &entry, err);
    if (st == LEAP_OK)
        st = LEAP_CUDA(gpu, err, cuModuleLoadData, module, fetched ? fetched : entry.bytes);
    if (st != LEAP_OK)
        *module = NULL;
    if (was_cached)
        *was_cached = entry.was_cached;
    free(entry.bytes);
    return st;
}

leap_status leap_cuda_compile_ahead(const char *architecture, const leap_cuda_source *source,
                                    int *major, leap_error *err)
{
    char *end = NULL;
    const int capability =
        strncmp(architecture, "sm_", 3) == 0 ? (int)strtol(architecture + 3, &end, 10) : 0;
    if (!end || *end || capability < LEAP_OLDEST_CAPABILITY)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--gpu takes architectures from sm_%d on, such as sm_90, not '%s'",
                         LEAP_OLDEST_CAPABILITY, architecture);
    compilation c;
    leap_cache_entry entry = {0};
    leap_status st = begin(&c, capability, source, err);
    if (st == LEAP_OK)
        st = open_oldest_compiler(capability, &c.compiler, err);
    if (st == LEAP_OK) {
        *major = c.compiler.major;
        const leap_cache_recipe recipe = recipe_for(&c, *major, "");
        st = leap_cache_find(&recipe, &entry, err);
    }
    free(entry.bytes);
    leap_arena_destroy(c.arena);
    return st;
}

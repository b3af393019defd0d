/* The real NVRTC, as the engine calls it, with a driver that only looks at the cubin. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "jit/cuda/nvrtc.h"
#include "tests/support/check.h"

static CUresult load_cubin(CUmodule *module, const void *image)
{
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    *module = NULL;
    CHECK(memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_CUDA);
    return CUDA_SUCCESS;
}

static leap_status compile(int driver_version, const char *header, const char *option,
                           bool *was_cached, leap_error *err)
{
    const leap_gpu gpu = {
        .driver = {.version = driver_version, .cuModuleLoadData = load_cubin},
        .capability = 80,
    };
    const leap_cuda_source source = {
        .name = "test.cu",
        .text = "#include \"kernels/portable.h\"\n#include \"own.h\"\n"
                "extern \"C\" __global__ void set(double *x) { *x = A + B; }\n",
        .headers = (const leap_embedded_file[]){{"own.h", header}, {0}},
        .options = (const char *const[]){option, NULL},
    };
    CUmodule module = NULL;
    return leap_cuda_compile(&gpu, &source, &module, was_cached, err);
}

int main(void)
{
    char cache[] = "cache-XXXXXX";
    CHECK(mkdtemp(cache) && setenv("LEAPSHARD_CACHE", cache, 1) == 0);
    leap_error err;
    bool was_cached = true;
    CHECK(compile(13000, "#define A 1", "-DB=1", &was_cached, &err) == LEAP_OK && !was_cached);
    CHECK(compile(13000, "#define A 1", "-DB=1", &was_cached, &err) == LEAP_OK && was_cached);
    CHECK(compile(13000, "#define A 2", "-DB=1", &was_cached, &err) == LEAP_OK && !was_cached);
    CHECK(compile(13000, "#define A 1", "-DB=2", &was_cached, &err) == LEAP_OK && !was_cached);
    CHECK(compile(13000, "#define A misspelt", "-DB=1", NULL, &err) == LEAP_FAILED);
    CHECK_CONTAINS(err.message, "test.cu(3)");

    leap_error why;
    if (!leap_dynload_open_cuda("libnvrtc.so.12", &why)) {
        CHECK(compile(12040, "#define A 1", "-DB=1", NULL, &err) == LEAP_BAD_INPUT);
        CHECK_CONTAINS(err.message, "too old for the CUDA 13 toolkit: it supports CUDA 12.4");
    }
    return 0;
}

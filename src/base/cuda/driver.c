#include "base/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/console.h"

enum { OLDEST_DRIVER = 12000 };

leap_status leap_cuda_check(const leap_cuda_driver *driver, CUresult result, const char *call,
                            leap_error *err)
{
    if (result == CUDA_SUCCESS)
        return LEAP_OK;
    const char *name = NULL, *words = NULL;
    if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver->cuGetErrorString(result, &words) != CUDA_SUCCESS)
        return LEAP_FAIL(err, LEAP_FAILED, "%s failed with CUDA error %d", call, (int)result);
    return LEAP_FAIL(err, LEAP_FAILED, "%s failed: %s (%s)", call, words, name);
}

static leap_status bind_driver(void *library, leap_cuda_driver *driver, leap_error *err)
{
#define ENTRY(name) LEAP_DYNLOAD_ENTRY(leap_cuda_driver, name)
    static const leap_dynload_entry entries[] = {
        {"cuEventElapsedTime", offsetof(leap_cuda_driver, cuEventElapsedTime)},
        LEAP_CUDA_FUNCTIONS(ENTRY)};
    __typeof__(cuDriverGetVersion) *get_version = dlsym(library, "cuDriverGetVersion");
    if (!get_version || get_version(&driver->version) != CUDA_SUCCESS)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "no NVIDIA driver: the libcuda.so.1 on the loader's path is a stub");
    if (driver->version < OLDEST_DRIVER)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the NVIDIA driver is too old: it supports CUDA %d.%d, and 12.0 is needed",
                         driver->version / 1000, driver->version % 1000 / 10);
    const char *missing = leap_dynload_bind(library, entries, LEAP_COUNT(entries), driver);
    return missing ? LEAP_FAIL(err, LEAP_BAD_INPUT, "the NVIDIA driver is too old: it lacks %s",
                               missing)
                   : LEAP_OK;
}

static leap_status count_gpus(leap_cuda_driver *driver, leap_error *err)
{
    const char *call = "cuInit";
    CUresult result = driver->cuInit(0);
    if (result == CUDA_SUCCESS) {
        call = "cuDeviceGetCount";
        result = driver->cuDeviceGetCount(&driver->n_gpus);
    }
    if (result != CUDA_ERROR_NO_DEVICE && leap_cuda_check(driver, result, call, err) != LEAP_OK)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "the NVIDIA driver cannot start: %s", err->message);
    if (driver->n_gpus > 0)
        return LEAP_OK;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible ? LEAP_FAIL(err, LEAP_BAD_INPUT,
                               "no CUDA device is visible: CUDA_VISIBLE_DEVICES is \"%s\"", visible)
                   : LEAP_FAIL(err, LEAP_BAD_INPUT, "no CUDA device: the driver finds none");
}

leap_status leap_cuda_driver_open(leap_cuda_driver *driver, leap_error *err)
{
    *driver = (leap_cuda_driver){0};
    /* The driver is no part of a toolkit, so it is on the loader's path or nowhere. */
    void *library = leap_dynload_open("libcuda.so.1", err);
    if (!library)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "no NVIDIA driver: %s", err->message);
    leap_status st = bind_driver(library, driver, err);
    return st == LEAP_OK ? count_gpus(driver, err) : st;
}

leap_status leap_gpu_find(const leap_cuda_driver *driver, int ordinal, leap_gpu *gpu,
                          leap_error *err)
{
    *gpu = (leap_gpu){.driver = *driver, .ordinal = ordinal};
    int major = 0, minor = 0;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } wanted[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->n_multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
    };
    leap_status st = LEAP_CUDA(gpu, err, cuDeviceGet, &gpu->device, ordinal);
    for (size_t i = 0; i < LEAP_COUNT(wanted) && st == LEAP_OK; i++)
        st = LEAP_CUDA(gpu, err, cuDeviceGetAttribute, wanted[i].value, wanted[i].attribute,
                       gpu->device);
    gpu->capability = 10 * major + minor;
    if (st == LEAP_OK)
        st = LEAP_CUDA(gpu, err, cuDeviceGetName, gpu->name, sizeof gpu->name - 1, gpu->device);
    if (st == LEAP_OK)
        st = LEAP_CUDA(gpu, err, cuDeviceGetUuid_v2, &gpu->uuid, gpu->device);
    if (st == LEAP_OK)
        st = LEAP_CUDA(gpu, err, cuDeviceTotalMem, &gpu->total_bytes, gpu->device);
    return st;
}

bool leap_gpu_is_callers(const leap_gpu *gpu)
{
    CUcontext context = NULL;
    CUdevice device = 0;
    return gpu->driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context &&
           gpu->driver.cuCtxGetDevice(&device) == CUDA_SUCCESS && device == gpu->device;
}

leap_status leap_gpu_open(leap_gpu *gpu, leap_error *err)
{
    if (gpu->capability < LEAP_OLDEST_CAPABILITY)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the %s is too old: its compute capability is %d.%d, and 8.0 is needed",
                         gpu->name, gpu->capability / 10, gpu->capability % 10);
    CUcontext context = NULL;
    leap_status st = LEAP_CUDA(gpu, err, cuCtxGetCurrent, &gpu->callers);
    if (st == LEAP_OK)
        st = LEAP_CUDA(gpu, err, cuDevicePrimaryCtxRetain, &context, gpu->device);
    if (st == LEAP_OK) {
        gpu->context = context;
        st = LEAP_CUDA(gpu, err, cuCtxSetCurrent, context);
    }
    if (st == LEAP_OK)
        st = LEAP_CUDA(gpu, err, cuMemGetInfo, &gpu->free_bytes, &gpu->total_bytes);
    return st == LEAP_OK ? LEAP_OK
                         : LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot use GPU %d (%s): %s",
                                     gpu->ordinal, gpu->name, err->message);
}

void leap_gpu_close(leap_gpu *gpu)
{
    leap_error err;
    if (gpu->context && (LEAP_CUDA(gpu, &err, cuDevicePrimaryCtxRelease, gpu->device) != LEAP_OK ||
                         LEAP_CUDA(gpu, &err, cuCtxSetCurrent, gpu->callers) != LEAP_OK))
        fprintf(leap_messages(), "warning: %s\n", err.message);
    gpu->context = NULL;
}

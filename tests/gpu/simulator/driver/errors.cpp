/* The names and descriptions of the errors that the simulation gives, or that tests inject. */
#include <cuda.h>

namespace
{
struct Error {
    CUresult code;
    const char *name, *description;
};

#define NAMED(name) CUDA_ERROR_##name, "CUDA_ERROR_" #name
constexpr Error errors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {NAMED(INVALID_VALUE), "invalid argument"},
    {NAMED(OUT_OF_MEMORY), "out of memory"},
    {NAMED(NOT_INITIALIZED), "initialization error"},
    {NAMED(DEINITIALIZED), "driver shutting down"},
    {NAMED(STUB_LIBRARY), "CUDA driver is a stub library"},
    {NAMED(DEVICE_UNAVAILABLE), "CUDA-capable device(s) is/are busy or unavailable"},
    {NAMED(NO_DEVICE), "no CUDA-capable device is detected"},
    {NAMED(INVALID_DEVICE), "invalid device ordinal"},
    {NAMED(INVALID_IMAGE), "device kernel image is invalid"},
    {NAMED(INVALID_CONTEXT), "invalid device context"},
    {NAMED(NO_BINARY_FOR_GPU), "no kernel image is available for execution on the device"},
    {NAMED(ECC_UNCORRECTABLE), "uncorrectable ECC error encountered"},
    {NAMED(OPERATING_SYSTEM), "OS call failed or operation not supported on this OS"},
    {NAMED(INVALID_HANDLE), "invalid resource handle"},
    {NAMED(ILLEGAL_STATE), "the operation cannot be performed in the present state"},
    {NAMED(NOT_FOUND), "named symbol not found"},
    {NAMED(NOT_READY), "device not ready"},
    {NAMED(ILLEGAL_ADDRESS), "an illegal memory access was encountered"},
    {NAMED(LAUNCH_OUT_OF_RESOURCES), "too many resources requested for launch"},
    {NAMED(LAUNCH_TIMEOUT), "the launch timed out and was terminated"},
    {NAMED(CONTEXT_IS_DESTROYED), "context is destroyed"},
    {NAMED(MISALIGNED_ADDRESS), "misaligned address"},
    {NAMED(LAUNCH_FAILED), "unspecified launch failure"},
    {NAMED(NOT_SUPPORTED), "operation not supported"},
    {NAMED(SYSTEM_NOT_READY), "system not yet initialized"},
    {NAMED(SYSTEM_DRIVER_MISMATCH),
     "system has unsupported display driver / cuda driver combination"},
    {NAMED(STREAM_CAPTURE_UNSUPPORTED), "operation not permitted when stream is capturing"},
    {NAMED(STREAM_CAPTURE_INVALIDATED), "operation failed due to a previous error during capture"},
    {NAMED(STREAM_CAPTURE_MERGE), "operation would merge separate capture sequences"},
    {NAMED(STREAM_CAPTURE_UNMATCHED), "capture was not ended in the same stream as it began"},
    {NAMED(STREAM_CAPTURE_UNJOINED), "capturing stream has unjoined work"},
    {NAMED(STREAM_CAPTURE_ISOLATION), "dependency created on uncaptured work in another stream"},
    {NAMED(STREAM_CAPTURE_IMPLICIT), "the legacy stream would depend on a capturing stream"},
    {NAMED(CAPTURED_EVENT), "the event was last recorded in a capturing stream"},
    {NAMED(STREAM_CAPTURE_WRONG_THREAD), "capture was ended from another thread"},
    {NAMED(UNKNOWN), "unknown error"},
};

CUresult look_up(CUresult code, const char *Error::*field, const char **text)
{
    *text = nullptr;
    for (const Error &error : errors)
        if (error.code == code)
            *text = error.*field;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
} // namespace

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    return look_up(error, &Error::name, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return look_up(error, &Error::description, pStr);
}

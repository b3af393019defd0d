/* Kernels are compiled with -fsanitize, whose checks call these. They catch what a CPU tolerates
 * and a GPU does not. */
#include "device.h"

namespace
{
/* Each handler's first argument starts with this. */
struct Location {
    const char *file;
    unsigned line;
};

[[noreturn]] void fault_at(const Location *where, CUresult code, const char *what)
{
    sim::fault(code, "%s at %s:%u", what, where->file, where->line);
}
} // namespace

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses the names */
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void *where, void *)
{
    fault_at(static_cast<Location *>(where), CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
}

extern "C" void __ubsan_handle_out_of_bounds_abort(void *where, void *)
{
    fault_at(static_cast<Location *>(where), CUDA_ERROR_ILLEGAL_ADDRESS, "an index out of bounds");
}

extern "C" void __ubsan_handle_shift_out_of_bounds_abort(void *where, void *, void *)
{
    fault_at(static_cast<Location *>(where), CUDA_ERROR_LAUNCH_FAILED, "a shift by too many bits");
}
/* NOLINTEND(bugprone-reserved-identifier) */

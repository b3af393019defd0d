/* Replaces the two files through which a warm start's transform reaches a chain on a CPU, by ones
 * in which it has no Jacobian. */
#include "kernels/sampler/transform/map.h"

#define leap_transform_map(...) (leap_transform_map(__VA_ARGS__), 0.0)

#include "engine/cpu/worker.c" /* NOLINT(bugprone-suspicious-include) */
#include "reparam/convert.c"   /* NOLINT(bugprone-suspicious-include) */

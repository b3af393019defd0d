/* Vectors of W doubles or integers and the functions on them, for generated code.
 *
 * W is 1, 2, 4 or, with AVX-512, 8, and ends every name: leap_real_x4, leap_exp_x4. Width 1 is
 * plain double, int64_t and bool. A mask is opaque, and all bits zero means no lane.
 *
 * The files below are templates, read once for each width. They use no intrinsics header, which
 * would take longer to compile than a model does.
 *
 *   scalar.h    width 1
 *   vector.h    wider types, memory, conversion, with masks and single instructions from
 *                    avx512.h or generic.h
 *   transpose.h gathers and scatters for all the chains of a batch
 *   math.h      the exponentials and logarithms of wider types
 *   product.h   sums of logarithms, as products
 *   special.h   what is the same for every width */
#ifndef LEAP_KERNELS_SIMD_SIMD_H
#define LEAP_KERNELS_SIMD_SIMD_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/math/special.h"
#include "kernels/math/special_incomplete.h"

/* LEAP_NATIVE_LANES is the widest W that fits one register. */
#if defined(__AVX512F__) && defined(__AVX512VL__) && defined(__AVX512DQ__)
#define LEAP_NATIVE_LANES 8
#elif defined(__AVX2__)
#define LEAP_NATIVE_LANES 4
#else
#define LEAP_NATIVE_LANES 2
/* Width 4 is passed differently without AVX, but only between static functions. GCC's note
 * on that is silenced only by -Wno-psabi. */
#pragma GCC diagnostic ignored "-Wpsabi"
#endif

#define LEAP_INLINE static inline __attribute__((always_inline, unused))
#define LEAP_OUTLINE static __attribute__((noinline, const, unused))

/* The templates' shorthand, for the width LEAP_W. */
#define LEAP_PASTE(a, b) a##b
#define LEAP_JOIN(a, b) LEAP_PASTE(a, b)
#define V(name) LEAP_JOIN(leap_##name##_x, LEAP_W)
#define REAL V(real)
#define INT V(int)
#define BITS V(bits)
#define MASK V(mask)

/* NOLINTBEGIN(readability-duplicate-include): templates */
#define LEAP_W 1
#include "kernels/simd/scalar.h"
#undef LEAP_W

#define LEAP_W 2
#include "kernels/simd/vector.h"
#undef LEAP_W

#define LEAP_W 4
#include "kernels/simd/vector.h"
#undef LEAP_W

#if LEAP_NATIVE_LANES == 8
#define LEAP_W 8
#include "kernels/simd/vector.h"
#undef LEAP_W
#endif
/* NOLINTEND(readability-duplicate-include) */

#undef V
#undef REAL
#undef INT
#undef BITS
#undef MASK

#endif

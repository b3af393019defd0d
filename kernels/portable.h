/* What lets one source compile as C11 for the host and as CUDA C++ for a device. */
#ifndef LEAP_KERNELS_PORTABLE_H
#define LEAP_KERNELS_PORTABLE_H

#ifdef __CUDACC__
#define LEAP_HD static inline __host__ __device__
#else
#define LEAP_HD static inline
#endif

/* NVRTC has the maths functions and size_t, but no standard headers. These agree with Linux's. */
#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
#define INT64_C(x) x##L
#define UINT64_C(x) x##UL
#define INT64_MAX 0x7fffffffffffffffL
#define INT64_MIN (-INT64_MAX - 1)
#define INFINITY __longlong_as_double(0x7ff0000000000000LL)
#define HUGE_VAL INFINITY
#define NAN __longlong_as_double(0x7ff8000000000000LL)
#endif

#endif

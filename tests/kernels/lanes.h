/* Every operation of kernels/simd/simd.h behind one signature. lanes.c is built for each
 * instruction set, with the flags of generated code, so that the tests themselves run on any CPU.
 */
#ifndef LEAP_TESTS_KERNELS_LANES_H
#define LEAP_TESTS_KERNELS_LANES_H

#include <stdint.h>

#define MAX_LANES 8

/* Operands, then results. The first member puts the arrays off any vector's alignment. */
typedef struct {
    double unused;
    double a[MAX_LANES], b[MAX_LANES], c[MAX_LANES];
    int64_t i[MAX_LANES], j[MAX_LANES];
    double real[MAX_LANES];
    int64_t whole[MAX_LANES];
} lanes;

typedef struct {
    const char *name;
    int width;
    void (*apply)(lanes *v);
} lanes_operation;

/* Ends with a null name. */
extern const lanes_operation lanes_operations[];

/* Compares a and b in the widest vector, for ten masks that a call then forces out of the
 * registers. Counts those of their second and last lanes that are set. */
int lanes_count_spilled(const double *a, const double *b, void (*call)(void));

#endif

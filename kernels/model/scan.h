/* A first-order linear recurrence, x[n] += a[n] x[n - 1], and its adjoint, for generated C.
 *
 * Each shard first runs its own rows from a state of 0. The shards then find the state that really
 * enters each, which a shard adds to its rows for as long as it has not died away. */
#ifndef LEAP_KERNELS_MODEL_SCAN_H
#define LEAP_KERNELS_MODEL_SCAN_H

#include <float.h>

#include "kernels/model/abi.h"

/* Inlined, so that each use has its own width and kind of factors as constants. */
#define LEAP_SCAN_FUNCTION static inline __attribute__((always_inline))

/* Unrolled, so that the chains' states share one register. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): c is declared here */
#define LEAP_SCAN_EACH_CHAIN(c, s) _Pragma("GCC unroll 4") for (int c = 0; c < (s).width; c++)

/* This shard's rows, each with a word for each of `width` chains. */
typedef struct {
    int width;
    bool is_backward; /* n + 1 takes the place of n - 1 */
    bool is_sharded;
    bool has_factor_rows;  /* otherwise one row of factors serves all */
    const double *factors; /* NULL if all are 1 */
    int64_t count;
} leap_scan;

/* A factor of 0 starts the recurrence afresh, even from a state that was never set. A state of 0 is
 * what precedes the first row, whose factor need not be set either. */
LEAP_SCAN_FUNCTION double leap_scan_scale(double factor, double state)
{
    return factor == 0 || state == 0 ? 0 : factor * state;
}

/* Where the i-th row that the scan visits starts. */
LEAP_SCAN_FUNCTION int64_t leap_scan_row(leap_scan s, int64_t i)
{
    return (s.is_backward ? s.count - 1 - i : i) * s.width;
}

/* The factor on the way into the i-th row, or with i == count on the way out of the last. An
 * adjoint meets each factor as it leaves that factor's row. */
LEAP_SCAN_FUNCTION double leap_scan_factor(leap_scan s, bool is_adjoint, int64_t i, int chain)
{
    i -= is_adjoint;
    if (!s.factors || i < 0 || i == s.count)
        return 1;
    return s.factors[(s.has_factor_rows ? leap_scan_row(s, i) : 0) + chain];
}

/* Takes a state through the factors alone, adding it to the rows of x unless that is NULL. What is
 * too small for a normal number becomes 0, or it could stay as a slow subnormal for ever. */
LEAP_SCAN_FUNCTION void leap_scan_decay(leap_scan s, bool is_adjoint, double *x, double *state)
{
    double same[LEAP_MAX_BATCH_WIDTH] = {0};
    LEAP_SCAN_EACH_CHAIN (c, s)
        same[c] = state[c];
    for (int64_t i = 0; x && !s.factors && i < s.count; i++)
        LEAP_SCAN_EACH_CHAIN (c, s)
            x[i * s.width + c] += same[c];
    bool goes_on = s.factors != NULL;
    for (int64_t i = 0; i <= s.count && goes_on; i++) {
        goes_on = false;
        LEAP_SCAN_EACH_CHAIN (c, s) {
            const double next = leap_scan_scale(leap_scan_factor(s, is_adjoint, i, c), state[c]);
            state[c] = __builtin_fabs(next) < DBL_MIN ? 0 : next;
            goes_on |= state[c] != 0;
            if (x && i < s.count)
                x[leap_scan_row(s, i) + c] += state[c];
        }
    }
}

/* Runs this shard's rows from a state, which becomes the one that leaves them. */
LEAP_SCAN_FUNCTION void leap_scan_own(leap_scan s, bool is_adjoint, double *restrict x,
                                      double *restrict state)
{
    double now[LEAP_MAX_BATCH_WIDTH] = {0};
    LEAP_SCAN_EACH_CHAIN (c, s) {
        now[c] = state[c];
        if (s.count > 0)
            now[c] = x[leap_scan_row(s, 0) + c] +=
                leap_scan_scale(leap_scan_factor(s, is_adjoint, 0, c), now[c]);
    }
    for (int64_t i = 1; i < s.count; i++) {
        double *row = x + leap_scan_row(s, i);
        LEAP_SCAN_EACH_CHAIN (c, s) {
            const double factor = leap_scan_factor(s, is_adjoint, i, c);
            now[c] = row[c] + factor * (s.has_factor_rows && factor == 0 ? 0 : now[c]);
        }
        LEAP_SCAN_EACH_CHAIN (c, s)
            row[c] = now[c];
    }
    LEAP_SCAN_EACH_CHAIN (c, s)
        state[c] = now[c] * leap_scan_factor(s, is_adjoint, s.count, c);
}

/* How many shards come before this one in the scan's direction. */
LEAP_SCAN_FUNCTION int64_t leap_scan_place(const leap_context *context, leap_scan s)
{
    return !s.is_sharded   ? 0
           : s.is_backward ? context->n_shards - 1 - context->shard
                           : context->shard;
}

/* `entering` has the state before the first shard's rows, and receives that before this one's. */
LEAP_SCAN_FUNCTION bool leap_scan_all(leap_context *context, leap_scan s, bool is_adjoint,
                                      double *x, double *entering, double *leaving)
{
    const int64_t place = leap_scan_place(context, s);
    double state[LEAP_MAX_BATCH_WIDTH] = {0};
    for (int c = 0; c < s.width && place == 0; c++)
        state[c] = entering[c];
    leap_scan_own(s, is_adjoint, x, state);
    leap_link link = {{1, 1, 1, 1}, {0}};
    LEAP_SCAN_EACH_CHAIN (c, s)
        leaving[c] = link.term[c] = state[c];
    if (!s.is_sharded || context->n_shards == 1)
        return true;
    if (place > 0 && place < context->n_shards - 1)
        leap_scan_decay(s, is_adjoint, NULL, link.factor);
    if (!context->runtime->carry(context, s.is_backward, &link))
        return false;
    if (place == 0)
        return true;
    LEAP_SCAN_EACH_CHAIN (c, s)
        state[c] = entering[c] = link.term[c];
    leap_scan_decay(s, is_adjoint, x, state);
    LEAP_SCAN_EACH_CHAIN (c, s)
        leaving[c] += state[c];
    return true;
}

/* Collective if it is sharded; false if the pass is abandoned. `start` is the state before the
 * first row of all. `entering` receives what the reverse needs besides x. */
LEAP_SCAN_FUNCTION bool leap_scan_forward(leap_context *context, leap_scan s, double *x,
                                          const double *start, double *entering)
{
    double leaving[LEAP_MAX_BATCH_WIDTH];
    LEAP_SCAN_EACH_CHAIN (c, s)
        entering[c] = start[c];
    return leap_scan_all(context, s, false, x, entering, leaving);
}

/* d_factors is NULL if the factors are. */
LEAP_SCAN_FUNCTION bool leap_scan_reverse(leap_context *context, leap_scan s, double *d_x,
                                          double *d_start, const double *entering, const double *x,
                                          double *restrict d_factors)
{
    double none[LEAP_MAX_BATCH_WIDTH] = {0}, leaving[LEAP_MAX_BATCH_WIDTH];
    leap_scan back = s;
    back.is_backward = !s.is_backward;
    if (!leap_scan_all(context, back, true, d_x, none, leaving))
        return false;
    for (int c = 0; c < s.width && leap_scan_place(context, s) == 0; c++)
        d_start[c] += leaving[c];
    for (int64_t i = 0; s.factors && i < s.count; i++) {
        const double *before = i > 0 ? x + leap_scan_row(s, i - 1) : entering;
        LEAP_SCAN_EACH_CHAIN (c, s)
            d_factors[(s.has_factor_rows ? leap_scan_row(s, i) : 0) + c] +=
                d_x[leap_scan_row(s, i) + c] * before[c];
    }
    return true;
}

#endif

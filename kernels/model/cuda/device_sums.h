/* Part of device.h: sums across a GPU's threads whose bits never depend on the order in which
 * the threads run. */

#define LEAP_WHOLE_WARP 0xffffffffu
enum {
    LEAP_ROW_WARPS = LEAP_ROW_THREADS / LEAP_WARP,
    LEAP_TEAM_WARPS = LEAP_TEAM_THREADS / LEAP_WARP
};

LEAP_INLINE int leap_lane(void)
{
    return (int)threadIdx.x % LEAP_WARP;
}

LEAP_INLINE int leap_warp(void)
{
    return (int)threadIdx.x / LEAP_WARP;
}

LEAP_INLINE bool leap_any_lane(bool holds)
{
    return __any_sync(LEAP_WHOLE_WARP, holds);
}

/* The sum over each run of n_lanes lanes, which each of those lanes gets. */
LEAP_INLINE double leap_lanes_sum(double x, int n_lanes)
{
    for (int step = n_lanes / 2; step > 0; step /= 2)
        x += __shfl_xor_sync(LEAP_WHOLE_WARP, x, step);
    return x;
}

/* Combines x over the block of a prologue or an epilogue. Each thread gets the result. */
template <typename Combine> LEAP_INLINE double leap_block_reduce(double x, Combine combine)
{
    __shared__ double parts[LEAP_TEAM_WARPS];
    for (int step = LEAP_WARP / 2; step > 0; step /= 2)
        x = combine(x, __shfl_xor_sync(LEAP_WHOLE_WARP, x, step));
    if (leap_lane() == 0)
        parts[leap_warp()] = x;
    __syncthreads();
    x = parts[0];
    for (int warp = 1; warp < LEAP_TEAM_WARPS; warp++)
        x = combine(x, parts[warp]);
    __syncthreads();
    return x;
}

LEAP_INLINE double leap_block_sum(double x)
{
    return leap_block_reduce(x, [](double a, double b) { return a + b; });
}

LEAP_INLINE double leap_block_fmax(double x)
{
    return leap_block_reduce(x, [](double a, double b) { return fmax(a, b); });
}

LEAP_INLINE double leap_block_fmin(double x)
{
    return leap_block_reduce(x, [](double a, double b) { return fmin(a, b); });
}

/* sum comes in equal on all threads. Adds to it the terms of the threads before this one, or after
 * it if is_reversed, and returns what it would be with all of them. */
LEAP_INLINE double leap_block_scan(double &sum, double term, bool is_reversed)
{
    __shared__ double parts[LEAP_TEAM_WARPS];
    double earlier = 0.0; /* within a run of lanes that doubles, whose total is term */
    for (int step = 1; step < LEAP_WARP; step *= 2) {
        const double other = __shfl_xor_sync(LEAP_WHOLE_WARP, term, step);
        if (((leap_lane() & step) != 0) != is_reversed)
            earlier += other;
        term += other;
    }
    if (leap_lane() == 0)
        parts[leap_warp()] = term;
    __syncthreads();
    double total = sum;
    for (int i = 0; i < LEAP_TEAM_WARPS; i++) {
        const int warp = is_reversed ? LEAP_TEAM_WARPS - 1 - i : i;
        if (warp == leap_warp())
            sum = total + earlier;
        total += parts[warp];
    }
    __syncthreads();
    return total;
}

/* Gives every thread of the block the first one's value. */
template <typename Scalar> LEAP_INLINE void leap_share(Scalar &x)
{
    __shared__ Scalar shared;
    if (threadIdx.x == 0)
        shared = x;
    __syncthreads();
    x = shared;
    __syncthreads();
}

/* Sums by warp are [block][warp][element], for each chain. A warp's lanes are divided among the
 * chains of the batch, and each run of lanes looks after its own chain's. */
LEAP_INLINE int leap_chain_of_lane(int width)
{
    return leap_lane() / (LEAP_WARP / width);
}

/* Finds and clears this warp's sums. */
LEAP_INLINE double *leap_warp_sums(double *sums, int64_t length, int width)
{
    __builtin_assume(__isGlobal(sums));
    sums += ((int64_t)blockIdx.x * LEAP_ROW_WARPS + leap_warp()) * length;
    for (int64_t i = leap_lane() % (LEAP_WARP / width); i < length; i += LEAP_WARP / width)
        sums[i] = 0.0;
    __syncwarp();
    return sums;
}

/* Halves the lanes that hold each of two sums: those below `step` keep the first. So four chains
 * cost six shuffles, not twenty. */
LEAP_INLINE double leap_fold_pair(double first, double second, int step)
{
    const bool is_upper = leap_lane() & step;
    return (is_upper ? second : first) +
           __shfl_xor_sync(LEAP_WHOLE_WARP, is_upper ? first : second, step);
}

/* An atomic addition that does not wait for its result. It would wait if the compiler could not
 * tell that the address is global. */
template <typename Number> LEAP_INLINE void leap_send_addition(Number *element, Number x)
{
    __builtin_assume(__isGlobal(element));
    atomicAdd(element, x);
}

/* Only one thread ever adds to the element. The atomic spares it waiting for the old value. */
LEAP_INLINE void leap_lanes_add(double *element, double x, int n_lanes)
{
    x = leap_lanes_sum(x, n_lanes);
    if (leap_lane() % n_lanes == 0)
        leap_send_addition(element, x);
}

LEAP_INLINE void leap_warp_add(double *element, double a)
{
    leap_lanes_add(element, a, LEAP_WARP);
}

LEAP_INLINE void leap_warp_add(double *element, double a, double b)
{
    leap_lanes_add(element, leap_fold_pair(a, b, 16), 16);
}

LEAP_INLINE void leap_warp_add(double *element, double a, double b, double c, double d)
{
    const double even = leap_fold_pair(a, c, 16), odd = leap_fold_pair(b, d, 16);
    leap_lanes_add(element, leap_fold_pair(even, odd, 8), 8);
}

/* After a barrier, adds the block's other warps to its first. */
LEAP_INLINE void leap_add_warps(double *sums, int64_t length, int width)
{
    const int n_lanes = LEAP_WARP / width;
    sums -= leap_warp() * length;
    for (int64_t i = leap_warp() * n_lanes + leap_lane() % n_lanes; i < length;
         i += LEAP_ROW_WARPS * n_lanes)
        for (int warp = 1; warp < LEAP_ROW_WARPS; warp++)
            sums[i] += sums[warp * length + i];
}

LEAP_INLINE double leap_total_of_blocks(const double *sums, int n_blocks)
{
    double total = 0.0;
    for (int block = (int)threadIdx.x; block < n_blocks; block += LEAP_TEAM_THREADS)
        total += sums[(int64_t)block * LEAP_ROW_WARPS];
    return leap_block_sum(total);
}

/* A run of lanes takes each element: a whole warp where there are many blocks. */
LEAP_INLINE void leap_add_blocks(double *array, const double *sums, int64_t length, int n_blocks)
{
    const int n_lanes = n_blocks >= LEAP_WARP ? LEAP_WARP : 1, lane = leap_lane() % n_lanes;
    for (int64_t i = (int)threadIdx.x / n_lanes; i < length; i += LEAP_TEAM_THREADS / n_lanes) {
        double total = 0.0;
        for (int block = lane; block < n_blocks; block += n_lanes)
            total += sums[block * length * LEAP_ROW_WARPS + i];
        total = leap_lanes_sum(total, n_lanes);
        if (lane == 0)
            array[i] += total;
    }
    __syncthreads();
}

/* An exact sum is a fixed-point number in digits of 26 bits, each in a word that has room for 2^37
 * additions, and a last word that marks a term too large, or not finite. Integer additions commute,
 * so threads can make them atomically in any order. Terms count from 2^-234 to below 2^156. */
enum { LEAP_EXACT_WORDS = 16, LEAP_DIGIT_BITS = 26, LEAP_EXACT_LEAST_BIT = -234 };

/* Adds or subtracts the mantissa, shifted up by `place` bits. */
LEAP_INLINE void leap_add_digits(unsigned long long *words, uint64_t mantissa, int place,
                                 bool is_negative)
{
    const uint64_t one = 1;
    words += place / LEAP_DIGIT_BITS;
    const int shift = place % LEAP_DIGIT_BITS;
    /* Lanes that add to the same words sum first, so a common group costs a warp one atomic. */
    const unsigned peers = __match_any_sync(__activemask(), (unsigned long long)words);
    /* Unrolled, this makes ptxas spill in some row kernels for sm_80. */
#pragma unroll 1
    for (int i = 0; i < 3; i++) {
        const uint64_t part =
            i == 0 ? mantissa << shift : mantissa >> (i * LEAP_DIGIT_BITS - shift);
        int digit = (int)(part & ((one << LEAP_DIGIT_BITS) - 1)) * (is_negative ? -1 : 1);
        if (__popc(peers) > 1)
            digit = __reduce_add_sync(peers, digit);
        if (leap_lane() == __ffs((int)peers) - 1)
            leap_send_addition(&words[i], (unsigned long long)(int64_t)digit);
    }
}

LEAP_INLINE void leap_exact_add(int64_t *sums, int64_t element, double x)
{
    if (x == 0.0)
        return;
    unsigned long long *words = (unsigned long long *)sums + element * LEAP_EXACT_WORDS;
    const uint64_t bits = (uint64_t)__double_as_longlong(x), one = 1;
    uint64_t mantissa = (bits & ((one << 52) - 1)) | one << 52;
    int place = (int)(bits >> 52 & 0x7ff) - 1075 - LEAP_EXACT_LEAST_BIT;
    if (place >= (LEAP_EXACT_WORDS - 3) * LEAP_DIGIT_BITS) {
        atomicOr(&words[LEAP_EXACT_WORDS - 1], 1ULL);
        return;
    }
    if (place < 0) {
        mantissa = place > -53 ? mantissa >> -place : 0;
        place = 0;
    }
    leap_add_digits(words, mantissa, place, x < 0.0);
}

/* Adds the exact sums to the array, for the whole block. */
LEAP_INLINE void leap_exact_close(double *array, const int64_t *sums, int64_t length)
{
    for (int64_t i = threadIdx.x; i < length; i += LEAP_TEAM_THREADS) {
        const int64_t *words = sums + i * LEAP_EXACT_WORDS;
        double total = 0.0;
        for (int digit = LEAP_EXACT_WORDS - 2; digit >= 0; digit--)
            total = total * (double)(1 << LEAP_DIGIT_BITS) + (double)words[digit];
        array[i] += words[LEAP_EXACT_WORDS - 1] ? NAN : ldexp(total, LEAP_EXACT_LEAST_BIT);
    }
    __syncthreads();
}

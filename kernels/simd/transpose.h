/* Template for vector.h: from an array of [element][chain] to vectors that each have one
 * chain's rows in their lanes, and back. n_chains is a constant: 1, 2 or 4.
 *
 * Each element moves as one short vector. Unzipping a sequence into its even and odd members, once
 * for two chains and twice for four, sorts its numbers by chain. */

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define JOIN_2(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3)
#define JOIN_4(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (INT){__VA_ARGS__})
#define JOIN_2(a, b) ((leap_real_x4){(a)[0], (a)[1], (b)[0], (b)[1]})
#define JOIN_4(a, b) ((REAL){(a)[0], (a)[1], (a)[2], (a)[3], (b)[0], (b)[1], (b)[2], (b)[3]})
#endif

#if LEAP_W == 2
#define EVEN(a, b) SHUFFLE(a, b, 0, 2)
#define ODD(a, b) SHUFFLE(a, b, 1, 3)
#elif LEAP_W == 4
#define EVEN(a, b) SHUFFLE(a, b, 0, 2, 4, 6)
#define ODD(a, b) SHUFFLE(a, b, 1, 3, 5, 7)
#define ZIP_LOW(a, b) SHUFFLE(a, b, 0, 4, 1, 5)
#define ZIP_HIGH(a, b) SHUFFLE(a, b, 2, 6, 3, 7)
#else
#define EVEN(a, b) SHUFFLE(a, b, 0, 2, 4, 6, 8, 10, 12, 14)
#define ODD(a, b) SHUFFLE(a, b, 1, 3, 5, 7, 9, 11, 13, 15)
#define ZIP_LOW(a, b) SHUFFLE(a, b, 0, 8, 1, 9, 2, 10, 3, 11)
#define ZIP_HIGH(a, b) SHUFFLE(a, b, 4, 12, 5, 13, 6, 14, 7, 15)
#endif

/* The sums of neighbours: a's, then b's. */
LEAP_INLINE REAL V(sum_pairs)(REAL a, REAL b)
{
    return EVEN(a, b) + ODD(a, b);
}

/* element[c] += the sum of x[c]'s lanes */
LEAP_INLINE void V(add_sums)(double *element, int n_chains, const REAL *x)
{
    if (n_chains == 1) {
        *element += V(sum)(x[0]);
        return;
    }
    REAL s = V(sum_pairs)(x[0], x[1]);
    if (n_chains == 4)
        s = V(sum_pairs)(s, V(sum_pairs)(x[2], x[3]));
    for (int n_left = LEAP_W / n_chains; n_left > 1; n_left /= 2)
        s = V(sum_pairs)(s, s);
#if LEAP_W > 2
    if (n_chains == 4)
        leap_store_x4(element, leap_load_x4(element) + (leap_real_x4){s[0], s[1], s[2], s[3]});
#endif
    if (n_chains == 2)
        leap_store_x2(element, leap_load_x2(element) + (leap_real_x2){s[0], s[1]});
}

/* The rest is for at least as many lanes as chains. */
#if LEAP_W > 2

#if LEAP_W == 4
/* Four chains by four rows. Shuffles within the halves of a vector are the cheap ones. */
LEAP_INLINE void V(transpose)(const REAL *from, REAL *to)
{
    const REAL a = SHUFFLE(from[0], from[2], 0, 1, 4, 5), b = SHUFFLE(from[1], from[3], 0, 1, 4, 5);
    const REAL c = SHUFFLE(from[0], from[2], 2, 3, 6, 7), d = SHUFFLE(from[1], from[3], 2, 3, 6, 7);
    to[0] = SHUFFLE(a, b, 0, 4, 2, 6);
    to[1] = SHUFFLE(a, b, 1, 5, 3, 7);
    to[2] = SHUFFLE(c, d, 0, 4, 2, 6);
    to[3] = SHUFFLE(c, d, 1, 5, 3, 7);
}
#endif

/* As many elements as fill a vector. */
LEAP_INLINE REAL V(load_elements)(const double *array, int n_chains, const int64_t *elements)
{
#if LEAP_W == 4
    (void)n_chains;
    return JOIN_2(leap_load_x2(array + 2 * elements[0]), leap_load_x2(array + 2 * elements[1]));
#else
    if (n_chains == 4)
        return JOIN_4(leap_load_x4(array + 4 * elements[0]), leap_load_x4(array + 4 * elements[1]));
    return JOIN_4(leap_load_elements_x4(array, 2, elements),
                  leap_load_elements_x4(array, 2, elements + 2));
#endif
}

/* In order, since elements may repeat. */
LEAP_INLINE void V(add_to_elements)(double *array, int n_chains, const int64_t *elements, REAL x)
{
    double *first = array + n_chains * elements[0], *second = array + n_chains * elements[1];
#if LEAP_W == 4
    leap_store_x2(first, leap_load_x2(first) + (leap_real_x2){x[0], x[1]});
    leap_store_x2(second, leap_load_x2(second) + (leap_real_x2){x[2], x[3]});
#else
    const leap_real_x4 low = {x[0], x[1], x[2], x[3]}, high = {x[4], x[5], x[6], x[7]};
    if (n_chains == 4) {
        leap_store_x4(first, leap_load_x4(first) + low);
        leap_store_x4(second, leap_load_x4(second) + high);
    } else {
        leap_add_to_elements_x4(array, 2, elements, low);
        leap_add_to_elements_x4(array, 2, elements + 2, high);
    }
#endif
}

/* by_chain[c][lane] = array[elements[lane]][c], for 2 or 4 chains */
LEAP_INLINE void V(gather)(const double *array, int n_chains, const int64_t *elements,
                           REAL *by_chain)
{
#if LEAP_W == 4
    if (n_chains == 4) {
        const REAL by_row[] = {V(load)(array + 4 * elements[0]), V(load)(array + 4 * elements[1]),
                               V(load)(array + 4 * elements[2]), V(load)(array + 4 * elements[3])};
        V(transpose)(by_row, by_chain);
        return;
    }
#endif
    const ptrdiff_t step = LEAP_W / n_chains;
    const REAL a = V(load_elements)(array, n_chains, elements);
    const REAL b = V(load_elements)(array, n_chains, elements + step);
    if (n_chains == 2) {
        by_chain[0] = EVEN(a, b);
        by_chain[1] = ODD(a, b);
        return;
    }
    const REAL c = V(load_elements)(array, n_chains, elements + 2 * step);
    const REAL d = V(load_elements)(array, n_chains, elements + 3 * step);
    by_chain[0] = EVEN(EVEN(a, b), EVEN(c, d));
    by_chain[1] = EVEN(ODD(a, b), ODD(c, d));
    by_chain[2] = ODD(EVEN(a, b), EVEN(c, d));
    by_chain[3] = ODD(ODD(a, b), ODD(c, d));
}

/* array[elements[lane]][c] += x[c][lane]
 *
 * Data are often sorted by group, and additions to one element would each wait for the last. */
LEAP_INLINE void V(scatter)(double *array, int n_chains, const int64_t *elements, const REAL *x)
{
    int64_t differences = 0;
#pragma GCC unroll 8
    for (int lane = 1; lane < LEAP_W; lane++)
        differences |= elements[lane] ^ elements[0];
    if (differences == 0) {
        V(add_sums)(array + n_chains * elements[0], n_chains, x);
        return;
    }
    if (n_chains == 1) {
#pragma GCC unroll 8
        for (int lane = 0; lane < LEAP_W; lane++)
            array[elements[lane]] += x[0][lane];
        return;
    }
    const ptrdiff_t step = LEAP_W / n_chains;
    if (n_chains == 2) {
        V(add_to_elements)(array, 2, elements, ZIP_LOW(x[0], x[1]));
        V(add_to_elements)(array, 2, elements + step, ZIP_HIGH(x[0], x[1]));
        return;
    }
#if LEAP_W == 4
    REAL by_row[4];
    V(transpose)(x, by_row);
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; lane++)
        V(store)(array + 4 * elements[lane], V(load)(array + 4 * elements[lane]) + by_row[lane]);
#else
    const REAL a = ZIP_LOW(x[0], x[2]), b = ZIP_LOW(x[1], x[3]);
    const REAL c = ZIP_HIGH(x[0], x[2]), d = ZIP_HIGH(x[1], x[3]);
    V(add_to_elements)(array, 4, elements, ZIP_LOW(a, b));
    V(add_to_elements)(array, 4, elements + step, ZIP_HIGH(a, b));
    V(add_to_elements)(array, 4, elements + 2 * step, ZIP_LOW(c, d));
    V(add_to_elements)(array, 4, elements + 3 * step, ZIP_HIGH(c, d));
#endif
}

#endif

#undef SHUFFLE
#undef JOIN_2
#undef JOIN_4
#undef EVEN
#undef ODD
#undef ZIP_LOW
#undef ZIP_HIGH

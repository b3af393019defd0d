#include "mpi/sums.h"

#include <math.h>
#include <string.h>

#include "base/minmax.h"
#include "mpi/exchange.h"
#include "mpi/native.h"

enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023, SUM_BITS = 62 };
/* A column with an infinity counts the positive ones in units of 1, and the others in these. */
static const int64_t negative_infinity = (int64_t)1 << 31;

/* These are in the order of the magnitudes, with NaN above infinity. */
static int64_t magnitude_bits(double x)
{
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits & INT64_MAX;
}

/* The power of two that leaves a column's terms below 2^n_bits. */
static int find_shift(int64_t largest, int n_bits)
{
    return n_bits - ((int)(largest >> FRACTION_BITS) - EXPONENT_BIAS + 1);
}

static int64_t to_units(double term, int64_t largest, int n_bits)
{
    if (largest < magnitude_bits(INFINITY))
        return (int64_t)ldexp(term, find_shift(largest, n_bits));
    return term == -INFINITY ? negative_infinity : term == INFINITY;
}

static double from_units(int64_t units, int64_t largest, int n_bits)
{
    if (largest < magnitude_bits(INFINITY))
        return ldexp((double)units, -find_shift(largest, n_bits));
    if (largest > magnitude_bits(INFINITY))
        return NAN;
    if (units < negative_infinity)
        return INFINITY;
    return units % negative_infinity == 0 ? -INFINITY : NAN;
}

void leap_comm_sum_columns(leap_comm *comm, leap_table_part table, double *sums, int64_t *spare)
{
    const int64_t n = table.n_columns;
    int n_bits = SUM_BITS;
    while ((int64_t)1 << (SUM_BITS - n_bits) < table.max_rows)
        n_bits--;
    int64_t *largest = spare, *units = spare + n;
    memset(spare, 0, 2 * (size_t)n * sizeof *spare);
    for (int64_t row = 0; row < table.n_rows; row++) {
        for (int64_t i = 0; i < n; i++)
            largest[i] = leap_max(largest[i], magnitude_bits(table.values[row * n + i]));
    }
    leap_comm_max_int64(comm, largest, (size_t)n);
    for (int64_t row = 0; row < table.n_rows; row++) {
        for (int64_t i = 0; i < n; i++)
            units[i] += to_units(table.values[row * n + i], largest[i], n_bits);
    }
    leap_comm_sum_int64(comm, units, (size_t)n);
    for (int64_t i = 0; i < n; i++)
        sums[i] = from_units(units[i], largest[i], n_bits);
}

void leap_comm_greatest(leap_comm *comm, double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] += 0.0; /* which of two zeros is the greater would depend on the order */
    if (leap_comm_size(comm) > 1)
        leap_comm_check(MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_MAX,
                                      leap_comm_native(comm)));
}

void leap_comm_merge(leap_comm *comm, double *values, int64_t count)
{
    leap_comm_sum_int64(comm, (int64_t *)values, (size_t)count);
}

/* By doubling, since MPI_Exscan passes along the ranks one by one in some libraries. */
void leap_comm_sum_lower_ranks(leap_comm *comm, int64_t *values, int64_t count)
{
    enum { PIECE = 512 };
    const int64_t rank = leap_comm_rank(comm), size = leap_comm_size(comm);
    for (int64_t first = 0; first < count; first += PIECE) {
        const size_t n = (size_t)leap_min(count - first, PIECE), n_bytes = n * sizeof *values;
        int64_t sums[PIECE], earlier[PIECE];
        memcpy(sums, values + first, n_bytes);
        for (int64_t distance = 1; distance < size; distance *= 2) {
            leap_comm_exchange(comm, (int)((rank + distance) % size), sums,
                               rank + distance < size ? n_bytes : 0, (int)(rank - distance),
                               earlier, rank >= distance ? n_bytes : 0);
            for (size_t i = 0; rank >= distance && i < n; i++)
                sums[i] += earlier[i];
        }
        for (size_t i = 0; i < n; i++)
            values[first + (int64_t)i] = sums[i] - values[first + (int64_t)i];
    }
}

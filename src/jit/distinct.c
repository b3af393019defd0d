#include "jit/distinct.h"

#include <math.h>
#include <stdlib.h>

#include "base/digest.h"
#include "compiler/ir/ir.h"
#include "io/data/data.h"

/* The sample is a run of rows from each stratum of the data, since files are read in chunks. */
enum { N_STRATA = 16, RUN_ROWS = 256, MAX_RUN_VALUES = 1 << 20 };

typedef struct {
    int64_t n_rows, n_runs, run_rows;
    uint64_t hashes[N_STRATA * RUN_ROWS];
} sample;

/* Evenly spaced runs could keep in step with data that repeat. */
static int64_t find_start(const sample *s, int64_t run)
{
    const int64_t stratum = s->n_rows / s->n_runs;
    return run * stratum +
           (int64_t)(leap_digest_of(run, 0) % (uint64_t)(stratum - s->run_rows + 1));
}

static bool add_variable(sample *s, const leap_data *data, const char *name, int64_t *n_seen)
{
    int64_t dims[LEAP_IR_MAX_RANK], n_outer = 1, n_inner = 1;
    const leap_data_request request = {name, false, leap_data_rank(data, name), dims};
    int axis = -1;
    for (int d = 0; d < request.rank && request.rank <= LEAP_IR_MAX_RANK; d++) {
        dims[d] = leap_data_size(data, name, d);
        if (axis < 0 && dims[d] >= s->n_rows)
            axis = d;
        else
            *(axis < 0 ? &n_outer : &n_inner) *= dims[d];
    }
    if (axis < 0 || n_outer * n_inner > MAX_RUN_VALUES / s->run_rows)
        return false;
    int64_t *bits = malloc((size_t)(n_outer * s->run_rows * n_inner + 1) * sizeof *bits);
    bool is_read = bits != NULL;
    for (int64_t run = 0; run < s->n_runs && is_read; run++) {
        leap_error err;
        is_read = leap_data_read(data, &request, axis, find_start(s, run), s->run_rows, bits,
                                 &err) == LEAP_OK;
        const int64_t *next = bits;
        for (int64_t outer = 0; outer < n_outer && is_read; outer++)
            for (int64_t row = run * s->run_rows; row < (run + 1) * s->run_rows; row++)
                for (int64_t inner = 0; inner < n_inner; inner++)
                    s->hashes[row] += leap_digest_of(*n_seen + outer * n_inner + inner, *next++);
    }
    free(bits);
    *n_seen += n_outer * n_inner;
    return is_read;
}

static int compare_hashes(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* The likely count is Chao's, from the rows seen once and twice. At most, each row seen once stands
 * for rows that all differ. Equal neighbours count once, or sorted data would look thoroughly seen.
 */
static leap_estimate estimate(sample *s)
{
    const int64_t n_sampled = s->n_runs * s->run_rows;
    int64_t n = 0;
    for (int64_t i = 0; i < n_sampled; i++)
        if (n == 0 || s->hashes[i] != s->hashes[n - 1])
            s->hashes[n++] = s->hashes[i];
    qsort(s->hashes, (size_t)n, sizeof *s->hashes, compare_hashes);
    double n_distinct = 0, n_once = 0, n_twice = 0;
    for (int64_t first = 0, end = 0; first < n; first = end) {
        while (end < n && s->hashes[end] == s->hashes[first])
            end++;
        n_distinct += 1;
        n_once += end - first == 1;
        n_twice += end - first == 2;
    }
    const double most = n_distinct + n_once * ((double)s->n_rows / (double)n_sampled - 1);
    const double unseen = n_once * (n_once - 1) / (2 * (n_twice + 1));
    return (leap_estimate){n_once == (double)n_sampled ? most : fmin(n_distinct + unseen, most),
                           most};
}

leap_estimate leap_count_distinct(const void *data, int n_names, const char *const *names,
                                  int64_t n_rows)
{
    const bool is_whole = n_rows <= (int64_t)N_STRATA * RUN_ROWS;
    sample s = {n_rows, is_whole ? 1 : N_STRATA, is_whole ? n_rows : RUN_ROWS, {0}};
    int64_t n_seen = 0;
    for (int i = 0; i < n_names; i++)
        if (!add_variable(&s, data, names[i], &n_seen))
            return (leap_estimate){(double)n_rows, (double)n_rows};
    return estimate(&s);
}

#include "analysis/diagnostics/scalars.h"

#include <omp.h>
#include <stdlib.h>

#include "analysis/diagnostics/running.h"
#include "base/minmax.h"

/* Ranks that divide the chains work on a whole block at once, which takes this many times its
 * memory, and more for each scalar. */
enum { WORKING_COPIES = 8, MOST_DIVIDED = 256 };

/* A thread's. */
typedef struct {
    double *draws; /* [the estimator's capacity][n_own] */
    leap_estimator *estimator;
} workspace;

struct leap_scalars {
    leap_trace_reader *reader;
    leap_division division;
    int64_t n_own; /* a scalar's draws on this rank */
    int64_t capacity, width;
    double *block; /* [n_own][width], or with the chains' statistics for rows */
    bool is_summarised;
    int64_t n_superchains;
    leap_statistics *results; /* [capacity] */
    leap_running_pool *pools; /* [2 capacity] */
    int n_threads;
    workspace workspaces[];
};

leap_scalars *leap_scalars_create(leap_trace_reader *reader, const leap_division *division,
                                  int64_t n_bytes, int n_threads)
{
    const int64_t n_draws = leap_trace_reader_contents(reader)->n_draws;
    const bool is_divided = division->comm != NULL;
    const int64_t most_chains =
        leap_share_of(division->n_chains, is_divided ? leap_comm_size(division->comm) : 1, 0).count;
    int64_t n_rows = 0;
    if (__builtin_mul_overflow(most_chains, leap_max(n_draws, LEAP_N_STATISTICS), &n_rows))
        return NULL;
    const int64_t n_fitting = n_bytes / (int64_t)sizeof(double) / n_rows;
    const int64_t capacity = is_divided ? leap_min(n_fitting / WORKING_COPIES + 1, MOST_DIVIDED)
                                        : leap_min(n_fitting + 1, LEAP_SCALARS_MOST);
    leap_scalars *s = calloc(1, sizeof *s + (size_t)n_threads * sizeof(workspace));
    if (!s)
        return NULL;
    *s = (leap_scalars){reader, *division, division->own.count * n_draws, capacity,
                        .n_threads = is_divided ? 1 : (int)leap_min(n_threads, capacity)};
    s->block = calloc((size_t)n_rows, (size_t)capacity * sizeof *s->block);
    s->results = calloc((size_t)capacity, sizeof *s->results);
    s->pools = calloc(2 * (size_t)capacity, sizeof *s->pools);
    bool is_made = s->block && s->results && s->pools;
    const int64_t n_at_once = is_divided ? capacity : 1;
    for (workspace *w = s->workspaces; is_made && w < s->workspaces + s->n_threads; w++) {
        w->draws = calloc((size_t)s->n_own, (size_t)n_at_once * sizeof *w->draws);
        w->estimator = leap_estimator_create(division, n_draws, n_at_once);
        is_made = w->draws && w->estimator;
    }
    if (is_made)
        return s;
    leap_scalars_destroy(s);
    return NULL;
}

void leap_scalars_destroy(leap_scalars *scalars)
{
    if (!scalars)
        return;
    for (int i = 0; i < scalars->n_threads; i++) {
        free(scalars->workspaces[i].draws);
        leap_estimator_destroy(scalars->workspaces[i].estimator);
    }
    free(scalars->block);
    free(scalars->results);
    free(scalars->pools);
    free(scalars);
}

int64_t leap_scalars_capacity(const leap_scalars *scalars)
{
    return scalars->capacity;
}

leap_status leap_scalars_read(leap_scalars *scalars, const leap_trace_entry *entry, int64_t first,
                              int64_t max_count, int64_t *count, leap_error *err)
{
    const leap_status st =
        (entry->is_summarised ? leap_trace_reader_read_summary : leap_trace_reader_read)(
            scalars->reader, entry, first, leap_min(max_count, scalars->capacity), scalars->block,
            count, err);
    scalars->width = *count;
    scalars->is_summarised = entry->is_summarised;
    return leap_division_agree(&scalars->division, st, err);
}

static void copy_draws(const leap_scalars *scalars, int64_t element, double *draws)
{
    for (int64_t draw = 0; draw < scalars->n_own; draw++)
        draws[draw] = scalars->block[draw * scalars->width + element];
}

void leap_scalars_visit(leap_scalars *scalars, const int64_t *elements, int64_t count,
                        leap_scalar_work *work, void *context)
{
#pragma omp parallel for num_threads(scalars->n_threads) schedule(dynamic, 8) if (count > 8)
    for (int64_t i = 0; i < count; i++) {
        const workspace *w = &scalars->workspaces[omp_get_thread_num()];
        copy_draws(scalars, elements ? elements[i] : i, w->draws);
        work(context, i, w->estimator, w->draws);
    }
}

static void estimate_one(void *context, int64_t i, leap_estimator *estimator, const double *draws)
{
    const leap_scalars *s = context;
    leap_estimator_run(estimator, draws, 1, s->n_superchains, &s->results[i]);
}

static void pool_summaries(leap_scalars *s, const int64_t *elements, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        s->pools[i] =
            leap_running_sum(s->block + elements[i], s->width, &s->division, s->n_superchains);
    leap_division_combine(&s->division,
                          (leap_items){s->pools, s->pools + count, (size_t)count, sizeof *s->pools},
                          leap_running_combine);
    for (int64_t i = 0; i < count; i++)
        s->results[i] = leap_running_conclude(&s->pools[i]);
}

int64_t leap_scalars_count_summarised(const leap_scalars *scalars)
{
    return scalars->pools[0].n_least;
}

const leap_statistics *leap_scalars_estimate(leap_scalars *scalars, const int64_t *elements,
                                             int64_t count, int64_t n_superchains)
{
    scalars->n_superchains = n_superchains;
    if (scalars->is_summarised) {
        pool_summaries(scalars, elements, count);
    } else if (scalars->division.comm) {
        const workspace *w = scalars->workspaces;
        for (int64_t i = 0; i < count; i++)
            copy_draws(scalars, elements[i], w->draws + i * scalars->n_own);
        leap_estimator_run(w->estimator, w->draws, count, n_superchains, scalars->results);
    } else {
        leap_scalars_visit(scalars, elements, count, estimate_one, scalars);
    }
    return scalars->results;
}

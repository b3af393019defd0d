#include "analysis/diagnostics/scalars.h"

#include <omp.h>
#include <stdlib.h>

#include "analysis/diagnostics/running.h"
#include "base/minmax.h"

typedef struct {
    double *draws; /* [n_all] */
    leap_estimator *estimator;
} desk;

struct leap_scalars {
    leap_trace_reader *reader;
    int64_t n_all; /* a scalar's draws */
    int64_t capacity, width;
    double *block; /* [n_all][width], or with the chains' statistics for rows */
    int n_threads;
    desk desks[];
};

leap_scalars *leap_scalars_create(leap_trace_reader *reader, int64_t n_bytes, int n_threads)
{
    const leap_trace_contents *contents = leap_trace_reader_contents(reader);
    int64_t n_all = 0;
    if (__builtin_mul_overflow(contents->n_chains, contents->n_draws, &n_all))
        return NULL;
    const int64_t n_rows = leap_max(n_all, contents->n_chains * LEAP_N_STATISTICS);
    const int64_t capacity =
        leap_min(n_bytes / (int64_t)sizeof(double) / n_rows + 1, LEAP_SCALARS_MOST);
    leap_scalars *s = calloc(1, sizeof *s + (size_t)n_threads * sizeof(desk));
    if (!s)
        return NULL;
    *s = (leap_scalars){reader, n_all, capacity, .n_threads = (int)leap_min(n_threads, capacity)};
    s->block = calloc((size_t)n_rows, (size_t)capacity * sizeof *s->block);
    bool is_made = s->block != NULL;
    for (desk *d = s->desks; is_made && d < s->desks + s->n_threads; d++) {
        d->draws = calloc((size_t)n_all, sizeof *d->draws);
        d->estimator = leap_estimator_create(contents->n_chains, contents->n_draws);
        is_made = d->draws && d->estimator;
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
        free(scalars->desks[i].draws);
        leap_estimator_destroy(scalars->desks[i].estimator);
    }
    free(scalars->block);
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
    return st;
}

leap_statistics leap_scalars_pool(const leap_scalars *scalars, int64_t element,
                                  int64_t n_superchains)
{
    return leap_running_pool(scalars->block + element, scalars->width,
                             leap_trace_reader_contents(scalars->reader)->n_chains, n_superchains);
}

void leap_scalars_visit(leap_scalars *scalars, const int64_t *elements, int64_t count,
                        leap_scalar_work *work, void *context)
{
#pragma omp parallel for num_threads(scalars->n_threads) schedule(dynamic, 8) if (count > 8)
    for (int64_t i = 0; i < count; i++) {
        const desk *d = &scalars->desks[omp_get_thread_num()];
        const double *column = scalars->block + (elements ? elements[i] : i);
        for (int64_t draw = 0; draw < scalars->n_all; draw++)
            d->draws[draw] = column[draw * scalars->width];
        work(context, i, d->estimator, d->draws);
    }
}

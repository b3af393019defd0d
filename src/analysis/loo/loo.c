#include "analysis/loo/loo.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/scalars.h"
#include "base/minmax.h"
#include "io/text/csv_print.h"

/* The working memory for a block of a stored log likelihood, or of other variables. */
enum { BLOCK_BYTES = 32 << 20 };
/* The observations that the ranks put together at once. They take turns at keeping these. */
enum { ROUND_POINTS = 1 << 15 };

static void release_rows(leap_loo_fit *fit)
{
    free(fit->rows);
    fit->rows = NULL;
    fit->n_rows = fit->max_rows = 0;
}

void leap_loo_clear(leap_loo_fit *fit)
{
    release_rows(fit);
    free(fit->elpds);
    fit->elpds = NULL;
}

int64_t leap_loo_point_bytes(const leap_loo_fit *fit)
{
    return leap_psis_point_bytes(&fit->options) + LEAP_LOO_BATCH_DRAWS * (int64_t)sizeof(double);
}

void leap_loo_report(const leap_loo_fit *fit, int64_t n_done, int64_t n_all)
{
    if (fit->report)
        fit->report(fit->report_context, n_done, n_all);
}

bool leap_loo_add_row(leap_loo_fit *fit, int64_t position, leap_psis_point point)
{
    if (fit->n_rows == fit->max_rows) {
        const int64_t max_rows = fit->max_rows + fit->max_rows / 2 + 1024;
        leap_loo_row *rows = reallocarray(fit->rows, (size_t)max_rows, sizeof *rows);
        if (!rows)
            return false;
        fit->rows = rows;
        fit->max_rows = max_rows;
    }
    fit->rows[fit->n_rows++] = (leap_loo_row){position, point};
    return true;
}

static leap_share own_elements(const leap_comm *comm, const leap_trace_entry *entry)
{
    return leap_share_of(leap_shape_count(&entry->shape), leap_comm_size(comm),
                         leap_comm_rank(comm));
}

static void measure_ess(void *context, int64_t i, leap_estimator *estimator, const double *draws)
{
    ((double *)context)[i] = leap_estimator_ess_mean(estimator, draws);
}

/* Adds to sums[0] the sizes that are defined, and to sums[1] their number. */
static leap_status add_ess(leap_scalars *scalars, const leap_trace_entry *entry, leap_share left,
                           double *sums, leap_error *err)
{
    for (int64_t count = 0; left.count > 0; left.first += count, left.count -= count) {
        const leap_status st =
            leap_scalars_read(scalars, entry, left.first, left.count, &count, err);
        if (st != LEAP_OK)
            return st;
        double sizes[LEAP_SCALARS_MOST];
        leap_scalars_visit(scalars, NULL, count, measure_ess, sizes);
        for (int64_t i = 0; i < count; i++) {
            sums[0] += isnan(sizes[i]) ? 0 : sizes[i];
            sums[1] += !isnan(sizes[i]);
        }
    }
    return LEAP_OK;
}

leap_status leap_loo_measure_efficiency(leap_comm *comm, leap_trace_reader *reader,
                                        leap_loo_fit *fit, leap_error *err)
{
    const leap_trace_contents *contents = leap_trace_reader_contents(reader);
    if (fit->options.r_eff > 0)
        return LEAP_OK;
    fit->options.r_eff = 1;
    if (contents->n_chains == 1)
        return LEAP_OK;
    const leap_division undivided = leap_division_of(reader, NULL);
    leap_scalars *scalars =
        leap_scalars_create(reader, &undivided, BLOCK_BYTES, fit->options.n_threads);
    leap_status st = scalars ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    double sums[2] = {0};
    for (int i = 0; st == LEAP_OK && i < contents->n_entries; i++) {
        const leap_trace_entry *entry = &contents->entries[i];
        if (entry->group == LEAP_TRACE_POSTERIOR && !entry->is_summarised)
            st = add_ess(scalars, entry, own_elements(comm, entry), sums, err);
    }
    leap_scalars_destroy(scalars);
    leap_comm_sum(comm, sums, LEAP_COUNT(sums));
    if (sums[1] > 0)
        fit->options.r_eff = sums[0] / sums[1] / (double)fit->options.n_draws;
    return leap_comm_agree(comm, st, err);
}

typedef struct {
    leap_trace_reader *reader;
    const leap_trace_entry *entry;
    leap_psis *psis;
    double *batch;
} stored_source;

/* Takes from 1 to block->count elements, and says how many there. */
static leap_status read_block(const stored_source *source, leap_share *block, leap_loo_fit *fit,
                              leap_error *err)
{
    const int64_t n_draws = fit->options.n_draws, max_count = block->count;
    for (int64_t first = 0; first < n_draws; first += LEAP_LOO_BATCH_DRAWS) {
        const leap_share draws = {first, leap_min(LEAP_LOO_BATCH_DRAWS, n_draws - first)};
        const leap_status st =
            leap_trace_reader_read_draws(source->reader, source->entry, draws, block->first,
                                         max_count, source->batch, &block->count, err);
        if (st != LEAP_OK)
            return st;
        if (first == 0)
            leap_psis_begin(source->psis, block->count);
        leap_psis_add(source->psis, source->batch, draws.count);
    }
    const leap_psis_point *points = leap_psis_finish(source->psis);
    for (int64_t i = 0; i < block->count; i++) {
        if (!leap_loo_add_row(fit, block->first + i, points[i]))
            return LEAP_OUT_OF_MEMORY(err);
    }
    return LEAP_OK;
}

leap_status leap_loo_read(leap_comm *comm, leap_trace_reader *reader, const leap_trace_entry *entry,
                          leap_loo_fit *fit, leap_error *err)
{
    fit->shape = entry->shape;
    const leap_share own = own_elements(comm, entry);
    const int64_t capacity =
        leap_min(leap_min(BLOCK_BYTES / leap_loo_point_bytes(fit), own.count) + 1, fit->max_block);
    stored_source source = {reader, entry, leap_psis_create(&fit->options, capacity),
                            calloc((size_t)capacity, LEAP_LOO_BATCH_DRAWS * sizeof(double))};
    leap_status st = source.psis && source.batch ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int64_t next = own.first, end = own.first + own.count; st == LEAP_OK && next < end;) {
        leap_share block = {next, leap_min(capacity, end - next)};
        st = read_block(&source, &block, fit, err);
        next += block.count;
        leap_loo_report(fit, next - own.first, own.count);
    }
    leap_psis_destroy(source.psis);
    free(source.batch);
    return leap_comm_agree(comm, st, err);
}

static int compare_rows(const void *a, const void *b)
{
    const leap_loo_row *left = a, *right = b;
    return (left->position > right->position) - (left->position < right->position);
}

static void print_row(const leap_loo_fit *fit, const leap_loo_row *row, FILE *stream)
{
    char name[512 + sizeof(leap_shape_text)];
    snprintf(name, sizeof name, "%s%s", fit->variable,
             leap_shape_element(&fit->shape, row->position).text);
    leap_csv_print_string(stream, fit->name);
    fputc(',', stream);
    leap_csv_print_string(stream, name);
    const double values[] = {row->point.elpd, row->point.p_loo, row->point.k};
    for (size_t i = 0; i < LEAP_COUNT(values); i++) {
        fputc(',', stream);
        leap_csv_print_number(stream, values[i]);
    }
    fputc('\n', stream);
}

/* Rows come in order. *squares is about their running mean, by Welford's update. */
static void count_row(leap_loo_fit *fit, const leap_loo_row *row, double *squares)
{
    const leap_psis_point point = row->point;
    const double n_before = (double)row->position;
    if (n_before > 0)
        *squares += pow(point.elpd - fit->elpd / n_before, 2) * n_before / (n_before + 1);
    fit->elpd += point.elpd;
    fit->p_loo += point.p_loo;
    fit->n_high_k += point.k > fit->k_limit;
    fit->n_very_high_k += point.k > 1;
    for (int i = LEAP_LOO_N_WORST - 1; i >= 0 && point.k > fit->worst[i].point.k; i--) {
        if (i + 1 < LEAP_LOO_N_WORST)
            fit->worst[i + 1] = fit->worst[i];
        fit->worst[i] = *row;
    }
}

/* Collective. points has room for a round. */
static leap_status count_rounds(leap_comm *comm, leap_loo_fit *fit, leap_psis_point *points,
                                FILE *pointwise, leap_error *err)
{
    const int64_t n_points = leap_shape_count(&fit->shape);
    double squares = 0;
    for (int64_t first = 0, next = 0; first < n_points; first += ROUND_POINTS) {
        const int64_t count = leap_min(ROUND_POINTS, n_points - first);
        memset(points, 0, (size_t)count * sizeof *points);
        for (; next < fit->n_rows && fit->rows[next].position < first + count; next++)
            points[fit->rows[next].position - first] = fit->rows[next].point;
        leap_comm_sum(comm, (double *)points, (size_t)count * (sizeof *points / sizeof(double)));
        const bool is_own = first / ROUND_POINTS % leap_comm_size(comm) == leap_comm_rank(comm);
        for (int64_t i = 0; i < count; i++) {
            const leap_loo_row row = {first + i, points[i]};
            if (isnan(row.point.elpd))
                return LEAP_FAIL(
                    err, LEAP_BAD_INPUT,
                    "%s: %s%s is NaN or infinite in some draws, so it cannot be left out",
                    fit->name, fit->variable, leap_shape_element(&fit->shape, row.position).text);
            count_row(fit, &row, &squares);
            if (is_own)
                fit->elpds[fit->n_elpds++] = row.point.elpd;
            if (pointwise)
                print_row(fit, &row, pointwise);
        }
    }
    fit->se = sqrt(squares);
    return LEAP_OK;
}

leap_status leap_loo_total(leap_comm *comm, leap_loo_fit *fit, FILE *pointwise, leap_error *err)
{
    if (fit->n_rows > 0)
        qsort(fit->rows, (size_t)fit->n_rows, sizeof *fit->rows, compare_rows);
    fit->k_limit = fmin(1 - 1 / log10((double)fit->options.n_draws), 0.7);
    for (int i = 0; i < LEAP_LOO_N_WORST; i++)
        fit->worst[i].point.k = -INFINITY;
    const int64_t n_own = leap_shape_count(&fit->shape) / leap_comm_size(comm) + ROUND_POINTS;
    fit->elpds = calloc((size_t)n_own, sizeof *fit->elpds);
    leap_psis_point *points = calloc(ROUND_POINTS, sizeof *points);
    const bool has_memory = fit->elpds && points;
    leap_status st = leap_comm_agree(comm, has_memory ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK && has_memory)
        st = count_rounds(comm, fit, points, pointwise, err);
    free(points);
    release_rows(fit);
    return st;
}

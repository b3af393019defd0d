/* Reads what a report says from the trace, and chooses the scalars that it shows. */
#include <math.h>
#include <stdlib.h>

#include "analysis/diagnostics/summary_print.h"
#include "analysis/report/report_impl.h"
#include "base/minmax.h"

/* Every parameter is checked, and this many other scalars. */
enum { CHECKED_OTHERS = 20000 };

double leap_report_r_hat(const leap_report *report, const leap_summary_row *row)
{
    return report->is_nested ? row->statistics.r_hat_nested : row->statistics.r_hat;
}

double leap_report_doubt(const leap_report *report, const leap_summary_row *row)
{
    const leap_statistics *s = &row->statistics;
    if (s->sd == 0)
        return 0;
    const double by_ess = LEAP_MIN_ESS / fmin(s->ess_bulk, s->ess_tail);
    return fmax(fmax((leap_report_r_hat(report, row) - 1) / (LEAP_MAX_R_HAT - 1), by_ess), 0);
}

static leap_status read_scalar(const leap_report *r, const leap_trace_entry *entry,
                               int64_t position, double **draws, leap_error *err)
{
    int64_t count = 0;
    *draws = calloc((size_t)r->n_all, sizeof **draws);
    return *draws ? leap_trace_reader_read(r->reader, entry, position, 1, *draws, &count, err)
                  : LEAP_OUT_OF_MEMORY(err);
}

static leap_status summarise(leap_report *r, const leap_report_options *options, leap_error *err)
{
    /* Another tool's file does not say which variables are parameters. */
    const bool is_ours = leap_trace_reader_integer(r->reader, LEAP_TRACE_VERSION_NAME) > 0;
    double n_rows = CHECKED_OTHERS;
    for (int i = 0; i < r->contents->n_entries; i++) {
        const leap_trace_entry *entry = &r->contents->entries[i];
        if (entry->is_parameter || !is_ours || options->keep.count > 0)
            n_rows += (double)leap_shape_count(&entry->shape);
    }
    leap_summary_options wanted = {
        .max_rows = LEAP_REPORT_CHOSEN, .keep = options->show, .n_threads = options->n_threads};
    leap_status st = LEAP_OK;
    if (options->show.count > 0)
        st = leap_summary_read(r->reader, &wanted, &r->chosen, err);
    wanted.keep = (leap_words){(const char *[]){"lp"}, 1};
    if (st == LEAP_OK && leap_trace_reader_find(r->reader, LEAP_TRACE_SAMPLE_STATS, "lp"))
        st = leap_summary_read(r->reader, &wanted, &r->lp, err);
    wanted.max_rows = (int64_t)fmin(n_rows, 0x1p62);
    wanted.keep = options->keep;
    wanted.drop = options->drop;
    return st == LEAP_OK ? leap_summary_read(r->reader, &wanted, &r->checked, err) : st;
}

/* False if it is shown already. */
static bool show(leap_report *r, const leap_summary_row *row, leap_shown_reason reason)
{
    for (int i = 0; i < r->n_shown; i++) {
        if (r->shown[i].row->variable == row->variable &&
            r->shown[i].row->position == row->position)
            return false;
    }
    r->shown[r->n_shown++] = (leap_shown){.row = row, .reason = reason};
    return true;
}

static void show_worst(leap_report *r)
{
    const leap_summary_row *worst[LEAP_REPORT_WORST + 1];
    int count = 0;
    for (const leap_summary_row *row = r->checked->rows;
         row < r->checked->rows + r->checked->n_rows; row++) {
        int i = count;
        for (; i > 0 && leap_report_doubt(r, row) > leap_report_doubt(r, worst[i - 1]); i--)
            worst[i] = worst[i - 1];
        worst[i] = row;
        count += count < LEAP_REPORT_WORST;
    }
    for (int i = 0; i < count; i++)
        show(r, worst[i], LEAP_SHOWN_WORST);
}

static void show_firsts(leap_report *r, int n_most, int most_per_variable)
{
    leap_summary_cursor rows = leap_summary_firsts(r->checked, n_most, most_per_variable);
    for (const leap_summary_row *row; n_most > 0 && (row = leap_summary_next_row(&rows));)
        n_most -= show(r, row, LEAP_SHOWN_OTHER);
}

static void choose_rows(leap_report *r)
{
    for (int64_t i = 0; r->chosen && i < r->chosen->n_rows; i++)
        show(r, &r->chosen->rows[i], LEAP_SHOWN_CHOSEN);
    r->is_abridged = r->checked->n_rows > LEAP_REPORT_ROWS;
    if (r->is_abridged) {
        show_worst(r);
        show_firsts(r, LEAP_REPORT_ROWS - LEAP_REPORT_WORST, 5);
    } else {
        show_firsts(r, LEAP_REPORT_ROWS, LEAP_REPORT_ROWS);
    }
    if (r->lp && r->lp->n_rows > 0 && r->lp->rows->statistics.sd > 0)
        show(r, r->lp->rows, LEAP_SHOWN_OTHER);
}

/* How much a plot of it would add to those chosen so far: 0 for nothing. */
static double rate_plot(const leap_report *r, const leap_shown *shown)
{
    const leap_summary_row *row = shown->row;
    if (shown->draws || r->contents->entries[row->variable].is_summarised ||
        (shown->reason != LEAP_SHOWN_CHOSEN && row->statistics.sd == 0))
        return 0;
    if (shown->reason == LEAP_SHOWN_CHOSEN)
        return INFINITY;
    int n_like = 0;
    for (int i = 0; i < r->n_shown; i++)
        n_like += r->shown[i].draws && r->shown[i].row->variable == row->variable;
    const double doubt = leap_report_doubt(r, row);
    const double weight = r->contents->entries[row->variable].is_parameter ? 2 : 1;
    return weight * (1 + fmin(doubt, 3) + 1e-3 * atan(doubt)) / (1 + n_like);
}

static leap_status choose_plots(leap_report *r, leap_error *err)
{
    const int64_t n_most =
        leap_min(LEAP_REPORT_PLOTS + (r->chosen ? r->chosen->n_rows : 0), LEAP_REPORT_MAX_PLOTS);
    leap_status st = LEAP_OK;
    for (int64_t count = 0; st == LEAP_OK && count < n_most; count++) {
        leap_shown *best = NULL;
        for (leap_shown *shown = r->shown; shown < r->shown + r->n_shown; shown++)
            best = rate_plot(r, shown) > (best ? rate_plot(r, best) : 0) ? shown : best;
        if (!best)
            break;
        st = read_scalar(r, &r->contents->entries[best->row->variable], best->row->position,
                         &best->draws, err);
    }
    return st;
}

/* Leaves *draws NULL if the trace lacks it. */
static leap_status read_statistic(const leap_report *r, const char *name, double **draws,
                                  leap_error *err)
{
    const leap_trace_entry *entry =
        leap_trace_reader_find(r->reader, LEAP_TRACE_SAMPLE_STATS, name);
    return entry ? read_scalar(r, entry, 0, draws, err) : LEAP_OK;
}

leap_status leap_report_gather(leap_report *report, const leap_report_options *options,
                               leap_error *err)
{
    leap_status st =
        leap_diagnosis_read(report->reader, NULL, options->find_traits, &report->diagnosis, err);
    if (report->contents->n_draws == 0)
        return st;
    if (st == LEAP_OK)
        st = summarise(report, options, err);
    if (st != LEAP_OK)
        return st;
    report->diagnosis.checked = report->checked;
    report->n_all = report->contents->n_chains * report->contents->n_draws;
    report->is_nested = leap_summary_judge(report->checked).is_nested;
    choose_rows(report);
    st = choose_plots(report, err);
    if (st == LEAP_OK && leap_diagnosis_has_energy(&report->diagnosis))
        st = read_statistic(report, "energy", &report->energy, err);
    return st == LEAP_OK ? read_statistic(report, "diverging", &report->diverging, err) : st;
}

void leap_report_clear(leap_report *report)
{
    for (int i = 0; i < report->n_shown; i++)
        free(report->shown[i].draws);
    leap_summary_destroy(report->checked);
    leap_summary_destroy(report->chosen);
    leap_summary_destroy(report->lp);
    leap_diagnosis_clear(&report->diagnosis);
    free(report->energy);
    free(report->diverging);
}

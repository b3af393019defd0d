/* Reads what a report says from the trace, and chooses the scalars that it shows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/report_impl.h"
#include "analysis/summary_print.h"
#include "io/tuned.h"

/* Every parameter is checked, and this many other scalars. */
enum { CHECKED_OTHERS = 20000 };

bool leap_report_is_from(const leap_report *report, const char *algorithm)
{
    return report->algorithm && strcmp(report->algorithm, algorithm) == 0;
}

double leap_report_r_hat(const leap_report *report, const leap_summary_row *row)
{
    return report->is_nested ? row->statistics.r_hat_nested : row->statistics.r_hat;
}

double leap_report_doubt(const leap_report *report, const leap_summary_row *row)
{
    const leap_statistics *s = &row->statistics;
    if (s->sd == 0)
        return 0;
    const double by_ess = LEAP_LEAST_ESS / fmin(s->ess_bulk, s->ess_tail);
    return fmax(fmax((leap_report_r_hat(report, row) - 1) / (LEAP_MOST_R_HAT - 1), by_ess), 0);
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
    if (shown->draws || (shown->reason != LEAP_SHOWN_CHOSEN && row->statistics.sd == 0))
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
        leap_least(LEAP_REPORT_PLOTS + (r->chosen ? r->chosen->n_rows : 0), LEAP_REPORT_MOST_PLOTS);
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

enum { LP, LOG_Q, ACCEPTANCE, STEP_SIZE, DEPTH, N_STEPS, DIVERGING, ENERGY, N_STATISTICS };

/* Of one chain. NaN if the trace lacks the statistic. */
static double mean_of(const double *draws, int64_t first, int64_t count)
{
    double sum = draws ? 0 : NAN;
    for (int64_t i = first; draws && i < first + count; i++)
        sum += draws[i];
    return sum / (double)count;
}

/* The mean square of the energy's changes, over its variance. */
static double find_bfmi(const double *energy, int64_t count)
{
    const double mean = mean_of(energy, 0, count);
    double changes = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        changes += i > 0 ? pow(energy[i] - energy[i - 1], 2) : 0;
        squares += pow(energy[i] - mean, 2);
    }
    return changes / squares;
}

static leap_chain_facts describe_chain(const leap_report *r, double *const *statistics,
                                       int64_t chain, int64_t max_depth)
{
    const int64_t count = r->contents->n_draws, first = chain * count;
    leap_chain_facts facts = {
        .step_size = mean_of(statistics[STEP_SIZE], first, count),
        .acceptance = mean_of(statistics[ACCEPTANCE], first, count),
        .n_steps = mean_of(statistics[N_STEPS], first, count),
        .bfmi = statistics[ENERGY] ? find_bfmi(statistics[ENERGY] + first, count) : NAN,
    };
    /* A flat density has one value too, but accepts its proposals. */
    facts.is_stuck = statistics[LP] && count >= 20 && facts.acceptance < 0.1 && facts.n_steps > 0;
    for (int64_t i = first; i < first + count; i++) {
        facts.n_divergent += statistics[DIVERGING] && statistics[DIVERGING][i] > 0;
        facts.n_at_max_depth +=
            statistics[DEPTH] && max_depth > 0 && statistics[DEPTH][i] >= (double)max_depth;
        facts.is_stuck = facts.is_stuck && statistics[LP][i] == statistics[LP][first];
    }
    return facts;
}

/* Overwrites log_q. */
static double find_log_ratio_sd(const double *lp, double *log_q, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        log_q[i] -= lp[i];
    const double mean = mean_of(log_q, 0, count);
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += pow(log_q[i] - mean, 2);
    return isinf(mean) ? INFINITY : sqrt(squares / ((double)count - 1));
}

static leap_status describe_chains(leap_report *r, leap_error *err)
{
    static const char *const names[N_STATISTICS] = {"lp",        "log_q",      "acceptance_rate",
                                                    "step_size", "tree_depth", "n_steps",
                                                    "diverging", "energy"};
    double *statistics[N_STATISTICS] = {0};
    /* A random walk has no momentum, and particles do not follow one another. */
    const bool has_energy = !leap_report_is_from(r, "metropolis") && !leap_report_is_from(r, "smc");
    r->chains = calloc((size_t)r->contents->n_chains, sizeof *r->chains);
    leap_status st = r->chains ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int i = 0; st == LEAP_OK && i < N_STATISTICS; i++) {
        const leap_trace_entry *entry =
            leap_trace_reader_find(r->reader, LEAP_TRACE_SAMPLE_STATS, names[i]);
        if (entry && (i != ENERGY || has_energy))
            st = read_scalar(r, entry, 0, &statistics[i], err);
    }
    const int64_t max_depth = leap_trace_reader_integer(r->reader, "max_depth");
    for (int64_t chain = 0; st == LEAP_OK && chain < r->contents->n_chains; chain++) {
        r->chains[chain] = describe_chain(r, statistics, chain, max_depth);
        r->total.n_divergent += r->chains[chain].n_divergent;
        r->total.n_at_max_depth += r->chains[chain].n_at_max_depth;
    }
    if (st == LEAP_OK && statistics[LP] && statistics[LOG_Q])
        r->log_ratio_sd = find_log_ratio_sd(statistics[LP], statistics[LOG_Q], r->n_all);
    r->diverging = statistics[DIVERGING];
    r->energy = statistics[ENERGY];
    for (int i = 0; i < DIVERGING; i++)
        free(statistics[i]);
    return st;
}

leap_status leap_report_gather(leap_report *report, const leap_report_options *options,
                               leap_error *err)
{
    report->algorithm = leap_trace_reader_text(report->reader, "algorithm");
    report->log_ratio_sd = NAN;
    if (report->contents->n_draws == 0)
        return LEAP_OK;
    leap_tuned tuned = {0};
    leap_status st = leap_tuned_read_any(leap_trace_reader_path(report->reader), &tuned, err);
    if (st == LEAP_OK && tuned.n_chains > 0 && !leap_report_is_from(report, "smc"))
        report->n_warmup = (int64_t)*leap_tuned_at(&tuned, LEAP_TUNED_ITERATIONS, 0);
    for (int64_t chain = 0; st == LEAP_OK && chain < tuned.n_chains; chain++)
        report->n_moved += *leap_tuned_at(&tuned, LEAP_TUNED_RESTARTS, chain) > 0;
    free(tuned.values);
    if (st == LEAP_OK)
        st = summarise(report, options, err);
    if (st != LEAP_OK)
        return st;
    report->n_all = report->contents->n_chains * report->contents->n_draws;
    report->is_nested = leap_summary_judge(report->checked).is_nested;
    choose_rows(report);
    st = choose_plots(report, err);
    return st == LEAP_OK ? describe_chains(report, err) : st;
}

void leap_report_clear(leap_report *report)
{
    for (int i = 0; i < report->n_shown; i++)
        free(report->shown[i].draws);
    leap_summary_destroy(report->checked);
    leap_summary_destroy(report->chosen);
    leap_summary_destroy(report->lp);
    free(report->algorithm);
    free(report->energy);
    free(report->diverging);
    free(report->chains);
}

/* The report's trace, rank, density and energy plots. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/order.h"
#include "analysis/report/report_impl.h"
#include "base/minmax.h"

enum { HEIGHT = 130, MAX_CHAINS = 6, TRACE_BINS = 180, RANK_BINS = 20, DENSITY_BINS = 100 };
/* A chain with fewer draws gets no density of its own. */
enum { MIN_DENSITY_DRAWS = 50 };

/* One scalar. Its draws that are not finite are left out of every plot. */
typedef struct {
    const leap_report *report;
    const double *draws; /* [n_chains][n_draws] */
    bool is_int;
    double *sorted;
    int64_t n_sorted;
    int64_t chains[MAX_CHAINS]; /* those that are drawn */
    int n_chains;
} subject;

static void sort_draws(subject *s)
{
    s->n_sorted = 0;
    for (int64_t i = 0; i < s->report->n_all; i++) {
        if (isfinite(s->draws[i]))
            s->sorted[s->n_sorted++] = s->draws[i];
    }
    leap_sort(s->sorted, s->n_sorted);
}

static double quantile(const subject *s, double p)
{
    return s->sorted[llround(p * (double)(s->n_sorted - 1))];
}

static const double *draws_of(const subject *s, int64_t chain)
{
    return s->draws + chain * s->report->contents->n_draws;
}

/* Of many chains, the first few and the two whose means are furthest apart. */
static void choose_chains(subject *s)
{
    const leap_trace_contents *contents = s->report->contents;
    s->n_chains = (int)leap_min(contents->n_chains, MAX_CHAINS);
    for (int i = 0; i < s->n_chains; i++)
        s->chains[i] = i;
    double lowest = INFINITY, highest = -INFINITY;
    int64_t *last = &s->chains[MAX_CHAINS - 2];
    for (int64_t chain = MAX_CHAINS - 2;
         contents->n_chains > MAX_CHAINS && chain < contents->n_chains; chain++) {
        double sum = 0;
        for (int64_t i = 0; i < contents->n_draws; i++)
            sum += draws_of(s, chain)[i];
        last[0] = sum < lowest ? chain : last[0];
        last[1] = sum >= highest ? chain : last[1];
        lowest = fmin(lowest, sum);
        highest = fmax(highest, sum);
    }
}

/* Each bin of draws gives its least and its greatest, so that no excursion is lost. */
static void draw_line(const leap_plot *plot, const double *draws, int64_t count)
{
    const int64_t n_bins = leap_min(count, TRACE_BINS);
    const char *command = "M";
    for (int64_t bin = 0; bin < n_bins; bin++) {
        const leap_share part = leap_share_of(count, n_bins, bin);
        int64_t low = -1, high = -1;
        for (int64_t i = part.first; i < part.first + part.count; i++) {
            low = isfinite(draws[i]) && (low < 0 || draws[i] < draws[low]) ? i : low;
            high = isfinite(draws[i]) && (high < 0 || draws[i] > draws[high]) ? i : high;
        }
        const int64_t ends[] = {leap_min(low, high), low + high - leap_min(low, high)};
        for (int i = 0; low >= 0 && i <= (low != high); i++, command = " ")
            fprintf(plot->stream, "%s%.0f %.0f", command, leap_plot_x(plot, (double)ends[i] + 1),
                    leap_plot_y(plot, draws[ends[i]]));
    }
}

/* A tick under each pixel where some chain diverged. */
static void draw_rug(const leap_report *r, const leap_plot *plot)
{
    const int64_t n_draws = r->contents->n_draws;
    fputs("<path class=\"divergent\" d=\"", r->stream);
    for (int64_t draw = 0, last_x = -1; draw < n_draws; draw++) {
        const int64_t x = llround(leap_plot_x(plot, (double)draw + 1));
        for (int64_t i = draw; i < r->n_all && x != last_x; i += n_draws) {
            if (r->diverging[i] > 0)
                fprintf(r->stream, "M%d %dv-6", (int)(last_x = x), plot->height - plot->bottom);
        }
    }
    fputs("\"/>", r->stream);
}

static void plot_trace(const subject *s)
{
    const leap_report *r = s->report;
    leap_plot plot = {r->stream,
                      "trace",
                      460,
                      HEIGHT,
                      .x = {0, (double)r->contents->n_draws, true, true},
                      .y = {quantile(s, 0), quantile(s, 1), true, s->is_int}};
    leap_plot_open(&plot);
    for (int i = 0; i < s->n_chains; i++) {
        fprintf(r->stream, "<path class=\"trace c%d\" d=\"", i);
        draw_line(&plot, draws_of(s, s->chains[i]), r->contents->n_draws);
        fputs("\"/>", r->stream);
    }
    if (r->diagnosis.n_divergent_draws > 0)
        draw_rug(r, &plot);
    leap_plot_close(&plot);
}

/* Tied draws spread evenly over the ranks that they share. */
static void count_ranks(const subject *s, const double *draws, double *counts)
{
    const double per_rank = RANK_BINS / (double)s->n_sorted;
    for (int64_t i = 0; i < s->report->contents->n_draws; i++) {
        if (!isfinite(draws[i]))
            continue;
        const double from = per_rank * (double)leap_count_below(s->sorted, s->n_sorted, draws[i]);
        const double to = per_rank * (double)leap_count_below(s->sorted, s->n_sorted,
                                                              nextafter(draws[i], INFINITY));
        for (int bin = (int)from; bin < RANK_BINS && bin < to; bin++)
            counts[bin] += (fmin(to, bin + 1) - fmax(from, bin)) / (to - from);
    }
}

static void plot_ranks(const subject *s)
{
    FILE *stream = s->report->stream;
    const double even = (double)s->n_sorted / (double)s->report->contents->n_chains / RANK_BINS;
    double counts[MAX_CHAINS][RANK_BINS] = {{0}}, most = 1.5 * even;
    for (int i = 0; i < s->n_chains; i++) {
        count_ranks(s, draws_of(s, s->chains[i]), counts[i]);
        for (int bin = 0; bin < RANK_BINS; bin++)
            most = fmax(most, 1.08 * counts[i][bin]);
    }
    leap_plot plot = {
        stream, "ranks", 270, HEIGHT, .x = {0, 1, .has_ticks = true}, .y = {.high = s->n_chains}};
    leap_plot_open(&plot);
    for (int i = 0; i < s->n_chains; i++) {
        const double base = s->n_chains - 1 - i;
        fprintf(stream, "<path class=\"area c%d\" d=\"M%d %.1f", i, plot.left,
                leap_plot_y(&plot, base));
        for (int bin = 0; bin < RANK_BINS; bin++)
            fprintf(stream, "V%.1fH%.1f", leap_plot_y(&plot, base + counts[i][bin] / most),
                    leap_plot_x(&plot, (bin + 1.0) / RANK_BINS));
        fprintf(stream, "V%.1f\"/><path class=\"even\" d=\"M%d %.1fH%.1f\"/>",
                leap_plot_y(&plot, base), plot.left, leap_plot_y(&plot, base + even / most),
                leap_plot_x(&plot, 1));
    }
    leap_plot_close(&plot);
}

typedef struct {
    leap_axis axis;
    int n_bins;
    bool is_discrete; /* each bin is one value */
} binning;

/* The range leaves out tails so long that they would hide the rest. */
static binning choose_bins(const subject *s)
{
    const double low = quantile(s, 0.01), high = quantile(s, 0.99), margin = high / 4 - low / 4;
    binning b = {{quantile(s, 0), quantile(s, 1), true, s->is_int}, .n_bins = DENSITY_BINS};
    if (margin > 0) {
        b.axis.low = fmax(b.axis.low, s->is_int ? floor(low - margin) : low - margin);
        b.axis.high = fmin(b.axis.high, s->is_int ? ceil(high + margin) : high + margin);
    }
    const double range = b.axis.high - b.axis.low;
    if (range == 0 || (s->is_int && range < DENSITY_BINS)) {
        const double half = fmax(0.5, fabs(b.axis.low) * 1e-15);
        return (binning){
            {b.axis.low - half, b.axis.high + half, true, s->is_int}, (int)range + 1, true};
    }
    return b;
}

/* In bins, by Silverman's rule from the quartiles. */
static double choose_bandwidth(const double *shares, int n_bins, int64_t count)
{
    double below = 0, spread = 0;
    for (int bin = 0; bin < n_bins; bin++) {
        spread += below + shares[bin] > 0.25 && below < 0.75;
        below += shares[bin];
    }
    return fmax(0.9 * fmin(spread / 1.34, 0.2 * n_bins) * pow((double)count, -0.2), 0.5);
}

/* Fills heights[n_bins], which add up to about 1, and returns the greatest. Each is divided by the
 * part of its kernel that lies in the range, so a density does not sag at a bound. */
static double estimate_density(const binning *b, const double *draws, int64_t count,
                               double *heights)
{
    double shares[DENSITY_BINS] = {0}, most = 0;
    for (int64_t i = 0; i < count; i++) {
        const double place = (draws[i] - b->axis.low) / (b->axis.high - b->axis.low);
        if (place >= 0 && place <= 1)
            shares[(int)fmin(place * b->n_bins, b->n_bins - 1)] += 1 / (double)count;
    }
    const double width = b->is_discrete ? 0.01 : choose_bandwidth(shares, b->n_bins, count);
    for (int bin = 0; bin < b->n_bins; bin++) {
        double sum = 0, mass = 0;
        for (int other = 0; other < b->n_bins; other++) {
            const double weight = exp(-pow((other - bin) / width, 2) / 2);
            sum += weight * shares[other];
            mass += weight;
        }
        heights[bin] = sum / mass;
        most = fmax(most, heights[bin]);
    }
    return most;
}

static void draw_density(const leap_plot *plot, const binning *b, const double *heights,
                         bool is_filled, int colour)
{
    const double left = leap_plot_x(plot, b->axis.low), base = leap_plot_y(plot, 0);
    const double step = (leap_plot_x(plot, b->axis.high) - left) / b->n_bins;
    fprintf(plot->stream, "<path class=\"%sc%d\" d=\"M%.1f %.1f", is_filled ? "area faint " : "",
            colour, left, is_filled ? base : leap_plot_y(plot, heights[0]));
    for (int bin = 0; bin < b->n_bins; bin++) {
        const double y = leap_plot_y(plot, heights[bin]);
        if (!b->is_discrete)
            fprintf(plot->stream, " %.1f %.1f", left + (bin + 0.5) * step, y);
        else
            fprintf(plot->stream, "V%.1fH%.1f", y, left + (bin + 1) * step);
    }
    if (is_filled)
        fprintf(plot->stream, "V%.1f", base);
    fputs("\"/>", plot->stream);
}

static void plot_density(const subject *s)
{
    const leap_report *r = s->report;
    const binning b = choose_bins(s);
    const int n_lines = r->contents->n_draws >= MIN_DENSITY_DRAWS ? s->n_chains : 0;
    double all[DENSITY_BINS], own[MAX_CHAINS][DENSITY_BINS];
    double most = estimate_density(&b, s->draws, r->n_all, all);
    for (int i = 0; i < n_lines; i++)
        most = fmax(most,
                    estimate_density(&b, draws_of(s, s->chains[i]), r->contents->n_draws, own[i]));
    leap_plot plot = {r->stream, "density", 300, HEIGHT, .x = b.axis, .y = {.high = most}};
    leap_plot_open(&plot);
    draw_density(&plot, &b, all, true, MAX_CHAINS);
    for (int i = 0; i < n_lines; i++)
        draw_density(&plot, &b, own[i], false, i);
    leap_plot_close(&plot);
}

static void print_key(const subject *s)
{
    for (int i = 0; i < s->n_chains; i++)
        fprintf(s->report->stream, "<span class=\"key\"><i class=\"c%d\"></i>chain %s</span> ", i,
                leap_html_count(s->chains[i] + 1).text);
}

static void plot_scalar(subject *s, const leap_summary_row *row)
{
    FILE *stream = s->report->stream;
    sort_draws(s);
    choose_chains(s);
    fputs("<h3>", stream);
    leap_report_name(s->report, row);
    const leap_statistics *t = &row->statistics;
    fprintf(stream, "<small%s>",
            leap_report_doubt(s->report, row) > 1 ? " style=\"color:var(--bad)\"" : "");
    const double r_hat = leap_report_r_hat(s->report, row);
    if (!isnan(r_hat))
        fprintf(stream, "%sR-hat %.3f%s", s->report->is_nested ? "nested " : "", r_hat,
                isnan(t->ess_bulk) ? "" : ", ");
    if (!isnan(t->ess_bulk))
        fprintf(stream, "ESS %.0f", fmin(t->ess_bulk, t->ess_tail));
    fputs("</small><small>", stream);
    if (s->n_sorted < s->report->n_all)
        fprintf(stream, "%s draws are not finite. ",
                leap_html_count(s->report->n_all - s->n_sorted).text);
    if (s->report->contents->n_chains > MAX_CHAINS)
        print_key(s);
    fputs("</small></h3>\n<div class=\"plots\">", stream);
    if (s->n_sorted > 0) {
        plot_trace(s);
        plot_ranks(s);
        plot_density(s);
    }
    fputs("</div>\n", stream);
}

bool leap_report_scalar_plots(const leap_report *r)
{
    subject s = {r, .sorted = calloc((size_t)r->n_all, sizeof *s.sorted)};
    if (!s.sorted)
        return false;
    fputs(
        "<section id=\"plots\"><h2>Traces, ranks and densities</h2>\n<p class=\"note\">Chains that "
        "have mixed overlap in the trace, have ranks that are level with the dashed line, and "
        "have the same density. Red ticks mark divergences.</p>\n<p class=\"note\">",
        r->stream);
    if (r->contents->n_chains > MAX_CHAINS) {
        fputs("Each has the first four chains, and the lowest and highest of the rest. The shaded "
              "density is that of all.",
              r->stream);
    } else {
        choose_chains(&s);
        print_key(&s);
    }
    fputs("</p>\n", r->stream);
    for (const leap_shown *shown = r->shown; shown < r->shown + r->n_shown; shown++) {
        s.draws = shown->draws;
        s.is_int = r->contents->entries[shown->row->variable].is_int;
        if (s.draws)
            plot_scalar(&s, shown->row);
    }
    fputs("</section>\n", r->stream);
    free(s.sorted);
    return true;
}

/* Both are [n_chains][n_draws]. A chain's first draw has no change, which NaN stands for. */
static void split_energy(const leap_report *r, double *levels, double *changes)
{
    const int64_t n_draws = r->contents->n_draws;
    for (int64_t first = 0; first < r->n_all; first += n_draws) {
        double mean = 0;
        for (int64_t i = first; i < first + n_draws; i++)
            mean += r->energy[i] / (double)n_draws;
        for (int64_t i = first; i < first + n_draws; i++) {
            levels[i] = r->energy[i] - mean;
            changes[i] = i > first ? r->energy[i] - r->energy[i - 1] : NAN;
        }
    }
}

bool leap_report_energy_plot(const leap_report *r)
{
    if (!r->energy || !isfinite(r->diagnosis.chains->bfmi))
        return true;
    double *levels = calloc((size_t)r->n_all, 3 * sizeof *levels);
    if (!levels)
        return false;
    double *changes = levels + r->n_all, heights[2][DENSITY_BINS] = {{0}};
    split_energy(r, levels, changes);
    subject s = {r, levels, .sorted = changes + r->n_all};
    sort_draws(&s);
    binning b = choose_bins(&s);
    b.axis.high = fmax(b.axis.high, -b.axis.low);
    b.axis.low = -b.axis.high;
    const double most = fmax(estimate_density(&b, levels, r->n_all, heights[0]),
                             estimate_density(&b, changes, r->n_all, heights[1]));
    free(levels);
    fputs(
        "<section id=\"energy\"><h2>Energy</h2>\n<p class=\"note\">If the changes are much "
        "narrower than the energy, the sampler is slow to reach the tails.</p>\n<p class=\"note\">"
        "<span class=\"key\"><i class=\"c0\"></i>energy, less its chain's mean</span> "
        "<span class=\"key\"><i class=\"c1\"></i>its change from draw to draw</span></p>\n",
        r->stream);
    leap_plot plot = {r->stream, "energy", 460, 170, .x = b.axis, .y = {.high = most}};
    leap_plot_open(&plot);
    for (int i = 0; i < 2; i++) {
        draw_density(&plot, &b, heights[i], true, i);
        draw_density(&plot, &b, heights[i], false, i);
    }
    leap_plot_close(&plot);
    fputs("</section>\n", r->stream);
    return true;
}

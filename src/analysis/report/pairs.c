/* The report's pair plots. */
#include <math.h>

#include "analysis/report/report_impl.h"

enum { WIDTH = 230, HEIGHT = 190, MAX_DOTS = 1000, MAX_CROSSES = 300, LAYERS = 4 };

typedef struct {
    const leap_shown *shown;
    bool is_log; /* so that the neck of a funnel can be seen */
    leap_axis axis;
} side;

static double value_at(const side *s, int64_t draw)
{
    return s->is_log ? log10(s->shown->draws[draw]) : s->shown->draws[draw];
}

static side describe_side(const leap_report *r, const leap_shown *shown)
{
    side s = {shown, .axis = {INFINITY, -INFINITY, .has_ticks = true}};
    for (int64_t i = 0; i < r->n_all; i++) {
        s.axis.low = fmin(s.axis.low, shown->draws[i]);
        s.axis.high = fmax(s.axis.high, shown->draws[i]);
    }
    const leap_statistics *t = &shown->row->statistics;
    s.is_log = s.axis.low > 0 && t->q95 > 4 * t->q5 && t->q95 - t->q50 > 1.5 * (t->q50 - t->q5);
    if (s.is_log)
        s.axis = (leap_axis){log10(s.axis.low), log10(s.axis.high), .has_ticks = true};
    return s;
}

/* How far the divergent draws lie from the others, in standard deviations. */
static double measure_shift(const leap_report *r, const side *s)
{
    double sum = 0, squares = 0, divergent_sum = 0;
    for (int64_t i = 0; r->diagnosis.n_divergent_draws > 0 && i < r->n_all; i++) {
        const double value = value_at(s, i) - value_at(s, 0);
        sum += value / (double)r->n_all;
        squares += value * value / (double)r->n_all;
        divergent_sum += r->diverging[i] > 0 ? value / (double)r->diagnosis.n_divergent_draws : 0;
    }
    return squares > sum * sum ? fabs(divergent_sum - sum) / sqrt(squares - sum * sum) : 0;
}

/* What was chosen comes first, and then parameters, of several variables, that are in trouble. */
static double rate_side(const leap_report *r, const side *s, const side *taken, int n_taken)
{
    const leap_summary_row *row = s->shown->row;
    if (s->shown->reason == LEAP_SHOWN_CHOSEN)
        return INFINITY;
    int n_like = 0;
    for (int i = 0; i < n_taken; i++)
        n_like += taken[i].shown->row->variable == row->variable;
    const double trouble = 1 + fmin(leap_report_doubt(r, row), 2) + 3 * measure_shift(r, s);
    return trouble / (1 + n_like) * (r->contents->entries[row->variable].is_parameter ? 100 : 1);
}

/* Puts the best of the plotted scalars first in sides, and returns how many to pair. */
static int choose_sides(const leap_report *r, side *sides)
{
    int count = 0, n_taken = 0;
    for (const leap_shown *shown = r->shown; shown < r->shown + r->n_shown; shown++) {
        if (shown->draws && shown->row->statistics.sd > 0 && isfinite(shown->row->statistics.sd))
            sides[count++] = describe_side(r, shown);
    }
    for (; n_taken < count && n_taken < LEAP_REPORT_PAIRED; n_taken++) {
        for (int i = n_taken + 1; i < count; i++) {
            if (rate_side(r, &sides[i], sides, n_taken) <=
                rate_side(r, &sides[n_taken], sides, n_taken))
                continue;
            const side better = sides[i];
            sides[i] = sides[n_taken];
            sides[n_taken] = better;
        }
    }
    return n_taken;
}

/* The dots of one path do not darken each other, so several paths take them in turn. */
static void plot_pair(const leap_report *r, const side *x, const side *y)
{
    leap_plot plot = {r->stream, "pair", WIDTH, HEIGHT, .x = x->axis, .y = y->axis};
    leap_plot_open(&plot);
    const int64_t stride = (r->n_all - 1) / MAX_DOTS + 1;
    for (int64_t layer = 0; layer < LAYERS; layer++) {
        fputs("<path class=\"dots c0\" d=\"", r->stream);
        for (int64_t i = layer * stride; i < r->n_all; i += LAYERS * stride)
            fprintf(r->stream, "M%.0f %.0fh0", leap_plot_x(&plot, value_at(x, i)),
                    leap_plot_y(&plot, value_at(y, i)));
        fputs("\"/>", r->stream);
    }
    fputs("<path class=\"divergent\" d=\"", r->stream);
    const int64_t divergent_stride = (r->diagnosis.n_divergent_draws - 1) / MAX_CROSSES + 1;
    for (int64_t i = 0, n_seen = 0; n_seen < r->diagnosis.n_divergent_draws; i++) {
        if (r->diverging[i] > 0 && n_seen++ % divergent_stride == 0)
            fprintf(r->stream, "M%.0f %.0fm-2-2 4 4m0-4-4 4", leap_plot_x(&plot, value_at(x, i)),
                    leap_plot_y(&plot, value_at(y, i)));
    }
    fputs("\"/>", r->stream);
    leap_plot_close(&plot);
}

static void print_heading(const leap_report *r, const side *s)
{
    fputs(s->is_log ? "<th>log<sub>10</sub> " : "<th>", r->stream);
    leap_report_name(r, s->shown->row);
}

void leap_report_pairs(const leap_report *r)
{
    side sides[LEAP_REPORT_MAX_PLOTS];
    const int count = choose_sides(r, sides);
    if (count < 2)
        return;
    fprintf(r->stream,
            "<section id=\"pairs\"><h2>Pairs</h2>\n<p class=\"note\">Up to %s draws, and as red "
            "crosses up to %d that diverged. <code>--show</code> chooses the scalars.</p>\n"
            "<div class=\"wide\"><table><tbody>\n",
            leap_html_count(MAX_DOTS).text, MAX_CROSSES);
    for (int y = 1; y < count; y++) {
        fputs("<tr>", r->stream);
        print_heading(r, &sides[y]);
        for (int x = 0; x < y; x++) {
            fputs("<td>", r->stream);
            plot_pair(r, &sides[x], &sides[y]);
        }
        fputc('\n', r->stream);
    }
    fputs("<tfoot><tr><th>", r->stream);
    for (int x = 0; x + 1 < count; x++)
        print_heading(r, &sides[x]);
    fputs("\n</table></div></section>\n", r->stream);
}

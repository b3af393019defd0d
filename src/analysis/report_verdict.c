/* What is wrong with a run, how badly, and what to do next. */
#include <math.h>

#include "analysis/report_impl.h"

typedef enum { NONE, NOTE, CARE, BAD } gravity;

/* Past these, an estimate may be plainly wrong, and not just imprecise. */
static const double bad_r_hat = 1.05, bad_ess = 100, bad_divergences = 0.01;
static const double bad_log_ratio_sd = 1;
/* A chain with fewer draws says little of itself. */
enum { LEAST_BFMI_DRAWS = 100 };

/* Each says how grave its finding is. If is_told, it also describes that, and what to do. */
typedef gravity finding(const leap_report *r, bool is_told);

static bool can_resume(const leap_report *r)
{
    return r->algorithm && !leap_report_is_from(r, "laplace") &&
           !leap_report_is_from(r, "generate");
}

static gravity find_unfinished(const leap_report *r, bool is_told)
{
    const leap_trace_state state = leap_trace_reader_state(r->reader);
    if (state == LEAP_TRACE_WHOLE)
        return NONE;
    if (!is_told)
        return NOTE;
    fprintf(r->stream, "<b>The run %s,</b> with %s of %s draws in each chain.<p>",
            state == LEAP_TRACE_LIVE      ? "is still going"
            : state == LEAP_TRACE_STOPPED ? "stopped early"
                                          : "was killed",
            leap_html_count(r->contents->n_draws).text,
            leap_html_count(leap_trace_reader_integer(r->reader, "draws")).text);
    if (state == LEAP_TRACE_LIVE)
        fputs("Make the report again later.", r->stream);
    else
        fprintf(r->stream,
                "If it ended with an error, mend that. Then run the same command with %s.",
                can_resume(r) ? "<code>--resume</code>, which continues it"
                              : "<code>--overwrite</code>");
    return NOTE;
}

static gravity find_approximation(const leap_report *r, bool is_told)
{
    if (!leap_report_is_from(r, "laplace"))
        return NONE;
    if (is_told) {
        fputs("<b>These draws are from a normal approximation,</b> so R-hat and ESS say nothing "
              "of their accuracy.",
              r->stream);
        if (!isnan(r->log_ratio_sd))
            fprintf(r->stream,
                    " The log ratio of the posterior to it has a standard deviation of %.2g; 0 "
                    "would be exact.",
                    r->log_ratio_sd);
        fputs("<p>Confirm what matters with <code>leapshard sample</code>.", r->stream);
    }
    return r->log_ratio_sd > bad_log_ratio_sd ? BAD : CARE;
}

static gravity find_too_few(const leap_report *r, bool is_told)
{
    const bool is_short = r->contents->n_draws < 4 && !r->is_nested;
    if (!is_short && r->contents->n_chains > 1)
        return NONE;
    if (is_told && is_short)
        fputs("<b>The chains are too short to be checked.</b><p>Raise <code>--draws</code>.",
              r->stream);
    else if (is_told)
        fputs("<b>There is one chain,</b> so R-hat cannot show whether another would agree with it."
              "<p>Run <code>--chains 4</code>.",
              r->stream);
    return is_short ? BAD : CARE;
}

static gravity find_stuck(const leap_report *r, bool is_told)
{
    int64_t n_stuck = 0;
    for (int64_t chain = 0; chain < r->contents->n_chains; chain++)
        n_stuck += r->chains[chain].is_stuck;
    if (is_told)
        fprintf(
            r->stream,
            "<b>%s of %s chains never moved.</b><p>Give them a longer <code>--warmup</code>, or "
            "start nearer the posterior with <code>--init</code>.",
            leap_html_count(n_stuck).text, leap_html_count(r->contents->n_chains).text);
    return n_stuck > 0 ? BAD : NONE;
}

static gravity find_moved(const leap_report *r, bool is_told)
{
    if (is_told)
        fprintf(
            r->stream,
            "<b>Warm-up moved %s of %s chains</b> from where they were stuck and the probability "
            "was negligible. The posterior may have several modes, which R-hat no longer shows."
            "<p>Run more <code>--chains</code>, to see whether any finds a better one.",
            leap_html_count(r->n_moved).text, leap_html_count(r->contents->n_chains).text);
    return r->n_moved > 0 ? CARE : NONE;
}

static gravity find_divergences(const leap_report *r, bool is_told)
{
    const int64_t count = r->total.n_divergent;
    if (is_told)
        fprintf(r->stream,
                "<b>%s of %s draws diverged,</b> so a part of the posterior may have been missed."
                "<p>Look for the crosses in the pair plots. If they gather, as in the neck of a "
                "funnel, reparameterise: a group effect as <code>mu + tau * z</code>, for one. If "
                "they are scattered, raise <code>--target-accept</code> toward 0.99.",
                leap_html_count(count).text, leap_html_count(r->n_all).text);
    return (double)count > bad_divergences * (double)r->n_all ? BAD : count > 0 ? CARE : NONE;
}

/* Ends a sentence that counts the scalars of which something is true. */
static void print_scope(const leap_report *r, int64_t count)
{
    fprintf(r->stream, " for %s of %s scalars.</b> ", leap_html_count(count).text,
            leap_html_count(r->checked->n_rows).text);
}

static gravity find_disagreement(const leap_report *r, bool is_told)
{
    const leap_disagreement worst = leap_summary_judge(r->checked);
    if (!worst.row || worst.r_hat <= LEAP_MOST_R_HAT)
        return NONE;
    const bool is_bad = worst.r_hat > bad_r_hat;
    if (is_told) {
        int64_t count = 0;
        for (int64_t i = 0; i < r->checked->n_rows; i++)
            count += leap_report_r_hat(r, &r->checked->rows[i]) > LEAP_MOST_R_HAT;
        fprintf(r->stream, "<b>The chains disagree: %sR-hat is above %g",
                worst.is_nested ? "nested " : "", LEAP_MOST_R_HAT);
        print_scope(r, count);
        fprintf(r->stream, "It is %.3f for ", worst.r_hat);
        leap_report_name(r, worst.row);
        if (!is_bad)
            fputs(".<p>That is slight, and more <code>--draws</code> usually mend it.", r->stream);
        else if (leap_report_is_from(r, "smc"))
            fputs(
                ".<p>The populations differ. Raise <code>--draws</code> and <code>--moves</code>.",
                r->stream);
        else
            fputs(".<p>Look at its trace. If the chains drift, raise <code>--warmup</code> and "
                  "<code>--draws</code>. If each stays at its own level, the data may not identify "
                  "it, so tighten its prior; or there are several modes, which <code>--algorithm "
                  "smc</code> can weigh.",
                  r->stream);
    }
    return is_bad ? BAD : CARE;
}

static double least_ess(const leap_summary_row *row)
{
    const leap_statistics *s = &row->statistics;
    return s->sd == 0 ? NAN : fmin(s->ess_bulk, s->ess_tail);
}

static gravity find_imprecision(const leap_report *r, bool is_told)
{
    const leap_summary_row *worst = NULL;
    int64_t count = 0;
    for (int64_t i = 0; i < r->checked->n_rows; i++) {
        const leap_summary_row *row = &r->checked->rows[i];
        count += least_ess(row) < LEAP_LEAST_ESS;
        worst = least_ess(row) < (worst ? least_ess(worst) : LEAP_LEAST_ESS) ? row : worst;
    }
    if (!worst)
        return NONE;
    if (is_told) {
        fprintf(r->stream, "<b>The effective sample size is under %g", LEAP_LEAST_ESS);
        print_scope(r, count);
        fprintf(r->stream, "It is %.0f for ", least_ess(worst));
        leap_report_name(r, worst);
        const double n_draws =
            1.25 * LEAP_LEAST_ESS / least_ess(worst) * (double)r->contents->n_draws;
        const double unit = pow(10, floor(log10(n_draws)));
        fprintf(r->stream,
                ", whose estimates are imprecise.<p>If nothing else is wrong, about <code>--draws "
                "%.0f</code> should do%s.",
                ceil(n_draws / unit) * unit,
                can_resume(r) && !leap_report_is_from(r, "smc")
                    ? "; <code>--resume</code> keeps those that there are"
                    : "");
    }
    return least_ess(worst) < bad_ess ? BAD : CARE;
}

static gravity find_low_bfmi(const leap_report *r, bool is_told)
{
    int64_t count = 0;
    for (int64_t chain = 0; chain < r->contents->n_chains; chain++)
        count += r->chains[chain].bfmi < LEAP_LEAST_BFMI;
    if (is_told)
        fprintf(r->stream,
                "<b>E-BFMI is under %g in %s of %s chains:</b> they cross the levels of energy "
                "slowly, and may miss the tails.<p>Reparameterise hierarchical scales, or give "
                "priors lighter tails.",
                LEAP_LEAST_BFMI, leap_html_count(count).text,
                leap_html_count(r->contents->n_chains).text);
    return count > 0 && r->contents->n_draws >= LEAST_BFMI_DRAWS ? CARE : NONE;
}

static gravity find_not_finite(const leap_report *r, bool is_told)
{
    const leap_summary_row *first = NULL;
    int64_t count = 0;
    for (int64_t i = 0; i < r->checked->n_rows; i++) {
        if (!isfinite(r->checked->rows[i].statistics.mean) && count++ == 0)
            first = &r->checked->rows[i];
    }
    if (is_told && first) {
        fputs("<b>Some draws are NaN or infinite", r->stream);
        print_scope(r, count);
        fputs("The first is ", r->stream);
        leap_report_name(r, first);
        fputs(".<p>Look for an overflow, a variable that is not set, or a rejection in the "
              "generated quantities, of which the run warned.",
              r->stream);
    }
    return first ? CARE : NONE;
}

static gravity find_deep_trees(const leap_report *r, bool is_told)
{
    if (is_told)
        fprintf(r->stream,
                "<b>%s of %s draws reached the maximum tree depth.</b> That costs efficiency, but "
                "does not bias them.<p>Centre and scale the predictors, or raise "
                "<code>--max-depth</code>.",
                leap_html_count(r->total.n_at_max_depth).text, leap_html_count(r->n_all).text);
    return r->total.n_at_max_depth > 0 ? NOTE : NONE;
}

static gravity find_unchecked(const leap_report *r, bool is_told)
{
    const int64_t count = r->checked->n_scalars - r->checked->n_rows;
    if (is_told)
        fprintf(r->stream,
                "<b>%s scalars were not checked,</b> none of them a parameter.<p>Name their "
                "variables with <code>--keep</code>, or run <code>leapshard summary</code>.",
                leap_html_count(count).text);
    return count > 0 ? NOTE : NONE;
}

/* Only the first needs no draws. */
static finding *const FINDINGS[] = {
    find_unfinished, find_approximation, find_too_few,      find_stuck,
    find_moved,      find_divergences,   find_disagreement, find_imprecision,
    find_low_bfmi,   find_not_finite,    find_deep_trees,   find_unchecked,
};

static void print_all_clear(const leap_report *r)
{
    const leap_summary *s = r->checked;
    fputs("<p>", r->stream);
    const leap_disagreement worst = leap_summary_judge(s);
    if (worst.row)
        fprintf(r->stream, "Over %s scalar%s, %sR-hat is at most %.3f",
                leap_html_count(s->n_rows).text, s->n_rows == 1 ? "" : "s",
                worst.is_nested ? "nested " : "", worst.r_hat);
    if (worst.row && s->least_ess_bulk && s->least_ess_tail)
        fprintf(
            r->stream, " and the effective sample size at least %.0f",
            fmin(s->least_ess_bulk->statistics.ess_bulk, s->least_ess_tail->statistics.ess_tail));
    fputs(worst.row ? ". " : "", r->stream);
    fputs(
        "That speaks for the sampling, not for the model: next, check its predictions against the "
        "data, or compare it with another by <code>leapshard loo</code>.</p>\n",
        r->stream);
}

static const char *choose_headline(const leap_report *r, gravity worst)
{
    if (r->n_all == 0)
        return "No draws yet";
    if (worst >= CARE)
        return worst == BAD ? "Do not rely on these draws" : "Use these draws with care";
    return find_unfinished(r, false) ? "No sign of trouble so far" : "No sign of trouble";
}

const char *leap_report_verdict(const leap_report *report)
{
    static const char *const classes[] = {"good", "good", "care", "bad"};
    const size_t n_findings = report->n_all > 0 ? LEAP_COUNT(FINDINGS) : 1;
    gravity gravities[LEAP_COUNT(FINDINGS)], worst = report->n_all > 0 ? NONE : CARE;
    for (size_t i = 0; i < n_findings; i++) {
        gravities[i] = FINDINGS[i](report, false);
        worst = gravities[i] > worst ? gravities[i] : worst;
    }
    const char *headline = choose_headline(report, worst);
    fprintf(report->stream, "<section id=\"verdict\" class=\"%s\"><h2>%s</h2>\n", classes[worst],
            headline);
    if (worst < CARE)
        print_all_clear(report);
    fputs("<ul>\n", report->stream);
    for (size_t i = 0; i < n_findings; i++) {
        if (gravities[i] == NONE)
            continue;
        fputs("<li>", report->stream);
        FINDINGS[i](report, true);
        fputs("</p></li>\n", report->stream);
    }
    fputs("</ul></section>\n", report->stream);
    return headline;
}

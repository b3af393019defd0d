#include "analysis/diagnostics/findings.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Past these, an estimate may be plainly wrong, and not just imprecise. */
static const double bad_r_hat = 1.05, bad_ess = 100, bad_divergences = 0.01;
/* With log ratios so spread, weighting would leave about a third of the draws. */
static const double bad_log_ratio_sd = 1;
/* Between the log marginal likelihoods of SMC's populations. */
static const double most_evidence_sd = 1;
/* Of a standard deviation, as a part of it. With an ESS of 400, a normal gives 0.035. */
static const double most_sd_error = 0.1;
/* A chain with fewer draws says little of itself. */
enum { MIN_BFMI_DRAWS = 100 };

#define STATE(finding, ...) snprintf((finding)->statement, LEAP_FINDING_BYTES, __VA_ARGS__)
#define ADVISE(finding, ...) snprintf((finding)->advice, LEAP_FINDING_BYTES, __VA_ARGS__)

/* Each describes its finding, and returns its severity. */
typedef leap_severity finder(const leap_diagnosis *d, leap_finding *f);

static leap_severity grade(bool needs_care, bool is_bad)
{
    return is_bad ? LEAP_SEVERITY_BAD : needs_care ? LEAP_SEVERITY_WARNING : LEAP_SEVERITY_NONE;
}

static leap_severity find_unfinished(const leap_diagnosis *d, leap_finding *f)
{
    const leap_trace_state state = leap_trace_reader_state(d->reader);
    STATE(f, "the run %s, with %" PRId64 " of %" PRId64 " draws in each chain",
          state == LEAP_TRACE_LIVE      ? "is still going"
          : state == LEAP_TRACE_STOPPED ? "stopped early"
                                        : "was killed",
          d->n_draws, leap_trace_reader_integer(d->reader, "draws"));
    if (state == LEAP_TRACE_LIVE)
        ADVISE(f, "make the report again later");
    else
        ADVISE(f, "if it ended with an error, mend that. Then run the same command with %s",
               d->sampler.is_resumable ? "`--resume`, which continues it" : "`--overwrite`");
    return state == LEAP_TRACE_WHOLE ? LEAP_SEVERITY_NONE : LEAP_SEVERITY_NOTE;
}

static leap_severity find_approximation(const leap_diagnosis *d, leap_finding *f)
{
    const bool is_bad = d->log_ratio_sd > bad_log_ratio_sd;
    f->is_remark = !is_bad;
    if (isnan(d->log_ratio_sd))
        STATE(f, "these draws are from a normal approximation");
    else
        STATE(f,
              "these draws are from a normal approximation, and `lp - log_q` has a standard "
              "deviation of %.3g, where a normal posterior would give 0",
              d->log_ratio_sd);
    ADVISE(f, "%s with `leapshard sample`",
           is_bad ? "the posterior is far from normal, so replace them" : "confirm what matters");
    return grade(d->is_approximation, is_bad);
}

static leap_severity find_outside(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f, "the log density is not finite at %" PRId64 " of %" PRId64 " draws", d->n_outside,
          d->n_chains * d->n_draws);
    ADVISE(f, "the approximation reaches where the posterior does not, so use `leapshard sample`");
    return grade(false, d->n_outside > 0);
}

leap_finding leap_finding_of_lost_starts(int64_t n_lost, int64_t n_starts)
{
    leap_finding f = {.severity = grade(n_lost > 0, false)};
    STATE(&f, "%" PRId64 " of %" PRId64 " starts found no mode, so this one may be only local",
          n_lost, n_starts);
    ADVISE(&f, "run more `--chains`, to see whether any finds a higher one");
    return f;
}

leap_finding leap_finding_of_lower_starts(int64_t n_lower, int64_t n_starts)
{
    leap_finding f = {.severity = grade(n_lower > 0, false)};
    STATE(&f, "%" PRId64 " of %" PRId64 " starts ended at a lower mode, so there are several",
          n_lower, n_starts);
    ADVISE(&f, "this is the highest that was found. To weigh them, use `leapshard sample "
               "--algorithm smc`");
    return f;
}

static leap_severity find_lost_starts(const leap_diagnosis *d, leap_finding *f)
{
    *f = leap_finding_of_lost_starts(
        leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_LOST_STARTS), d->n_chains);
    return f->severity;
}

static leap_severity find_lower_starts(const leap_diagnosis *d, leap_finding *f)
{
    *f = leap_finding_of_lower_starts(
        leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_LOWER_STARTS), d->n_chains);
    return f->severity;
}

/* An approximation's draws are independent, so they pass these checks whatever its error. */
static bool are_chains(const leap_diagnosis *d)
{
    return !d->is_approximation;
}

static leap_severity find_too_few(const leap_diagnosis *d, leap_finding *f)
{
    const bool is_short = d->n_draws < 4 && !leap_summary_judge(d->checked).is_nested;
    STATE(f, is_short ? "the chains are too short to be checked"
                      : "there is one chain, so R-hat cannot show whether another would agree");
    ADVISE(f, is_short ? "raise `--draws`" : "run `--chains 4`");
    return are_chains(d) ? grade(d->n_chains == 1, is_short) : LEAP_SEVERITY_NONE;
}

static leap_severity find_stuck(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f, "%" PRId64 " of %" PRId64 " chains never moved", d->n_stuck, d->n_chains);
    ADVISE(f, "give them a longer `--warmup`, or start nearer the posterior with `--init`");
    return grade(false, d->n_stuck > 0);
}

static leap_severity find_moved(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f,
          "warm-up moved %" PRId64 " of %" PRId64 " chains from where they were stuck and the "
          "probability was negligible",
          d->n_moved, d->n_chains);
    ADVISE(f, "the posterior may have several modes, which R-hat no longer shows. Run more "
              "`--chains`, to see whether any finds a better one");
    return grade(d->n_moved > 0, false);
}

static leap_severity find_not_stationary(const leap_diagnosis *d, leap_finding *f)
{
    const int64_t count = leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_NONSTATIONARY);
    STATE(f,
          "the log density of %" PRId64 " of %" PRId64
          " chains was still rising when warm-up ended",
          count, d->n_chains);
    ADVISE(f, "give a longer `--warmup`");
    return grade(count > 0, false);
}

static leap_severity find_divergences(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f, "%" PRId64 " of %" PRId64 " iterations diverged, so the draws may be biased",
          d->n_divergent, d->n_iterations);
    ADVISE(f,
           "look for the crosses in the report's pair plots. If they gather, as in the neck of "
           "a funnel that warm-up has not reparameterised, write it as `mu + tau * z`. If they are "
           "scattered, raise `--target-accept` toward 0.99");
    return grade(d->n_divergent > 0,
                 (double)d->n_divergent > bad_divergences * (double)d->n_iterations);
}

static leap_severity find_disagreement(const leap_diagnosis *d, leap_finding *f)
{
    const leap_disagreement worst = leap_summary_judge(d->checked);
    int64_t count = 0;
    for (int64_t i = 0; i < d->checked->n_rows; i++) {
        const leap_statistics *s = &d->checked->rows[i].statistics;
        count += (worst.is_nested ? s->r_hat_nested : s->r_hat) > LEAP_MAX_R_HAT;
    }
    f->row = worst.row;
    STATE(f,
          "%sR-hat is %.3f for @, and above %g for %" PRId64 " of %" PRId64
          " scalars: the chains disagree",
          worst.is_nested ? "nested " : "", worst.r_hat, LEAP_MAX_R_HAT, count, d->checked->n_rows);
    const bool is_bad = worst.r_hat > bad_r_hat;
    if (!is_bad)
        ADVISE(f, "that is slight, and more `--draws` usually mend it");
    else if (d->sampler.has_particles)
        ADVISE(f, "the populations differ, so raise `--draws` and `--moves`");
    else
        ADVISE(f,
               "look at %s. If the chains drift, raise `--warmup` and `--draws`. If each stays at "
               "its own level, the data may not identify it, so tighten its prior; or there are "
               "several modes, which `--algorithm smc` can weigh",
               leap_trace_reader_contents(d->reader)->entries[worst.row->variable].is_summarised
                   ? "each chain's `mean` and `drift` in the group `summaries`"
                   : "its trace");
    return are_chains(d) ? grade(count > 0, is_bad) : LEAP_SEVERITY_NONE;
}

static leap_severity find_imprecision(const leap_diagnosis *d, bool is_tail, leap_finding *f)
{
    double least = LEAP_MIN_ESS;
    int64_t count = 0;
    for (int64_t i = 0; are_chains(d) && i < d->checked->n_rows; i++) {
        const leap_statistics *s = &d->checked->rows[i].statistics;
        const double ess = s->sd == 0 ? NAN : is_tail ? s->ess_tail : s->ess_bulk;
        count += ess < LEAP_MIN_ESS;
        f->row = ess < least ? &d->checked->rows[i] : f->row;
        least = fmin(least, ess);
    }
    STATE(f,
          "%s ESS is %.0f for @, and under %g for %" PRId64 " of %" PRId64
          " scalars: %s are imprecise",
          is_tail ? "tail" : "bulk", least, LEAP_MIN_ESS, count, d->checked->n_rows,
          is_tail ? "quantiles" : "means");
    const double n_draws = 1.25 * LEAP_MIN_ESS / least * (double)d->n_draws;
    const double unit = pow(10, floor(log10(n_draws)));
    ADVISE(f, "if nothing else is wrong, about `--draws %.0f` should do%s",
           ceil(n_draws / unit) * unit,
           d->sampler.is_resumable && !d->sampler.has_particles
               ? ", and `--resume` keeps those that there are"
               : "");
    return grade(count > 0, least < bad_ess);
}

static leap_severity find_imprecise_means(const leap_diagnosis *d, leap_finding *f)
{
    return find_imprecision(d, false, f);
}

static leap_severity find_imprecise_tails(const leap_diagnosis *d, leap_finding *f)
{
    return find_imprecision(d, true, f);
}

/* ESS and R-hat use ranks, so they pass even when a few extreme draws dominate the moments. */
static leap_severity find_heavy_tails(const leap_diagnosis *d, leap_finding *f)
{
    const leap_trace_entry *entries = leap_trace_reader_contents(d->reader)->entries;
    double worst = most_sd_error;
    for (int64_t i = 0; are_chains(d) && i < d->checked->n_rows; i++) {
        const leap_summary_row *row = &d->checked->rows[i];
        const leap_statistics *s = &row->statistics;
        if (entries[row->variable].is_parameter && s->ess_bulk >= LEAP_MIN_ESS &&
            s->ess_tail >= LEAP_MIN_ESS && s->mcse_sd > worst * s->sd) {
            worst = s->mcse_sd / s->sd;
            f->row = row;
        }
    }
    STATE(f,
          "the tail of @ is so heavy that a few draws decide its standard deviation, whose Monte "
          "Carlo error is %.0f%% or more",
          100.0 * worst);
    ADVISE(f,
           "report its quantiles in place of its mean and standard deviation, or give it a prior "
           "with a lighter tail");
    return f->row ? LEAP_SEVERITY_NOTE : LEAP_SEVERITY_NONE;
}

static leap_severity find_missed_ess(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f, "`--draws` ended the run before `--until-ess` was met");
    ADVISE(f, "raise it, with `--resume` to keep these draws");
    return leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_LACKS_ESS) ? LEAP_SEVERITY_NOTE
                                                                          : LEAP_SEVERITY_NONE;
}

static leap_severity find_low_bfmi(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f,
          "E-BFMI is under %g in %" PRId64 " of %" PRId64 " chains: they cross the levels of "
          "energy slowly, and may miss the tails",
          LEAP_MIN_BFMI, d->n_low_bfmi, d->n_chains);
    ADVISE(f, "reparameterise hierarchical scales, or give priors lighter tails");
    return grade(d->n_low_bfmi > 0 && d->n_draws >= MIN_BFMI_DRAWS, false);
}

static leap_severity find_no_evidence(const leap_diagnosis *d, leap_finding *f)
{
    char *why = leap_trace_reader_text(d->reader, LEAP_DIAGNOSIS_EVIDENCE_DOUBT);
    STATE(f, "there is no log marginal likelihood");
    ADVISE(f, "the constants that `~` drops could not be added");
    leap_error_set(&f->quotation, "%s", why ? why : "");
    free(why);
    return grade(f->quotation.message[0], false);
}

static leap_severity find_spread_evidence(const leap_diagnosis *d, leap_finding *f)
{
    double error = NAN;
    leap_trace_reader_numbers(d->reader, "log_marginal_likelihood_error", &error, 1);
    const double sd = error * sqrt((double)leap_trace_reader_integer(d->reader, "populations"));
    STATE(f,
          "the populations' log marginal likelihoods have a standard deviation of %.2g, above %g, "
          "so the estimate may be too low by more than its error",
          sd, most_evidence_sd);
    ADVISE(f, "raise `--draws` and `--moves`");
    return grade(sd > most_evidence_sd, false);
}

static leap_severity find_lost_modes(const leap_diagnosis *d, leap_finding *f)
{
    const int64_t count = leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_MODES_LOST);
    STATE(f, "the particles seem to have lost %" PRId64 " of the modes that the run had found",
          count);
    ADVISE(f, "the draws and the marginal likelihood would lack that part. Raise `--draws`");
    return grade(false, count > 0);
}

static leap_severity find_many_modes(const leap_diagnosis *d, leap_finding *f)
{
    const int64_t count = leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_MODES_LEFT_OUT);
    STATE(f, "there are at least %" PRId64 " modes, too many to give each its own particles",
          count);
    ADVISE(f, "any that is much narrower than the rest may be lost. If they are copies, as when "
              "labels can be swapped, keep one with an `ordered` vector or a bound");
    return grade(count > 0, false);
}

static leap_severity find_rare_modes(const leap_diagnosis *d, leap_finding *f)
{
    const int64_t count = leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_RARE_MODES);
    STATE(f,
          "%" PRId64
          " of the modes were reached from a single start, so others may have been missed",
          count);
    ADVISE(f, "compare the marginal likelihood with that of another `--seed`");
    return grade(count > 0, false);
}

leap_finding leap_finding_of_rejections(int64_t n_rejected, int64_t n_draws, const char *reason)
{
    leap_finding f = {.severity = grade(n_rejected > 0, false)};
    STATE(&f,
          "the program rejected the generated quantities of %" PRId64 " of %" PRId64
          " draws, in which they are all NaN",
          n_rejected, n_draws);
    ADVISE(&f, "guard or mend the statement that fails");
    leap_error_set(&f.quotation, "%s", reason ? reason : "");
    return f;
}

static leap_severity find_rejections(const leap_diagnosis *d, leap_finding *f)
{
    *f = leap_finding_of_rejections(d->n_rejected, d->n_chains * d->n_draws, d->rejection);
    return f->severity;
}

static leap_severity find_not_finite(const leap_diagnosis *d, leap_finding *f)
{
    const leap_trace_entry *entries = leap_trace_reader_contents(d->reader)->entries;
    const bool has_summaries = d->checked->n_unsummarised < d->checked->n_draws;
    int64_t count = 0;
    for (int64_t i = 0; i < d->checked->n_rows; i++) {
        const leap_summary_row *row = &d->checked->rows[i];
        if ((has_summaries || !entries[row->variable].is_summarised) &&
            !isfinite(row->statistics.mean) && count++ == 0)
            f->row = row;
    }
    STATE(f, "some draws are NaN or infinite for %" PRId64 " of %" PRId64 " scalars, the first @",
          count, d->checked->n_rows);
    ADVISE(f, "look for an overflow, a variable that is not set, or a rejection in the generated "
              "quantities");
    return grade(count > 0, false);
}

static leap_severity find_old_summaries(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f, "the variables of `--summarise` cover only %" PRId64 " of the %" PRId64 " draws",
          d->checked->n_draws - d->checked->n_unsummarised, d->checked->n_draws);
    ADVISE(f, "they are stored at each checkpoint, and when the run ends");
    return d->checked->n_unsummarised > 0 ? LEAP_SEVERITY_NOTE : LEAP_SEVERITY_NONE;
}

static leap_severity find_deep_trees(const leap_diagnosis *d, leap_finding *f)
{
    STATE(f, "%" PRId64 " of %" PRId64 " iterations reached the maximum tree depth of %" PRId64,
          d->n_at_max_depth, d->n_iterations, leap_trace_reader_integer(d->reader, "max_depth"));
    ADVISE(f, "that slows exploration, but does not bias it. Centre and scale the predictors, or "
              "raise `--max-depth`");
    return d->n_at_max_depth > 0 ? LEAP_SEVERITY_NOTE : LEAP_SEVERITY_NONE;
}

static leap_severity find_unchecked(const leap_diagnosis *d, leap_finding *f)
{
    f->is_remark = true;
    STATE(f, "R-hat and ESS were checked for %" PRId64 " of %" PRId64 " scalars, parameters first",
          d->checked->n_rows, d->checked->n_scalars);
    ADVISE(f, "`leapshard summary` gives them all");
    return are_chains(d) && d->checked->n_rows < d->checked->n_scalars ? LEAP_SEVERITY_NOTE
                                                                       : LEAP_SEVERITY_NONE;
}

/* Only the first needs no draws. */
static finder *const finders[] = {
    find_unfinished,      find_approximation, find_outside,         find_lost_starts,
    find_lower_starts,    find_too_few,       find_lost_modes,      find_many_modes,
    find_rare_modes,      find_stuck,         find_moved,           find_not_stationary,
    find_divergences,     find_disagreement,  find_imprecise_means, find_imprecise_tails,
    find_heavy_tails,     find_missed_ess,    find_low_bfmi,        find_no_evidence,
    find_spread_evidence, find_rejections,    find_not_finite,      find_deep_trees,
    find_old_summaries,   find_unchecked,
};
static_assert(LEAP_COUNT(finders) <= LEAP_MAX_FINDINGS, "the list has room for each");

void leap_findings_list(const leap_diagnosis *diagnosis, leap_findings *findings)
{
    findings->count = 0;
    for (size_t i = 0; i < (diagnosis->n_draws > 0 ? LEAP_COUNT(finders) : 1); i++) {
        leap_finding *f = &findings->items[findings->count];
        *f = (leap_finding){0};
        f->severity = finders[i](diagnosis, f);
        findings->count += f->severity != LEAP_SEVERITY_NONE;
    }
}

static void print_text(const leap_finding *finding, const char *text, FILE *stream)
{
    for (; *text; text++) {
        if (*text == '@')
            fputs(finding->row->name, stream);
        else if (*text != '`')
            fputc(*text, stream);
    }
}

void leap_finding_print(const leap_finding *finding, FILE *stream)
{
    if (finding->severity == LEAP_SEVERITY_NONE)
        return;
    fputs(finding->is_remark ? "" : "warning: ", stream);
    print_text(finding, finding->statement, stream);
    fputs("; ", stream);
    print_text(finding, finding->advice, stream);
    if (finding->quotation.message[0])
        fprintf(stream, ":\n%s", finding->quotation.message);
    fputc('\n', stream);
}

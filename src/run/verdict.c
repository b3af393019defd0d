#include "run/verdict.h"

#include <inttypes.h>

#include "analysis/summary_print.h"
#include "base/console.h"

/* The diagnostics read at most this many numbers and scalars, whatever the model's size. */
enum { CHECKED_NUMBERS = 4 * 1000 * 1000, CHECKED_ROWS = 20000, SHOWN_ROWS = 20 };
/* They hold all the draws of a scalar at once, so they thin a long run: to this many over all the
 * chains, or to this many in each if that is more. */
enum { CHECKED_DRAWS = 40000, CHECKED_CHAIN_DRAWS = 1000 };

void leap_verdict_warn_of_rejections(const leap_job *job, int64_t n_rejected,
                                     const leap_error *reason)
{
    if (n_rejected > 0)
        leap_job_warn(job,
                      "the program rejected the generated quantities of %" PRId64 " of %" PRId64
                      " draws, which hold NaN for what was not computed%s%s",
                      n_rejected, job->options->n_chains * job->options->n_draws,
                      reason->message[0] ? ". One reason:\n" : "", reason->message);
}

static void warn_of_sampler(const leap_job *job, const leap_verdict_counts *counts)
{
    const leap_run_options *options = job->options;
    const int64_t n_iterations = options->n_chains * options->n_draws * options->thin;
    if (counts->n_divergent > 0)
        leap_job_warn(job,
                      "%" PRId64 " of %" PRId64 " iterations diverged, so the draws may be biased; "
                      "give a --target-accept above %g or reparameterise the model",
                      counts->n_divergent, n_iterations,
                      options->is_target_auto ? 0.95 : options->target_accept);
    if (counts->n_at_max_depth > 0)
        leap_job_warn(job,
                      "%" PRId64 " of %" PRId64 " iterations reached the maximum tree depth of "
                      "%" PRId64 ", which slows exploration; raise --max-depth",
                      counts->n_at_max_depth, n_iterations, options->max_depth);
    leap_verdict_warn_of_rejections(job, counts->n_rejected, counts->rejection);
}

static void warn_of_convergence(const leap_job *job, const leap_summary *summary)
{
    const leap_disagreement worst = leap_summary_judge(summary);
    if (worst.r_hat > LEAP_MOST_R_HAT)
        leap_job_warn(job,
                      "%sR-hat is %.3f for %s, above %g: the chains disagree; "
                      "raise %s--draws before trusting the results",
                      worst.is_nested ? "nested " : "", worst.r_hat, worst.row->name,
                      LEAP_MOST_R_HAT,
                      job->options->algorithm == LEAP_ALGORITHM_SMC ? "" : "--warmup and ");
    const leap_summary_row *bulk = summary->least_ess_bulk, *tail = summary->least_ess_tail;
    if (bulk && bulk->statistics.ess_bulk < LEAP_LEAST_ESS)
        leap_job_warn(job, "bulk ESS is %.0f for %s, under %g: means are imprecise; raise --draws",
                      bulk->statistics.ess_bulk, bulk->name, LEAP_LEAST_ESS);
    if (tail && tail->statistics.ess_tail < LEAP_LEAST_ESS)
        leap_job_warn(job,
                      "tail ESS is %.0f for %s, under %g: quantiles are imprecise; raise --draws",
                      tail->statistics.ess_tail, tail->name, LEAP_LEAST_ESS);
    if (summary->n_rows < summary->n_scalars)
        fprintf(leap_messages(),
                "R-hat and ESS were checked for %" PRId64 " of %" PRId64
                " values; leapshard summary gives them all\n",
                summary->n_rows, summary->n_scalars);
}

leap_status leap_verdict_print(const leap_job *job, const leap_verdict_counts *counts,
                               leap_error *err)
{
    const leap_run_options *options = job->options;
    const int64_t share = CHECKED_DRAWS / options->n_chains;
    const int64_t n_most = share > CHECKED_CHAIN_DRAWS ? share : CHECKED_CHAIN_DRAWS;
    const int64_t thin = (options->n_draws - 1) / n_most + 1;
    const int64_t n_rows = CHECKED_NUMBERS * thin / (options->n_chains * options->n_draws);
    const leap_summary_options summary_options = {
        .max_rows = SHOWN_ROWS + (n_rows < CHECKED_ROWS ? n_rows : CHECKED_ROWS),
        .thin = thin,
    };
    leap_summary *summary = NULL;
    leap_status st = leap_summary_create(options->output, &summary_options, &summary, err);
    if (st != LEAP_OK)
        return LEAP_FAIL(err, LEAP_FAILED, "the trace was written, but not read back: %s",
                         err->message);
    leap_summary_print_brief(summary, SHOWN_ROWS, leap_results());
    fflush(leap_results());
    if (thin > 1)
        fprintf(leap_messages(),
                "this summary uses 1 draw in %" PRId64 "; leapshard summary uses them all\n", thin);
    warn_of_sampler(job, counts);
    if (!counts->are_independent)
        warn_of_convergence(job, summary);
    leap_summary_destroy(summary);
    return LEAP_OK;
}

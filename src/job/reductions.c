#include "job/reductions.h"

#include "jit/reductions.h"
#include "lang/lang.h"

/* The first of the reduction's inputs that is not known to be the fit's, or NULL. */
static const char *find_new_input(const leap_job *job, const leap_fit_inputs *fit,
                                  const leap_reduced *r, bool may_be_renamed)
{
    LEAP_EACH_IN (leap_variable_facts, input, r->inputs) {
        const leap_data_digest *now = leap_digests_find(job->info->digests, input->name);
        const leap_data_digest *then = leap_digests_find(fit->digests, input->name);
        if (now && (!then || may_be_renamed))
            then = leap_digests_find_alike(fit->digests, now);
        if (now && (!then || leap_digests_compare(now, then) != LEAP_DIGESTS_AGREE))
            return input->name;
    }
    return NULL;
}

static leap_status refuse(const leap_job *job, const leap_fit_inputs *fit, leap_set reduced,
                          bool is_unmatched, leap_error *err)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        const char *input = find_new_input(job, fit, r, is_unmatched);
        if (!input)
            continue;
        leap_error_set(err, "%s here reduces the rows of %s, which are not those of %s, ", r->name,
                       input, fit->path);
        if (is_unmatched)
            leap_error_set(
                err,
                "%sand that fit is on the scale of its own transformed data. Write the reduction "
                "as its program did, with the same names for the data, or pass its value as data",
                err->message);
        else
            leap_error_set(err,
                           "%sand that fit used the result in its transformed data or model but "
                           "does not hold it. Pass the fit's value as data, or keep %s as it was "
                           "and give the new rows another name",
                           err->message, input);
        leap_lang_locate(leap_program_tree(job->program), r->span, err->message, err);
        return LEAP_BAD_INPUT;
    }
    return LEAP_OK;
}

static void announce(const leap_job *job, const leap_fit_inputs *fit)
{
    const leap_reduction_plan *plan = leap_program_reductions(job->program);
    for (int i = 0; i < plan->n_taken; i++) {
        const leap_reduced *r = plan->taken[i].reduced;
        fprintf(leap_messages(), "note: %s at line %d keeps its value from %s\n", r->name,
                r->span.line, fit->path);
    }
}

leap_status leap_job_check_reductions(const leap_job *job, const leap_fit_inputs *fit,
                                      leap_error *err)
{
    const leap_reduction_plan *plan = leap_program_reductions(job->program);
    if (fit->digests.count == 0 && plan->repeated.count > 0) {
        const leap_reduced *r = plan->repeated.items[0];
        leap_job_warn(job,
                      "%s does not say what its data were, so %s at line %d is taken from these",
                      fit->path, r->name, r->span.line);
        return LEAP_OK;
    }
    leap_status st = refuse(job, fit, plan->repeated, false, err);
    if (st == LEAP_OK)
        st = refuse(job, fit, plan->unmatched, true, err);
    if (st == LEAP_OK && leap_job_is_root(job))
        announce(job, fit);
    return st;
}

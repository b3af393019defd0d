/* The logp command: the log density, gradient and values at given points. The first chain group
 * evaluates them, one point in the place of each of its chains. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/console.h"
#include "commands/commands.h"
#include "io/data/points.h"
#include "io/text/json_print.h"
#include "job/gather_draw.h"
#include "model/values_json.h"

typedef struct {
    leap_job *job;
    double *points;   /* [n_points][all the program's parameters] */
    double *gradient; /* of one point, in the program's order */
    int64_t n_points;
    leap_gathered_draw draw;
    /* On rank 0. The text is held back, so that a failure leaves no half of a list. */
    FILE *stream;
    char *text;
    size_t n_bytes;
} evaluation;

/* Collective over the group. position and result are this shard's. */
static leap_status print_point(evaluation *e, int64_t point, const double *position,
                               const double *result, bool was_rejected, leap_error *err)
{
    const leap_model_info *info = e->job->info;
    bool is_rejected = false;
    leap_gather_parameters(e->job, result + 1, e->gradient);
    leap_status st = leap_gathered_draw_write(&e->draw, e->job, position, point, &is_rejected, err);
    /* The program ends at a rejection, so what would follow it can fail for no reason. */
    if (st == LEAP_FAILED && was_rejected)
        st = LEAP_OK;
    if (st != LEAP_OK || !e->stream)
        return st;
    if (is_rejected && !was_rejected)
        leap_job_warn(e->job, "the program rejected the values of point %" PRId64 ":\n%s",
                      point + 1, err->message);
    fprintf(e->stream, "%s\n{\"lp\": ", point > 0 ? "," : "");
    leap_json_print_number(e->stream, result[0]);
    fputs(", \"gradient\": ", e->stream);
    leap_json_print_array(e->stream, e->gradient, 1, &info->parameters.n_all);
    fputs(", \"values\": {", e->stream);
    leap_values_print_members(e->stream, e->job->program, &e->draw.info, e->draw.values, "", ", ");
    fputs("}}", e->stream);
    return LEAP_OK;
}

/* Collective over the group, and agreed there. One pass, for the points from first on. */
static leap_status evaluate_batch(evaluation *e, int64_t first, leap_error *err)
{
    leap_job *job = e->job;
    const int64_t n = job->info->n_parameters;
    for (int64_t c = 0; c < job->grid.chains.count; c++) {
        const int64_t point = first + c < e->n_points ? first + c : first;
        const leap_parameter_layout *layout = &job->info->parameters;
        for (int64_t i = 0; i < n; i++)
            job->positions[c * n + i] =
                e->points[point * layout->n_all + leap_program_index(layout, i)];
    }
    leap_status st = leap_engine_evaluate(job->engine, job->positions, job->results, 1, err);
    for (int c = 0; st == LEAP_OK && c < job->grid.chains.count && first + c < e->n_points; c++) {
        double *result = job->results + c * (n + 1);
        const bool is_rejected = leap_engine_rejection(job->engine, c, err);
        if (is_rejected) {
            leap_job_warn(job, "the program rejected point %" PRId64 ":\n%s", first + c + 1,
                          err->message);
            for (int64_t i = 0; i <= n; i++)
                result[i] = i == 0 ? -INFINITY : NAN;
        }
        st = print_point(e, first + c, job->positions + c * n, result, is_rejected, err);
        st = leap_comm_agree(job->grid.group, st, err);
    }
    return st;
}

/* Local. */
static leap_status prepare(evaluation *e, leap_error *err)
{
    leap_job *job = e->job;
    if (leap_job_is_root(job)) {
        e->stream = open_memstream(&e->text, &e->n_bytes);
        if (!e->stream)
            return LEAP_OUT_OF_MEMORY(err);
    }
    const int64_t n_all = job->info->parameters.n_all;
    e->gradient = LEAP_ZEROS(&job->memory, double, n_all);
    if (leap_gathered_draw_init(&e->draw, job, err) != LEAP_OK)
        return LEAP_FAILED;
    return leap_points_read(job->request->other_input.path, n_all, &e->points, &e->n_points, err);
}

static leap_status logp(leap_job *job, void *context, leap_error *err)
{
    (void)context;
    if (job->grid.group_index > 0)
        return LEAP_OK;
    evaluation e = {.job = job};
    leap_status st = leap_comm_agree(job->grid.group, prepare(&e, err), err);
    leap_comm_min_int64(job->grid.group, &e.n_points, 1);
    for (int64_t first = 0; st == LEAP_OK && first < e.n_points; first += job->grid.chains.count)
        st = evaluate_batch(&e, first, err);
    if (e.stream) {
        const bool is_whole = !ferror(e.stream);
        if ((fclose(e.stream) != 0 || !is_whole) && st == LEAP_OK)
            st = LEAP_OUT_OF_MEMORY(err);
        if (st == LEAP_OK)
            fprintf(leap_results(), "[%s\n]\n", e.text);
    }
    free(e.text);
    free(e.points);
    return st;
}

leap_status leap_run_logp(const leap_command_call *call, leap_error *err)
{
    leap_job_request request = leap_command_request_job(call);
    request.other_input.option = "--at";
    request.other_input.path = call->options->logp.points;
    /* Each point's first failure is wanted, and may come before a check on the data alone. */
    request.accepts_failing_data = true;
    request.may_have_local_parameters = true;
    return leap_job_run(call->world, &request, logp, NULL, err);
}

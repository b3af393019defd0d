/* The convert command: any data to the HDF5 form. */
#include <libgen.h>
#include <omp.h>
#include <signal.h>
#include <unistd.h>

#include "base/console.h"
#include "commands/commands.h"
#include "io/data/write.h"
#include "io/output/claim.h"
#include "job/inputs.h"

static const int STOP_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    const char *verb;
    bool is_terminal, is_line_open;
    double next_s;
    sigset_t held; /* the signals that wait until the unfinished file is removed */
} progress_meter;

static leap_status show_progress(void *context, const char *path, int64_t done, int64_t total,
                                 leap_error *err)
{
    progress_meter *m = context;
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &m->held);
    if (!sigisemptyset(&pending))
        return LEAP_FAIL(err, LEAP_FAILED, "interrupted");
    const bool is_complete = total > 0 && done >= total;
    if (!is_complete && omp_get_wtime() < m->next_s)
        return LEAP_OK;
    m->next_s = omp_get_wtime() + (m->is_terminal ? 0.2 : 5.0);
    fprintf(leap_messages(), "%s%s %s:", m->is_terminal ? "\r\033[K" : "", m->verb, path);
    if (total > 0)
        fprintf(leap_messages(), " %d%% of", (int)(100.0 * (double)done / (double)total));
    if (total > 0 || done >= 0) /* a pipe has no position */
        fprintf(leap_messages(), " %.1f MB", (double)(total > 0 ? total : done) / 1e6);
    m->is_line_open = m->is_terminal && !is_complete;
    if (!m->is_line_open)
        fputc('\n', leap_messages());
    fflush(leap_messages());
    return LEAP_OK;
}

static leap_status check_output(const leap_output_options *output, leap_error *err)
{
    leap_output_claim claim = {0};
    const leap_status st = leap_output_claim_acquire(&claim, output->path, output->overwrite, err);
    leap_output_claim_release(&claim);
    return st;
}

static leap_status write_output(const leap_command_call *call, leap_data *data,
                                const leap_data_options *described, progress_meter *m,
                                leap_error *err)
{
    const leap_output_options *output = &call->options->output;
    for (size_t i = 0; call->owns_process && i < LEAP_COUNT(STOP_SIGNALS); i++) {
        struct sigaction action;
        if (sigaction(STOP_SIGNALS[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&m->held, STOP_SIGNALS[i]);
    }
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &m->held, &before);
    m->verb = "writing";
    leap_output_claim claim = {0};
    leap_status st = leap_output_claim_acquire(&claim, output->path, output->overwrite, err);
    if (st == LEAP_OK)
        st = leap_data_write(data, described, claim.draft_path, output->path, leap_results(), err);
    if (st == LEAP_OK)
        st = leap_output_claim_publish(&claim, err);
    leap_output_claim_release(&claim);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return st;
}

static leap_status convert(const leap_command_call *call, leap_data_options described,
                           leap_error *err)
{
    progress_meter m = {.verb = "reading",
                        .is_terminal = leap_console_count_columns() > 0,
                        .next_s = omp_get_wtime() + 1.0};
    sigemptyset(&m.held);
    const leap_output_options *output = &call->options->output;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", output->path);
    described.folder = dirname(path); /* it must have room for the data anyway */
    described.keep = output->keep;
    described.drop = output->drop;
    described.progress = (leap_data_progress){show_progress, &m};
    leap_data *data = NULL;
    leap_status st = leap_data_create(&described, &data, err);
    if (st == LEAP_OK)
        st = write_output(call, data, &described, &m, err);
    if (m.is_line_open)
        fputc('\n', leap_messages());
    leap_data_destroy(data);
    return st;
}

leap_status leap_run_convert(const leap_command_call *call, leap_error *err)
{
    const leap_job_request request = leap_command_request_job(call);
    if (!leap_inputs_are_given(request.data))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "convert needs --data FILE...");
    leap_program *program = NULL;
    leap_data_options described;
    leap_arena *arena = leap_arena_create();
    leap_status st = arena ? check_output(&call->options->output, err) : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK && request.program_name)
        st = leap_program_create(request.program_name, NULL, &program, err);
    if (st == LEAP_OK)
        st = leap_inputs_describe(&request, program, arena, &described, err);
    if (st == LEAP_OK)
        st = convert(call, described, err);
    leap_program_destroy(program);
    leap_arena_destroy(arena);
    return st;
}

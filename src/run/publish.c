/* The commands that give one trace another form: summary, report and export. */
#include <string.h>
#include <sys/stat.h>

#include "analysis/report.h"
#include "analysis/stan_csv.h"
#include "analysis/summary.h"
#include "io/text_file.h"
#include "job/cores.h"
#include "run/run.h"

typedef struct {
    char text[2 * PATH_MAX];
} path_text;

static bool is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

/* --output, unless that is a folder or absent: then the trace's name with a new ending, in that
 * folder or its own. */
static path_text name_output(const leap_run_options *options, const char *ending)
{
    const char *output = options->output, *name = basename(options->input);
    const char *dot = strrchr(name, '.'), *end = dot && dot > name ? dot : name + strlen(name);
    path_text path;
    if (!output)
        snprintf(path.text, sizeof path.text, "%.*s%s", (int)(end - options->input), options->input,
                 ending);
    else if (*basename(output) == '\0' || is_folder(output))
        snprintf(path.text, sizeof path.text, "%s%s%.*s%s", output, *basename(output) ? "/" : "",
                 (int)(end - name), name, ending);
    else
        snprintf(path.text, sizeof path.text, "%s", output);
    return path;
}

leap_status leap_run_summary(const leap_run_options *options, leap_error *err)
{
    const leap_summary_options wanted = {
        .keep = options->keep,
        .drop = options->drop,
        .n_threads = leap_cores_choose_alone(options->n_threads),
    };
    return leap_summary_write(options->input, &wanted, (leap_summary_format)options->summary_format,
                              leap_results(), err);
}

leap_status leap_run_report(const leap_run_options *options, leap_error *err)
{
    const leap_report_options wanted = {
        .show = options->show,
        .keep = options->keep,
        .drop = options->drop,
        .n_threads = leap_cores_choose_alone(options->n_threads),
    };
    const path_text path = name_output(options, ".html");
    leap_trace_reader *reader = NULL;
    leap_text_file file = {0};
    const char *verdict = "";
    leap_status st = leap_trace_reader_open(options->input, &reader, err);
    if (st == LEAP_OK)
        st = leap_text_file_open(&file, path.text, options->overwrite, LEAP_REPORT_MARK, err);
    if (st == LEAP_OK)
        st = leap_report_write(reader, &wanted, file.stream, &verdict, err);
    st = leap_text_file_close(&file, st, err);
    if (st == LEAP_OK)
        fprintf(leap_results(), "%s: %s\n", path.text, verdict);
    leap_trace_reader_destroy(reader);
    return st;
}

leap_status leap_run_export(const leap_run_options *options, leap_error *err)
{
    path_text stem = name_output(options, "");
    char *dot = strrchr(stem.text, '.');
    if (dot && strcmp(dot, ".csv") == 0)
        *dot = '\0';
    const leap_stan_csv_options wanted = {stem.text, options->overwrite, options->keep,
                                          options->drop};
    leap_trace_reader *reader = NULL;
    leap_status st = leap_trace_reader_open(options->input, &reader, err);
    if (st == LEAP_OK)
        st = leap_stan_csv_write(reader, &wanted, leap_results(), err);
    if (st == LEAP_OK && leap_trace_reader_state(reader) != LEAP_TRACE_WHOLE)
        fprintf(leap_messages(),
                "warning: the run has not finished, so each file has its %lld draws so far\n",
                (long long)leap_trace_reader_contents(reader)->n_draws);
    leap_trace_reader_destroy(reader);
    return st;
}

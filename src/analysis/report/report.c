/* The page, and its parts that are about the run rather than its draws. */
#include "analysis/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/selection.h"
#include "analysis/report/report_impl.h"
#include "analysis/report/style.h"

enum { FACT_BYTES = 300, PROGRAM_BYTES = 50000 };

void leap_report_name(const leap_report *report, const leap_summary_row *row)
{
    const leap_trace_entry *entry = &report->contents->entries[row->variable];
    FILE *stream = report->stream;
    fputs("<code>", stream);
    leap_html_text(stream, row->name, LEAP_REPORT_NAME_BYTES);
    fputs("</code>", stream);
    int64_t index[LEAP_MAX_RANK];
    leap_shape_locate(&entry->shape, row->position, index);
    for (int axis = 0, n_labels = 0; axis < entry->shape.rank; axis++) {
        char *label = leap_trace_reader_label(report->reader, entry, axis, index[axis]);
        if (!label)
            continue;
        fputs(n_labels++ > 0 ? ", <bdi>" : " <bdi>", stream);
        leap_html_text(stream, label, LEAP_REPORT_NAME_BYTES);
        fputs("</bdi>", stream);
        free(label);
    }
}

static void print_head(const leap_report *r)
{
    FILE *stream = r->stream;
    const char *name = basename(leap_trace_reader_path(r->reader));
    fputs(LEAP_REPORT_MARK "<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                           "<meta http-equiv=\"Content-Security-Policy\" "
                           "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                           "<meta name=\"viewport\" content=\"width=device-width\">\n<title>",
          stream);
    leap_html_text(stream, name, FACT_BYTES);
    fprintf(stream, "</title>\n<style>\n%s</style>\n<h1>", leap_report_style);
    leap_html_text(stream, name, FACT_BYTES);
    const int64_t n_chains = r->contents->n_chains, n_draws = r->contents->n_draws;
    fprintf(stream, "</h1>\n<p class=\"note\">%s chain%s &times; %s draw%s",
            leap_html_count(n_chains).text, n_chains == 1 ? "" : "s", leap_html_count(n_draws).text,
            n_draws == 1 ? "" : "s");
    if (r->diagnosis.algorithm) {
        fputs(", by ", stream);
        leap_html_text(stream, r->diagnosis.algorithm, LEAP_REPORT_NAME_BYTES);
    }
    if (r->diagnosis.n_warmup > 0)
        fprintf(stream, ", after %s iterations of warm-up",
                leap_html_count(r->diagnosis.n_warmup).text);
    double evidence = NAN, error = NAN;
    if (leap_trace_reader_numbers(r->reader, "log_marginal_likelihood", &evidence, 1) &&
        leap_trace_reader_numbers(r->reader, "log_marginal_likelihood_error", &error, 1))
        fprintf(stream, ". The log marginal likelihood is %.3f, with a standard error of %.3f",
                evidence, error);
    fputs("</p>\n", stream);
}

/* An attribute that is a text or one number. The first opens the table. */
static void print_fact(const leap_report *r, const char *name, bool *is_open)
{
    char *text = leap_trace_reader_text(r->reader, name);
    double number = 0;
    if (!text && !leap_trace_reader_numbers(r->reader, name, &number, 1))
        return;
    if (!*is_open)
        fputs("<h2>The run</h2>\n<table class=\"rows facts\">\n", r->stream);
    *is_open = true;
    fprintf(r->stream, "<tr><th>%s<td>", name);
    const int64_t integer = leap_trace_reader_integer(r->reader, name);
    if (text)
        leap_html_text(r->stream, text, FACT_BYTES);
    else if (number == (double)integer)
        fprintf(r->stream, "%lld", (long long)integer);
    else
        fprintf(r->stream, "%.8g", number);
    fputc('\n', r->stream);
    free(text);
}

static void print_run(const leap_report *r)
{
    static const char *const facts[] = {
        "created_at",
        "inference_library",
        "inference_library_version",
        "algorithm",
        "seed",
        "warmup",
        "metric",
        "thin",
        "target_accept",
        "max_depth",
        "superchains",
        "trajectory_length",
        "exhaustion",
        "populations",
        "stages",
        "gradient_evaluations",
        "device",
        "gpu",
        "simd",
        "ranks",
        "shards",
        "reduce",
    };
    FILE *stream = r->stream;
    fputs("<section id=\"run\">", stream);
    bool is_open = false;
    for (size_t i = 0; i < LEAP_COUNT(facts); i++)
        print_fact(r, facts[i], &is_open);
    fputs(is_open ? "</table>\n" : "", stream);
    char *program = leap_trace_reader_text(r->reader, "program");
    if (program && *program) {
        fputs("<h2>The program</h2>\n<pre>\n", stream);
        leap_html_text(stream, program, PROGRAM_BYTES);
        fputs("</pre>\n", stream);
    }
    free(program);
    fputs("</section>\n</html>\n", stream);
}

static bool print_page(const leap_report *r, const char **headline)
{
    print_head(r);
    *headline = leap_report_findings(r);
    if (r->n_all > 0) {
        leap_report_summary_table(r);
        if (!leap_report_scalar_plots(r))
            return false;
        leap_report_pairs(r);
        if (!leap_report_energy_plot(r))
            return false;
        leap_report_chain_table(r);
    }
    if (!leap_report_time(r))
        return false;
    print_run(r);
    return true;
}

leap_status leap_report_write(leap_trace_reader *reader, const leap_report_options *options,
                              FILE *stream, const char **headline, leap_error *err)
{
    leap_report report = {stream, reader, .contents = leap_trace_reader_contents(reader)};
    leap_picks picks = {0};
    leap_status st = leap_picks_add(&picks, reader, "--show", options->show, err);
    free(picks.items);
    if (st == LEAP_OK)
        st = leap_report_gather(&report, options, err);
    if (st == LEAP_OK && !print_page(&report, headline))
        st = LEAP_OUT_OF_MEMORY(err);
    leap_report_clear(&report);
    return st;
}

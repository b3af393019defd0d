/* The report's tables of scalars, of variables and of chains. */
#include <math.h>
#include <string.h>

#include "analysis/diagnostics/summary_print.h"
#include "analysis/report/report_impl.h"

enum { MAX_VARIABLES = 60 };

static bool is_doubtful(const leap_report *r, const leap_summary_row *row, const char *column)
{
    const leap_statistics *s = &row->statistics;
    const char *r_hat = r->is_nested ? "r_hat_nested" : "r_hat";
    return s->sd != 0 &&
           ((strcmp(column, r_hat) == 0 && leap_report_r_hat(r, row) > LEAP_MAX_R_HAT) ||
            (strcmp(column, "ess_bulk") == 0 && s->ess_bulk < LEAP_MIN_ESS) ||
            (strcmp(column, "ess_tail") == 0 && s->ess_tail < LEAP_MIN_ESS));
}

static const char *open_cell(bool is_marked)
{
    return is_marked ? "<td class=\"bad\">" : "<td>";
}

static void print_number(FILE *stream, const char *format, double value, bool is_marked)
{
    fputs(open_cell(is_marked), stream);
    if (!isnan(value))
        fprintf(stream, format, value);
}

/* Returns the row after the variable's last. */
static const leap_summary_row *print_variable(const leap_report *r, const leap_summary_row *first)
{
    const leap_summary_row *row = first, *end = r->checked->rows + r->checked->n_rows;
    double r_hat = NAN, bulk = NAN, tail = NAN;
    int64_t n_doubtful = 0;
    for (; row < end && row->variable == first->variable; row++) {
        n_doubtful += leap_report_doubt(r, row) > 1;
        if (row->statistics.sd == 0)
            continue;
        r_hat = fmax(r_hat, leap_report_r_hat(r, row));
        bulk = fmin(bulk, row->statistics.ess_bulk);
        tail = fmin(tail, row->statistics.ess_tail);
    }
    const leap_trace_entry *entry = &r->contents->entries[first->variable];
    fputs("<tr><th><code>", r->stream);
    leap_html_text(r->stream, entry->name, LEAP_REPORT_NAME_BYTES);
    fprintf(r->stream, "</code><td>%s<td>%s%s%s",
            leap_html_count(leap_shape_count(&entry->shape)).text,
            leap_html_count(row - first).text, open_cell(n_doubtful > 0),
            leap_html_count(n_doubtful).text);
    print_number(r->stream, "%.0f", bulk, bulk < LEAP_MIN_ESS);
    print_number(r->stream, "%.0f", tail, tail < LEAP_MIN_ESS);
    print_number(r->stream, "%.3f", r_hat, r_hat > LEAP_MAX_R_HAT);
    fputc('\n', r->stream);
    return row;
}

static void print_variables(const leap_report *r)
{
    fprintf(r->stream,
            "<div class=\"wide\"><table id=\"variables\" class=\"rows\"><thead><tr><th>variable"
            "<th>scalars<th>checked<th>in doubt<th>least ess_bulk<th>least ess_tail"
            "<th>greatest r_hat%s<tbody>\n",
            r->is_nested ? "_nested" : "");
    const leap_summary_row *row = r->checked->rows, *end = row + r->checked->n_rows;
    for (int i = 0; i < MAX_VARIABLES && row < end; i++)
        row = print_variable(r, row);
    fprintf(
        r->stream,
        "</table></div>\n<p class=\"note\">%sThe table below has the worst scalars and the first "
        "of each variable. <code>--show</code> adds others, and <code>leapshard summary</code> "
        "prints them all.</p>\n",
        row < end ? "There are more variables than these. " : "");
}

static void note_summarised(const leap_report *r)
{
    int count = 0;
    for (int i = 0; i < r->contents->n_entries && count < MAX_VARIABLES; i++) {
        if (!r->contents->entries[i].is_summarised)
            continue;
        fputs(count++ == 0 ? "<p class=\"note\">The run kept no draws of <code>" : ", <code>",
              r->stream);
        leap_html_text(r->stream, r->contents->entries[i].name, LEAP_REPORT_NAME_BYTES);
        fputs("</code>", r->stream);
    }
    if (count > 0)
        fputs(", only what <code>--summarise</code> gives: there are no quantiles or plots, and "
              "ess_bulk is the size that mcse_mean implies.</p>\n",
              r->stream);
}

void leap_report_summary_table(const leap_report *r)
{
    static const char *const groups[] = {"Chosen", "Worst mixed", "Others"};
    FILE *stream = r->stream;
    fputs("<section id=\"summary\"><h2>Summary</h2>\n", stream);
    note_summarised(r);
    if (r->is_abridged)
        print_variables(r);
    if (r->chosen && r->chosen->n_rows < r->chosen->n_scalars)
        fprintf(stream, "<p class=\"note\">Of the %s chosen scalars, %d are shown.</p>\n",
                leap_html_count(r->chosen->n_scalars).text, LEAP_REPORT_CHOSEN);
    fputs("<div class=\"wide\"><table id=\"scalars\" class=\"rows\"><thead><tr><th>name", stream);
    const size_t n_columns = leap_summary_count_columns(r->checked);
    for (size_t c = 0; c < n_columns; c++)
        fprintf(stream, "<th>%s", leap_summary_column(c));
    fputs("<tbody>\n", stream);
    for (const leap_shown *shown = r->shown; shown < r->shown + r->n_shown; shown++) {
        if (shown->reason != (shown > r->shown ? shown[-1].reason : LEAP_SHOWN_OTHER))
            fprintf(stream, "<tr><th colspan=\"%zu\">%s\n", n_columns + 1, groups[shown->reason]);
        fputs("<tr><th>", stream);
        leap_report_name(r, shown->row);
        for (size_t c = 0; c < n_columns; c++)
            fprintf(stream, "%s%s", open_cell(is_doubtful(r, shown->row, leap_summary_column(c))),
                    leap_summary_cell(shown->row, c).text);
        fputc('\n', stream);
    }
    fputs("</table></div></section>\n", stream);
}

static bool is_troubled(const leap_chain_facts *facts)
{
    return facts->is_stuck || facts->n_divergent > 0 || facts->bfmi < LEAP_MIN_BFMI;
}

static void print_chain(FILE *stream, int64_t chain, const leap_chain_facts *facts)
{
    fprintf(stream, "<tr><th>%s", leap_html_count(chain + 1).text);
    print_number(stream, "%.3g", facts->step_size, false);
    print_number(stream, "%.2f", facts->acceptance, facts->is_stuck);
    print_number(stream, "%.1f", facts->n_steps, false);
    print_number(stream, "%.0f", (double)facts->n_divergent, facts->n_divergent > 0);
    print_number(stream, "%.0f", (double)facts->n_at_max_depth, false);
    print_number(stream, "%.2f", facts->bfmi, facts->bfmi < LEAP_MIN_BFMI);
    fputc('\n', stream);
}

void leap_report_chain_table(const leap_report *r)
{
    if (!(r->diagnosis.chains->step_size > 0) && r->diagnosis.n_divergent_draws == 0)
        return;
    const int64_t n_chains = r->contents->n_chains;
    const bool is_abridged = n_chains > LEAP_REPORT_LINES;
    fputs("<section id=\"chains\"><h2>Chains</h2>\n", r->stream);
    if (is_abridged)
        fprintf(r->stream, "<p class=\"note\">%d of %s, with any that had trouble first.</p>\n",
                LEAP_REPORT_LINES, leap_html_count(n_chains).text);
    fputs(
        "<div class=\"wide\"><table class=\"rows\"><thead><tr><th>chain<th>step size<th>acceptance"
        "<th>steps per draw<th>divergent<th>at maximum depth<th>E-BFMI<tbody>\n",
        r->stream);
    for (int pass = 0, n_lines = 0; pass < 2; pass++) {
        for (int64_t chain = 0; chain < n_chains && n_lines < LEAP_REPORT_LINES; chain++) {
            if ((is_abridged && is_troubled(&r->diagnosis.chains[chain])) != (pass == 0))
                continue;
            print_chain(r->stream, chain, &r->diagnosis.chains[chain]);
            n_lines++;
        }
    }
    fputs("</table></div></section>\n", r->stream);
}

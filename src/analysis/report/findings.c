/* The findings as a section of the page, under a headline for the most severe. */
#include <ctype.h>
#include <math.h>

#include "analysis/diagnostics/findings.h"
#include "analysis/report/report_impl.h"

static void print_sentence(const leap_report *r, const leap_finding *finding, const char *text)
{
    bool is_code = false;
    for (const char *c = text; *c; c++) {
        if (*c == '@') {
            leap_report_name(r, finding->row);
        } else if (*c == '`') {
            is_code = !is_code;
            fputs(is_code ? "<code>" : "</code>", r->stream);
        } else {
            fputc(c == text ? toupper(*c) : *c, r->stream);
        }
    }
    fputc('.', r->stream);
}

static void print_finding(const leap_report *r, const leap_finding *finding)
{
    fputs("<li><b>", r->stream);
    print_sentence(r, finding, finding->statement);
    fputs("</b><p>", r->stream);
    print_sentence(r, finding, finding->advice);
    fputs("</p>", r->stream);
    if (finding->quotation.message[0]) {
        fputs("<pre>\n", r->stream);
        leap_html_text(r->stream, finding->quotation.message, LEAP_ERROR_BYTES);
        fputs("</pre>", r->stream);
    }
    fputs("</li>\n", r->stream);
}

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

static const char *choose_headline(const leap_report *r, leap_severity worst)
{
    if (r->n_all == 0)
        return "No draws yet";
    if (worst >= LEAP_SEVERITY_WARNING)
        return worst == LEAP_SEVERITY_BAD ? "Do not rely on these draws"
                                          : "Use these draws with care";
    return leap_trace_reader_state(r->reader) == LEAP_TRACE_WHOLE ? "No sign of trouble"
                                                                  : "No sign of trouble so far";
}

const char *leap_report_findings(const leap_report *report)
{
    static const char *const classes[] = {"good", "good", "care", "bad"};
    leap_findings findings;
    leap_findings_list(&report->diagnosis, &findings);
    leap_severity worst = report->n_all > 0 ? LEAP_SEVERITY_NONE : LEAP_SEVERITY_WARNING;
    for (int i = 0; i < findings.count; i++)
        worst = findings.items[i].severity > worst ? findings.items[i].severity : worst;
    const char *headline = choose_headline(report, worst);
    fprintf(report->stream, "<section id=\"verdict\" class=\"%s\"><h2>%s</h2>\n", classes[worst],
            headline);
    if (worst < LEAP_SEVERITY_WARNING)
        print_all_clear(report);
    fputs("<ul>\n", report->stream);
    for (int i = 0; i < findings.count; i++)
        print_finding(report, &findings.items[i]);
    fputs("</ul></section>\n", report->stream);
    return headline;
}

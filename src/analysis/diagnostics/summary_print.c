#include "analysis/diagnostics/summary_print.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "io/text/csv_print.h"
#include "io/text/json_print.h"

enum { LOCATION = -1, SPREAD = -2 };

static const struct {
    const char *name;
    size_t offset;
    int decimals; /* in a table: a count, LOCATION or SPREAD */
} COLUMNS[] = {
    {"mean", offsetof(leap_statistics, mean), LOCATION},
    {"sd", offsetof(leap_statistics, sd), SPREAD},
    {"q5", offsetof(leap_statistics, q5), LOCATION},
    {"q50", offsetof(leap_statistics, q50), LOCATION},
    {"q95", offsetof(leap_statistics, q95), LOCATION},
    {"mcse_mean", offsetof(leap_statistics, mcse_mean), SPREAD},
    {"mcse_sd", offsetof(leap_statistics, mcse_sd), SPREAD},
    {"ess_bulk", offsetof(leap_statistics, ess_bulk), 0},
    {"ess_tail", offsetof(leap_statistics, ess_tail), 0},
    {"r_hat", offsetof(leap_statistics, r_hat), 3},
    {"r_hat_nested", offsetof(leap_statistics, r_hat_nested), 3},
};

enum { N_COLUMNS = LEAP_COUNT(COLUMNS) };
_Static_assert((int)N_COLUMNS <= (int)LEAP_SUMMARY_MAX_COLUMNS, "a printer has a width for each");

size_t leap_summary_count_columns(const leap_summary *summary)
{
    return N_COLUMNS - (summary->n_superchains == 0);
}

static double value_at(const leap_summary_row *row, size_t column)
{
    return *(const double *)((const char *)&row->statistics + COLUMNS[column].offset);
}

static void print_json(const leap_summary *summary, bool is_first, FILE *stream)
{
    if (is_first)
        fputc('{', stream);
    for (int64_t i = 0; i < summary->n_rows; i++) {
        fputs(i > 0 || !is_first ? ",\n  " : "\n  ", stream);
        leap_json_print_string(stream, summary->rows[i].name);
        for (size_t c = 0; c < leap_summary_count_columns(summary); c++) {
            fprintf(stream, "%s\"%s\": ", c > 0 ? ", " : ": {", COLUMNS[c].name);
            leap_json_print_number(stream, value_at(&summary->rows[i], c));
        }
        fputc('}', stream);
    }
}

static void print_csv(const leap_summary *summary, bool is_first, FILE *stream)
{
    if (is_first) {
        fputs("name", stream);
        for (size_t c = 0; c < leap_summary_count_columns(summary); c++)
            fprintf(stream, ",%s", COLUMNS[c].name);
        fputc('\n', stream);
    }
    for (int64_t i = 0; i < summary->n_rows; i++) {
        leap_csv_print_string(stream, summary->rows[i].name);
        for (size_t c = 0; c < leap_summary_count_columns(summary); c++) {
            fputc(',', stream);
            leap_csv_print_number(stream, value_at(&summary->rows[i], c));
        }
        fputc('\n', stream);
    }
}

/* Three significant digits, and for a location enough more to show two of its sd: with much data
 * a posterior is far narrower than its mean is large. */
static int count_digits(double value, double sd, int decimals)
{
    double size = floor(log10(fabs(value))), digits = size < 6 ? fmax(3, size + 1) : 3;
    if (decimals == LOCATION && sd > 0)
        digits = fmax(digits, size - floor(log10(sd)) + 2);
    else if (decimals == LOCATION)
        digits = 6;
    return (int)fmin(digits, 15);
}

const char *leap_summary_column(size_t column)
{
    return COLUMNS[column].name;
}

leap_summary_text leap_summary_cell(const leap_summary_row *row, size_t column)
{
    leap_summary_text result;
    double value = value_at(row, column);
    int decimals = COLUMNS[column].decimals;
    if (!isfinite(value)) {
        snprintf(result.text, sizeof result.text, "%s", leap_spell_not_finite(value));
    } else if (fabs(value) < 1e9 && (decimals >= 0 || value == trunc(value))) {
        snprintf(result.text, sizeof result.text, "%.*f", decimals > 0 ? decimals : 0, value);
    } else {
        int digits = count_digits(value, row->statistics.sd, decimals);
        int length = snprintf(result.text, sizeof result.text, "%#.*g", digits, value);
        if (result.text[length - 1] == '.')
            result.text[length - 1] = '\0';
    }
    return result;
}

const leap_summary_row *leap_summary_next_row(leap_summary_cursor *s)
{
    while (s->next < s->summary->n_rows && s->n_given < s->max_rows) {
        const leap_summary_row *row = &s->summary->rows[s->next++];
        bool is_first = row == s->summary->rows || row->variable != row[-1].variable;
        s->n_of_variable = is_first ? 1 : s->n_of_variable + 1;
        if (s->n_of_variable <= s->per_variable) {
            s->n_given++;
            return row;
        }
    }
    return NULL;
}

static int widen(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

/* Returns the number of rows. */
static int64_t print_table(leap_summary_printer *p, leap_summary_cursor rows)
{
    const size_t n_columns = leap_summary_count_columns(rows.summary);
    p->name_width = widen(p->name_width, "name");
    for (size_t c = 0; c < n_columns; c++)
        p->widths[c] = widen(p->widths[c], COLUMNS[c].name);
    leap_summary_cursor measured = rows;
    for (const leap_summary_row *row; (row = leap_summary_next_row(&measured));) {
        p->name_width = widen(p->name_width, row->name);
        for (size_t c = 0; c < n_columns; c++)
            p->widths[c] = widen(p->widths[c], leap_summary_cell(row, c).text);
    }
    if (!p->has_begun) {
        fprintf(p->stream, "%-*s", p->name_width, "name");
        for (size_t c = 0; c < n_columns; c++)
            fprintf(p->stream, "  %*s", p->widths[c], COLUMNS[c].name);
        fputc('\n', p->stream);
    }
    for (const leap_summary_row *row; (row = leap_summary_next_row(&rows));) {
        fprintf(p->stream, "%-*s", p->name_width, row->name);
        for (size_t c = 0; c < n_columns; c++)
            fprintf(p->stream, "  %*s", p->widths[c], leap_summary_cell(row, c).text);
        fputc('\n', p->stream);
    }
    return rows.n_given;
}

void leap_summary_print_page(leap_summary_printer *printer, const leap_summary *page, bool is_last)
{
    if (printer->format == LEAP_SUMMARY_JSON) {
        print_json(page, !printer->has_begun, printer->stream);
        fputs(is_last ? "\n}\n" : "", printer->stream);
    } else if (printer->format == LEAP_SUMMARY_CSV) {
        print_csv(page, !printer->has_begun, printer->stream);
    } else {
        print_table(printer,
                    (leap_summary_cursor){page, .per_variable = INT64_MAX, .max_rows = INT64_MAX});
    }
    printer->has_begun = true;
}

static int64_t count_rows(const leap_summary *summary, int64_t per_variable)
{
    leap_summary_cursor rows = {summary, .per_variable = per_variable, .max_rows = INT64_MAX};
    while (leap_summary_next_row(&rows))
        continue;
    return rows.n_given;
}

leap_summary_cursor leap_summary_firsts(const leap_summary *summary, int64_t n_rows,
                                        int64_t most_per_variable)
{
    leap_summary_cursor rows = {summary, .per_variable = 1, .max_rows = INT64_MAX};
    while (rows.per_variable < most_per_variable &&
           count_rows(summary, rows.per_variable + 1) <= n_rows)
        rows.per_variable++;
    return rows;
}

void leap_summary_print_brief(const leap_summary *summary, int64_t max_rows, FILE *stream)
{
    leap_summary_cursor rows = leap_summary_firsts(summary, max_rows, max_rows);
    rows.max_rows = max_rows;
    leap_summary_printer printer = {.stream = stream};
    int64_t n_left_out = summary->n_scalars - print_table(&printer, rows);
    if (n_left_out > 0)
        fprintf(stream, "(%" PRId64 " more, which `leapshard summary` shows)\n", n_left_out);
}

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/loo/compare.h"
#include "base/minmax.h"
#include "io/text/csv_print.h"
#include "io/text/json_print.h"

enum { N_COLUMNS = 13, UNSHOWN = -1 };

typedef struct {
    struct {
        const char *name;
        double value;
        int decimals; /* in a table, or UNSHOWN */
    } cells[N_COLUMNS];
} line;

static line describe(const leap_loo_fit *fit, int n_fits)
{
    return (line){{
        {"elpd_loo", fit->elpd, 1},
        {"se", fit->se, 1},
        {"p_loo", fit->p_loo, 1},
        {"elpd_diff", fit->elpd_diff, n_fits > 1 ? 1 : UNSHOWN},
        {"se_diff", fit->se_diff, n_fits > 1 ? 1 : UNSHOWN},
        {"weight", fit->weight, n_fits > 1 ? 2 : UNSHOWN},
        {"max_k", fit->worst[0].point.k, 2},
        {"n_high_k", (double)fit->n_high_k, 0},
        {"n_k_above_1", (double)fit->n_very_high_k, UNSHOWN},
        {"k_limit", fit->k_limit, UNSHOWN},
        {"r_eff", fit->options.r_eff, UNSHOWN},
        {"observations", (double)leap_shape_count(&fit->shape), 0},
        {"draws", (double)fit->options.n_draws, 0},
    }};
}

static void print_json(const leap_loo_fit *fits, int n_fits, FILE *stream)
{
    for (int i = 0; i < n_fits; i++) {
        const line l = describe(&fits[i], n_fits);
        fputs(i > 0 ? "},\n  " : "{\n  ", stream);
        leap_json_print_string(stream, fits[i].name);
        for (int c = 0; c < N_COLUMNS; c++) {
            fprintf(stream, "%s\"%s\": ", c > 0 ? ", " : ": {", l.cells[c].name);
            leap_json_print_number(stream, l.cells[c].value);
        }
    }
    fputs("}\n}\n", stream);
}

static void print_csv(const leap_loo_fit *fits, int n_fits, FILE *stream)
{
    fputs("fit", stream);
    for (int c = 0; c < N_COLUMNS; c++)
        fprintf(stream, ",%s", describe(fits, n_fits).cells[c].name);
    for (int i = 0; i < n_fits; i++) {
        fputc('\n', stream);
        leap_csv_print_string(stream, fits[i].name);
        for (int c = 0; c < N_COLUMNS; c++) {
            fputc(',', stream);
            leap_csv_print_number(stream, describe(&fits[i], n_fits).cells[c].value);
        }
    }
    fputc('\n', stream);
}

static void print_table(const leap_loo_fit *fits, int n_fits, FILE *stream)
{
    const line head = describe(fits, n_fits);
    int name_width = (int)strlen("fit"), widths[N_COLUMNS];
    for (int c = 0; c < N_COLUMNS; c++)
        widths[c] = (int)strlen(head.cells[c].name);
    for (int i = 0; i < n_fits; i++) {
        const line l = describe(&fits[i], n_fits);
        name_width = (int)fmax(name_width, (double)strlen(fits[i].name));
        for (int c = 0; c < N_COLUMNS; c++)
            widths[c] = (int)fmax(widths[c],
                                  snprintf(NULL, 0, "%.*f", l.cells[c].decimals, l.cells[c].value));
    }
    for (int i = -1; i < n_fits; i++) {
        const line l = i < 0 ? head : describe(&fits[i], n_fits);
        fprintf(stream, "%-*s", name_width, i < 0 ? "fit" : fits[i].name);
        for (int c = 0; c < N_COLUMNS; c++) {
            if (l.cells[c].decimals != UNSHOWN && i < 0)
                fprintf(stream, "  %*s", widths[c], l.cells[c].name);
            else if (l.cells[c].decimals != UNSHOWN)
                fprintf(stream, "  %*.*f", widths[c], l.cells[c].decimals, l.cells[c].value);
        }
        fputc('\n', stream);
    }
}

/* Under 4, a difference is small whatever its error: Sivula, Magnusson, Matamoros and Vehtari,
 * arXiv:2008.10296. */
static void print_conclusion(const leap_loo_fit *fits, int n_fits, FILE *stream)
{
    for (int i = 1; i < n_fits; i++) {
        const double n_errors = fits[i].elpd_diff / fits[i].se_diff;
        fputs(i == 1 ? "\n" : "", stream);
        if (fits[i].elpd_diff < 4)
            fprintf(stream, "%s and %s predict about equally well", fits->name, fits[i].name);
        else if (n_errors < 2)
            fprintf(stream, "%s leads %s by only %.1f standard errors, which may be chance",
                    fits->name, fits[i].name, n_errors);
        else
            fprintf(stream, "%s predicts better than %s, by %.1f standard errors", fits->name,
                    fits[i].name, n_errors);
        fputs(fits->n_high_k + fits[i].n_high_k > 0 ? "; but see the warning.\n" : ".\n", stream);
    }
}

static void warn_of_k(const leap_loo_fit *fit, FILE *stream)
{
    fprintf(stream,
            "warning: %s: Pareto k is above %.2f for %" PRId64 " of %" PRId64
            " observations, so elpd_loo may be too high. The worst:",
            fit->name, fit->k_limit, fit->n_high_k, leap_shape_count(&fit->shape));
    for (int i = 0; i < leap_min(LEAP_LOO_N_WORST, fit->n_high_k); i++)
        fprintf(stream, "%s %s%s %.2f", i > 0 ? "," : "", fit->variable,
                leap_shape_element(&fit->shape, fit->worst[i].position).text,
                fit->worst[i].point.k);
    if (isinf(fit->worst[0].point.k))
        fputs(
            ". An infinite k means that no tail could be fitted: there are too few draws, the log "
            "likelihood is constant, or a few draws outweigh all others",
            stream);
    else if (fit->worst[0].point.k <= 0.7)
        fputs(". More draws would mend that", stream);
    else
        fputs(". Each of these sways the fit: check them, or try a model with heavier tails",
              stream);
    fputc('\n', stream);
}

void leap_loo_print(const leap_loo_fit *fits, int n_fits, leap_summary_format format, FILE *results,
                    FILE *messages)
{
    if (format == LEAP_SUMMARY_JSON) {
        print_json(fits, n_fits, results);
    } else if (format == LEAP_SUMMARY_CSV) {
        print_csv(fits, n_fits, results);
    } else {
        print_table(fits, n_fits, results);
        print_conclusion(fits, n_fits, results);
    }
    fflush(results);
    for (int i = 0; i < n_fits; i++) {
        if (fits[i].n_high_k > 0)
            warn_of_k(&fits[i], messages);
    }
}

#include "analysis/diagnostics/summary.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "analysis/diagnostics/nested.h"
#include "analysis/diagnostics/scalars.h"
#include "analysis/diagnostics/selection.h"
#include "analysis/diagnostics/summary_print.h"
#include "base/console.h"
#include "base/minmax.h"

/* The draws held at once, unless those of one scalar are more. */
enum { BLOCK_BYTES = 64 << 20, BOUNDED_BLOCK_BYTES = 4 << 20 };
/* The rows that are printed together. */
enum { PAGE_ROWS = 16384 };
/* With fewer, R-hat can pass its threshold just because each chain is short. */
enum { SHORT_CHAIN_DRAWS = 500 };

typedef struct {
    leap_trace_reader *reader;
    const leap_trace_contents *contents;
    const leap_summary_options *options;
    leap_summary_printer *printer; /* NULL if the rows are to be kept */
    leap_summary *summary;
    leap_division division;
    leap_selection selection;
    int64_t *counts, *quotas; /* for each entry, its selected elements, and those that get a row */
    int64_t *firsts;          /* and where those begin */
    leap_scalars *scalars;
} summariser;

static int64_t count_elements(const summariser *s, const leap_trace_entry *entry)
{
    const bool is_left_out = entry->group == LEAP_TRACE_LOG_LIKELIHOOD &&
                             s->options->max_rows > 0 && s->options->keep.count == 0;
    return is_left_out || (entry->is_summarised && s->options->needs_draws)
               ? 0
               : leap_selection_count(&s->selection, entry);
}

/* Divides the rows evenly among the parameters, or among the other variables. Returns the number
 * left. */
static int64_t deal_rows(summariser *s, bool to_parameters, int64_t n_left)
{
    for (int64_t n_before = -1; n_left > 0 && n_left != n_before;) {
        n_before = n_left;
        int64_t share = n_left / s->contents->n_entries + 1;
        for (int i = 0; i < s->contents->n_entries; i++) {
            if (s->contents->entries[i].is_parameter != to_parameters)
                continue;
            int64_t dealt = leap_min(leap_min(share, n_left), s->counts[i] - s->quotas[i]);
            s->quotas[i] += dealt;
            n_left -= dealt;
        }
    }
    return n_left;
}

static leap_status allocate(summariser *s, leap_error *err)
{
    const leap_trace_contents *contents = s->contents;
    const leap_summary_options *options = s->options;
    leap_summary *summary = s->summary = calloc(1, sizeof *summary);
    s->counts = calloc((size_t)contents->n_entries, sizeof *s->counts);
    s->quotas = calloc((size_t)contents->n_entries, sizeof *s->quotas);
    s->firsts = calloc((size_t)contents->n_entries, sizeof *s->firsts);
    if (!summary || !s->counts || !s->quotas || !s->firsts)
        return LEAP_OUT_OF_MEMORY(err);
    *summary = (leap_summary){.n_chains = contents->n_chains, .n_draws = contents->n_draws};
    const int64_t n_superchains = leap_trace_reader_integer(s->reader, LEAP_NESTED_ATTRIBUTE);
    if (n_superchains > 1 && contents->n_chains % n_superchains == 0)
        summary->n_superchains = n_superchains;
    for (int i = 0; i < contents->n_entries; i++) {
        s->counts[i] = count_elements(s, &contents->entries[i]);
        if (__builtin_add_overflow(summary->n_scalars, s->counts[i], &summary->n_scalars))
            return LEAP_OUT_OF_MEMORY(err);
    }
    int64_t n_rows = summary->n_scalars;
    if (options->max_rows > 0)
        n_rows = leap_min(n_rows, options->max_rows);
    deal_rows(s, false, deal_rows(s, true, n_rows));
    for (int i = 0; options->n_parts > 1 && i < contents->n_entries; i++) {
        const leap_share own = leap_share_of(s->quotas[i], options->n_parts, options->part);
        n_rows -= s->quotas[i] - own.count;
        s->firsts[i] = own.first;
        s->quotas[i] = own.count;
    }

    const int n_threads = options->n_threads > 1 ? options->n_threads : 1;
    const bool is_light = options->max_rows > 0 && options->n_threads == 0;
    if (s->printer)
        n_rows = leap_min(n_rows, PAGE_ROWS + LEAP_SCALARS_MOST);
    summary->rows = calloc((size_t)n_rows + 1, sizeof *summary->rows);
    s->scalars = leap_scalars_create(s->reader, &s->division,
                                     is_light ? BOUNDED_BLOCK_BYTES : BLOCK_BYTES, n_threads);
    return summary->rows && s->scalars ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

/* Each comparison is false for NaN. */
static void rank_row(leap_summary *summary, const leap_summary_row *row)
{
    const leap_summary_row *r_hat = summary->worst_r_hat;
    const leap_summary_row *bulk = summary->least_ess_bulk, *tail = summary->least_ess_tail;
    if (row->statistics.r_hat > (r_hat ? r_hat->statistics.r_hat : 0))
        summary->worst_r_hat = row;
    const leap_summary_row *nested = summary->worst_r_hat_nested;
    if (row->statistics.r_hat_nested > (nested ? nested->statistics.r_hat_nested : 0))
        summary->worst_r_hat_nested = row;
    if (row->statistics.ess_bulk < (bulk ? bulk->statistics.ess_bulk : INFINITY))
        summary->least_ess_bulk = row;
    if (row->statistics.ess_tail < (tail ? tail->statistics.ess_tail : INFINITY))
        summary->least_ess_tail = row;
}

leap_disagreement leap_summary_judge(const leap_summary *summary)
{
    const leap_summary_row *plain = summary->worst_r_hat, *nested = summary->worst_r_hat_nested;
    if (nested && summary->n_superchains < summary->n_chains &&
        (summary->n_draws < SHORT_CHAIN_DRAWS || nested->statistics.r_hat_nested > LEAP_MAX_R_HAT))
        return (leap_disagreement){nested, nested->statistics.r_hat_nested, true};
    return (leap_disagreement){plain, plain ? plain->statistics.r_hat : NAN, false};
}

static void clear_rows(leap_summary *summary)
{
    for (int64_t i = 0; i < summary->n_rows; i++)
        free(summary->rows[i].name);
    summary->n_rows = 0;
}

/* Adds the selected scalars of one block, which starts at *next, and moves that past them. */
static leap_status add_block(summariser *s, int variable, int64_t *next, leap_error *err)
{
    const leap_trace_entry *entry = &s->contents->entries[variable];
    const int64_t first = leap_selection_next(&s->selection, entry, *next);
    const int64_t end =
        leap_min(first + leap_scalars_capacity(s->scalars), leap_shape_count(&entry->shape));
    int64_t elements[LEAP_SCALARS_MOST] = {0}, count = 1, width = 0;
    while (count < s->quotas[variable]) {
        const int64_t at =
            leap_selection_next(&s->selection, entry, first + elements[count - 1] + 1);
        if (at >= end)
            break;
        elements[count++] = at - first;
    }
    const leap_status st =
        leap_scalars_read(s->scalars, entry, first, elements[count - 1] + 1, &width, err);
    if (st != LEAP_OK)
        return st;
    while (count > 1 && elements[count - 1] >= width)
        count--;
    *next = first + width;
    s->quotas[variable] -= count;

    leap_summary_row *rows = s->summary->rows + s->summary->n_rows;
    const leap_statistics *statistics =
        leap_scalars_estimate(s->scalars, elements, count, s->summary->n_superchains);
    if (entry->is_summarised)
        s->summary->n_unsummarised =
            leap_max(s->contents->n_draws - leap_scalars_count_summarised(s->scalars), 0);
    for (int64_t i = 0; i < count; i++, s->summary->n_rows++) {
        rows[i].statistics = statistics[i];
        rows[i].variable = variable;
        rows[i].position = first + elements[i];
        if (asprintf(&rows[i].name, "%s%s", entry->name,
                     leap_shape_element(&entry->shape, rows[i].position).text) < 0)
            return LEAP_OUT_OF_MEMORY(err);
    }
    return LEAP_OK;
}

static leap_status add_rows(summariser *s, int variable, leap_error *err)
{
    const leap_trace_entry *entry = &s->contents->entries[variable];
    const bool may_warn = s->printer && entry->is_summarised && s->quotas[variable] > 0;
    leap_status st = LEAP_OK;
    for (int64_t next = s->firsts[variable]; st == LEAP_OK && s->quotas[variable] > 0;) {
        if (s->printer && s->summary->n_rows >= PAGE_ROWS) {
            leap_summary_print_page(s->printer, s->summary, false);
            clear_rows(s->summary);
        }
        st = leap_division_agree(&s->division, add_block(s, variable, &next, err), err);
    }
    const leap_trace_state state = leap_trace_reader_state(s->reader);
    if (st == LEAP_OK && may_warn &&
        (state == LEAP_TRACE_LIVE || state == LEAP_TRACE_KILLED || s->summary->n_unsummarised > 0))
        fprintf(leap_messages(),
                "warning: the summary of %s is that of the run's last checkpoint, and NaN if that "
                "had no draws\n",
                entry->name);
    return st;
}

static leap_status summarise(leap_trace_reader *reader, const leap_summary_options *options,
                             leap_summary_printer *printer, leap_summary **out, leap_error *err)
{
    summariser s = {reader, leap_trace_reader_contents(reader), options, .printer = printer};
    s.division = leap_division_of(reader, options->comm);
    leap_status st = leap_trace_reader_need_draws(reader, err);
    if (st == LEAP_OK)
        st = leap_selection_read(reader, options->keep, options->drop, &s.selection, err);
    if (st == LEAP_OK)
        st = allocate(&s, err);
    st = leap_division_agree(&s.division, st, err);
    for (int i = 0; st == LEAP_OK && i < s.contents->n_entries; i++)
        st = add_rows(&s, i, err);
    for (int64_t i = 0; st == LEAP_OK && i < s.summary->n_rows; i++)
        rank_row(s.summary, &s.summary->rows[i]);
    leap_scalars_destroy(s.scalars);
    leap_selection_clear(&s.selection);
    free(s.counts);
    free(s.quotas);
    free(s.firsts);
    if (st != LEAP_OK)
        leap_summary_destroy(s.summary);
    *out = st == LEAP_OK ? s.summary : NULL;
    return st;
}

static leap_status summarise_path(const char *path, const leap_summary_options *options,
                                  leap_summary_printer *printer, leap_summary **out,
                                  leap_error *err)
{
    *out = NULL;
    leap_trace_reader *reader = NULL;
    leap_status st = leap_trace_reader_open(path, &reader, err);
    if (options->comm)
        st = leap_comm_agree(options->comm, st, err);
    if (st == LEAP_OK && options->thin > 1)
        leap_trace_reader_thin(reader, options->thin);
    if (st == LEAP_OK)
        st = summarise(reader, options, printer, out, err);
    leap_trace_reader_destroy(reader);
    return st;
}

leap_status leap_summary_create(const char *path, const leap_summary_options *options,
                                leap_summary **out, leap_error *err)
{
    return summarise_path(path, options, NULL, out, err);
}

leap_status leap_summary_read(leap_trace_reader *reader, const leap_summary_options *options,
                              leap_summary **out, leap_error *err)
{
    return summarise(reader, options, NULL, out, err);
}

leap_status leap_summary_write(const char *path, const leap_summary_options *options,
                               leap_summary_format format, FILE *stream, leap_error *err)
{
    leap_summary_printer printer = {.format = format, .stream = stream};
    leap_summary *last_page = NULL;
    const leap_status st = summarise_path(path, options, &printer, &last_page, err);
    if (st == LEAP_OK)
        leap_summary_print_page(&printer, last_page, true);
    leap_summary_destroy(last_page);
    return st;
}

void leap_summary_destroy(leap_summary *summary)
{
    if (!summary)
        return;
    clear_rows(summary);
    free(summary->rows);
    free(summary);
}

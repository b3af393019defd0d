/* Keeps a table's margins out of its observations. A row with a word such as Total or Mean is held
 * back until the next row shows whether the table ends there. The statistics to test it against are
 * accumulated as the rows pass. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/table/margin_test.h"

enum {
    MAX_WAITING = 12,
    MAX_GROUPINGS = 4,
    /* While a table is this small, the columns that are not wanted are evidence too. */
    SMALL_TABLE_CELLS = 20000,
};

/* The rows that have a word for a total in one column, wherever they are. */
typedef struct {
    int column;
    leap_place first;
    leap_moments *totals, *rest; /* [n_wanted] */
} grouping;

struct leap_margins {
    leap_table *table;
    leap_row_reader *read;
    leap_statistic_words words;
    leap_rows_above above;
    leap_named_row waiting[MAX_WAITING];
    int n_waiting;
    grouping groupings[MAX_GROUPINGS];
    int n_groupings;
    /* Of the row that was read last. */
    int64_t last_line;
    bool is_suspect; /* it has a new gap, or a label such as "All regions" */
};

leap_margins *leap_margins_create(leap_table *table, leap_row_reader *read)
{
    leap_margins *m = calloc(1, sizeof *m);
    leap_history *histories = m ? calloc((size_t)table->n_columns + 1, sizeof *histories) : NULL;
    if (!histories) {
        free(m);
        return NULL;
    }
    *m =
        (leap_margins){.table = table, .read = read, .above = {table, histories, .is_small = true}};
    leap_statistic_words_init(&m->words);
    return m;
}

void leap_margins_destroy(leap_margins *m)
{
    if (!m)
        return;
    for (int i = 0; i < m->table->n_columns; i++)
        leap_labels_clear(&m->above.histories[i].texts);
    for (int i = 0; i < m->n_waiting; i++)
        free(m->waiting[i].row);
    for (int i = 0; i < m->n_groupings; i++)
        free(m->groupings[i].totals);
    free(m->above.histories);
    free(m);
}

static leap_statistic statistic_at(const leap_margins *m, const leap_row *row, int column)
{
    const char *text = leap_row_text(row, column);
    const size_t length = leap_row_length(row, column);
    return length > 0 && leap_statistic_may_be(text, length)
               ? leap_statistic_named(&m->words, text, length)
               : LEAP_STATISTIC_NONE;
}

static void add_number(const leap_margins *m, leap_history *h, double x)
{
    if (!isfinite(x))
        return;
    h->before_last = h->moments;
    h->last_row = m->table->n_rows;
    leap_moments_add(&h->moments, x);
}

static leap_status remember_cell(leap_margins *m, const leap_row *row, int column, leap_error *err)
{
    leap_history *h = &m->above.histories[column];
    const leap_cell cell = leap_margin_read_cell(m->table, row, column);
    if (cell.kind == LEAP_CELL_NUMBER && !m->table->columns[column].variable)
        add_number(m, h, cell.value);
    m->is_suspect = m->is_suspect || (cell.kind == LEAP_CELL_MISSING && !h->has_gaps);
    h->has_gaps = h->has_gaps || cell.kind == LEAP_CELL_MISSING;
    if (cell.kind != LEAP_CELL_TEXT)
        return LEAP_OK;
    const char *text = leap_row_text(row, column);
    const size_t n_first = strcspn(text, " _");
    m->is_suspect |= n_first > 0 &&
                     leap_statistic_is_sum_or_mean(leap_statistic_named(&m->words, text, n_first));
    if (h->has_repeats)
        return LEAP_OK;
    const int64_t n_before = h->texts.count;
    if (leap_labels_add(&h->texts, text) == 0)
        return LEAP_OUT_OF_MEMORY(err);
    h->has_repeats = h->texts.count == n_before;
    return LEAP_OK;
}

static leap_status add_grouping(leap_margins *m, const leap_row *row, int column, leap_error *err)
{
    const leap_table *t = m->table;
    leap_moments *both = calloc(2 * (size_t)t->n_wanted + 1, sizeof *both);
    if (!both)
        return LEAP_OUT_OF_MEMORY(err);
    grouping *g = &m->groupings[m->n_groupings++];
    *g = (grouping){column, leap_table_place(t, row, column), both, both + t->n_wanted};
    for (int i = 0; i < t->n_wanted; i++)
        g->rest[i] = m->above.histories[t->wanted[i]].moments;
    return LEAP_OK;
}

static bool is_total(leap_statistic statistic)
{
    return leap_statistic_is_sum_or_mean(statistic) && !leap_statistic_is_mean(statistic);
}

static leap_status remember_words(leap_margins *m, const leap_row *row, leap_error *err)
{
    leap_status status = LEAP_OK;
    for (int i = 0; i < m->table->n_columns && status == LEAP_OK; i++) {
        const leap_statistic statistic = statistic_at(m, row, i);
        bool is_first = is_total(statistic) && m->n_groupings < MAX_GROUPINGS;
        for (int j = 0; j < m->n_groupings; j++)
            is_first = is_first && m->groupings[j].column != i;
        m->above.histories[i].statistics |= 1U << statistic;
        status = is_first ? add_grouping(m, row, i, err) : LEAP_OK;
    }
    return status;
}

static leap_status read_observation(leap_margins *m, const leap_row *row, bool has_words,
                                    leap_error *err)
{
    const leap_table *t = m->table;
    leap_status status = m->read(m->table, row, err);
    m->above.is_small = m->above.is_small && t->n_rows * t->n_columns <= SMALL_TABLE_CELLS;
    m->last_line = row->line;
    m->is_suspect = false;
    if (status == LEAP_OK && has_words)
        status = remember_words(m, row, err);
    for (int i = 0; i < t->n_columns && m->above.is_small && status == LEAP_OK; i++)
        status = remember_cell(m, row, i, err);
    for (int i = 0; i < t->n_wanted; i++)
        add_number(m, &m->above.histories[t->wanted[i]], t->columns[t->wanted[i]].value);
    for (int j = 0; j < m->n_groupings; j++) {
        const grouping *g = &m->groupings[j];
        leap_moments *side =
            has_words && is_total(statistic_at(m, row, g->column)) ? g->totals : g->rest;
        for (int i = 0; i < t->n_wanted; i++) {
            if (isfinite(t->columns[t->wanted[i]].value))
                leap_moments_add(&side[i], t->columns[t->wanted[i]].value);
        }
    }
    return status;
}

static bool has_had(const leap_margins *m, int column, leap_statistic statistic)
{
    return m->above.histories[column].statistics >> statistic & 1;
}

/* Whether the row's label is new: no earlier row has it, and no other row that is held back. */
static bool is_new(const leap_margins *m, const leap_named_row *r)
{
    const char *label = leap_row_text(r->row, r->column);
    bool is_shared = has_had(m, r->column, r->statistic);
    for (const leap_named_row *other = m->waiting; other < m->waiting + m->n_waiting; other++)
        is_shared =
            is_shared || (other != r && strcmp(leap_row_text(other->row, r->column), label) == 0);
    return !is_shared;
}

static leap_margin_test test_row(const leap_margins *m, const leap_named_row *r)
{
    return leap_margin_test_named(&m->above, r, is_new(m, r));
}

static leap_status read_first_waiting(leap_margins *m, leap_error *err)
{
    leap_row *row = m->waiting[0].row;
    memmove(m->waiting, m->waiting + 1, (size_t)--m->n_waiting * sizeof *m->waiting);
    const leap_status status = read_observation(m, row, true, err);
    free(row);
    return status;
}

static leap_status fail_within(const leap_margins *m, leap_place at, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s: row %" PRId64 " (line %" PRId64 "), %s, is a total or a mean of other "
                     "rows, not an observation; remove all such margins, or rename the label to "
                     "keep them",
                     m->table->path, at.row, at.line, at.excerpt.text);
}

/* Releases a row that has turned out not to be last. It is refused only if its numbers prove it a
 * margin. */
static leap_status release_first(leap_margins *m, leap_error *err)
{
    const leap_named_row *r = &m->waiting[0];
    if (is_new(m, r) && leap_statistic_is_sum_or_mean(r->statistic)) {
        const leap_margin_test f = test_row(m, r);
        if (f.is_proved_by_numbers) {
            leap_place at = leap_table_place(m->table, r->row, r->column);
            at.row++;
            return fail_within(m, at, err);
        }
    }
    return read_first_waiting(m, err);
}

/* Finds the cell that names a statistic, preferring one that is new in its column, and then a sum
 * or a mean. */
static leap_named_row find_word(const leap_margins *m, const leap_row *row)
{
    leap_named_row found = {.column = -1};
    int most = 0;
    for (int i = 0; i < m->table->n_columns; i++) {
        const leap_statistic statistic = statistic_at(m, row, i);
        if (statistic == LEAP_STATISTIC_NONE)
            continue;
        const int merit = 2 * !has_had(m, i, statistic) + leap_statistic_is_sum_or_mean(statistic);
        found.n_words +=
            is_total(statistic) && (found.n_words == 0 || statistic == found.statistic);
        if (merit > most) {
            found = (leap_named_row){.column = i, .statistic = statistic, .n_words = found.n_words};
            most = merit;
        }
    }
    return found;
}

leap_status leap_margins_pass(leap_margins *m, const leap_row *row, leap_error *err)
{
    leap_named_row found = find_word(m, row);
    leap_status status = LEAP_OK;
    while (status == LEAP_OK && m->n_waiting > (found.column < 0 ? 0 : MAX_WAITING - 1))
        status = release_first(m, err);
    if (status != LEAP_OK)
        return status;
    if (found.column < 0)
        return read_observation(m, row, false, err);
    found.row = leap_row_copy(row);
    m->waiting[m->n_waiting] = found;
    m->n_waiting += found.row != NULL;
    return found.row ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

int leap_margins_waiting(const leap_margins *m)
{
    return m->n_waiting;
}

/* Whether the rows that wait are all margins: one is proved to be, those before it agree with their
 * own statistics, and none has an ordinary label. */
static bool are_margins(const leap_margins *m)
{
    bool is_proved = false;
    for (int i = 0; i < m->n_waiting; i++) {
        const leap_named_row *r = &m->waiting[i];
        const leap_margin_test f = test_row(m, r);
        is_proved = is_proved || f.kind == LEAP_ROW_MARGIN;
        if (!is_new(m, r) || !(is_proved || f.may_accompany))
            return false;
    }
    return is_proved;
}

/* Detects subtotals, and a total at the top: the rows labelled as totals then add up to a multiple
 * of the other rows' sum, once for each level of subtotals. */
static bool adds_up(const grouping *g, int n_wanted)
{
    for (int i = 0; i < n_wanted; i++) {
        const leap_moments *totals = &g->totals[i], *rest = &g->rest[i];
        if (totals->count == 0 || rest->count <= totals->count || totals->max <= rest->max ||
            totals->min < rest->min || rest->min == rest->max)
            continue;
        const double sum = leap_moments_total(totals), part = leap_moments_total(rest);
        for (int levels = 1; levels <= 3; levels++) {
            if (fabs(sum - levels * part) <= 1e-9 * fabs(sum) && (sum >= 10 || sum != trunc(sum)))
                return true;
        }
    }
    return false;
}

static leap_status check_last_row(const leap_margins *m, leap_error *err)
{
    const leap_table *t = m->table;
    if (!leap_margin_test_last(&m->above, m->is_suspect))
        return LEAP_OK;
    return LEAP_FAIL(
        err, LEAP_BAD_INPUT,
        "%s: row %" PRId64 " (line %" PRId64 "), the last, is the total or the "
        "mean of those above; remove that margin or, if it is an observation, move it up",
        t->path, t->n_rows, m->last_line);
}

leap_status leap_margins_finish(leap_margins *m, leap_error *err)
{
    const leap_table *t = m->table;
    const bool ends_with_word = m->n_waiting > 0;
    leap_status status = LEAP_OK;
    while (status == LEAP_OK && m->n_waiting > 0 && !are_margins(m)) {
        const leap_named_row *r = &m->waiting[0];
        if (test_row(m, r).kind != LEAP_ROW_OBSERVATION)
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s: row %" PRId64 " (line %" PRId64
                             "), %s, among the last, looks like a total or another margin; remove "
                             "it or, if it is an observation, "
                             "move it up",
                             t->path, t->n_rows + 1, r->row->line,
                             leap_text_excerpt(leap_row_text(r->row, r->column)).text);
        status = read_first_waiting(m, err);
    }
    for (int i = 0; i < m->n_groupings && status == LEAP_OK; i++) {
        if (adds_up(&m->groupings[i], t->n_wanted))
            return fail_within(m, m->groupings[i].first, err);
    }
    if (status == LEAP_OK && !ends_with_word)
        return check_last_row(m, err);
    for (int i = 0; i < m->n_waiting && status == LEAP_OK; i++) {
        const leap_named_row *r = &m->waiting[i];
        leap_data_note(t->options, "%s: skipped line %" PRId64 ", %s, a margin of the rows above",
                       t->path, r->row->line,
                       leap_text_excerpt(leap_row_text(r->row, r->column)).text);
    }
    return status;
}

/* A row with a word such as Total or Mean waits until the next row shows whether the table ends
 * with it. It is judged by its numbers, and by whether the word and the row are like those above.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/table_impl.h"
#include "io/table_statistic.h"

enum {
    MAX_WAITING = 12,
    MAX_GROUPINGS = 4,
    /* While a table is this small, the columns that are not wanted are evidence too. */
    SMALL_TABLE_CELLS = 20000,
};

/* A chance that is taken for proof, where only the word speaks against a row. */
static const double RARE = 0.005;

/* A column, in the rows that have been read. */
typedef struct {
    leap_moments moments, before_last;
    int64_t last_row;    /* that had a number */
    unsigned statistics; /* a bit for each that its cells have named */
    bool has_gaps, has_repeats;
    leap_labels texts; /* until one is repeated */
} history;

typedef struct {
    leap_row *row;
    int column; /* the one with the word, or -1 */
    leap_statistic statistic;
    int n_words;
} named_row;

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
    history *histories;
    bool is_small;
    named_row waiting[MAX_WAITING];
    int n_waiting;
    grouping groupings[MAX_GROUPINGS];
    int n_groupings;
    /* Of the row that was read last. */
    int64_t last_line;
    bool has_new_gap;
};

leap_margins *leap_margins_create(leap_table *table, leap_row_reader *read)
{
    leap_margins *m = calloc(1, sizeof *m);
    history *histories = m ? calloc((size_t)table->n_columns + 1, sizeof *histories) : NULL;
    if (!histories) {
        free(m);
        return NULL;
    }
    *m = (leap_margins){.table = table, .read = read, .histories = histories, .is_small = true};
    leap_statistic_words_init(&m->words);
    return m;
}

void leap_margins_destroy(leap_margins *m)
{
    if (!m)
        return;
    for (int i = 0; i < m->table->n_columns; i++)
        leap_labels_clear(&m->histories[i].texts);
    for (int i = 0; i < m->n_waiting; i++)
        free(m->waiting[i].row);
    for (int i = 0; i < m->n_groupings; i++)
        free(m->groupings[i].totals);
    free(m->histories);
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

static bool is_sum_or_mean(leap_statistic statistic)
{
    return statistic != LEAP_STATISTIC_NONE && statistic <= LEAP_STATISTIC_GRAND;
}

static leap_cell read_cell(const leap_margins *m, const leap_row *row, int column)
{
    int unit = LEAP_UNIT_NONE;
    return leap_cell_read_amount(leap_row_text(row, column), leap_row_length(row, column),
                                 m->table->columns[column].decimal, &unit);
}

static void add_number(const leap_margins *m, history *h, double x)
{
    if (!isfinite(x))
        return;
    h->before_last = h->moments;
    h->last_row = m->table->n_rows;
    leap_moments_add(&h->moments, x);
}

static leap_status remember_cell(leap_margins *m, const leap_row *row, int column, leap_error *err)
{
    history *h = &m->histories[column];
    const leap_cell cell = read_cell(m, row, column);
    if (cell.kind == LEAP_CELL_NUMBER && !m->table->columns[column].variable)
        add_number(m, h, cell.value);
    m->has_new_gap = m->has_new_gap || (cell.kind == LEAP_CELL_MISSING && !h->has_gaps);
    h->has_gaps = h->has_gaps || cell.kind == LEAP_CELL_MISSING;
    if (h->has_repeats || cell.kind != LEAP_CELL_TEXT)
        return LEAP_OK;
    const int64_t n_before = h->texts.count;
    if (leap_labels_add(&h->texts, leap_row_text(row, column)) == 0)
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
        g->rest[i] = m->histories[t->wanted[i]].moments;
    return LEAP_OK;
}

static bool is_total(leap_statistic statistic)
{
    return is_sum_or_mean(statistic) && statistic != LEAP_STATISTIC_MEAN;
}

static leap_status remember_words(leap_margins *m, const leap_row *row, leap_error *err)
{
    leap_status status = LEAP_OK;
    for (int i = 0; i < m->table->n_columns && status == LEAP_OK; i++) {
        const leap_statistic statistic = statistic_at(m, row, i);
        bool is_first = is_total(statistic) && m->n_groupings < MAX_GROUPINGS;
        for (int j = 0; j < m->n_groupings; j++)
            is_first = is_first && m->groupings[j].column != i;
        m->histories[i].statistics |= 1U << statistic;
        status = is_first ? add_grouping(m, row, i, err) : LEAP_OK;
    }
    return status;
}

static leap_status read_observation(leap_margins *m, const leap_row *row, bool has_words,
                                    leap_error *err)
{
    const leap_table *t = m->table;
    leap_status status = m->read(m->table, row, err);
    m->is_small = m->is_small && t->n_rows * t->n_columns <= SMALL_TABLE_CELLS;
    m->last_line = row->line;
    m->has_new_gap = false;
    if (status == LEAP_OK && has_words)
        status = remember_words(m, row, err);
    for (int i = 0; i < t->n_columns && m->is_small && status == LEAP_OK; i++)
        status = remember_cell(m, row, i, err);
    for (int i = 0; i < t->n_wanted; i++)
        add_number(m, &m->histories[t->wanted[i]], t->columns[t->wanted[i]].value);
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

/* How the numbers of a row fit a statistic of those above them. */
typedef struct {
    int counts[LEAP_FIT_EXACT + 1];
    double chance, least_chance; /* that an observation fits all the exact ones, and the best one */
} agreement;

static void compare(agreement *a, leap_statistic statistic, const leap_column *column,
                    const leap_moments *above, double x, double step)
{
    double chance = 1;
    const leap_fit fit = leap_statistic_fit(statistic, above, x, step, &chance);
    /* R and pandas number the rows, margins and all, in a column without a name. */
    if (!*column->name)
        return;
    a->counts[fit]++;
    if (fit == LEAP_FIT_EXACT) {
        a->chance *= chance;
        a->least_chance = fmin(a->least_chance, chance);
    }
}

/* Among many columns, a few fit by chance. */
static double chance_of(const agreement *a)
{
    const int n_exact = a->counts[LEAP_FIT_EXACT];
    const int n_others = a->counts[LEAP_FIT_NONE] + a->counts[LEAP_FIT_POSSIBLE];
    return n_others == 0
               ? a->chance
               : fmin(1, (n_exact + n_others) * (n_exact > n_others ? a->chance : a->least_chance));
}

/* What the last digit of a number is worth: as it is written, if there is text. */
static double step_of(double x, const char *text, leap_cell cell)
{
    const char *mark = cell.decimal == LEAP_DECIMAL_AUTO
                           ? NULL
                           : strrchr(text, cell.decimal == LEAP_DECIMAL_POINT ? '.' : ',');
    double step =
        mark && !strpbrk(mark, "eE") ? pow(10, -(double)strspn(mark + 1, "0123456789")) : 1;
    while (fabs(remainder(x, step)) > 1e-12 * fabs(x))
        step /= 10;
    return step;
}

typedef enum { OBSERVATION, IN_DOUBT, MARGIN } verdict;

typedef struct {
    verdict verdict;
    bool may_accompany; /* a row that is proved to be a margin */
    double chance;
} finding;

/* Whether it has a gap where no other row has, or its word where the others have numbers. */
static bool is_misshapen(const leap_margins *m, const named_row *r)
{
    const leap_table *t = m->table;
    const leap_profile *own = &t->columns[r->column].profile;
    bool is_odd = m->histories[r->column].texts.count == 0 && own->n_numbers > 0;
    for (int i = 0; i < t->n_columns && !is_odd; i++) {
        const leap_profile *p = &t->columns[i].profile;
        is_odd = !m->histories[i].has_gaps && p->n_numbers + p->n_texts > 0 &&
                 (m->is_small || p->n_missing == 0) &&
                 read_cell(m, r->row, i).kind == LEAP_CELL_MISSING;
    }
    return is_odd;
}

static agreement compare_row(const leap_margins *m, const named_row *r)
{
    const leap_table *t = m->table;
    agreement a = {.chance = 1, .least_chance = 1};
    for (int i = 0; i < t->n_columns; i++) {
        const leap_moments *above = &m->histories[i].moments;
        if (i == r->column || above->count == 0 || !(m->is_small || t->columns[i].variable))
            continue;
        const leap_cell cell = read_cell(m, r->row, i);
        if (cell.kind == LEAP_CELL_NUMBER && isfinite(cell.value))
            compare(&a, r->statistic, &t->columns[i], above, cell.value,
                    step_of(cell.value, leap_row_text(r->row, i), cell));
    }
    return a;
}

/* What there is to know of a row with a word. */
typedef struct {
    leap_statistic statistic;
    bool is_new;      /* its column has not had the word */
    bool is_odd;      /* it is misshapen, or says Grand Total */
    bool is_keyed;    /* there is a row for each label, as in a pivot table */
    bool has_twins;   /* it says All, All */
    bool is_opposed;  /* most of its numbers cannot be the statistic */
    bool has_support; /* some can, and it is not opposed */
    double chance;
} evidence;

/* The less a row is like an observation, the less exact its numbers need be. */
static verdict judge_sum_or_mean(evidence e)
{
    const bool says_total = e.statistic >= LEAP_STATISTIC_TOTAL;
    if (!e.is_new)
        return e.chance < 1e-5 || (e.has_support && e.has_twins) ? IN_DOUBT : OBSERVATION;
    const double limit = e.is_odd || says_total ? 0.2 : e.is_keyed ? 0.02 : RARE;
    if (e.chance < limit || (e.is_odd && e.has_support))
        return MARGIN;
    const bool may_be_weighted = e.has_support && (e.is_keyed || e.has_twins || says_total);
    const bool has_no_numbers = says_total && e.is_keyed && !e.is_opposed;
    return e.is_odd || e.chance < 0.05 || may_be_weighted || has_no_numbers ? IN_DOUBT
                                                                            : OBSERVATION;
}

static bool is_new(const leap_margins *m, const named_row *r)
{
    return !(m->histories[r->column].statistics >> r->statistic & 1);
}

static finding judge(const leap_margins *m, const named_row *r)
{
    const agreement a = compare_row(m, r);
    const int n_fitting = a.counts[LEAP_FIT_EXACT] + a.counts[LEAP_FIT_POSSIBLE];
    const int n_against = a.counts[LEAP_FIT_NONE];
    const bool is_numbered = a.counts[LEAP_FIT_NEXT] > 0;
    const evidence e = {
        .statistic = r->statistic,
        .is_new = is_new(m, r),
        .is_odd = r->statistic == LEAP_STATISTIC_GRAND || is_misshapen(m, r),
        .is_keyed = !m->histories[r->column].has_repeats && !is_numbered,
        .has_twins = r->n_words > 1,
        .is_opposed = n_fitting<n_against, .has_support = n_fitting> 0 && n_fitting >= n_against,
        .chance = chance_of(&a),
    };
    finding f = {OBSERVATION, false, e.chance};
    if (m->table->n_rows < 2)
        return f;
    if (is_sum_or_mean(r->statistic)) {
        f.verdict = judge_sum_or_mean(e);
        f.may_accompany = f.verdict != OBSERVATION && !e.is_opposed;
        return f;
    }
    /* Max, N and SD are labels too often to be taken for margins on their own. */
    f.may_accompany = n_against == 0 && (n_fitting > 0 || e.is_odd);
    const bool is_telling = r->statistic == LEAP_STATISTIC_QUANTILE
                                ? leap_row_text(r->row, r->column)[2] != '%'
                                : e.chance < 0.05;
    if (e.is_new && f.may_accompany && n_fitting > 0 && (e.is_odd || (e.is_keyed && is_telling)))
        f.verdict = IN_DOUBT;
    return f;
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

/* Only its numbers count against a row that others follow. */
static leap_status release_first(leap_margins *m, leap_error *err)
{
    const named_row *r = &m->waiting[0];
    if (is_new(m, r) && is_sum_or_mean(r->statistic)) {
        const finding f = judge(m, r);
        if (f.verdict == MARGIN && f.chance < (r->statistic < LEAP_STATISTIC_TOTAL ? RARE : 0.05)) {
            leap_place at = leap_table_place(m->table, r->row, r->column);
            at.row++;
            return fail_within(m, at, err);
        }
    }
    return read_first_waiting(m, err);
}

/* The word is the first that its column has not had, and a sum's or a mean's before any other. */
static named_row find_word(const leap_margins *m, const leap_row *row)
{
    named_row found = {.column = -1};
    int most = 0;
    for (int i = 0; i < m->table->n_columns; i++) {
        const leap_statistic statistic = statistic_at(m, row, i);
        if (statistic == LEAP_STATISTIC_NONE)
            continue;
        const int merit = 2 * is_new(m, &(named_row){.column = i, .statistic = statistic}) +
                          is_sum_or_mean(statistic);
        found.n_words +=
            is_total(statistic) && (found.n_words == 0 || statistic == found.statistic);
        if (merit > most) {
            found = (named_row){.column = i, .statistic = statistic, .n_words = found.n_words};
            most = merit;
        }
    }
    return found;
}

leap_status leap_margins_pass(leap_margins *m, const leap_row *row, leap_error *err)
{
    named_row found = find_word(m, row);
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
        const named_row *r = &m->waiting[i];
        const finding f = judge(m, r);
        is_proved = is_proved || f.verdict == MARGIN;
        if (!is_new(m, r) || !(is_proved || f.may_accompany))
            return false;
    }
    return is_proved;
}

/* With totals for each value of another column, or a total at the top, the rows that are so named
 * add up to what the rest do: once for each level of subtotals. */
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

/* A spreadsheet's row of sums may have any label, or none. */
static leap_status check_last_row(const leap_margins *m, leap_error *err)
{
    const leap_table *t = m->table;
    agreement a = {.chance = 1, .least_chance = 1};
    for (int i = 0; i < t->n_columns; i++) {
        const history *h = &m->histories[i];
        if (h->last_row == t->n_rows && h->before_last.count > 1)
            compare(&a, LEAP_STATISTIC_NONE, &t->columns[i], &h->before_last, h->moments.last,
                    step_of(h->moments.last, "", (leap_cell){0}));
    }
    if (chance_of(&a) >= (m->has_new_gap ? 0.05 : 1e-4))
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s: row %" PRId64 " (line %" PRId64
                     "), the last, is the total or the mean of "
                     "those above; remove that margin or, if it is an observation, move it up",
                     t->path, t->n_rows, m->last_line);
}

leap_status leap_margins_finish(leap_margins *m, leap_error *err)
{
    const leap_table *t = m->table;
    const bool ends_with_word = m->n_waiting > 0;
    leap_status status = LEAP_OK;
    while (status == LEAP_OK && m->n_waiting > 0 && !are_margins(m)) {
        const named_row *r = &m->waiting[0];
        if (judge(m, r).verdict != OBSERVATION)
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s: row %" PRId64 " (line %" PRId64
                             "), %s, among the last, looks like "
                             "a total or another margin; remove it or, if it is an observation, "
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
        const named_row *r = &m->waiting[i];
        leap_data_note(t->options, "%s: skipped line %" PRId64 ", %s, a margin of the rows above",
                       t->path, r->row->line,
                       leap_text_excerpt(leap_row_text(r->row, r->column)).text);
    }
    return status;
}

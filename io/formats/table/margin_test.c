#include "io/formats/table/margin_test.h"

#include <math.h>
#include <string.h>

/* If only its label makes a row suspect, its numbers prove it a margin when an observation would
 * match the statistic with less than this probability. */
static const double RARE = 0.005;

leap_cell leap_margin_read_cell(const leap_table *table, const leap_row *row, int column)
{
    int unit = LEAP_UNIT_NONE;
    return leap_cell_read_amount(leap_row_text(row, column), leap_row_length(row, column),
                                 table->columns[column].decimal, &unit);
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

/* The probability that an observation agrees so well, corrected for the number of columns tried. */
static double chance_of(const agreement *a)
{
    const int n_exact = a->counts[LEAP_FIT_EXACT];
    const int n_others = a->counts[LEAP_FIT_NONE] + a->counts[LEAP_FIT_POSSIBLE];
    return n_others == 0
               ? a->chance
               : fmin(1, (n_exact + n_others) * (n_exact > n_others ? a->chance : a->least_chance));
}

/* The unit of a number's last digit, such as 0.01 for 3.25. It uses the text if there is any. */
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

/* Whether the row has a missing value where no other row has, or its label in a numeric column. */
static bool is_misshapen(const leap_rows_above *rows, const leap_named_row *r)
{
    const leap_table *t = rows->table;
    const leap_profile *own = &t->columns[r->column].profile;
    bool is_odd = rows->histories[r->column].texts.count == 0 && own->n_numbers > 0;
    for (int i = 0; i < t->n_columns && !is_odd; i++) {
        const leap_profile *p = &t->columns[i].profile;
        is_odd = !rows->histories[i].has_gaps && p->n_numbers + p->n_texts > 0 &&
                 (rows->is_small || p->n_missing == 0) &&
                 leap_margin_read_cell(t, r->row, i).kind == LEAP_CELL_MISSING;
    }
    return is_odd;
}

static agreement compare_row(const leap_rows_above *rows, const leap_named_row *r)
{
    const leap_table *t = rows->table;
    agreement a = {.chance = 1, .least_chance = 1};
    for (int i = 0; i < t->n_columns; i++) {
        const leap_moments *above = &rows->histories[i].moments;
        if (i == r->column || above->count == 0 || !(rows->is_small || t->columns[i].variable))
            continue;
        const leap_cell cell = leap_margin_read_cell(t, r->row, i);
        if (cell.kind == LEAP_CELL_NUMBER && isfinite(cell.value))
            compare(&a, r->statistic, &t->columns[i], above, cell.value,
                    step_of(cell.value, leap_row_text(r->row, i), cell));
    }
    return a;
}

/* The evidence on a row whose label names a statistic. */
typedef struct {
    leap_statistic statistic;
    bool is_new;       /* its column has not had the word */
    bool is_odd;       /* it is misshapen, or says Grand Total */
    bool is_keyed;     /* there is a row for each label, as in a pivot table */
    bool repeats_word; /* several cells have the word, as in All, All */
    bool is_opposed;   /* most of its numbers cannot be the statistic */
    bool has_support;  /* some can, and it is not opposed */
    double chance;
} evidence;

/* The more unusual a row's label and shape are, the weaker the agreement that its numbers need. */
static leap_row_kind test_sum_or_mean(evidence e)
{
    const bool says_total = e.statistic >= LEAP_STATISTIC_TOTAL;
    if (!e.is_new)
        return e.chance < 1e-5 || (e.has_support && e.repeats_word) ? LEAP_ROW_IN_DOUBT
                                                                    : LEAP_ROW_OBSERVATION;
    const double limit = e.is_odd || says_total ? 0.2 : e.is_keyed ? 0.02 : RARE;
    if (e.chance < limit || (e.is_odd && e.has_support))
        return LEAP_ROW_MARGIN;
    const bool may_be_weighted =
        e.has_support && (e.is_keyed || e.repeats_word || e.statistic >= LEAP_STATISTIC_MEAN);
    const bool has_no_numbers = says_total && e.is_keyed && !e.is_opposed;
    return e.is_odd || e.chance < 0.5 || may_be_weighted || has_no_numbers ? LEAP_ROW_IN_DOUBT
                                                                           : LEAP_ROW_OBSERVATION;
}

leap_margin_test leap_margin_test_named(const leap_rows_above *rows, const leap_named_row *r,
                                        bool is_new)
{
    const agreement a = compare_row(rows, r);
    const int n_fitting = a.counts[LEAP_FIT_EXACT] + a.counts[LEAP_FIT_POSSIBLE];
    const int n_against = a.counts[LEAP_FIT_NONE];
    const bool is_numbered = a.counts[LEAP_FIT_NEXT] > 0;
    const evidence e = {
        .statistic = r->statistic,
        .is_new = is_new,
        .is_odd = r->statistic == LEAP_STATISTIC_GRAND || is_misshapen(rows, r),
        .is_keyed = !rows->histories[r->column].has_repeats && !is_numbered,
        .repeats_word = r->n_words > 1,
        .is_opposed = n_against > n_fitting,
        .has_support = n_fitting > 0 && n_fitting >= n_against,
        .chance = chance_of(&a),
    };
    leap_margin_test f = {.kind = LEAP_ROW_OBSERVATION};
    if (rows->table->n_rows < 2)
        return f;
    if (leap_statistic_is_sum_or_mean(r->statistic)) {
        f.kind = test_sum_or_mean(e);
        f.is_proved_by_numbers = f.kind == LEAP_ROW_MARGIN &&
                                 e.chance < (r->statistic < LEAP_STATISTIC_TOTAL ? RARE : 0.05);
        f.may_accompany = f.kind != LEAP_ROW_OBSERVATION && !e.is_opposed;
        return f;
    }
    /* Max, N and SD are labels too often to be taken for margins on their own. */
    f.may_accompany = n_against == 0 && (n_fitting > 0 || e.is_odd);
    const bool is_telling = r->statistic == LEAP_STATISTIC_QUANTILE
                                ? leap_row_text(r->row, r->column)[2] != '%'
                                : e.chance < 0.05;
    if (e.is_new && f.may_accompany && n_fitting > 0 && (e.is_odd || (e.is_keyed && is_telling)))
        f.kind = LEAP_ROW_IN_DOUBT;
    return f;
}

bool leap_margin_test_last(const leap_rows_above *rows, bool is_suspect)
{
    const leap_table *t = rows->table;
    agreement a = {.chance = 1, .least_chance = 1};
    bool is_largest = true;
    for (int i = 0; i < t->n_columns; i++) {
        const leap_moments *above = &rows->histories[i].before_last;
        const double x = rows->histories[i].moments.last;
        if (rows->histories[i].last_row != t->n_rows || above->count < 2)
            continue;
        compare(&a, LEAP_STATISTIC_NONE, &t->columns[i], above, x, step_of(x, "", (leap_cell){0}));
        is_largest = is_largest && x > above->max && above->count > 2;
    }
    return chance_of(&a) < (is_suspect ? 0.05 : is_largest ? 0.01 : 1e-4);
}

/* Decides whether the mark in 1,234 or 1.234 is decimal. The evidence, strongest first, is the
 * column's own numbers, the columns that the program or an option names, the other columns, and the
 * delimiter. The other columns may hold dates, versions, codes or lists that only look like
 * numbers. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/formats/table/table_impl.h"

/* A hint could also be something else: 1.2 a version, 1,2 a list, 1.234.567 an identifier. */
enum { NO_EVIDENCE, GROUPED_HINT, HINT, PROOF };

static const char DIGITS[] = "0123456789";

static int other_mark(int mark)
{
    return mark == LEAP_DECIMAL_POINT ? LEAP_DECIMAL_COMMA : LEAP_DECIMAL_POINT;
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

void leap_decimal_begin(leap_column *c)
{
    static const char *const words[] = {"version", "ver",     "release", "build", "id",   "ids",
                                        "code",    "codes",   "icd",     "ip",    "date", "datum",
                                        "section", "chapter", "phone",   "nr"};
    c->marks.is_code = c->is_factor;
    for (const char *word = c->name; *word && !c->is_named;) {
        size_t n = 0;
        while ((is_lower(word[n]) || is_upper(word[n])) &&
               !(n > 0 && is_upper(word[n]) && is_lower(word[n - 1])))
            n++;
        for (size_t i = 0; i < LEAP_COUNT(words); i++)
            c->marks.is_code |= strlen(words[i]) == n && strncasecmp(word, words[i], n) == 0;
        word += n > 0 ? n : 1;
    }
}

/* How much a cell says about the table's decimal mark. The mark's role in the cell is clear, but
 * the cell may be no number at all. */
static int weigh(leap_marks *m, const char *text, leap_cell cell, int unit)
{
    const size_t n_whole = strspn(text, DIGITS);
    if (unit != LEAP_UNIT_NONE || n_whole == 0)
        return PROOF;
    if (cell.is_grouped) {
        const size_t length = strlen(text);
        const bool varies = m->grouped_length > 0 && m->grouped_length != length;
        m->grouped_length = length;
        return varies || (strchr(text, '.') && strchr(text, ',')) ? PROOF : GROUPED_HINT;
    }
    const char *fraction = text + n_whole + 1;
    const size_t n_decimals = strspn(fraction, DIGITS);
    m->is_code |= n_whole > 1 && text[0] == '0';
    if (fraction[n_decimals] || n_decimals > 3)
        return PROOF;
    if (cell.decimal == LEAP_DECIMAL_COMMA)
        return n_whole == 1 && n_decimals == 1 && text[0] > '0' && text[0] < *fraction ? HINT
                                                                                       : PROOF;
    const long day = strtol(text, NULL, 10), month = strtol(fraction, NULL, 10);
    m->has_other_than_day |= n_decimals != 2 || month < 1 || month > 12 || day < 1;
    m->has_one_decimal |= n_decimals == 1;
    m->has_two_decimals |= n_decimals == 2;
    m->has_fraction_alone |= day == 0;
    m->has_last_zero |= n_decimals == 2 && fraction[1] == '0';
    return HINT;
}

void leap_decimal_observe(leap_column *c, const char *text, leap_cell cell, int unit)
{
    leap_marks *m = &c->marks;
    if (cell.kind == LEAP_CELL_TEXT) /* 1.2.3, or 1,2,3 */
        m->is_code |= !c->is_named && strspn(text, DIGITS) > 0 && strpbrk(text, ".,");
    if (cell.kind != LEAP_CELL_NUMBER || cell.decimal == LEAP_DECIMAL_AUTO)
        return;
    m->has_doubt[cell.decimal] |= cell.is_in_doubt;
    m->is_grouped[cell.decimal] |= cell.is_grouped;
    const int evidence = cell.is_in_doubt ? NO_EVIDENCE
                         : c->is_named    ? PROOF
                                          : weigh(m, text, cell, unit);
    if (evidence > m->evidence[cell.decimal])
        m->evidence[cell.decimal] = evidence;
}

static int evidence_of(const leap_column *c, int mark)
{
    const leap_marks *m = &c->marks;
    if (m->is_code || c->profile.n_texts > c->profile.n_numbers)
        return NO_EVIDENCE;
    /* No writer of numbers gives both 1.9 and 1.10; and 24.12 or 2021.03 is a date. */
    const bool is_other = (m->has_one_decimal && m->has_last_zero) || !m->has_other_than_day;
    if (mark != LEAP_DECIMAL_POINT || m->evidence[mark] != HINT)
        return m->evidence[mark];
    const bool is_measured = m->has_one_decimal && m->has_two_decimals && m->has_fraction_alone;
    return is_other ? NO_EVIDENCE : is_measured ? PROOF : HINT;
}

/* What the table shows: its decimal mark; or none, and whether that is for lack of evidence. */
typedef struct {
    int mark;
    bool is_disputed;
} mark_choice;

static int usual_mark(const leap_table *t)
{
    return t->layout.dialect.delimiter == ';' ? LEAP_DECIMAL_COMMA : LEAP_DECIMAL_POINT;
}

static mark_choice find_mark(const leap_table *t)
{
    const int usual = usual_mark(t), unusual = other_mark(usual);
    int most[2][LEAP_DECIMAL_COMMA + 1] = {
        0}; /* of the other columns, and of those that are named */
    for (int i = 0; i < t->n_columns; i++) {
        for (int mark = LEAP_DECIMAL_POINT; mark <= LEAP_DECIMAL_COMMA; mark++) {
            int *at = &most[t->columns[i].is_named][mark];
            const int evidence = evidence_of(&t->columns[i], mark);
            /* Two columns that hint at a point are proof: a table seldom has two columns of
             * versions. */
            const bool is_second = mark == LEAP_DECIMAL_POINT && evidence == HINT && *at == HINT;
            *at = is_second ? PROOF : evidence > *at ? evidence : *at;
        }
    }
    const int *found = most[most[1][usual] + most[1][unusual] > 0];
    if (found[usual] == PROOF && found[unusual] == PROOF)
        return (mark_choice){.is_disputed = true};
    if (found[unusual] == PROOF)
        return (mark_choice){.mark = unusual};
    /* A hint confirms the delimiter's usual mark, but only casts doubt on it. Tabs, bars and spaces
     * go with either mark. */
    const bool is_firm = t->layout.dialect.delimiter == ',' || t->layout.dialect.delimiter == ';';
    if (found[unusual] == HINT && found[usual] < (is_firm ? HINT : PROOF))
        return (mark_choice){.is_disputed = true};
    return (mark_choice){.mark = found[usual] > NO_EVIDENCE ? usual : LEAP_DECIMAL_AUTO};
}

void leap_decimal_settle(leap_table *t)
{
    const int mark = find_mark(t).mark;
    for (int i = 0; i < t->n_columns; i++) {
        leap_column *c = &t->columns[i];
        const leap_marks *m = &c->marks;
        for (int own = LEAP_DECIMAL_POINT; own <= LEAP_DECIMAL_COMMA; own++) {
            const int other = other_mark(own);
            const bool is_open = m->evidence[own] == NO_EVIDENCE && !m->has_doubt[own];
            if (c->decimal == LEAP_DECIMAL_AUTO && m->evidence[other] == NO_EVIDENCE &&
                (m->is_grouped[own] || (own == mark && is_open)))
                c->decimal = own;
        }
    }
}

static bool is_in_doubt(const leap_column *c)
{
    return c->marked && !c->is_sure;
}

leap_status leap_decimal_note(leap_table *t, int column, const leap_row *row, leap_cell cell,
                              leap_error *err)
{
    leap_column *c = &t->columns[column];
    t->n_in_doubt -= is_in_doubt(c);
    if (!c->marked)
        c->marked = calloc(LEAP_DECIMAL_COMMA + 1, sizeof *c->marked);
    if (!c->marked)
        return LEAP_OUT_OF_MEMORY(err);
    if (c->marked[cell.decimal].line == 0)
        c->marked[cell.decimal] = leap_table_place(t, row, column);
    c->is_sure = c->is_sure || !cell.is_in_doubt;
    leap_decimal_observe(c, leap_row_text(row, column), cell, c->unit);
    t->n_in_doubt += is_in_doubt(c);
    return LEAP_OK;
}

void leap_decimal_observe_unwanted(leap_table *t, const leap_row *row)
{
    for (int i = 0; i < t->n_columns; i++) {
        leap_column *c = &t->columns[i];
        const char *text = leap_row_text(row, i);
        const int *evidence = c->marks.evidence;
        if (c->variable || c->marks.is_code || c->profile.n_texts > c->profile.n_numbers ||
            evidence[LEAP_DECIMAL_POINT] + evidence[LEAP_DECIMAL_COMMA] > NO_EVIDENCE ||
            !strpbrk(text, ".,"))
            continue;
        int unit = LEAP_UNIT_NONE;
        const leap_cell cell =
            leap_cell_read_amount(text, leap_row_length(row, i), LEAP_DECIMAL_AUTO, &unit);
        leap_decimal_observe(c, text, cell, unit);
    }
}

static leap_status check_column(const leap_table *t, const leap_column *c, mark_choice found,
                                leap_error *err)
{
    static const char advice[] = "pass --decimal point or --decimal comma";
    const leap_place *point = &c->marked[LEAP_DECIMAL_POINT],
                     *comma = &c->marked[LEAP_DECIMAL_COMMA];
    leap_error why;
    if (point->line > 0 && comma->line > 0) {
        leap_error_set(&why,
                       "is %s, but line %" PRId64 " has %s: the decimal marks differ. If one "
                       "separates thousands, %s",
                       comma->excerpt.text, point->line, point->excerpt.text, advice);
        return leap_column_reject(c, *comma, why.message, err);
    }
    const int mark = point->line > 0 ? LEAP_DECIMAL_POINT : LEAP_DECIMAL_COMMA;
    const int shown =
        found.mark != LEAP_DECIMAL_AUTO || found.is_disputed ? found.mark : usual_mark(t);
    if (!is_in_doubt(c) || mark == shown)
        return LEAP_OK;
    leap_error_set(&why, "is %s, where the mark may be decimal or may separate thousands; %s",
                   c->marked[mark].excerpt.text, advice);
    return leap_column_reject(c, c->marked[mark], why.message, err);
}

leap_status leap_decimal_check(const leap_table *t, leap_error *err)
{
    const mark_choice found = find_mark(t);
    leap_status status = LEAP_OK;
    for (int i = 0; i < t->n_columns && status == LEAP_OK; i++) {
        if (t->columns[i].marked)
            status = check_column(t, &t->columns[i], found, err);
    }
    return status;
}

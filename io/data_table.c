#include "io/data_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/table_cell.h"
#include "io/table_layout.h"
#include "io/table_rows.h"

enum {
    WAITING_VALUES = 1 << 21, /* in memory, over all columns */
    SURVEYED_LINES = 1000,
    MAX_LABELS_UNASKED = 1 << 20,
};

/* Where a cell is, and what it holds. line is 0 if there is none. */
typedef struct {
    int64_t line, row;
    leap_excerpt excerpt;
} place;

typedef struct {
    leap_variable *variable;
    int cell;
    bool is_factor;
    place first;
    /* By decimal mark: the first number that implies it, and whether any does beyond doubt. */
    place marked[LEAP_DECIMAL_COMMA + 1];
    bool is_sure[LEAP_DECIMAL_COMMA + 1];
} column;

typedef struct {
    const char *path;
    const leap_data_options *options;
    leap_variables *variables;
    leap_table_layout layout;
    column *columns; /* those that are wanted */
    int n_columns;
    int n_cells, extent; /* of the header, with the row names */
    int64_t n_rows, n_titles;
    int64_t n_blank, n_blank_within, first_blank_line;
    bool lacks_last_break;
    int64_t first_total; /* the first row that calls itself a total, or 0 */
    int decimal;         /* the mark, if an option or the survey has settled it */
    bool is_surveyed_whole, is_grouped[LEAP_DECIMAL_COMMA + 1];
} table;

static bool is_factor(const leap_data_options *options, const char *name)
{
    const leap_words *factors = &options->reading.factors;
    for (int i = 0; i < factors->count; i++) {
        if (leap_names_match(name, factors->words[i]))
            return true;
    }
    return false;
}

static leap_status read_header(table *t, const leap_row *row, leap_error *err)
{
    t->n_cells = row->n_cells + t->layout.has_row_names;
    t->extent = row->extent + t->layout.has_row_names;
    t->columns = calloc((size_t)row->extent + 1, sizeof *t->columns);
    if (!t->columns)
        return LEAP_OUT_OF_MEMORY(err);
    for (int i = 0; i < row->extent; i++) {
        const char *name = leap_row_text(row, i);
        leap_variable *variable = NULL;
        const leap_status status = *name ? leap_variables_begin(t->variables, t->options, name,
                                                                t->path, true, &variable, err)
                                         : LEAP_OK;
        if (status != LEAP_OK)
            return status;
        if (variable && !variable->problem)
            t->columns[t->n_columns++] = (column){.variable = variable,
                                                  .cell = i + t->layout.has_row_names,
                                                  .is_factor = is_factor(t->options, name)};
    }
    return LEAP_OK;
}

/* Goes over the first rows before they are read: a 1,234.5 there tells what a 20,000 means. */
static leap_status survey_row(void *context, const leap_row *row, leap_error *err)
{
    table *t = context;
    if (row->line <= t->layout.header_line)
        return row->line == t->layout.header_line ? read_header(t, row, err) : LEAP_OK;
    if (row->line > t->layout.header_line + SURVEYED_LINES || row->n_cells < t->extent ||
        !(row->is_ended || t->is_surveyed_whole))
        return LEAP_OK;
    for (int i = 0; i < t->n_columns; i++) {
        const int at = t->columns[i].cell;
        const leap_cell cell =
            leap_cell_read(leap_row_text(row, at), leap_row_length(row, at), LEAP_DECIMAL_AUTO);
        if (t->columns[i].is_factor)
            continue;
        t->is_grouped[cell.decimal] |= cell.is_grouped;
        t->columns[i].is_sure[cell.decimal] |= !cell.is_in_doubt;
    }
    return LEAP_OK;
}

static leap_status reject(const column *c, place at, const char *why, leap_error *err)
{
    return leap_variable_reject(c->variable, err,
                                "row %" PRId64 " (line %" PRId64 ") of column %s %s", at.row,
                                at.line, leap_text_excerpt(c->variable->name).text, why);
}

static place place_of(const table *t, const column *c, const leap_row *row)
{
    return (place){row->line, t->n_rows, leap_text_excerpt(leap_row_text(row, c->cell))};
}

/* A slip in a column of counts must not turn it into an index. */
static leap_status reject_mixture(const column *c, place at, leap_error *err)
{
    const place text = c->variable->labels ? c->first : at,
                number = c->variable->labels ? at : c->first;
    leap_error why;
    leap_error_set(&why,
                   "is %s, but line %" PRId64 " has %s: it mixes text and numbers. If all "
                   "are labels, pass --factor %s",
                   text.excerpt.text, number.line, number.excerpt.text,
                   leap_text_excerpt(c->variable->name).text);
    return reject(c, text, why.message, err);
}

static leap_status add_label(const table *t, const column *c, const char *text, leap_error *err)
{
    leap_variable *variable = c->variable;
    const int64_t number = leap_labels_add(&variable->own_labels, text);
    if (number == 0)
        return LEAP_OUT_OF_MEMORY(err);
    if (number > MAX_LABELS_UNASKED && !t->options->has_program && !c->is_factor)
        return leap_variable_reject(variable, err,
                                    "column %s has over %d different texts; pass it to --drop or, "
                                    "to keep them in memory as labels, to --factor",
                                    leap_text_excerpt(variable->name).text, MAX_LABELS_UNASKED);
    return leap_series_append(&variable->series, (double)number, err);
}

static leap_status read_cell(const table *t, column *c, const leap_row *row, leap_error *err)
{
    const char *text = leap_row_text(row, c->cell);
    const leap_cell cell = leap_cell_read(text, leap_row_length(row, c->cell), t->decimal);
    if (t->n_rows == 1) {
        c->first = place_of(t, c, row);
        if (c->is_factor || cell.kind == LEAP_CELL_TEXT)
            c->variable->labels = &c->variable->own_labels;
    }
    const bool has_labels = c->variable->labels != NULL;
    if (cell.kind == LEAP_CELL_MISSING ||
        (has_labels && (strcmp(text, "NaN") == 0 || strcmp(text, "nan") == 0))) {
        leap_error why;
        leap_error_set(&why, "is %s, and Stan has no missing values", *text ? text : "empty");
        return reject(c, place_of(t, c, row), why.message, err);
    }
    if (!c->is_factor && cell.kind == (has_labels ? LEAP_CELL_NUMBER : LEAP_CELL_TEXT))
        return reject_mixture(c, place_of(t, c, row), err);
    if (has_labels)
        return add_label(t, c, text, err);
    if (c->marked[cell.decimal].line == 0)
        c->marked[cell.decimal] = place_of(t, c, row);
    c->is_sure[cell.decimal] |= !cell.is_in_doubt;
    return leap_series_append(&c->variable->series, cell.value, err);
}

static leap_status check_width(const table *t, const leap_row *row, leap_error *err)
{
    const bool is_short = row->n_cells < t->extent;
    if (!is_short && (row->n_cells <= t->n_cells || row->extent <= t->extent))
        return LEAP_OK;
    const char *hint = "";
    if (is_short && !row->is_ended)
        hint = "; is the file truncated?";
    else if (!is_short && t->layout.delimiter == ',')
        hint = "; a cell with a comma needs quotes, and row names need a cell in the header";
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s: row %" PRId64 " (line %" PRId64 "), which begins with %s, has %d cell%s, "
                     "but the header on line %" PRId64 " calls for %d%s",
                     t->path, t->n_rows, row->line, leap_text_excerpt(leap_row_text(row, 0)).text,
                     row->n_cells, row->n_cells == 1 ? "" : "s", t->layout.header_line, t->extent,
                     hint);
}

static bool is_total(const leap_row *row)
{
    int cell = 0;
    while (cell + 1 < row->extent && leap_row_length(row, cell) == 0)
        cell++;
    const char *text = leap_row_text(row, cell);
    return strcasecmp(text, "total") == 0 || strcasecmp(text, "totals") == 0 ||
           strcasecmp(text, "grand total") == 0 || strcasecmp(text, "sum") == 0;
}

static leap_status read_row(void *context, const leap_row *row, leap_error *err)
{
    table *t = context;
    if (row->line <= t->layout.header_line) {
        t->n_titles += row->line < t->layout.header_line && row->extent > 0;
        return LEAP_OK;
    }
    if (row->extent == 0 && (t->n_cells > 1 || row->n_cells == 0)) {
        t->first_blank_line = t->n_blank++ == 0 ? row->line : t->first_blank_line;
        t->n_blank_within = row->n_cells > 1 ? t->n_blank : t->n_blank_within;
        return LEAP_OK;
    }
    t->n_rows++;
    t->n_blank_within = t->n_blank;
    t->lacks_last_break = !row->is_ended;
    if (t->first_total == 0 && is_total(row))
        t->first_total = t->n_rows;
    if (t->n_blank > 0 && t->n_cells == 1)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: row %" PRId64 " (line %" PRId64 ") is empty, which in a table of one "
                         "column may be a missing value; fill it or remove it",
                         t->path, t->n_rows, t->first_blank_line);
    leap_status status = check_width(t, row, err);
    for (int i = 0; i < t->n_columns && status == LEAP_OK; i++) {
        if (!t->columns[i].variable->problem)
            status = read_cell(t, &t->columns[i], row, err);
    }
    return status;
}

/* The mark that the table's numbers prove or else its delimiter suggests; auto if they disagree. */
static int find_decimal(const table *t)
{
    bool has_point = false, has_comma = false;
    for (int i = 0; i < t->n_columns; i++) {
        has_point = has_point || t->columns[i].is_sure[LEAP_DECIMAL_POINT];
        has_comma = has_comma || t->columns[i].is_sure[LEAP_DECIMAL_COMMA];
    }
    if (has_point && has_comma)
        return LEAP_DECIMAL_AUTO;
    const bool is_comma = has_comma || (!has_point && t->layout.delimiter == ';');
    return is_comma ? LEAP_DECIMAL_COMMA : LEAP_DECIMAL_POINT;
}

static leap_status survey(table *t, const leap_text *text, leap_error *err)
{
    leap_text start = leap_text_of(text->path, text->bytes);
    t->is_surveyed_whole = text->is_last;
    /* A fault below the header is reported when the rows are read. */
    const leap_status status = leap_rows_parse(&start, t->layout.delimiter, survey_row, t, err);
    for (int i = 0; i < t->n_columns && t->n_columns > WAITING_VALUES / LEAP_SERIES_BLOCK; i++)
        t->columns[i].variable->series.block_size = WAITING_VALUES / t->n_columns / 2 + 16;
    const int decimal = find_decimal(t);
    if (t->decimal == LEAP_DECIMAL_AUTO && t->is_grouped[decimal])
        t->decimal = decimal;
    return status == LEAP_BAD_INPUT && t->columns ? LEAP_OK : status;
}

static leap_status check_marks(const column *c, int decimal, leap_error *err)
{
    static const char advice[] = "pass --decimal point or --decimal comma";
    const place *point = &c->marked[LEAP_DECIMAL_POINT], *comma = &c->marked[LEAP_DECIMAL_COMMA];
    leap_error why;
    if (point->line > 0 && comma->line > 0) {
        leap_error_set(&why,
                       "is %s, but line %" PRId64 " has %s: the decimal marks differ. If one "
                       "separates thousands, %s",
                       comma->excerpt.text, point->line, point->excerpt.text, advice);
        return reject(c, *comma, why.message, err);
    }
    const int mark = point->line > 0 ? LEAP_DECIMAL_POINT : LEAP_DECIMAL_COMMA;
    if (c->marked[mark].line == 0 || c->is_sure[mark] || mark == decimal)
        return LEAP_OK;
    leap_error_set(&why, "is %s, where the mark may be decimal or may separate thousands; %s",
                   c->marked[mark].excerpt.text, advice);
    return reject(c, c->marked[mark], why.message, err);
}

static leap_status finish_columns(const table *t, leap_error *err)
{
    const int decimal = find_decimal(t);
    leap_status status = LEAP_OK;
    for (int i = 0; i < t->n_columns && status == LEAP_OK; i++) {
        leap_variable *variable = t->columns[i].variable;
        variable->shape = leap_shape_of(1, &t->n_rows);
        status = leap_series_flush(&variable->series, err);
        if (status == LEAP_OK && t->decimal == LEAP_DECIMAL_AUTO)
            status = check_marks(&t->columns[i], decimal, err);
        if (status == LEAP_OK && variable->labels && !leap_labels_are_utf8(variable->labels))
            status = leap_variable_reject(
                variable, err, "the text of column %s is not UTF-8; save the file as UTF-8",
                leap_text_excerpt(variable->name).text);
    }
    return status;
}

static void note_what_was_skipped(const table *t)
{
    if (t->n_titles > 0)
        leap_data_note(t->options,
                       "%s: the header is on line %" PRId64 "; what is above it is skipped",
                       t->path, t->layout.header_line);
    if (t->layout.has_row_names)
        leap_data_note(t->options,
                       "%s: the header is a cell short, so the first column is taken for row names",
                       t->path);
    if (t->n_blank_within > 0)
        leap_data_note(t->options, "%s: skipped %" PRId64 " blank row%s, from line %" PRId64,
                       t->path, t->n_blank_within, t->n_blank_within == 1 ? "" : "s",
                       t->first_blank_line);
    if (t->lacks_last_break)
        leap_data_note(t->options,
                       "%s: row %" PRId64
                       ", the last, has no line break, as if the file were truncated",
                       t->path, t->n_rows);
}

leap_status leap_table_read(leap_text *text, const leap_data_options *options,
                            leap_variables *variables, leap_error *err)
{
    table t = {.path = text->path,
               .options = options,
               .variables = variables,
               .decimal = options->reading.decimal};
    leap_status status = leap_table_find_layout(text, options, &t.layout, err);
    if (status == LEAP_OK)
        status = survey(&t, text, err);
    if (status == LEAP_OK)
        status = leap_rows_parse(text, t.layout.delimiter, read_row, &t, err);
    if (status == LEAP_OK && t.n_rows == 0)
        status = LEAP_FAIL(err, LEAP_BAD_INPUT,
                           "%s: read as a table, it has no rows below its header on line %" PRId64,
                           t.path, t.layout.header_line);
    if (status == LEAP_OK && t.n_rows > 2 && t.first_total == t.n_rows)
        status = LEAP_FAIL(
            err, LEAP_BAD_INPUT,
            "%s: row %" PRId64
            ", the last, looks like a total; remove it or, if it is an observation, move it up",
            t.path, t.n_rows);
    if (status == LEAP_OK)
        status = finish_columns(&t, err);
    if (status == LEAP_OK && text->status == LEAP_OK)
        note_what_was_skipped(&t);
    free(t.columns);
    return status;
}

#include "io/formats/table/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/table/table_impl.h"

enum { MAX_LABELS_UNASKED = 1 << 20 };

/* The lines of one kind. */
typedef struct {
    int64_t count, first_line;
} lines;

typedef struct {
    leap_table table;
    leap_margins *margins;
    int64_t n_titles;
    int64_t n_passed; /* in a further reading */
    lines blanks, asides;
    int64_t n_blanks_within;
    bool lacks_last_break;
    lines lone; /* with nothing but a first cell */
    bool has_lone_within, has_blank_before_lone;
} reader;

leap_status leap_column_reject(const leap_column *c, leap_place at, const char *why,
                               leap_error *err)
{
    return leap_variable_reject(c->variable, err,
                                "row %" PRId64 " (line %" PRId64 ") of column %s %s", at.row,
                                at.line, leap_text_excerpt(c->name).text, why);
}

leap_place leap_table_place(const leap_table *t, const leap_row *row, int column)
{
    return (leap_place){row->line, t->n_rows + t->n_left_out,
                        leap_text_excerpt(leap_row_text(row, column))};
}

/* Refuses a column that mixes text and numbers, so that a typing error in a column of counts cannot
 * turn it into labels. */
static leap_status reject_mixture(const leap_table *t, const leap_column *c, leap_place at,
                                  const char *cell, leap_error *err)
{
    const leap_place text = c->variable->labels ? c->first : at,
                     number = c->variable->labels ? at : c->first;
    leap_error why;
    if (!c->variable->labels &&
        leap_cell_read(cell, strlen(cell), LEAP_DECIMAL_AUTO).kind == LEAP_CELL_NUMBER)
        leap_error_set(&why, "is %s, but the decimal mark is a %s, %s", text.excerpt.text,
                       c->decimal == LEAP_DECIMAL_POINT ? "point" : "comma",
                       t->options->reading.decimal != LEAP_DECIMAL_AUTO
                           ? "as --decimal says"
                           : "as the first rows show; use one mark throughout");
    else
        leap_error_set(&why,
                       "is %s, but line %" PRId64
                       " has %s: it mixes text and numbers. Correct or remove that row or, if all "
                       "are labels, pass --factor %s",
                       text.excerpt.text, number.line, number.excerpt.text,
                       leap_text_excerpt(c->name).text);
    return leap_column_reject(c, text, why.message, err);
}

static leap_status reject_missing(const leap_table *t, const leap_row *row, int column,
                                  leap_error *err)
{
    const leap_column *c = &t->columns[column];
    const char *text = leap_row_text(row, column), *cure = "";
    if (strcmp(text, "NA") == 0 && (c->is_factor || c->profile.n_texts > c->profile.n_numbers))
        cure = row->is_quoted[column]
                   ? "; this file's quotes do not show that it is a label. If it is one, list it "
                     "in --levels, or quote only text"
                   : "; if it is a label, put it in quotes or list it in --levels";
    leap_error why;
    leap_error_set(&why, "is %s, and Stan has no missing values%s", *text ? text : "empty", cure);
    return leap_column_reject(c, leap_table_place(t, row, column), why.message, err);
}

/* Detects a header in another order, as in concatenated files. Single letters may just be labels.
 */
static bool has_only_names(const leap_table *t, const leap_row *row)
{
    bool has_word = false;
    for (int i = 0; i < t->n_columns; i++) {
        const leap_variable *named = leap_variables_find(t->variables, leap_row_text(row, i));
        if (leap_row_length(row, i) > 0 && !(named && named->path == t->path))
            return false;
        has_word = has_word || leap_row_length(row, i) > 1;
    }
    return has_word && row->extent > 1;
}

static leap_status add_label(const leap_table *t, const leap_row *row, int column, leap_error *err)
{
    const leap_column *c = &t->columns[column];
    leap_variable *variable = c->variable;
    const int64_t n_before = variable->own_labels.count;
    const int64_t number = leap_labels_add(&variable->own_labels, leap_row_text(row, column));
    if (number == 0)
        return LEAP_OUT_OF_MEMORY(err);
    if (number > n_before && has_only_names(t, row))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: line %" PRId64 " is a header with the columns in another order; put "
                         "those below it in the order of line %" PRId64 ", and remove it",
                         t->path, row->line, t->layout.header_line);
    if (number > MAX_LABELS_UNASKED && !t->options->has_program && !c->is_factor)
        return leap_variable_reject(variable, err,
                                    "column %s has over %d different texts; pass it to --drop or, "
                                    "to keep them in memory as labels, to --factor",
                                    leap_text_excerpt(variable->name).text, MAX_LABELS_UNASKED);
    return leap_series_append(&variable->series, (double)number, err);
}

static bool gives_real(const leap_data_options *options, const char *column)
{
    for (int i = 0; i < options->n_declarations; i++) {
        if (!options->declarations[i].is_int &&
            leap_data_has_column(options, options->declarations[i].name, column))
            return true;
    }
    return false;
}

static leap_status find_na(void *context, const leap_row *row, leap_error *err)
{
    (void)err;
    for (int i = 0; i < row->n_cells; i++)
        *(bool *)context |= strcmp(leap_row_text(row, i), "NA") == 0;
    return LEAP_OK;
}

/* Whether --levels has NA for the column, for a variable that it gives, or for that one's bound. */
static bool lists_na(const leap_data_options *options, const char *column)
{
    bool is_listed = false;
    for (int i = 0; i < options->reading.levels.count; i++) {
        const leap_setting *levels = &options->reading.levels.items[i];
        bool is_meant = leap_names_match(column, levels->name);
        for (int j = 0; j < options->n_declarations; j++) {
            const leap_declaration *d = &options->declarations[j];
            const bool is_named = strcmp(d->name, levels->name) == 0 ||
                                  (d->upper && strcmp(d->upper, levels->name) == 0);
            is_meant = is_meant || (is_named && leap_data_has_column(options, d->name, column));
        }
        leap_text list = leap_text_of(levels->name, levels->value);
        leap_error reported_later;
        if (is_meant)
            leap_rows_parse(&list, (leap_dialect){.delimiter = ','}, find_na, &is_listed,
                            &reported_later);
    }
    return is_listed;
}

/* The first cell says whether a column holds labels. For an int, $5 and 10% may be labels. */
static leap_status begin_column(const leap_table *t, const leap_row *row, int column,
                                leap_error *err)
{
    leap_column *c = &t->columns[column];
    const char *text = leap_row_text(row, column);
    c->first = leap_table_place(t, row, column);
    c->lists_na = lists_na(t->options, c->name);
    const leap_cell cell = leap_cell_read_amount(text, strlen(text), c->decimal, &c->unit);
    if (c->unit != LEAP_UNIT_NONE && (c->is_factor || !gives_real(t->options, c->name))) {
        c->unit = LEAP_UNIT_NONE;
        c->variable->labels = &c->variable->own_labels;
    }
    if (c->is_factor || cell.kind == LEAP_CELL_TEXT || cell.kind == LEAP_CELL_MISSING)
        c->variable->labels = &c->variable->own_labels;
    if (c->unit != LEAP_UNIT_PERCENT)
        return LEAP_OK;
    leap_error why;
    leap_error_set(
        &why, "is %s, which may mean a percentage or a fraction; save the column as plain numbers",
        c->first.excerpt.text);
    return leap_column_reject(c, c->first, why.message, err);
}

static leap_cell interpret(const leap_column *c, const leap_row *row, int column)
{
    const char *text = leap_row_text(row, column);
    const size_t length = leap_row_length(row, column);
    if (c->unit != LEAP_UNIT_NONE) {
        int unit = LEAP_UNIT_NONE;
        const leap_cell amount = leap_cell_read_amount(text, length, c->decimal, &unit);
        return unit == c->unit || unit == LEAP_UNIT_NONE ? amount
                                                         : (leap_cell){.kind = LEAP_CELL_TEXT};
    }
    leap_cell cell = leap_cell_read(text, length, c->decimal);
    if (!c->variable->labels)
        return cell;
    if (cell.kind == LEAP_CELL_WORD && isnan(cell.value) &&
        (strcmp(text, "NaN") == 0 || strcmp(text, "nan") == 0))
        cell.kind = LEAP_CELL_MISSING;
    else if (cell.kind == LEAP_CELL_MISSING &&
             (c->lists_na || (c->has_label_na && row->is_quoted[column])) &&
             strcmp(text, "NA") == 0)
        cell.kind = LEAP_CELL_TEXT;
    return cell;
}

static leap_status read_cell(leap_table *t, const leap_row *row, int column, leap_error *err)
{
    leap_column *c = &t->columns[column];
    const leap_cell cell = interpret(c, row, column);
    const bool has_labels = c->variable->labels != NULL;
    if (cell.kind == LEAP_CELL_MISSING)
        return reject_missing(t, row, column, err);
    if (!c->is_factor && cell.kind == (has_labels ? LEAP_CELL_NUMBER : LEAP_CELL_TEXT))
        return reject_mixture(t, c, leap_table_place(t, row, column), leap_row_text(row, column),
                              err);
    if (has_labels)
        return add_label(t, row, column, err);
    c->value = cell.value;
    const bool is_news =
        cell.decimal != c->decimal && cell.decimal != LEAP_DECIMAL_AUTO &&
        (!c->marked || c->marked[cell.decimal].line == 0 || !(c->is_sure || cell.is_in_doubt));
    const leap_status status = is_news ? leap_decimal_note(t, column, row, cell, err) : LEAP_OK;
    return status == LEAP_OK ? leap_series_append(&c->variable->series, cell.value, err) : status;
}

/* Whether a row with the width of an observation begins with # and was probably commented out. */
static bool is_commented_out(const leap_table *t, const leap_row *row)
{
    const leap_profile *first = &t->columns[0].profile;
    if (row->bytes[0] != '#' || row->is_quoted[0] || 2 * first->n_hashed > t->n_profiled_rows)
        return false;
    const leap_variable *variable = t->columns[0].variable;
    if (variable && variable->labels && leap_labels_find(variable->labels, row->bytes + 1) > 0)
        return true;
    return row->bytes[1] == ' ' ||
           (leap_profile_is_numeric(first) &&
            leap_cell_read(row->bytes + 1, leap_row_length(row, 0) - 1, LEAP_DECIMAL_AUTO).kind ==
                LEAP_CELL_NUMBER);
}

static leap_status read_observation(leap_table *t, const leap_row *row, leap_error *err)
{
    t->n_rows++;
    if (is_commented_out(t, row))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: line %" PRId64
                         " begins with # like a comment, but has the cells of an "
                         "observation; remove the line or the #, or put its first cell in quotes",
                         t->path, row->line);
    leap_status status = LEAP_OK;
    for (int i = 0; i < t->n_wanted && status == LEAP_OK; i++) {
        leap_column *c = &t->columns[t->wanted[i]];
        c->value = NAN;
        if (t->n_rows == 1)
            status = begin_column(t, row, t->wanted[i], err);
        if (status == LEAP_OK && !c->variable->problem)
            status = read_cell(t, row, t->wanted[i], err);
    }
    if (t->n_in_doubt > 0 && t->n_rows > t->n_profiled_rows)
        leap_decimal_observe_unwanted(t, row);
    return status;
}

static leap_status check_width(const leap_table *t, const leap_row *row, int64_t number,
                               leap_error *err)
{
    const bool is_short = row->n_cells < t->n_columns;
    if (!is_short && (row->n_cells <= t->n_cells || row->extent <= t->n_columns))
        return LEAP_OK;
    const char *hint = "";
    if (is_short && !row->is_ended)
        hint = "; is the file truncated?";
    else if (is_short && row->extent == 1)
        hint = "; if it is a note, remove it or begin it with #";
    else if (!is_short && t->layout.dialect.delimiter == ',')
        hint = "; a cell with a comma needs quotes, and row names need a cell in the header";
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s: row %" PRId64 " (line %" PRId64 "), which begins with %s, has %d cell%s, "
                     "but the header on line %" PRId64 " calls for %d%s",
                     t->path, number, row->line, leap_text_excerpt(leap_row_text(row, 0)).text,
                     row->n_cells, row->n_cells == 1 ? "" : "s", t->layout.header_line,
                     t->n_columns, hint);
}

static void count_line(lines *kind, const leap_row *row)
{
    if (kind->count++ == 0)
        kind->first_line = row->line;
}

/* Takes a row in a second reading. The first counted the observations, so any later row is a
 * margin. */
static leap_status pass_again(reader *r, const leap_row *row, leap_error *err)
{
    leap_table *t = &r->table;
    const leap_table_pass *pass = t->options->pass;
    const int64_t number = r->n_passed++;
    leap_status status = LEAP_OK;
    if (number >= pass->n_rows)
        return LEAP_OK;
    for (int i = 0; pass->visit && number == 0 && i < t->n_columns && status == LEAP_OK; i++)
        status = pass->visit(pass->context, -1, i, t->columns[i].name, err);
    for (int i = 0; pass->visit && i < t->n_columns && status == LEAP_OK; i++)
        status = pass->visit(pass->context, number, i, leap_row_text(row, i), err);
    if (status != LEAP_OK || !pass->is_kept)
        return status;
    t->n_left_out += !pass->is_kept[number];
    return pass->is_kept[number] ? read_observation(t, row, err) : LEAP_OK;
}

static leap_status visit_row(void *context, const leap_row *row, leap_error *err)
{
    reader *r = context;
    const leap_table *t = &r->table;
    if (row->line <= t->layout.header_line) {
        r->n_titles += row->line < t->layout.header_line && row->extent > 0;
        return LEAP_OK;
    }
    if (row->extent == 0 && (t->n_cells > 1 || row->n_cells == 0)) {
        count_line(&r->blanks, row);
        r->n_blanks_within = row->n_cells > 1 ? r->blanks.count : r->n_blanks_within;
        return LEAP_OK;
    }
    if (row->extent > 0 && leap_table_skips(t, row)) {
        count_line(&r->asides, row);
        return LEAP_OK;
    }
    const int64_t number = t->n_rows + leap_margins_waiting(r->margins) + 1;
    if (row->extent == 1 && r->lone.count == 0)
        r->has_blank_before_lone = r->blanks.count > r->n_blanks_within;
    if (row->extent == 1)
        count_line(&r->lone, row);
    r->has_lone_within = r->has_lone_within || (row->extent > 1 && r->lone.count > 0);
    r->n_blanks_within = r->blanks.count;
    r->lacks_last_break = !row->is_ended;
    if (r->blanks.count > 0 && t->n_cells == 1)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: row %" PRId64 " (line %" PRId64 ") is empty, which in a table of one "
                         "column may be a missing value; fill it or remove it",
                         t->path, number, r->blanks.first_line);
    const leap_status status = check_width(t, row, number, err);
    if (status != LEAP_OK)
        return status;
    return t->options->pass ? pass_again(r, row, err) : leap_margins_pass(r->margins, row, err);
}

static leap_status finish_columns(const leap_table *t, leap_error *err)
{
    leap_status status = leap_decimal_check(t, err);
    for (int i = 0; i < t->n_wanted && status == LEAP_OK; i++) {
        leap_variable *variable = t->columns[t->wanted[i]].variable;
        variable->shape = leap_shape_of(1, &t->n_rows);
        status = leap_series_flush(&variable->series, err);
        if (status == LEAP_OK && variable->labels && !leap_labels_are_utf8(variable->labels))
            status = leap_variable_reject(
                variable, err, "the text of column %s is not UTF-8; save the file as UTF-8",
                leap_text_excerpt(variable->name).text);
    }
    return status;
}

static void note_what_was_skipped(const reader *r)
{
    const leap_table *t = &r->table;
    if (r->n_titles > 0)
        leap_data_note(t->options,
                       "%s: the header is on line %" PRId64 "; what is above it is skipped",
                       t->path, t->layout.header_line);
    if (t->layout.has_row_names)
        leap_data_note(t->options,
                       "%s: the header is a cell short, so the first column is taken for row names",
                       t->path);
    if (r->n_blanks_within > 0)
        leap_data_note(t->options, "%s: skipped %" PRId64 " blank row%s, from line %" PRId64,
                       t->path, r->n_blanks_within, r->n_blanks_within == 1 ? "" : "s",
                       r->blanks.first_line);
    if (r->asides.count > 0)
        leap_data_note(t->options,
                       "%s: skipped %" PRId64
                       " line%s of comment, decoration or repeated header, from line %" PRId64,
                       t->path, r->asides.count, r->asides.count == 1 ? "" : "s",
                       r->asides.first_line);
    if (r->lacks_last_break && leap_margins_waiting(r->margins) == 0)
        leap_data_note(t->options,
                       "%s: row %" PRId64
                       ", the last, has no line break, as if the file were truncated",
                       t->path, t->n_rows);
}

/* A spreadsheet pads a note below its table with empty cells. */
static leap_status check_footer(const reader *r, leap_error *err)
{
    const leap_table *t = &r->table;
    if (r->lone.count == 0 || r->has_lone_within || r->lone.count >= t->n_rows - 1 ||
        t->n_columns < (r->has_blank_before_lone ? 2 : 3))
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s: from line %" PRId64 " only the first cell is filled, as in a note below "
                     "the table; remove that or, if it is an observation, move it up",
                     t->path, r->lone.first_line);
}

static leap_status read_rows(reader *r, leap_text *text, leap_error *err)
{
    leap_table *t = &r->table;
    r->margins = leap_margins_create(t, read_observation);
    if (!r->margins)
        return LEAP_OUT_OF_MEMORY(err);
    leap_status status = leap_rows_parse(text, t->layout.dialect, visit_row, r, err);
    if (t->options->pass && status == LEAP_OK && r->n_passed < t->options->pass->n_rows)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s changed while it was read", t->path);
    if (t->options->pass)
        return status;
    if (status == LEAP_OK)
        status = leap_margins_finish(r->margins, err);
    if (status == LEAP_OK)
        status = check_footer(r, err);
    if (status == LEAP_OK && t->n_rows == 0)
        status = LEAP_FAIL(err, LEAP_BAD_INPUT,
                           "%s: read as a table, it has no rows below its header on line %" PRId64,
                           t->path, t->layout.header_line);
    return status;
}

leap_status leap_table_read(leap_text *text, const leap_data_options *options,
                            leap_variables *variables, leap_error *err)
{
    reader r = {.table = {.path = text->path, .options = options, .variables = variables}};
    leap_table *t = &r.table;
    leap_status status = leap_table_find_layout(text, options, &t->layout, err);
    if (status == LEAP_OK)
        status = leap_table_profile(t, text, err);
    if (status == LEAP_OK)
        status = read_rows(&r, text, err);
    if (status == LEAP_OK)
        status = finish_columns(t, err);
    if (status == LEAP_OK && text->status == LEAP_OK)
        note_what_was_skipped(&r);
    leap_margins_destroy(r.margins);
    for (int i = 0; i < t->n_columns; i++)
        free(t->columns[i].marked);
    free(t->columns);
    free(t->wanted);
    free(t->header);
    return status;
}

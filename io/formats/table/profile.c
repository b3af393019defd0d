/* Profiles the first rows before any is converted. A 1,234.5 further down shows what an earlier
 * 20,000 means, and the way that the file writes missing values shows whether "NA" is a label. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/table/table_impl.h"

enum {
    WAITING_VALUES = 1 << 21, /* in memory, over all columns */
    PROFILED_ROWS = 1000,
};

typedef struct {
    leap_table *table;
    bool is_whole; /* the text is not just the start of the file */
    bool is_done;
    bool begins_with_number;
} profiler;

static bool is_factor(const leap_data_options *options, const char *name)
{
    const leap_words *factors = &options->reading.factors;
    for (int i = 0; i < factors->count; i++) {
        if (leap_names_match(name, factors->words[i]))
            return true;
    }
    return false;
}

static leap_status read_header(leap_table *t, const leap_row *row, leap_error *err)
{
    t->header = leap_row_copy(row);
    t->columns = calloc((size_t)row->n_cells + 1, sizeof *t->columns);
    t->wanted = calloc((size_t)row->n_cells + 1, sizeof *t->wanted);
    if (!t->header || !t->columns || !t->wanted)
        return LEAP_OUT_OF_MEMORY(err);
    for (const char *name; (name = leap_table_name(&t->layout, t->header, t->n_cells));) {
        leap_column *c = &t->columns[t->n_cells++];
        *c = (leap_column){.name = name, .decimal = t->options->reading.decimal};
        if (!*name)
            continue;
        t->n_columns = t->n_cells;
        leap_variable *variable = NULL;
        const leap_status status =
            leap_variables_begin(t->variables, t->options, name, t->path, true, &variable, err);
        if (status != LEAP_OK)
            return status;
        c->is_named = leap_data_mentions(t->options, name, true);
        c->is_factor = is_factor(t->options, name);
        c->variable = variable->problem ? NULL : variable;
        if (c->variable)
            t->wanted[t->n_wanted++] = t->n_cells - 1;
        leap_decimal_begin(c);
    }
    for (int i = 0; i < t->n_wanted && t->n_wanted > WAITING_VALUES / LEAP_SERIES_BLOCK; i++)
        t->columns[t->wanted[i]].variable->series.block_size =
            WAITING_VALUES / t->n_wanted / 2 + 16;
    return LEAP_OK;
}

/* Detects a repeated header, as in concatenated files, perhaps after a byte-order mark. In a table
 * of one column, a name of one letter is as likely to be a label. */
static bool repeats_header(const leap_table *t, const leap_row *row)
{
    const leap_row *header = t->header;
    const int last = header->extent - 1;
    if (row->extent != header->extent ||
        (last == 0 && leap_row_length(header, 0) == 1 && t->columns[0].profile.begins_with_text))
        return false;
    for (int i = last; i > 0; i--) {
        const char *text = leap_row_text(row, i), *name = leap_row_text(header, i);
        if (text[0] != name[0] || strcmp(text, name) != 0)
            return false;
    }
    const char *first = row->bytes;
    if (strncmp(first, "\uFEFF", 3) != 0)
        return strcmp(first, header->bytes) == 0;
    /* After the mark, a quote is taken for part of the cell. */
    const size_t length = leap_row_length(header, 0), n_quotes = first[3] == '"';
    return strlen(first) == 3 + length + 2 * n_quotes &&
           strncmp(first + 3 + n_quotes, header->bytes, length) == 0;
}

/* Databases' clients print a rule below the header, and "(12 rows)" at the end. */
static bool is_decoration(const leap_table *t, const leap_row *row)
{
    if (row->bytes[0] == '(' && row->extent == 1) {
        const size_t n_digits = strspn(row->bytes + 1, "0123456789");
        return n_digits > 0 && strncmp(row->bytes + 1 + n_digits, " row", 4) == 0;
    }
    bool is_rule = row->line == t->layout.header_line + 1, has_dashes = false;
    for (int i = 0; i < row->extent && is_rule; i++) {
        is_rule = strspn(leap_row_text(row, i), "-+: ") == leap_row_length(row, i);
        has_dashes = has_dashes || strstr(leap_row_text(row, i), "--");
    }
    return is_rule && has_dashes;
}

bool leap_table_skips(const leap_table *t, const leap_row *row)
{
    if (row->bytes[0] != '#' || row->is_quoted[0])
        return repeats_header(t, row) || is_decoration(t, row);
    const bool fits = row->n_cells >= t->n_columns && row->extent <= t->n_cells;
    const bool is_lone = row->extent == 1 && (row->bytes[1] == ' ' || !row->bytes[1]);
    return repeats_header(t, row) || is_lone ||
           (!fits && t->columns[0].profile.n_hashed == 0 && row->is_ended);
}

static void profile_cell(leap_profile *p, const char *text, leap_cell cell, bool is_quoted)
{
    const bool is_na = strcmp(text, "NA") == 0;
    p->n_hashed += text[0] == '#' && cell.kind != LEAP_CELL_MISSING;
    if (cell.kind == LEAP_CELL_MISSING) {
        p->n_missing++;
        p->has_quoted_na = p->has_quoted_na || (is_na && is_quoted);
        p->has_other_missing = p->has_other_missing || !(is_na && is_quoted);
    } else if (cell.kind == LEAP_CELL_TEXT) {
        p->n_texts++;
        p->n_codes += strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 2 && !text[2];
    } else {
        p->n_numbers++;
        p->has_bare_number = p->has_bare_number || !is_quoted;
        p->has_quoted_number = p->has_quoted_number || is_quoted;
    }
}

static leap_status profile_row(void *context, const leap_row *row, leap_error *err)
{
    profiler *s = context;
    leap_table *t = s->table;
    if (row->line <= t->layout.header_line)
        return row->line == t->layout.header_line ? read_header(t, row, err) : LEAP_OK;
    if (row->extent == 0 || row->n_cells < t->n_columns || !(row->is_ended || s->is_whole) ||
        leap_table_skips(t, row))
        return LEAP_OK;
    const bool is_first = t->n_profiled_rows++ == 0;
    t->first_line = is_first ? row->line : t->first_line;
    for (int i = 0; i < t->n_columns; i++) {
        leap_column *c = &t->columns[i];
        const char *text = leap_row_text(row, i);
        int unit = LEAP_UNIT_NONE;
        const leap_cell cell =
            leap_cell_read_amount(text, leap_row_length(row, i), LEAP_DECIMAL_AUTO, &unit);
        profile_cell(&c->profile, text, cell, row->is_quoted[i]);
        leap_decimal_observe(c, text, cell, unit);
        if (is_first) {
            c->profile.begins_with_text = cell.kind == LEAP_CELL_TEXT;
            s->begins_with_number =
                s->begins_with_number || (cell.kind == LEAP_CELL_NUMBER && *c->name);
        }
    }
    s->is_done = t->n_profiled_rows == PROFILED_ROWS;
    return s->is_done ? LEAP_STOPPED : LEAP_OK;
}

/* A row of units has text above columns of numbers, and no number. */
static leap_status check_first_row(const profiler *s, leap_error *err)
{
    const leap_table *t = s->table;
    int n_signs = 0;
    for (int i = 0; i < t->n_columns && !s->begins_with_number; i++) {
        const leap_column *c = &t->columns[i];
        if (c->profile.begins_with_text && c->profile.n_texts == 1 && c->profile.n_numbers > 1 &&
            !c->is_factor)
            n_signs++;
    }
    if (n_signs < 2)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s: line %" PRId64 " has text above the columns of numbers, like units or a "
                     "second header; remove it, so that one line names the columns",
                     t->path, t->first_line);
}

/* R and readr write a missing value as NA and that label as "NA". The quotes prove nothing in a
 * file that has "NA" among numbers, and little in one that quotes its numbers too: there it must
 * write missing values in another way, or the other labels must be codes like it. */
static void find_labels_na(leap_table *t)
{
    bool has_bare = false, has_quoted = false, has_other_missing = false;
    for (int i = 0; i < t->n_columns; i++) {
        const leap_profile *p = &t->columns[i].profile;
        has_bare = has_bare || (p->has_bare_number && *t->columns[i].name);
        has_quoted = has_quoted || (p->has_quoted_number && *t->columns[i].name);
        has_other_missing =
            has_other_missing || (p->has_other_missing && leap_profile_is_numeric(p));
    }
    const bool quotes_all = has_quoted && !has_bare;
    for (int i = 0; i < t->n_columns; i++) {
        const leap_profile *p = &t->columns[i].profile;
        if (p->has_quoted_na && leap_profile_is_numeric(p) && (p->has_bare_number || quotes_all))
            return;
    }
    for (int i = 0; i < t->n_columns; i++) {
        const leap_profile *p = &t->columns[i].profile;
        const bool has_codes = p->n_codes > 0 && p->n_codes == p->n_texts;
        t->columns[i].has_label_na = (p->n_texts > 0 || p->n_numbers == 0) &&
                                     (!quotes_all || has_other_missing || has_codes);
    }
}

leap_status leap_table_profile(leap_table *t, const leap_text *text, leap_error *err)
{
    profiler s = {.table = t, .is_whole = text->is_last};
    leap_text start = leap_text_of(text->path, text->bytes);
    const leap_status status = leap_rows_parse(&start, t->layout.dialect, profile_row, &s, err);
    /* A fault below the header is reported when the rows are read. */
    if (status != LEAP_OK && !s.is_done && !(status == LEAP_BAD_INPUT && t->header))
        return status;
    leap_decimal_settle(t);
    find_labels_na(t);
    return check_first_row(&s, err);
}

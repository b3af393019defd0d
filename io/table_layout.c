/* The first rows are cut at each possible delimiter, and the most convincing result wins. */
#include "io/table_layout.h"

#include <inttypes.h>
#include <string.h>

#include "io/labels.h"
#include "io/table_cell.h"
#include "io/table_rows.h"

enum { MAX_ROWS = 200 };

/* A row that is not blank. */
typedef struct {
    int64_t line;
    int n_cells, extent;
    int n_numbers, n_texts;
    int n_names; /* cells that the program or an option mentions */
    bool
        may_name_itself; /* its first cell is unlike those before it, and cannot be half a number */
} sampled_row;

typedef struct {
    const leap_data_options *options;
    char delimiter;
    bool is_whole; /* the text is not just the start of the file */
    sampled_row rows[MAX_ROWS];
    int n_rows;
    leap_labels first_cells;
} sample;

/* Merits are compared in order. */
typedef struct {
    leap_table_layout layout;
    sampled_row header;
    int merits[4];
} candidate;

static leap_status add_row(void *context, const leap_row *row, leap_error *err)
{
    sample *s = context;
    if (row->extent == 0 || !(row->is_ended || s->is_whole))
        return LEAP_OK;
    sampled_row *seen = &s->rows[s->n_rows++];
    *seen = (sampled_row){.line = row->line, .n_cells = row->n_cells, .extent = row->extent};
    for (int i = 0; i < row->extent; i++) {
        const char *text = leap_row_text(row, i);
        const leap_cell cell = leap_cell_read(text, leap_row_length(row, i), LEAP_DECIMAL_AUTO);
        const bool is_number = cell.kind == LEAP_CELL_NUMBER;
        seen->n_numbers += is_number;
        seen->n_texts += !is_number && *text;
        seen->n_names += !is_number && *text && leap_data_mentions(s->options, text, true);
        if (i == 0)
            seen->may_name_itself = !is_number || s->delimiter != ',' || row->start[0] == '"';
    }
    const int64_t n_before = s->first_cells.count;
    if (leap_labels_add(&s->first_cells, leap_row_text(row, 0)) <= n_before)
        seen->may_name_itself = false;
    return s->n_rows < MAX_ROWS ? LEAP_OK : LEAP_FAIL(err, LEAP_FAILED, "the sample is full");
}

/* The extent that the most cells share. */
static int find_width(const sample *s)
{
    int width = 0, most = 0;
    for (int i = 0; i < s->n_rows; i++) {
        int n_cells = 0;
        for (int j = 0; j < s->n_rows; j++)
            n_cells += s->rows[j].extent == s->rows[i].extent ? s->rows[i].extent : 0;
        if (n_cells >= most) {
            most = n_cells;
            width = s->rows[i].extent;
        }
    }
    return width;
}

/* The row with the most known names or, with none, the first that is as wide as the table. */
static int find_header(const sample *s, int width)
{
    int header = -1, best = 0;
    for (int i = 0; i < s->n_rows; i++) {
        const sampled_row *row = &s->rows[i];
        const int merit = 4 * row->n_names + 2 * (row->n_numbers == 0) + (row->extent >= width);
        if (row->n_names > 0 && merit > best) {
            header = i;
            best = merit;
        }
    }
    for (int i = 0; header < 0; i++) {
        const sampled_row *row = &s->rows[i];
        if (row->extent >= width ||
            (row->n_cells == width - 1 && row->n_numbers == 0 && row[1].n_numbers > 0))
            header = i;
    }
    return header;
}

static candidate judge(const sample *s)
{
    const int at = find_header(s, find_width(s));
    const sampled_row header = s->rows[at];
    bool has_row_names = at + 1 < s->n_rows, has_longer = false;
    for (int i = at + 1; i < s->n_rows; i++) {
        const sampled_row *row = &s->rows[i];
        const bool is_cut_short = i > at + 1 && row->n_cells <= header.n_cells;
        has_longer = has_longer || row->extent > header.n_cells;
        has_row_names =
            has_row_names && row->may_name_itself &&
            (row->n_cells == header.n_cells + 1 || (is_cut_short && i + 1 == s->n_rows));
    }
    has_row_names = has_row_names && has_longer;
    int n_numbers = 0;
    for (int i = at + 1; i < s->n_rows; i++) {
        const sampled_row *row = &s->rows[i];
        if (row->extent <= header.n_cells + has_row_names && row->n_cells >= header.extent)
            n_numbers += row->n_numbers;
    }
    return (candidate){
        .layout = {s->delimiter, header.line, has_row_names},
        .header = header,
        .merits = {header.n_names, header.extent > 1 && header.n_numbers == 0, n_numbers,
                   header.extent},
    };
}

static bool is_better(const candidate *new, const candidate *old)
{
    /* Spaces are as likely to be within cells, so they delimit only where nothing else does. */
    if (new->layout.delimiter == ' ' &&
        (old->header.extent > 1 || new->merits[2] <= old->merits[2]))
        return false;
    for (size_t i = 0; i < LEAP_COUNT(new->merits); i++) {
        if (new->merits[i] != old->merits[i])
            return new->merits[i] > old->merits[i];
    }
    return false;
}

leap_status leap_table_find_layout(const leap_text *text, const leap_data_options *options,
                                   leap_table_layout *layout, leap_error *err)
{
    candidate best = {0};
    leap_status status = LEAP_OK;
    for (const char *delimiter = "\t,;| "; *delimiter; delimiter++) {
        sample s = {.options = options, .delimiter = *delimiter, .is_whole = text->is_last};
        leap_text start = leap_text_of(text->path, text->bytes);
        /* A fault ends the sample. It is reported when the table is read. */
        status = leap_rows_parse(&start, *delimiter, add_row, &s, err);
        leap_labels_clear(&s.first_cells);
        const candidate next = s.n_rows > 0 ? judge(&s) : best;
        if (best.header.extent == 0 || is_better(&next, &best))
            best = next;
    }
    *layout = best.layout;
    if (best.header.n_texts > 0)
        return LEAP_OK;
    if (best.header.extent > 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: line %" PRId64 " holds only numbers, but a table must begin with the "
                         "names of its columns",
                         text->path, best.header.line);
    if (status != LEAP_OK)
        return status;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s", text->path,
                     text->is_last ? "the file is empty" : "no header ends within the first 2 MB");
}

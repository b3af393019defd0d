/* The first rows are parsed in each possible dialect, and the best result is kept. */
#include "io/formats/table/layout.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/table/cell.h"
#include "io/variable/label_set.h"

enum { MAX_ROWS = 200 };

/* A row that is not blank. */
typedef struct {
    leap_row *cells;
    int64_t line;
    int n_cells, extent; /* without a # that stands alone at its start */
    int n_numbers, n_texts;
    bool has_fraction;
    /* Its first cell may be a row name: it is new, and is not half of a number such as 1,5. */
    bool may_name_itself;
    bool has_hash;
    /* The remaining fields describe the row as a candidate for the header. */
    int n_headings; /* texts above columns of numbers */
    int n_names;    /* cells that the program or an option mentions as columns */
    int n_named_headings;
    int n_distinct_names; /* those that are unlikely to be labels of their column */
} sampled_row;

typedef struct {
    const leap_data_options *options;
    leap_dialect dialect;
    bool is_whole; /* the text is not just the start of the file */
    sampled_row rows[MAX_ROWS];
    int n_rows, most_cells;
    leap_labels first_cells;
    bool lacks_memory;
} sample;

/* A dialect's result. Candidates are compared by their merits, the first that differs deciding. */
typedef struct {
    leap_table_layout layout;
    sampled_row header;
    bool is_observation; /* the best header looks like data */
    int merits[4];
} candidate;

static bool has_lone_hash(const leap_table_layout *layout, const leap_row *header)
{
    return layout->has_hash && leap_row_length(header, 0) == 1;
}

const char *leap_table_name(const leap_table_layout *layout, const leap_row *header, int column)
{
    const int cell = column - layout->has_row_names + has_lone_hash(layout, header);
    if (cell < 0 || cell >= header->n_cells)
        return cell < 0 ? "" : NULL;
    const char *name = leap_row_text(header, cell);
    return cell == 0 && layout->has_hash ? name + strspn(name, "# ") : name;
}

static leap_cell read_cell(const char *text)
{
    int unit = LEAP_UNIT_NONE;
    return leap_cell_read_amount(text, strlen(text), LEAP_DECIMAL_AUTO, &unit);
}

/* "# of visits" and "#" are names too. */
static bool has_hash(const sample *s, const leap_row *row)
{
    const char *first = leap_row_text(row, 0);
    if (first[0] != '#' || row->is_quoted[0] || leap_data_mentions(s->options, first, true))
        return false;
    if (!first[1])
        return s->dialect.delimiter == ' ' && row->extent > 1;
    return leap_data_mentions(s->options, first + strspn(first, "# "), true);
}

static leap_status add_row(void *context, const leap_row *row, leap_error *err)
{
    sample *s = context;
    if (row->extent == 0 || !(row->is_ended || s->is_whole) ||
        (row->line == 1 && strncmp(row->bytes, "sep=", 4) == 0))
        return LEAP_OK;
    sampled_row *seen = &s->rows[s->n_rows];
    *seen =
        (sampled_row){.cells = leap_row_copy(row), .line = row->line, .has_hash = has_hash(s, row)};
    s->lacks_memory = !seen->cells;
    if (s->lacks_memory)
        return LEAP_OUT_OF_MEMORY(err);
    s->n_rows++;
    const bool is_shifted = has_lone_hash(&(leap_table_layout){.has_hash = seen->has_hash}, row);
    seen->n_cells = row->n_cells - is_shifted;
    seen->extent = row->extent - is_shifted;
    s->most_cells = row->n_cells > s->most_cells ? row->n_cells : s->most_cells;
    const int64_t n_before = s->first_cells.count;
    seen->may_name_itself = leap_labels_add(&s->first_cells, row->bytes) > n_before &&
                            (s->dialect.delimiter != ',' || row->is_quoted[0] ||
                             read_cell(row->bytes).kind != LEAP_CELL_NUMBER);
    return s->n_rows < MAX_ROWS ? LEAP_OK : LEAP_FAIL(err, LEAP_FAILED, "the sample is full");
}

/* Whether the text is a column's name. In a table of several rows, a scalar's is not. */
static bool is_name(const sample *s, const char *text, bool has_one_row)
{
    const leap_data_options *options = s->options;
    const leap_data_options bound = {.reading = options->reading, .keep = options->keep};
    for (int i = 0; i < options->n_declarations; i++) {
        const leap_declaration *declared = &options->declarations[i];
        if ((declared->rank > 0 || has_one_row) && leap_names_match(text, declared->name))
            return true;
    }
    return leap_data_mentions(&bound, text, true);
}

static bool recurs(const sample *s, int at, int cell)
{
    const char *text = leap_row_text(s->rows[at].cells, cell);
    for (int i = 0; i < s->n_rows; i++) {
        const leap_row *other = s->rows[i].cells;
        if (i != at && cell < other->n_cells && strcmp(leap_row_text(other, cell), text) == 0)
            return true;
    }
    return false;
}

/* Counts a row's kinds of cell. balance has, for each column, the count of numbers less that of
 * texts in the rows below, and is updated with this row. */
static void weigh_row(sample *s, int at, int *balance)
{
    sampled_row *row = &s->rows[at];
    const leap_table_layout own = {.has_hash = row->has_hash};
    const int shift = at + 1 < s->n_rows && row[1].extent == row->n_cells + 1;
    for (int i = 0; i < row->extent; i++) {
        const char *text = leap_table_name(&own, row->cells, i);
        const leap_cell cell = read_cell(text);
        const bool is_number = cell.kind == LEAP_CELL_NUMBER;
        const bool is_heading = cell.kind == LEAP_CELL_TEXT && balance[i + shift] > 0;
        const bool is_named = *text && !is_number && is_name(s, text, at + 2 == s->n_rows);
        row->n_numbers += is_number;
        row->n_texts += !is_number && *text;
        row->has_fraction = row->has_fraction || (is_number && cell.value != trunc(cell.value));
        row->n_headings += is_heading;
        row->n_names += is_named;
        row->n_named_headings += is_named && is_heading;
        row->n_distinct_names +=
            is_named && (text[1] || leap_data_declaration(s->options, text)) && !recurs(s, at, i);
        if (cell.kind != LEAP_CELL_MISSING)
            balance[i] += cell.kind == LEAP_CELL_TEXT ? -1 : 1;
    }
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

static int find_first_wide(const sample *s, int width)
{
    const sampled_row *row = s->rows;
    while (row->extent < width && (row->n_cells != width - 1 || row->n_numbers > 0 ||
                                   (row[1].n_numbers == 0 && row->n_names == 0)))
        row++;
    return (int)(row - s->rows);
}

/* Below a row that could be the header, cells such as N and Y are names only where their row is
 * unlike the observations: it has text above numbers, or words that its columns do not repeat. */
static bool may_displace(const sampled_row *row, const sampled_row *best)
{
    if (row->n_numbers > 0)
        return row->n_named_headings > 0 && (!best || best->n_numbers > 0);
    return row->n_headings > 0 || (!best && row->n_distinct_names > 0);
}

/* The row with the most known names or, with none, the first that is as wide as the table. */
static int find_header(const sample *s)
{
    const int width = find_width(s), first_wide = find_first_wide(s, width);
    int header = first_wide, most = 0;
    for (int i = 0; i < s->n_rows; i++) {
        const sampled_row *row = &s->rows[i];
        const int merit = 4 * row->n_names + 2 * (row->n_numbers == 0) + (row->extent >= width);
        const sampled_row *best = most > 0 && header >= first_wide ? &s->rows[header] : NULL;
        if (row->n_names > 0 && merit > most && (i <= first_wide || may_displace(row, best))) {
            header = i;
            most = merit;
        }
    }
    return header;
}

/* A header may have numbers, such as years, or the 0, 1, 2 that pandas gives unnamed columns. */
static bool is_observation(const sample *s, int at)
{
    const sampled_row *row = &s->rows[at];
    if (row->n_numbers == 0 || row->n_headings > 0)
        return false;
    bool is_label = false;
    for (int i = 0; i < row->cells->extent; i++) {
        const char *text = leap_row_text(row->cells, i);
        const leap_cell_kind kind = read_cell(text).kind;
        if (kind == LEAP_CELL_NUMBER && is_name(s, text, false))
            return false;
        is_label = is_label || (kind == LEAP_CELL_TEXT && recurs(s, at, i));
    }
    return row->n_texts == 0 || is_label ||
           ((row->has_fraction || row->n_names > 0) && row->n_distinct_names == 0);
}

static candidate rate_dialect(const sample *s)
{
    const int at = find_header(s);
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
        .layout = {s->dialect, header.line, has_row_names, header.has_hash},
        .header = header,
        .is_observation = is_observation(s, at),
        .merits = {header.n_names, header.extent > 1 && header.n_numbers == 0, n_numbers,
                   header.extent},
    };
}

static bool is_better(const candidate *new, const candidate *old)
{
    /* Spaces are as likely to be within cells, so they delimit only where nothing else does. */
    const bool is_delimited = old->header.extent > 1 && old->layout.dialect.delimiter != ' ';
    if (new->layout.dialect.delimiter == ' ' && (is_delimited || new->merits[2] <= old->merits[2]))
        return false;
    for (size_t i = 0; i < LEAP_COUNT(new->merits); i++) {
        if (new->merits[i] != old->merits[i])
            return new->merits[i] > old->merits[i];
    }
    return false;
}

/* Replaces *best if this dialect gives a better candidate. A syntax error ends the sample. */
static leap_status try_dialect(const leap_text *text, const leap_data_options *options,
                               leap_dialect dialect, candidate *best, leap_error *err)
{
    sample s = {.options = options, .dialect = dialect, .is_whole = text->is_last};
    leap_text start = leap_text_of(text->path, text->bytes);
    const leap_status status = leap_rows_parse(&start, dialect, add_row, &s, err);
    int *balance = s.lacks_memory ? NULL : calloc((size_t)s.most_cells + 1, sizeof *balance);
    const bool is_weighed = balance != NULL;
    for (int i = s.n_rows - 1; i >= 0 && is_weighed; i--)
        weigh_row(&s, i, balance);
    if (is_weighed && s.n_rows > 0) {
        const candidate next = rate_dialect(&s);
        if (best->header.extent == 0 || is_better(&next, best))
            *best = next;
    }
    for (int i = 0; i < s.n_rows; i++)
        free(s.rows[i].cells);
    free(balance);
    leap_labels_clear(&s.first_cells);
    if (!is_weighed)
        return LEAP_OUT_OF_MEMORY(err);
    return status == LEAP_BAD_INPUT ? status : LEAP_OK;
}

leap_status leap_table_find_layout(const leap_text *text, const leap_data_options *options,
                                   leap_table_layout *layout, leap_error *err)
{
    static const leap_dialect dialects[] = {{'\t', false}, {',', false}, {';', false},
                                            {'|', false},  {' ', false}, {' ', true}};
    /* Excel's way to name the delimiter. */
    const char *named = strncmp(text->bytes, "sep=", 4) == 0 ? text->bytes + 4 : "";
    const bool is_named = *named && strchr("\t,;|", *named);
    candidate best = {0};
    leap_status status = LEAP_OK;
    for (size_t i = 0; i < LEAP_COUNT(dialects) && status != LEAP_FAILED; i++) {
        if (!is_named || dialects[i].delimiter == *named)
            status = try_dialect(text, options, dialects[i], &best, err);
    }
    *layout = best.layout;
    if (status == LEAP_FAILED)
        return status;
    if (best.is_observation)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: line %" PRId64 " looks like an observation, but a table must begin "
                         "with the names of its columns; add them or, if those are the names, use "
                         "them in --bind",
                         text->path, best.header.line);
    /* Below a header, a fault is reported when the table is read. */
    if (best.header.extent > 0)
        return LEAP_OK;
    if (status != LEAP_OK)
        return status;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s", text->path,
                     text->is_last ? "the file has no header"
                                   : "no header ends within the first 2 MB");
}

#include "io/formats/table/rows.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROW_BYTES = 64 << 20, STEP_BYTES = 1 << 14 };

typedef struct {
    const char *path;
    leap_row_visitor *visit;
    void *context;
    leap_row row;
    char *bytes;
    size_t *begins;
    bool *is_quoted;
    size_t n_bytes, byte_capacity, cell_capacity;
    int64_t n_breaks; /* within the row's cells */
    bool follows_return;
    bool is_aligned;
    bool is_in_quotes; /* the cell that ends next began with a quote */
    leap_status status;
    leap_error *err;
} splitter;

static leap_status fail(const splitter *s, const char *why)
{
    return LEAP_FAIL(s->err, LEAP_BAD_INPUT, "%s: line %" PRId64 " %s", s->path, s->row.line, why);
}

static leap_status fail_too_long(const splitter *s)
{
    return fail(s, "begins a row of over 64 MB; is a quote never closed?");
}

static leap_status make_room(splitter *s, size_t length)
{
    if (s->n_bytes + length >= MAX_ROW_BYTES)
        return fail_too_long(s);
    if (s->n_bytes + length >= s->byte_capacity) {
        s->byte_capacity = 2 * (s->n_bytes + length) + 256;
        char *bytes = realloc(s->bytes, s->byte_capacity);
        if (!bytes)
            return LEAP_OUT_OF_MEMORY(s->err);
        s->bytes = bytes;
    }
    if ((size_t)s->row.n_cells + 2 > s->cell_capacity) {
        s->cell_capacity = 2 * s->cell_capacity + 16;
        size_t *begins = reallocarray(s->begins, s->cell_capacity, sizeof *begins);
        s->begins = begins ? begins : s->begins;
        bool *is_quoted = begins ? realloc(s->is_quoted, s->cell_capacity) : NULL;
        if (!is_quoted)
            return LEAP_OUT_OF_MEMORY(s->err);
        s->is_quoted = is_quoted;
    }
    return LEAP_OK;
}

/* The bytes of a space, a tab or a no-break space at one end of the length at text; or 0. */
static size_t measure_space(const char *text, size_t length, bool is_at_end)
{
    if (length == 0)
        return 0;
    const char c = text[is_at_end ? length - 1 : 0];
    if (c == ' ' || c == '\t')
        return 1;
    return length >= 2 && memcmp(is_at_end ? text + length - 2 : text, "\u00A0", 2) == 0 ? 2 : 0;
}

static void add_cell(void *cell, size_t length, void *context)
{
    splitter *s = context;
    const char *text = cell;
    const bool is_quoted = s->is_in_quotes;
    s->is_in_quotes = false;
    if (s->is_aligned && length == 0 && !is_quoted)
        return;
    for (size_t n = 0; (n = measure_space(text, length, false)) > 0; text += n)
        length -= n;
    for (size_t n = 0; (n = measure_space(text, length, true)) > 0;)
        length -= n;
    if (s->status == LEAP_OK)
        s->status = make_room(s, length);
    if (s->status != LEAP_OK)
        return;
    s->is_quoted[s->row.n_cells] = is_quoted;
    s->begins[s->row.n_cells++] = s->n_bytes;
    char *copy = s->bytes + s->n_bytes;
    for (size_t i = 0; i < length; i++) {
        copy[i] = text[i];
        if (text[i] == '\n')
            s->n_breaks++;
        else if (text[i] == '\0')
            s->status = fail(s, "has a zero byte; is the file damaged?");
    }
    copy[length] = '\0';
    s->n_bytes += length + 1;
    s->begins[s->row.n_cells] = s->n_bytes;
    if (length > 0)
        s->row.extent = s->row.n_cells;
}

static void end_row(int terminator, void *context)
{
    splitter *s = context;
    const bool completes_break = terminator == '\n' && s->follows_return && s->row.n_cells == 0;
    s->follows_return = terminator == '\r';
    if (completes_break || s->status != LEAP_OK)
        return;
    s->row.bytes = s->bytes;
    s->row.begins = s->begins;
    s->row.is_quoted = s->is_quoted;
    s->row.is_ended = terminator > 0;
    s->status = s->visit(s->context, &s->row, s->err);
    s->row = (leap_row){.line = s->row.line + s->n_breaks + 1};
    s->n_bytes = 0;
    s->n_breaks = 0;
}

/* Strictly, since after a stray opening quote libcsv would otherwise take rows for one cell. A
 * quote within a bare cell, as in 5" pipe, is harmless. */
static void parse(splitter *s, struct csv_parser *parser, const char *bytes, size_t n_bytes)
{
    size_t done = 0;
    while (s->status == LEAP_OK) {
        done += csv_parse(parser, bytes + done, n_bytes - done, add_cell, end_row, s);
        if (s->status != LEAP_OK || done == n_bytes)
            break;
        if (csv_error(parser) != CSV_EPARSE) {
            s->status = LEAP_OUT_OF_MEMORY(s->err);
        } else if (parser->quoted) {
            s->status = fail(s, "has a quote that is not closed where its cell ends");
        } else {
            const int options = csv_get_opts(parser);
            csv_set_opts(parser, (unsigned char)(options & ~CSV_STRICT));
            done += csv_parse(parser, bytes + done, 1, add_cell, end_row, s);
            csv_set_opts(parser, (unsigned char)options);
        }
    }
    if (s->status == LEAP_OK && csv_get_buffer_size(parser) > MAX_ROW_BYTES)
        s->status = fail_too_long(s);
}

/* libcsv does not say whether a cell was quoted, but its state does if it stops within the cell. So
 * it stops after each quote, but for the one that follows a cell's first: that is in the same cell.
 */
static void feed(splitter *s, struct csv_parser *parser, const char *bytes, size_t n_bytes)
{
    bool has_opened = false;
    for (const char *end = bytes + n_bytes; bytes < end && s->status == LEAP_OK;) {
        const char *quote = memchr(bytes, '"', (size_t)(end - bytes));
        if (quote && has_opened)
            quote = memchr(quote + 1, '"', (size_t)(end - quote - 1));
        const char *stop = quote ? quote + 1 : end;
        parse(s, parser, bytes, (size_t)(stop - bytes));
        has_opened = parser->quoted && !s->is_in_quotes;
        s->is_in_quotes = parser->quoted;
        bytes = stop;
    }
}

leap_status leap_rows_parse(leap_text *text, leap_dialect dialect, leap_row_visitor *visit,
                            void *context, leap_error *err)
{
    splitter s = {.path = text->path,
                  .visit = visit,
                  .context = context,
                  .row.line = 1,
                  .is_aligned = dialect.is_aligned,
                  .err = err};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)dialect.delimiter);
    csv_set_blk_size(&parser, 1 << 16);
    /* In small steps, since libcsv goes on to the end of one when the visitor has seen enough. */
    do {
        for (size_t done = 0; done < text->n_bytes && s.status == LEAP_OK; done += STEP_BYTES) {
            const size_t left = text->n_bytes - done;
            feed(&s, &parser, text->bytes + done, left < STEP_BYTES ? left : STEP_BYTES);
        }
    } while (s.status == LEAP_OK && leap_text_advance(text));
    if (s.status == LEAP_OK && csv_fini(&parser, add_cell, end_row, &s) != 0)
        s.status = fail(&s, "has a quote that is never closed; is the file truncated?");
    csv_free(&parser);
    free(s.bytes);
    free(s.begins);
    free(s.is_quoted);
    return s.status;
}

leap_row *leap_row_copy(const leap_row *row)
{
    const size_t n_cells = (size_t)row->n_cells, n_bytes = row->begins[n_cells];
    const size_t begins_bytes = (n_cells + 1) * sizeof *row->begins;
    leap_row *copy = malloc(sizeof *copy + begins_bytes + n_cells + n_bytes);
    if (!copy)
        return NULL;
    char *rest = (char *)(copy + 1);
    *copy = *row;
    copy->begins = memcpy(rest, row->begins, begins_bytes);
    copy->is_quoted = memcpy(rest + begins_bytes, row->is_quoted, n_cells);
    copy->bytes = memcpy(rest + begins_bytes + n_cells, row->bytes, n_bytes);
    return copy;
}

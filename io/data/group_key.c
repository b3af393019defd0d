/* Finds which column of a table of groups is its key, from the values, and then the row of each
 * group. This reads the table again, so that the first reading of a long table need keep nothing.
 */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/data/numbering.h"
#include "io/variable/column_stack.h"

/* How strongly a column's name and use suggest that it is the key, in ascending order: it gives a
 * variable; nothing is known; it is first or is named like an id; it has the index's name; --key
 * names it. */
typedef enum { RATED_USED, RATED_NONE, RATED_LIKELY, RATED_NAMED, RATED_GIVEN } key_rating;

typedef struct {
    leap_excerpt name, example;
    key_rating rating;
    unsigned char *is_found; /* NULL, or a bit for each group that the column names */
    int64_t n_found, n_repeated, n_texts;
    uint64_t digest; /* of which row has which group */
    bool is_shuffled;
    bool is_like_a_key;
    leap_labels cells; /* in a search for a shared key: all of them, while they are distinct */
} candidate;

typedef struct {
    const leap_numberer *c;
    const leap_numbering *n;
    const leap_group_table *table;
    int64_t n_groups;
    bool is_numeric; /* the labels are numbers, which any column may hold by chance */
    bool are_codes;  /* and are not just those from 1 up, which counts and ranks would hold too */
    leap_labels values; /* of the labels, in their order, if cells are matched by those */
    int first_named;    /* the first column that has a name */
    int n_columns;
    candidate *columns;
    leap_labels *keys;
} search;

static search begin_search(const leap_numberer *c, const leap_numbering *n,
                           const leap_group_table *table)
{
    const int64_t count = n->labels.count;
    search s = {c, n, table, count > 0 ? count : table->sample->shape.dims[0],
                .is_numeric =
                    count == 0 || leap_labels_classify(&n->labels) == LEAP_LABELS_NUMBERS};
    for (int64_t i = 0; s.is_numeric && !s.are_codes && i < count; i++)
        s.are_codes = leap_label_value(n->labels.items[i], LEAP_LABELS_NUMBERS) > (double)count;
    return s;
}

static void end_search(search *s)
{
    leap_labels_clear(&s->values);
    for (int i = 0; i < s->n_columns; i++) {
        free(s->columns[i].is_found);
        leap_labels_clear(&s->columns[i].cells);
    }
    free(s->columns);
}

/* Switches to matching cells by numeric value, unless two labels have the same value. */
static leap_status match_by_value(search *s)
{
    const leap_labels *labels = &s->n->labels;
    for (int64_t i = 0; i < labels->count; i++) {
        const leap_excerpt spelt = leap_label_spell_value(labels->items[i]);
        const int64_t number = *spelt.text ? leap_labels_add(&s->values, spelt.text) : -1;
        if (number != i + 1) {
            leap_labels_clear(&s->values);
            return number == 0 ? LEAP_OUT_OF_MEMORY(s->c->err) : LEAP_OK;
        }
    }
    return LEAP_OK;
}

/* The group, from 1, that a cell names; or 0. */
static int64_t find_group(const search *s, const char *text)
{
    if (s->values.count > 0)
        return leap_labels_find(&s->values, leap_label_spell_value(text).text);
    if (s->n->labels.count > 0)
        return leap_labels_find(&s->n->labels, text);
    const double value = leap_label_value(text, LEAP_LABELS_NUMBERS);
    return value >= 1 && value <= (double)s->n_groups && value == floor(value) ? (int64_t)value : 0;
}

static bool is_index_name(const search *s, const char *name)
{
    int position = 0;
    for (const leap_axis_use *use; (use = leap_numbering_next_use(s->c, s->n, &position));) {
        /* An index in the table itself, such as each region's neighbour, does not name its rows. */
        if (use->dimension != LEAP_AXIS_VALUES ||
            leap_data_axis(s->c->options, use->variable, 0) == s->n->axis)
            continue;
        if (leap_names_match(name, use->variable) ||
            leap_data_has_column(s->c->options, use->variable, name))
            return true;
    }
    return false;
}

/* As in id, county_id, CountyID and "area code". */
static bool is_like_a_key(const char *name)
{
    static const char *const words[] = {"id", "key", "code", "index", "idx"};
    for (size_t i = 0; i < LEAP_COUNT(words); i++) {
        const size_t length = strlen(name), n = strlen(words[i]);
        const unsigned char *end = (const unsigned char *)name + (length >= n ? length - n : 0);
        if (strcasecmp((const char *)end, words[i]) == 0 &&
            (length == n || !isalpha(end[-1]) || (isupper(end[0]) && islower(end[-1]))))
            return true;
    }
    return false;
}

/* A column of ranks holds each number from 1 up once, as a key does, but identifies no row. */
static bool is_like_a_rank(const char *name)
{
    static const char *const words[] = {"rank", "ranking", "order", "position", "pos", "seed"};
    bool is_like = false;
    for (size_t i = 0; i < LEAP_COUNT(words); i++)
        is_like = is_like || leap_name_has_words(name, words[i]);
    return is_like;
}

static key_rating rate_as_key(const search *s, int column, const char *name)
{
    const leap_data_options *options = s->c->options;
    for (int i = 0; i < options->reading.keys.count; i++) {
        if (leap_names_match(name, options->reading.keys.words[i]))
            return RATED_GIVEN;
    }
    if (is_index_name(s, name))
        return RATED_NAMED;
    for (const leap_variable *v = leap_variables_find(&s->c->data->variables, name); v;
         v = v->namesake) {
        if (leap_share_a_table(v, s->table->sample) && v->n_holders > 0)
            return RATED_USED;
    }
    const bool is_first =
        column == s->first_named && s->table->sample->is_column && !is_like_a_rank(name);
    return s->is_numeric && (is_first || is_like_a_key(name)) ? RATED_LIKELY : RATED_NONE;
}

static leap_status add_candidate(search *s, int column, const char *name, leap_error *err)
{
    candidate *columns = reallocarray(s->columns, (size_t)column + 1, sizeof *columns);
    if (!columns)
        return LEAP_OUT_OF_MEMORY(err);
    s->columns = columns;
    s->n_columns = column + 1;
    s->first_named += column == s->first_named && !*name;
    columns[column] =
        (candidate){.name = *name ? leap_text_excerpt(name) : (leap_excerpt){"of row names"},
                    .rating = rate_as_key(s, column, name),
                    .is_like_a_key = is_like_a_key(name)};
    return LEAP_OK;
}

static leap_status rate_cell(void *context, int64_t row, int column, const char *text,
                             leap_error *err)
{
    search *s = context;
    if (row < 0)
        return add_candidate(s, column, text, err);
    candidate *k = &s->columns[column];
    if (k->n_texts == row && *text && isnan(leap_label_value(text, LEAP_LABELS_NUMBERS)))
        k->n_texts++;
    if (row == 0)
        k->example = leap_text_excerpt(text);
    const int64_t group = find_group(s, text);
    if (group == 0)
        return LEAP_OK;
    if (!k->is_found && !(k->is_found = calloc((size_t)s->n_groups / 8 + 1, 1)))
        return LEAP_OUT_OF_MEMORY(err);
    const unsigned char bit = (unsigned char)(1 << group % 8);
    *(k->is_found[group / 8] & bit ? &k->n_repeated : &k->n_found) += 1;
    k->is_found[group / 8] |= bit;
    k->digest = (k->digest * 1000003 + (uint64_t)row) * 0x9E3779B97F4A7C15U + (uint64_t)group;
    k->is_shuffled = k->is_shuffled || group != row + 1;
    return LEAP_OK;
}

static bool is_whole(const search *s, const candidate *k)
{
    return k->n_found == s->n_groups && k->n_repeated == 0;
}

/* Whether the column may be meant as the key, even if it has a fault. */
static bool is_plausible(const search *s, const candidate *k)
{
    const bool has_labels = s->n->labels.count > 0;
    const bool is_nearly_whole =
        2 * k->n_found > s->n_groups && k->n_repeated <= 1 + k->n_found / 4;
    switch (k->rating) {
    case RATED_GIVEN:
        return true;
    case RATED_NAMED:
        return has_labels || (k->n_found > 0 && k->n_repeated <= k->n_found);
    case RATED_LIKELY:
        return has_labels ? k->n_found > 0 : is_nearly_whole;
    case RATED_NONE:
        return !s->is_numeric ? k->n_found > 0 : s->are_codes ? is_nearly_whole : is_whole(s, k);
    default:
        return !s->is_numeric && is_nearly_whole;
    }
}

static bool is_better(const search *s, const candidate *k, const candidate *best)
{
    if (!best || k->rating != best->rating)
        return !best || k->rating > best->rating;
    return is_whole(s, k) != is_whole(s, best) ? is_whole(s, k) : k->n_found > best->n_found;
}

/* Refuses a table that has a column of text which matches no label. That is probably its key in
 * another spelling, so its rows cannot be assumed to be in the labels' order. */
static leap_status check_keyless(const search *s)
{
    for (int i = 0; s->n->labels.count > 0 && i < s->n_columns; i++) {
        const candidate *k = &s->columns[i];
        if (k->rating == RATED_NONE && k->n_texts == s->table->sample->shape.dims[0])
            return LEAP_FAIL(s->c->err, LEAP_BAD_INPUT,
                             "%s has no key: no column holds the labels of %s, such as %s, and "
                             "column %s has %s; add a column of them, spelt the same",
                             s->table->sample->path, leap_numbering_name_index(s->c, s->n),
                             leap_text_excerpt(s->n->labels.items[0]).text, k->name.text,
                             k->example.text);
    }
    return LEAP_OK;
}

static const candidate *find_best(const search *s)
{
    const candidate *best = NULL;
    for (int i = 0; i < s->n_columns; i++) {
        const candidate *k = &s->columns[i];
        best = is_plausible(s, k) && is_better(s, k, best) ? k : best;
    }
    return best;
}

static leap_status choose_key(const search *s, leap_group_table *table)
{
    const candidate *best = find_best(s), *end = s->columns + s->n_columns;
    if (!best)
        return check_keyless(s);
    for (const candidate *k = s->columns; k < end && is_whole(s, best); k++) {
        if (k->rating == best->rating && is_whole(s, k) && k->digest != best->digest)
            return LEAP_FAIL(
                s->c->err, LEAP_BAD_INPUT,
                "%s: both column %s and column %s hold every label of %s, in different "
                "orders; name the one that says whose row it is with --key COLUMN",
                table->sample->path, best->name.text, k->name.text,
                leap_numbering_name_index(s->c, s->n));
    }
    if (s->n->labels.count == 0 && best->rating == RATED_NONE && best->is_shuffled)
        return LEAP_FAIL(s->c->err, LEAP_BAD_INPUT,
                         "%s: column %s has each number that %s may hold, in another order than "
                         "the rows; if it is their key, pass --key COLUMN, and otherwise add a "
                         "column id that numbers them",
                         table->sample->path, best->name.text,
                         leap_numbering_name_index(s->c, s->n));
    table->key = (int)(best - s->columns);
    table->key_name = best->name;
    return LEAP_OK;
}

static leap_status scan(search *s, leap_cell_visitor *visit)
{
    const leap_status status = s->table->is_spelt_otherwise ? match_by_value(s) : LEAP_OK;
    return status == LEAP_OK ? leap_data_scan_table(s->c->data, s->table->sample, &s->c->for_files,
                                                    visit, s, s->c->err)
                             : status;
}

leap_status leap_key_find(const leap_numberer *c, const leap_numbering *n, leap_group_table *table)
{
    search s = begin_search(c, n, table);
    table->key = -1;
    leap_status status = scan(&s, rate_cell);
    const candidate *best = find_best(&s);
    /* Try again by value, since one tool writes 007 as 7, and another as 7.0. */
    if (status == LEAP_OK && s.is_numeric && n->labels.count > 0 &&
        (!best || !is_whole(&s, best))) {
        end_search(&s);
        table->is_spelt_otherwise = true;
        s = begin_search(c, n, table);
        status = scan(&s, rate_cell);
    }
    if (status == LEAP_OK)
        status = choose_key(&s, table);
    end_search(&s);
    return status;
}

/* Collects a column's cells while they are distinct. Numbers may be distinct by chance, so a
 * numeric column is a candidate only if it is named like a key. */
static leap_status collect_cell(void *context, int64_t row, int column, const char *text,
                                leap_error *err)
{
    search *s = context;
    if (row < 0)
        return add_candidate(s, column, text, err);
    candidate *k = &s->columns[column];
    const bool is_open = row > 0 ? k->cells.count == row
                                 : k->is_like_a_key || k->rating == RATED_GIVEN ||
                                       isnan(leap_label_value(text, LEAP_LABELS_NUMBERS));
    if (!is_open || k->rating == RATED_USED)
        return LEAP_OK;
    const int64_t number = leap_labels_add(&k->cells, text);
    if (number <= row)
        leap_labels_clear(&k->cells);
    return number > 0 ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

/* Whether a column of the other table has most of the key's cells. */
static leap_status find_counterpart(const search *base, const candidate *key,
                                    const leap_variable *other, bool *is_found)
{
    const leap_numbering n = {.labels = key->cells, .axis = base->n->axis};
    const leap_group_table table = {.sample = other};
    search s = begin_search(base->c, &n, &table);
    const leap_status status = scan(&s, rate_cell);
    for (int i = 0; i < s.n_columns; i++) {
        const candidate *k = &s.columns[i];
        *is_found |= k->rating != RATED_USED && 2 * k->n_found > s.n_groups &&
                     (!s.is_numeric || leap_names_match(k->name.text, key->name.text));
    }
    end_search(&s);
    return status;
}

leap_status leap_key_find_shared(const leap_numberer *c, const leap_numbering *n,
                                 const leap_variable *base, const leap_variable *other,
                                 leap_labels *keys)
{
    const leap_group_table table = {.sample = base};
    search s = begin_search(c, n, &table);
    leap_status status = scan(&s, collect_cell);
    bool is_found = false;
    for (int i = 0; status == LEAP_OK && !is_found && i < s.n_columns; i++) {
        candidate *k = &s.columns[i];
        if (k->cells.count > 1)
            status = find_counterpart(&s, k, other, &is_found);
        if (is_found) {
            *keys = k->cells;
            k->cells = (leap_labels){0};
        }
    }
    end_search(&s);
    return status;
}

static leap_status list_cell(void *context, int64_t row, int column, const char *text,
                             leap_error *err)
{
    const search *s = context;
    return row < 0 || column != s->table->key || !*text || find_group(s, text) > 0 ||
                   leap_labels_add(s->keys, text) > 0
               ? LEAP_OK
               : LEAP_OUT_OF_MEMORY(err);
}

leap_status leap_key_list(const leap_numberer *c, const leap_numbering *n,
                          const leap_group_table *table, leap_labels *keys)
{
    search s = begin_search(c, n, table);
    s.keys = keys;
    const leap_status status = scan(&s, list_cell);
    end_search(&s);
    return status;
}

static leap_status place_cell(void *context, int64_t row, int column, const char *text,
                              leap_error *err)
{
    const search *s = context;
    const leap_group_table *table = s->table;
    const int64_t group = row >= 0 && column == table->key ? find_group(s, text) : 0;
    if (group > 0 && table->rows[group - 1] >= 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: the key %s is repeated, in rows %" PRId64 " and %" PRId64
                         " of column %s, but %s needs one row for each group; remove one",
                         table->sample->path, leap_text_excerpt(text).text,
                         table->rows[group - 1] + 1, row + 1, table->key_name.text,
                         leap_text_excerpt(table->sample->name).text);
    if (group > 0)
        table->rows[group - 1] = row;
    return LEAP_OK;
}

/* A remark for the message, if the key has the missing label in a similar spelling. */
static leap_error describe_lookalike(const search *s, const char *label)
{
    leap_error remark = {""};
    leap_labels keys = {0};
    const char *first = NULL, *second = NULL;
    if (leap_labels_add(&keys, label) > 0 &&
        leap_key_list(s->c, s->n, s->table, &keys) == LEAP_OK &&
        leap_labels_find_lookalikes(&keys, &first, &second) && first == keys.items[0])
        leap_error_set(&remark, "; it has %s, with other capitals, spaces or code points",
                       leap_text_excerpt(second).text);
    leap_labels_clear(&keys);
    return remark;
}

leap_status leap_key_find_rows(const leap_numberer *c, const leap_numbering *n,
                               leap_group_table *table)
{
    enum { MAX_LISTED = 8 };
    search s = begin_search(c, n, table);
    table->rows = calloc((size_t)s.n_groups, sizeof *table->rows);
    if (!table->rows)
        return LEAP_OUT_OF_MEMORY(c->err);
    for (int64_t i = 0; i < s.n_groups; i++)
        table->rows[i] = -1;
    const leap_status status = scan(&s, place_cell);
    end_search(&s);
    leap_error list = {""}, lookalike = {""};
    int64_t n_missing = 0;
    for (int64_t i = 0; status == LEAP_OK && i < s.n_groups; i++) {
        if (table->rows[i] >= 0 || n_missing++ >= MAX_LISTED)
            continue;
        if (n_missing == 1 && n->labels.count > 0)
            lookalike = describe_lookalike(&s, n->labels.items[i]);
        const char *separator = n_missing > 1 ? ", " : "";
        if (n->labels.count > 0)
            leap_error_set(&list, "%s%s%s", list.message, separator,
                           leap_text_excerpt(n->labels.items[i]).text);
        else
            leap_error_set(&list, "%s%s%" PRId64, list.message, separator, i + 1);
    }
    if (n_missing == 0)
        return status;
    return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                     "%s: the key, column %s, is missing %" PRId64 " label%s of %s: %s%s%s; add a "
                     "row for each%s",
                     table->sample->path, table->key_name.text, n_missing, n_missing > 1 ? "s" : "",
                     leap_numbering_name_index(c, n), list.message,
                     n_missing > MAX_LISTED ? "..." : "", lookalike.message,
                     n->labels.count == 0 ? ", or pass --factor for an index of other numbers"
                     : n->known           ? " group of the fit"
                                          : ", or leave out the data that have it");
}

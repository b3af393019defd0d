/* Puts what lies along an axis in the order of its labels: the rows of a table of groups by their
 * key, a matrix's columns by their names, and a dataset by the labels that its file has. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/data/numbering.h"
#include "io/variable/column_stack.h"

typedef struct {
    const leap_numberer *c;
    leap_numbering *n;
    int n_tables;
    leap_group_table *tables;
} joiner;

leap_status leap_numberer_pick(const leap_numberer *c, leap_variable **variable, int dimension,
                               const leap_labels *names, const leap_labels *wanted,
                               const char **absent)
{
    int64_t *indices = calloc((size_t)wanted->count + 1, sizeof *indices);
    leap_status status = indices ? LEAP_OK : LEAP_OUT_OF_MEMORY(c->err);
    const bool are_columns = names == &(*variable)->columns;
    *absent = NULL;
    for (int64_t i = 0; indices && !*absent && i < wanted->count; i++) {
        const char *text = wanted->items[i];
        indices[i] =
            (are_columns ? leap_data_find_name(names, text) : leap_labels_find(names, text)) - 1;
        *absent = indices[i] < 0 ? text : NULL;
    }
    if (status == LEAP_OK && !*absent && !leap_stack_part(*variable, 0))
        status = leap_stack_wrap(&c->data->variables, variable, c->err);
    if (status == LEAP_OK && !*absent)
        status = leap_stack_pick(*variable, dimension, indices, wanted->count, c->err);
    free(indices);
    if (status != LEAP_OK || *absent || !are_columns)
        return status;
    leap_labels_clear(&(*variable)->columns);
    return leap_labels_add_all(&(*variable)->columns, wanted) ? LEAP_OK
                                                              : LEAP_OUT_OF_MEMORY(c->err);
}

/* Whether the use is along the rows of the tables that the variable comes from. */
static bool is_along_rows(const leap_variable *variable, const leap_axis_use *use)
{
    const leap_variable *part = leap_stack_part(variable, 0);
    return part && leap_is_in_table(part) &&
           use->dimension == (variable->is_transposed ? variable->shape.rank - 1 : 0);
}

static leap_group_table *find_table(const joiner *j, const leap_variable *column)
{
    for (int i = 0; i < j->n_tables; i++) {
        if (leap_share_a_table(j->tables[i].sample, column))
            return &j->tables[i];
    }
    return NULL;
}

/* Whether another file indexes this table's rows. Indices within the table itself refer to its rows
 * as they stand, and need no join. */
static bool is_indexed_from_outside(const joiner *j, const leap_variable *column)
{
    int position = 0;
    for (const leap_variable *index;
         (index = leap_numbering_next_numbers(j->c, j->n, &position));) {
        const leap_variable *part = leap_stack_part(index, 0);
        if (index->shape.rank > 0 && (!part || !leap_share_a_table(part, column)))
            return true;
    }
    return false;
}

static leap_status add_table(joiner *j, const leap_variable *column)
{
    if (!leap_is_in_table(column) || find_table(j, column) ||
        (j->n->labels.count == 0 && !is_indexed_from_outside(j, column)))
        return LEAP_OK;
    leap_group_table *tables = reallocarray(j->tables, (size_t)j->n_tables + 1, sizeof *tables);
    if (!tables)
        return LEAP_OUT_OF_MEMORY(j->c->err);
    j->tables = tables;
    tables[j->n_tables] = (leap_group_table){.sample = column};
    return leap_key_find(j->c, j->n, &tables[j->n_tables++]);
}

static leap_status find_tables(joiner *j)
{
    leap_status status = LEAP_OK;
    int position = 0;
    for (const leap_axis_use *use; (use = leap_numbering_next_use(j->c, j->n, &position));) {
        const leap_variable *variable = leap_numberer_find(j->c, use), *part = NULL;
        if (!variable || !is_along_rows(variable, use))
            continue;
        for (int i = 0; status == LEAP_OK && (part = leap_stack_part(variable, i)); i++) {
            status = add_table(j, part);
            leap_group_table *table = use->is_all_counted ? find_table(j, part) : NULL;
            if (table)
                table->counted = use->variable;
        }
    }
    return status;
}

/* Whether the user has said which groups there are. */
static bool are_groups_given(const joiner *j)
{
    return j->n->levels.count > 0 || leap_numbering_given_size(j->c, j->n) == j->n->labels.count;
}

/* Adds as groups the rows that no index refers to, in three cases: the given size includes them,
 * the program uses every row, or they lie within a meaningful order, like a day with no
 * observations. */
static leap_status add_unused_groups(const joiner *j, const leap_group_table *table)
{
    leap_labels *labels = &j->n->labels, keys = {0};
    if (labels->has_order || labels->count == 0 || labels->count >= table->sample->shape.dims[0])
        return LEAP_OK;
    const bool takes_all = leap_numbering_given_size(j->c, j->n) == table->sample->shape.dims[0] ||
                           (table->counted && !are_groups_given(j));
    const leap_labels_kind kind = leap_labels_classify(labels);
    if (!takes_all && (!j->n->facts.meaning || kind == LEAP_LABELS_TEXT))
        return LEAP_OK;
    const double least = leap_label_value(labels->items[0], kind),
                 most = leap_label_value(labels->items[labels->count - 1], kind);
    const leap_status status = leap_key_list(j->c, j->n, table, &keys);
    bool has_memory = true;
    for (int64_t i = 0; has_memory && i < keys.count; i++) {
        const double value = leap_label_value(keys.items[i], kind);
        if (takes_all || (value > least && value < most))
            has_memory = leap_labels_add(labels, keys.items[i]) > 0;
    }
    leap_labels_clear(&keys);
    return has_memory && leap_labels_sort(labels) ? status : LEAP_OUT_OF_MEMORY(j->c->err);
}

static int64_t count_groups(const joiner *j, const leap_group_table *table)
{
    return j->n->labels.count > 0 ? j->n->labels.count : table->sample->shape.dims[0];
}

/* Reads the table again without its unused rows, whose missing values and labels do not count. */
static leap_status drop_unused_rows(const joiner *j, leap_group_table *table)
{
    const int64_t n_rows = table->sample->shape.dims[0], n_groups = count_groups(j, table);
    leap_variables *variables = &j->c->data->variables;
    bool *is_kept = calloc((size_t)n_rows, sizeof *is_kept);
    int64_t *n_before = calloc((size_t)n_rows, sizeof *n_before);
    leap_status status = is_kept && n_before ? LEAP_OK : LEAP_OUT_OF_MEMORY(j->c->err);
    if (status == LEAP_OK) {
        for (int64_t i = 0; i < n_groups; i++)
            is_kept[table->rows[i]] = true;
        for (int64_t row = 1; row < n_rows; row++)
            n_before[row] = n_before[row - 1] + is_kept[row - 1];
        for (int64_t i = 0; i < n_groups; i++)
            table->rows[i] = n_before[table->rows[i]];
        table->reread = variables->count;
        const leap_table_pass pass = {.is_kept = is_kept, .n_rows = n_rows};
        status =
            leap_data_reread(j->c->data, table->sample->path, &j->c->for_files, &pass, j->c->err);
    }
    for (size_t i = table->reread; status == LEAP_OK && i < variables->count; i++)
        variables->items[i]->is_column = false;
    free(is_kept);
    free(n_before);
    return status;
}

static leap_status order_rows(const joiner *j, leap_group_table *table)
{
    const leap_numberer *c = j->c;
    const leap_status status = leap_key_find_rows(c, j->n, table);
    if (status != LEAP_OK)
        return status;
    const int64_t n_unused = table->sample->shape.dims[0] - count_groups(j, table);
    if (n_unused > 0 && table->counted && !are_groups_given(j))
        return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                         "%s: every row counts, since the program observes or adds up %s, but in "
                         "%" PRId64 " of them column %s has a label that %s lacks; remove those "
                         "rows, or add their groups there",
                         table->sample->path, table->counted, n_unused, table->key_name.text,
                         j->n->known ? "the fit" : leap_numbering_name_index(c, j->n));
    leap_error unused = {""};
    if (n_unused > 0)
        leap_error_set(&unused, "; %" PRId64 " that no index refers to %s left out", n_unused,
                       n_unused == 1 ? "is" : "are");
    leap_data_note(c->options, "the rows of %s are matched by column %s%s", table->sample->path,
                   table->key_name.text, unused.message);
    return n_unused > 0 && table->sample->is_column ? drop_unused_rows(j, table) : LEAP_OK;
}

/* Replaces one of the variable's columns by the same column in the order of the labels. */
static leap_status join_part(const joiner *j, const leap_group_table *table,
                             leap_variable *variable, int index)
{
    leap_variables *variables = &j->c->data->variables;
    leap_variable *column = leap_stack_part(variable, index);
    for (size_t i = table->reread; i > 0 && i < variables->count; i++) {
        if (strcmp(variables->items[i]->name, column->name) == 0) {
            column = variables->items[i];
            break;
        }
    }
    const leap_labels *labels = column->labels;
    const bool was_hidden = column->is_hidden;
    leap_variable *joined = column;
    leap_status status = leap_stack_wrap(variables, &joined, j->c->err);
    column->is_hidden = was_hidden;
    if (status != LEAP_OK)
        return status;
    joined->is_hidden = true;
    joined->labels = labels;
    status = leap_stack_pick(joined, 0, table->rows, count_groups(j, table), j->c->err);
    return status == LEAP_OK ? leap_stack_replace(variable, index, joined, j->c->err) : status;
}

/* The axis's labels in the same file as the dataset, whose order the dataset follows; or NULL. */
static const leap_labels *find_labels_beside(const leap_numbering *n, const leap_variable *variable)
{
    for (int t = 0; t < n->n_texts; t++) {
        const leap_variable *part = leap_stack_part(n->texts[t], 0);
        if (part->path == variable->path && part->labels->is_shared)
            return part->labels;
    }
    return NULL;
}

static leap_status match_by_names(const joiner *j, leap_variable *variable, int dimension,
                                  bool *is_matched)
{
    const bool has_columns = variable->columns.count > 0 && dimension == !variable->is_transposed;
    const leap_labels *wanted = &j->n->labels, *beside = find_labels_beside(j->n, variable);
    const char *absent = NULL;
    leap_status status = LEAP_OK;
    if (has_columns) {
        status =
            leap_numberer_pick(j->c, &variable, dimension, &variable->columns, wanted, &absent);
        *is_matched = !absent;
    }
    /* A wrong size is reported later, by the check against the declaration. */
    if (status != LEAP_OK || *is_matched || !beside ||
        leap_variable_shape(variable).dims[dimension] != beside->count)
        return status;
    *is_matched = true;
    status = leap_numberer_pick(j->c, &variable, dimension, beside, wanted, &absent);
    if (status == LEAP_OK && absent)
        return LEAP_FAIL(j->c->err, LEAP_BAD_INPUT,
                         "%s: %s has nothing for the label %s, which that file lacks; give it in a "
                         "table with a row for every label",
                         variable->path, variable->name, leap_text_excerpt(absent).text);
    return status;
}

static leap_status match_use(const joiner *j, const leap_axis_use *use,
                             const leap_variable **positional)
{
    leap_variable *variable = leap_numberer_find(j->c, use);
    if (!variable || use->dimension < 0 || use->dimension >= variable->shape.rank)
        return LEAP_OK;
    leap_status status = LEAP_OK;
    bool is_matched = is_along_rows(variable, use);
    if (is_matched) {
        const leap_variable *part = NULL;
        for (int i = 0; status == LEAP_OK && (part = leap_stack_part(variable, i)); i++) {
            const leap_group_table *table = find_table(j, part);
            is_matched = is_matched && table && table->rows;
            status = table && table->rows ? join_part(j, table, variable, i) : LEAP_OK;
        }
    } else if (j->n->labels.count > 0 && !variable->problem) {
        status = match_by_names(j, variable, use->dimension, &is_matched);
    }
    if (!is_matched && !*positional && !variable->problem && leap_shape_count(&variable->shape) > 0)
        *positional = variable;
    return status;
}

static void end_join(const joiner *j)
{
    for (int i = 0; i < j->n_tables; i++)
        free(j->tables[i].rows);
    free(j->tables);
}

bool leap_numbering_can_join(const leap_numberer *c, leap_numbering *n)
{
    leap_numberer quiet = *c;
    quiet.err = &(leap_error){""};
    joiner j = {.c = &quiet, .n = n};
    bool can = find_tables(&j) == LEAP_OK;
    for (int i = 0; can && i < j.n_tables; i++)
        can = j.tables[i].key < 0 || leap_key_find_rows(&quiet, n, &j.tables[i]) == LEAP_OK;
    end_join(&j);
    int position = 0;
    for (const leap_axis_use *use; can && (use = leap_numbering_next_use(c, n, &position));) {
        const leap_variable *variable = use->dimension >= 0 ? leap_numberer_find(c, use) : NULL;
        const leap_labels *beside = variable ? find_labels_beside(n, variable) : NULL;
        can = !beside || beside->count == n->labels.count;
    }
    return can;
}

static leap_status join(const leap_numberer *c, leap_numbering *n, const leap_variable **positional)
{
    joiner j = {.c = c, .n = n};
    leap_status status = find_tables(&j);
    for (int i = 0; status == LEAP_OK && i < j.n_tables; i++)
        status = j.tables[i].key >= 0 ? add_unused_groups(&j, &j.tables[i]) : LEAP_OK;
    for (int i = 0; status == LEAP_OK && i < j.n_tables; i++)
        status = j.tables[i].key >= 0 ? order_rows(&j, &j.tables[i]) : LEAP_OK;
    int position = 0;
    for (const leap_axis_use *use;
         status == LEAP_OK && (use = leap_numbering_next_use(c, n, &position));)
        status = match_use(&j, use, positional);
    end_join(&j);
    return status;
}

/* A column of the shortest table along the axis, and one of another; or NULL for either. */
static void find_two_tables(const leap_numberer *c, const leap_numbering *n,
                            const leap_variable **shortest, const leap_variable **other)
{
    int position = 0;
    for (const leap_axis_use *use; (use = leap_numbering_next_use(c, n, &position));) {
        const leap_variable *variable = leap_numberer_find(c, use), *part = NULL;
        for (int i = 0;
             variable && is_along_rows(variable, use) && (part = leap_stack_part(variable, i));
             i++) {
            if (!leap_is_in_table(part) || (*shortest && leap_share_a_table(part, *shortest)))
                continue;
            const bool is_shorter = !*shortest || part->shape.dims[0] < (*shortest)->shape.dims[0];
            *other = is_shorter ? *shortest : part;
            *shortest = is_shorter ? part : *shortest;
        }
    }
}

leap_status leap_numbering_join(const leap_numberer *c, leap_numbering *n,
                                const leap_variable **positional)
{
    const leap_variable *shortest = NULL, *other = NULL;
    int position = 0;
    if (n->labels.count > 0 || leap_numbering_next_numbers(c, n, &position))
        return join(c, n, positional);
    /* With no index, two tables that share a key are put in the order of the shorter. */
    find_two_tables(c, n, &shortest, &other);
    if (!other)
        return LEAP_OK;
    leap_numbering by_key = {.axis = n->axis, .levels_name = shortest->path};
    leap_status status = leap_key_find_shared(c, n, shortest, other, &by_key.labels);
    by_key.labels.has_order = true;
    if (status == LEAP_OK && by_key.labels.count > 0)
        status = join(c, &by_key, positional);
    leap_labels_clear(&by_key.labels);
    return status;
}

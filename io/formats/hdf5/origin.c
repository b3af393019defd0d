#include "io/formats/hdf5/origin.h"

#include <stdlib.h>
#include <string.h>

#include "io/hdf5/attribute.h"
#include "io/variable/column_stack.h"
#include "io/variable/lists.h"

static const char ORDER[] = "leapshard_order", TABLE[] = "leapshard_table",
                  COLUMNS[] = "leapshard_columns";
/* The order of labels was chosen by somebody; or is sorted, and the file's other variables follow
 * it; or is sorted, and they may not. */
static const char CHOSEN[] = "chosen", SHARED[] = "shared", OWN[] = "own";

static bool write_text(hid_t dataset, const char *name, const char *text)
{
    return !text || leap_h5_attributes_write(dataset, &(leap_attribute){name, .text = text}, 1);
}

static bool write_columns(hid_t dataset, const leap_labels *columns)
{
    char *text = NULL;
    size_t n_bytes = 0;
    FILE *stream = open_memstream(&text, &n_bytes);
    if (!stream)
        return false;
    fputc('{', stream);
    leap_lists_print(stream, &(int){0}, COLUMNS, columns);
    fputc('}', stream);
    const bool ok = fclose(stream) == 0 && write_text(dataset, COLUMNS, text);
    free(text);
    return ok;
}

bool leap_origin_write(hid_t dataset, const leap_variable *variable,
                       const leap_data_options *options)
{
    const bool has_program = options->has_program;
    const leap_variable *part = leap_stack_part(variable, 0);
    const leap_labels *labels = variable->labels;
    const bool is_shared =
        has_program || (labels && options->n_paths == 1 && part->labels->is_shared &&
                        leap_labels_equal(labels, part->labels));
    const char *order = !labels ? NULL : labels->has_order ? CHOSEN : is_shared ? SHARED : OWN;
    const bool has_rows = part && !has_program && !variable->is_transposed;
    const char *table = !has_rows ? NULL : part->is_column ? part->path : part->table;
    return write_text(dataset, ORDER, order) && write_text(dataset, TABLE, table) &&
           (variable->columns.count == 0 || variable->is_transposed ||
            write_columns(dataset, &variable->columns));
}

static bool is_alphabetical(const leap_labels *labels)
{
    for (int64_t i = 1; i < labels->count; i++) {
        if (strcmp(labels->items[i - 1], labels->items[i]) > 0)
            return false;
    }
    return true;
}

leap_status leap_origin_read(hid_t dataset, leap_variable *variable, leap_error *err)
{
    leap_labels *labels = &variable->own_labels;
    char *order = leap_h5_attribute_text(dataset, ORDER);
    /* Other tools sort labels too, so only another order shows that somebody chose it. */
    labels->has_order |= order ? strcmp(order, CHOSEN) == 0 : !is_alphabetical(labels);
    labels->is_shared = !order || strcmp(order, OWN) != 0;
    free(order);
    variable->table = variable->shape.rank > 0 ? leap_h5_attribute_text(dataset, TABLE) : NULL;
    char *text = leap_h5_attribute_text(dataset, COLUMNS);
    leap_lists lists = {0};
    leap_status status = leap_lists_parse(&lists, variable->path, text, err);
    const leap_labels *columns = leap_lists_find(&lists, COLUMNS);
    if (status == LEAP_OK && columns && variable->shape.rank == 2 &&
        columns->count == variable->shape.dims[1] &&
        !leap_labels_add_all(&variable->columns, columns))
        status = LEAP_OUT_OF_MEMORY(err);
    leap_lists_clear(&lists);
    free(text);
    return status;
}

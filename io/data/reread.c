/* Reads a table a second time, once it has turned out to be a table of groups that needs a join. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "io/data/data_impl.h"
#include "io/formats/hdf5/hdf5.h"
#include "io/formats/table/table.h"

enum { SLAB_ROWS = 1 << 16 };

static leap_status read_again(const leap_data *data, const char *path, leap_data_options options,
                              leap_variables *variables, leap_error *err)
{
    int file = 0;
    while (data->files[file].path != path)
        file++;
    const char *copy = data->files[file].piped_text;
    if (!copy && leap_data_is_stream(path))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s must be read again to match its rows with other data, and is too long "
                         "to be kept from a pipe; save it as a file",
                         path);
    options.notes = NULL;
    leap_text text = leap_text_of(path, copy ? copy : "");
    if (copy)
        return leap_table_read(&text, &options, variables, err);
    leap_status status = leap_text_open(&text, path, (leap_data_progress){0}, err);
    if (status == LEAP_OK)
        status = leap_table_read(&text, &options, variables, err);
    return leap_text_close(&text, status, err);
}

leap_status leap_data_reread(leap_data *data, const char *path, const leap_data_options *options,
                             const leap_table_pass *pass, leap_error *err)
{
    leap_data_options again = *options;
    again.pass = pass;
    return read_again(data, path, again, &data->variables, err);
}

static leap_status scan_dataset(leap_variable *dataset, int column, const leap_table_pass *pass,
                                leap_error *err)
{
    const leap_labels *labels = dataset->labels;
    int64_t *values = calloc(SLAB_ROWS, sizeof *values);
    leap_status status = values ? pass->visit(pass->context, -1, column, dataset->name, err)
                                : LEAP_OUT_OF_MEMORY(err);
    for (int64_t first = 0; status == LEAP_OK && first < pass->n_rows; first += SLAB_ROWS) {
        const leap_slab slab = {0, first, leap_min(SLAB_ROWS, pass->n_rows - first)};
        status = leap_variable_read(dataset, slab, true, values, err);
        for (int64_t i = 0; status == LEAP_OK && i < slab.count; i++) {
            char number[24];
            snprintf(number, sizeof number, "%" PRId64, values[i]);
            const bool is_label = labels && values[i] >= 1 && values[i] <= labels->count;
            status = pass->visit(pass->context, first + i, column,
                                 is_label ? labels->items[values[i] - 1] : number, err);
        }
    }
    free(values);
    return status;
}

static leap_status scan_datasets(const leap_variable *sample, const leap_table_pass *pass,
                                 leap_variables *all, leap_error *err)
{
    leap_status status = leap_hdf5_read_members(sample->path, &(leap_data_options){0}, all, err);
    int n_columns = 0;
    for (size_t i = 0; status == LEAP_OK && i < all->count; i++) {
        leap_variable *dataset = all->items[i];
        if (!dataset->problem && dataset->table && strcmp(dataset->table, sample->table) == 0 &&
            leap_variable_is_whole(dataset) && dataset->shape.rank == 1 &&
            dataset->shape.dims[0] == pass->n_rows)
            status = scan_dataset(dataset, n_columns++, pass, err);
    }
    return status;
}

leap_status leap_data_scan_table(const leap_data *data, const leap_variable *sample,
                                 const leap_data_options *options, leap_cell_visitor *visit,
                                 void *context, leap_error *err)
{
    const leap_table_pass pass = {
        .n_rows = sample->shape.dims[0], .visit = visit, .context = context};
    leap_data_options again = *options;
    again.pass = &pass;
    leap_variables unused = {0};
    const leap_status status = sample->is_column
                                   ? read_again(data, sample->path, again, &unused, err)
                                   : scan_datasets(sample, &pass, &unused, err);
    leap_variables_clear(&unused);
    return status;
}

/* Gathers the variables of every file and every --set, and runs the steps of data_impl.h on them.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/spelling.h"
#include "io/data/data_impl.h"
#include "io/data/numbering.h"
#include "io/formats/formats.h"
#include "io/formats/json.h"
#include "io/formats/memory.h"
#include "io/formats/table/cell.h"

enum { MAX_PIPED_BYTES = 64 << 20 };

static leap_status add_file(leap_data *data, const char *given, const leap_data_options *options,
                            leap_error *err)
{
    for (int i = 0; i < data->n_files; i++) {
        if (strcmp(data->files[i].path, given) == 0)
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "the file %s is given twice", given);
    }
    char *path = strdup(given);
    if (!path)
        return LEAP_OUT_OF_MEMORY(err);
    leap_data_file *file = &data->files[data->n_files++];
    file->path = path;
    file->format = leap_find_binary_format(path);
    if (file->format)
        return file->format->read(path, options, &data->variables, err);
    leap_text text;
    leap_status status = leap_text_open(&text, path, options->progress, err);
    /* Joining a table reads it twice, so keep what a pipe gives. A lone file is seldom joined. */
    if (status == LEAP_OK && leap_data_is_stream(path))
        leap_text_keep(&text, options->n_paths > 1 ? MAX_PIPED_BYTES : LEAP_TEXT_PIECE_BYTES);
    if (status == LEAP_OK)
        status = leap_read_text_format(&text, options, &data->variables, err);
    file->piped_text = text.kept;
    return leap_text_close(&text, status, err);
}

static leap_status add_set(leap_data *data, const leap_setting *set, leap_error *err)
{
    static const char path[] = "--set";
    const size_t at = data->variables.count;
    const leap_cell cell = leap_cell_read(set->value, strlen(set->value), LEAP_DECIMAL_AUTO);
    if (cell.kind == LEAP_CELL_WORD || (cell.kind == LEAP_CELL_NUMBER && !strchr(set->value, ',') &&
                                        cell.decimal != LEAP_DECIMAL_COMMA))
        return leap_variables_add_scalar(&data->variables, set->name, path, cell.value, err);
    leap_text text = leap_text_of(path, set->value);
    const leap_status status = leap_json_read_whole(&text, set->name, &data->variables, err);
    if (status == LEAP_BAD_INPUT)
        return LEAP_FAIL(err, status,
                         "--set %s takes a number such as 0.5, or JSON such as [1,2], not %s",
                         set->name, leap_text_excerpt(set->value).text);
    if (status != LEAP_OK || data->variables.items[at]->is_tuple)
        return status;
    return leap_data_check_usable(data, data->variables.items[at], err);
}

/* A file may hold what the program does not declare, but in an option that is a slip. */
static leap_status check_declared(const leap_data_options *options, const char *option,
                                  const char *name, leap_error *err)
{
    const leap_data_options program = {.declarations = options->declarations,
                                       .n_declarations = options->n_declarations};
    if (!options->has_program || leap_data_mentions(&program, name, false))
        return LEAP_OK;
    leap_spelling spelling = {.typed = name};
    for (int i = 0; i < options->n_declarations; i++)
        leap_spelling_offer(&spelling, options->declarations[i].name);
    leap_error_set(err, "%s names %s, which is not in the program's data block", option, name);
    if (spelling.nearest)
        leap_error_set(err, "%s; did you mean %s?", err->message, spelling.nearest);
    return LEAP_BAD_INPUT;
}

static leap_status check_options(const leap_data_options *options, leap_error *err)
{
    const leap_data_reading *reading = &options->reading;
    leap_status status = LEAP_OK;
    for (int i = 0; i < reading->sets.count && status == LEAP_OK; i++)
        status = check_declared(options, "--set", reading->sets.items[i].name, err);
    for (int i = 0; i < reading->held.count && status == LEAP_OK; i++)
        status = check_declared(options, "an array in memory", reading->held.items[i].name, err);
    for (int i = 0; i < reading->binds.count && status == LEAP_OK; i++)
        status = check_declared(options, "--bind", reading->binds.items[i].name, err);
    for (int i = 0; i < reading->transposed.count && status == LEAP_OK; i++)
        status = check_declared(options, "--transpose", reading->transposed.words[i], err);
    for (int i = 0; i < options->keep.count && status == LEAP_OK; i++)
        status = check_declared(options, "--keep", options->keep.words[i], err);
    for (int i = 0; i < options->drop.count && status == LEAP_OK; i++)
        status = check_declared(options, "--drop", options->drop.words[i], err);
    return status;
}

leap_status leap_data_create(const leap_data_options *options, leap_data **out, leap_error *err)
{
    *out = NULL;
    leap_data *data = calloc(1, sizeof *data + (size_t)options->n_paths * sizeof *data->files);
    if (!data)
        return LEAP_OUT_OF_MEMORY(err);
    data->variables.spool.folder = options->folder;
    leap_numberer numberer = {.data = data, .options = options, .err = err};
    leap_status status = check_options(options, err);
    if (status == LEAP_OK)
        status = leap_numberer_begin(&numberer);
    for (int i = 0; i < options->reading.sets.count && status == LEAP_OK; i++)
        status = add_set(data, &options->reading.sets.items[i], err);
    for (int i = 0; i < options->reading.held.count && status == LEAP_OK; i++)
        status = leap_memory_add(&options->reading.held.items[i], &data->variables, err);
    for (int i = 0; i < options->n_paths && status == LEAP_OK; i++)
        status = add_file(data, options->paths[i], &numberer.for_files, err);
    if (status == LEAP_OK)
        status = leap_data_bind(data, options, err);
    if (status == LEAP_OK)
        status = leap_numberer_run(&numberer);
    leap_numberer_end(&numberer);
    for (int i = 0; i < data->n_files; i++) {
        free(data->files[i].piped_text);
        data->files[i].piped_text = NULL;
    }
    if (status == LEAP_OK)
        status = leap_data_check_bound_columns(data, err);
    for (int i = 0; i < data->n_files && options->has_program && status == LEAP_OK; i++) {
        const leap_data_file *file = &data->files[i];
        if (file->format && file->format->read_sizes)
            status = file->format->read_sizes(file->path, options, &data->variables, err);
    }
    if (status == LEAP_OK)
        status = leap_data_infer_sizes(data, options, err);
    if (status == LEAP_OK)
        *out = data;
    else
        leap_data_destroy(data);
    return status;
}

leap_status leap_data_open(const char *const *paths, int n_paths, leap_data **out, leap_error *err)
{
    return leap_data_create(&(leap_data_options){.paths = paths, .n_paths = n_paths}, out, err);
}

void leap_data_destroy(leap_data *data)
{
    if (!data)
        return;
    leap_variables_clear(&data->variables);
    for (int i = 0; i < data->n_numberings; i++)
        leap_numbering_destroy(data->numberings[i]);
    free(data->numberings);
    for (int i = 0; i < data->n_files; i++)
        free(data->files[i].path);
    free(data);
}

void leap_data_list_files(const char *path, leap_file_visit *visit, void *context)
{
    const leap_binary_format *format = leap_find_binary_format(path);
    if (format)
        format->list_files(path, visit, context);
    else
        visit(context, path);
}

bool leap_data_is_stream(const char *path)
{
    struct stat about;
    return path && stat(path, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode);
}

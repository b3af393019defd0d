#include "io/formats/hdf5/hdf5.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/formats/hdf5/dataset.h"
#include "io/formats/hdf5/dataset_attribute.h"
#include "io/formats/hdf5/netcdf.h"
#include "io/formats/hdf5/origin.h"

static const char LABELS_SUFFIX[] = ".labels";

typedef struct {
    const char *path;
    const leap_data_options *options;
    hid_t group;
    leap_variables *variables;
    bool has_dataset; /* that is wanted */
    leap_status status;
    leap_error *err;
} lister;

bool leap_hdf5_locate(const char *path, leap_hdf5_location *out)
{
    snprintf(out->file, sizeof out->file, "%s", path);
    out->group = "/";
    struct stat about;
    while (stat(out->file, &about) != 0) {
        char *colon = strrchr(out->file, ':');
        if (!colon)
            return false;
        *colon = '\0';
        out->group = path + (colon - out->file) + 1;
    }
    return S_ISREG(about.st_mode);
}

bool leap_hdf5_recognise(const char *path)
{
    leap_hdf5_location where;
    if (!leap_hdf5_locate(path, &where))
        return false;
    leap_h5_begin();
    bool is_hdf5 = H5Fis_hdf5(where.file) > 0;
    leap_h5_end();
    return is_hdf5;
}

/* The caller frees the result, which is NULL when memory is exhausted. */
static char *name_labels(const char *name)
{
    char *result = NULL;
    return asprintf(&result, "%s%s", name, LABELS_SUFFIX) < 0 ? NULL : result;
}

bool leap_hdf5_write_labels(hid_t group, const char *name, const leap_labels *labels)
{
    char *full_name = name_labels(name);
    LEAP_H5_LOCAL type = leap_h5_text_type();
    LEAP_H5_LOCAL space = H5Screate_simple(1, &(hsize_t){(hsize_t)labels->count}, NULL);
    LEAP_H5_LOCAL dataset =
        H5Dcreate2(group, full_name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    free(full_name);
    return H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, labels->items) >= 0;
}

/* False unless the dataset is a list of different texts of variable length. */
static bool read_texts(hid_t dataset, leap_labels *labels)
{
    leap_shape shape;
    if (!leap_h5_shape(dataset, &shape) || shape.rank != 1 || shape.dims[0] == 0)
        return false;
    char **texts = calloc((size_t)shape.dims[0], sizeof *texts);
    LEAP_H5_LOCAL type = leap_h5_text_type();
    bool ok = texts && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, texts) >= 0;
    for (int64_t i = 0; texts && i < shape.dims[0]; i++) {
        ok = ok && texts[i] && leap_labels_add(labels, texts[i]) == i + 1;
        H5free_memory(texts[i]);
    }
    free(texts);
    return ok && leap_labels_are_utf8(labels);
}

static leap_status read_labels(const lister *l, leap_variable *variable)
{
    char *name = name_labels(variable->name);
    if (!name)
        return LEAP_OUT_OF_MEMORY(l->err);
    leap_status status = LEAP_OK;
    if (H5Lexists(l->group, name, H5P_DEFAULT) > 0) {
        LEAP_H5_LOCAL dataset = H5Dopen2(l->group, name, H5P_DEFAULT);
        variable->labels = &variable->own_labels;
        if (!read_texts(dataset, &variable->own_labels))
            status = leap_variable_reject(
                variable, l->err, "%s is not a list of different UTF-8 strings of variable length",
                name);
    }
    free(name);
    return status;
}

static leap_status reject_link(const lister *l, const char *name, leap_variable *variable)
{
    H5L_info_t link;
    char value[2 * PATH_MAX] = "";
    const char *file = NULL, *object = NULL;
    if (H5Lget_info(l->group, name, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL &&
        link.u.val_size < sizeof value &&
        H5Lget_val(l->group, name, value, sizeof value, H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(value, link.u.val_size, NULL, &file, &object) >= 0)
        return leap_variable_reject(variable, l->err,
                                    "%s is a broken link to %s in %s, which is missing or damaged; "
                                    "put that file beside this one",
                                    name, object, file);
    return leap_variable_reject(variable, l->err, "%s is a broken link, or is damaged", name);
}

static leap_status inspect(lister *l, const char *stored_name, hid_t object,
                           leap_variable *variable)
{
    const char *name = variable->name;
    if (object < 0)
        return reject_link(l, stored_name, variable);
    if (H5Iget_type(object) != H5I_DATASET)
        return leap_variable_reject(variable, l->err, "%s is a group, not a dataset", name);
    l->has_dataset = true;
    LEAP_H5_LOCAL type = H5Dget_type(object);
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_STRING || leap_attribute_begins(object, "MATLAB_class", "char"))
        return leap_variable_reject(variable, l->err,
                                    "%s holds text, not numbers; give labels in a CSV table, or as "
                                    "numbers from 1 beside a dataset %s%s",
                                    name, name, LABELS_SUFFIX);
    if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
        return leap_variable_reject(variable, l->err,
                                    "%s holds neither integers nor floating-point numbers", name);
    /* MATLAB stores the sizes of an empty array in its place. */
    if (!leap_h5_shape(object, &variable->shape) || H5Aexists(object, "MATLAB_empty") > 0)
        variable->shape = (leap_shape){.rank = 1};
    leap_status status = leap_netcdf_check_axes(object, l->options, variable, l->err);
    if (status == LEAP_OK)
        status = leap_dataset_attach(variable, l->group, stored_name, l->options, l->err);
    if (status == LEAP_OK && !variable->labels)
        status = read_labels(l, variable);
    return status == LEAP_OK ? leap_origin_read(object, variable, l->err) : status;
}

static bool is_bound(const leap_data_options *options, const char *name)
{
    return leap_data_mentions(&(leap_data_options){.reading.binds = options->reading.binds}, name,
                              false);
}

static herr_t add_member(hid_t group, const char *stored_name, const H5L_info_t *link,
                         void *context)
{
    (void)link;
    lister *l = context;
    const char *name = leap_netcdf_name(stored_name), *suffix = strrchr(name, '.');
    if (suffix && strcmp(suffix, LABELS_SUFFIX) == 0)
        return 0;
    LEAP_H5_LOCAL object = leap_data_wants(l->options, name, false)
                               ? H5Oopen(group, stored_name, H5P_DEFAULT)
                               : H5I_INVALID_HID;
    const bool is_dimension = object >= 0 && leap_netcdf_is_only_dimension(
                                                 object, leap_data_declaration(l->options, name));
    if (is_dimension &&
        (leap_netcdf_is_only_dimension(object, NULL) || !is_bound(l->options, name)))
        return 0;
    leap_variable *variable = NULL;
    l->status =
        leap_variables_begin(l->variables, l->options, name, l->path, false, &variable, l->err);
    if (l->status != LEAP_OK || variable->problem)
        return l->status != LEAP_OK;
    variable->is_hidden = is_dimension; /* --bind may still take its coordinates */
    l->status = inspect(l, stored_name, object, variable);
    return l->status != LEAP_OK;
}

static herr_t find_pandas(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    (void)context;
    return H5Aexists_by_name(group, name, "pandas_type", H5P_DEFAULT) > 0;
}

static bool is_from_pandas(hid_t group)
{
    return find_pandas(group, ".", NULL, NULL) ||
           H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, find_pandas, NULL) > 0;
}

leap_status leap_hdf5_read_members(const char *path, const leap_data_options *options,
                                   leap_variables *variables, leap_error *err)
{
    leap_hdf5_location where;
    leap_hdf5_locate(path, &where);
    LEAP_H5_LOCAL file = leap_h5_open(where.file);
    LEAP_H5_LOCAL group = H5Gopen2(file, where.group, H5P_DEFAULT);
    lister l = {
        .path = path, .options = options, .group = group, .variables = variables, .err = err};
    bool ok = H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, &l) >= 0;
    const bool is_store = ok && l.status == LEAP_OK && !l.has_dataset && is_from_pandas(group);
    leap_h5_end();
    if (is_store)
        return LEAP_FAIL(
            err, LEAP_BAD_INPUT,
            "%s is a pandas store, whose columns are not datasets; write the table with "
            "to_csv, or each column with h5py",
            path);
    if (file >= 0 && group < 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s has no group \"%s\"", where.file, where.group);
    if (!ok)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot read %s as HDF5: %s", path, leap_h5_cause());
    return l.status;
}

static bool is_given(const leap_variables *variables, const char *name)
{
    const leap_variable *variable = leap_variables_find(variables, name);
    while (variable && variable->is_hidden)
        variable = variable->namesake;
    return variable != NULL;
}

leap_status leap_hdf5_read_dimensions(const char *path, const leap_data_options *options,
                                      leap_variables *variables, leap_error *err)
{
    leap_hdf5_location where;
    leap_hdf5_locate(path, &where);
    LEAP_H5_LOCAL file = leap_h5_open(where.file);
    leap_status status = LEAP_OK;
    for (int i = 0; i < options->n_declarations && status == LEAP_OK; i++) {
        const leap_declaration *declared = &options->declarations[i];
        if (!declared->is_int || declared->rank > 0 || is_given(variables, declared->name))
            continue;
        LEAP_H5_LOCAL group = H5Gopen2(file, where.group, H5P_DEFAULT);
        LEAP_H5_LOCAL dataset = H5Dopen2(group, declared->name, H5P_DEFAULT);
        const int64_t length = dataset >= 0 ? leap_netcdf_length(dataset) : -1;
        if (length < 0)
            continue;
        status = leap_variables_add_scalar(variables, declared->name, path, (double)length, err);
        leap_data_note(options, "%s = %" PRId64 ", from the dimension of that name in %s",
                       declared->name, length, path);
    }
    leap_h5_end();
    return status;
}

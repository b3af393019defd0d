#include "io/checkpoint/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/checkpoint/seal.h"
#include "io/hdf5/attribute.h"
#include "io/hdf5/edit.h"

#define ROWS_NAME "rows"
#define RELEASE_NAME "inference_library_version"

struct leap_checkpoint {
    leap_comm *comm;
    const leap_output_claim *claim;
    bool is_new, keeps_previous;
    hid_t file; /* on rank 0, if the file is being read */
    leap_columns *columns;
};

static bool is_root(const leap_checkpoint *checkpoint)
{
    return leap_comm_rank(checkpoint->comm) == 0;
}

/* A cause of NULL is no failure. */
static leap_status report(const leap_checkpoint *checkpoint, const char *cause, leap_error *err)
{
    if (!cause)
        return LEAP_OK;
    if (checkpoint->is_new)
        return leap_checkpoint_fail(checkpoint->comm, checkpoint->claim, cause, err);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "rank %d cannot read %s: %s",
                     leap_comm_rank(checkpoint->comm), checkpoint->claim->checkpoint_path, cause);
}

leap_columns *leap_checkpoint_columns(const leap_checkpoint *checkpoint)
{
    return checkpoint->columns;
}

leap_status leap_checkpoint_status(const leap_checkpoint *checkpoint, leap_error *err)
{
    return report(checkpoint, leap_columns_failure(checkpoint->columns), err);
}

static hid_t native_type(leap_stored_type type)
{
    if (type == LEAP_STORED_INT)
        return H5T_NATIVE_INT64;
    return type == LEAP_STORED_FLOAT ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

static bool create_table(leap_checkpoint *checkpoint, hid_t file,
                         const leap_checkpoint_table *table)
{
    const leap_attribute n_rows = {ROWS_NAME, .integer = table->n_rows};
    LEAP_H5_LOCAL group = H5Gcreate2(file, table->name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    bool ok = leap_h5_attributes_write(group, &n_rows, 1);
    for (int i = 0; ok && i < table->n_fields; i++) {
        const leap_checkpoint_field *field = &table->fields[i];
        const hsize_t dims[] = {(hsize_t)table->n_rows, (hsize_t)field->length};
        LEAP_H5_LOCAL space =
            H5Screate_simple(field->length == LEAP_CHECKPOINT_SCALAR ? 1 : 2, dims, NULL);
        LEAP_H5_LOCAL dataset = H5Dcreate2(group, field->name, native_type(field->type), space,
                                           H5P_DEFAULT, creation, H5P_DEFAULT);
        ok = leap_columns_add(checkpoint->columns, table->name, field->name, dataset, false);
    }
    return ok;
}

/* Returns NULL, or why it failed. */
static const char *create_structure(leap_checkpoint *checkpoint,
                                    const leap_checkpoint_options *options)
{
    static const leap_attribute own[] = {
        {.name = "format_version", .integer = LEAP_CHECKPOINT_VERSION},
        {.name = RELEASE_NAME, .text = LEAP_VERSION},
    };
    if (leap_output_claim_is_lost(options->claim))
        leap_comm_abort(LEAP_CLAIM_LOST);
    leap_h5_begin();
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, LEAP_CHECKPOINT_HEADING_BYTES);
    leap_h5_edit edit;
    leap_h5_edit_create(&edit, options->claim->draft_path, creation);
    bool ok = leap_h5_attributes_write(edit.file, own, LEAP_COUNT(own)) &&
              leap_h5_attributes_write(edit.file, options->attributes, options->n_attributes);
    for (int i = 0; ok && i < options->n_tables; i++)
        ok = create_table(checkpoint, edit.file, &options->tables[i]);
    return leap_h5_edit_end(&edit, ok);
}

typedef struct {
    leap_checkpoint *checkpoint;
    const char *table;
} listing;

static herr_t list_field(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    const listing *l = context;
    LEAP_H5_LOCAL dataset = H5Dopen2(group, name, H5P_DEFAULT);
    return leap_columns_add(l->checkpoint->columns, l->table, name, dataset, false) ? 0 : -1;
}

static herr_t list_table(hid_t file, const char *name, const H5L_info_t *link, void *checkpoint)
{
    (void)link;
    LEAP_H5_LOCAL group = H5Gopen2(file, name, H5P_DEFAULT);
    return H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_field,
                      &(listing){checkpoint, name});
}

/* Returns NULL, or why it failed. */
static const char *read_structure(leap_checkpoint *checkpoint)
{
    checkpoint->file = leap_h5_open(checkpoint->claim->checkpoint_path);
    if (checkpoint->file < 0)
        return leap_h5_cause();
    if (H5Literate(checkpoint->file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_table, checkpoint) <
        0)
        return "its tables are not stored as leapshard stores them";
    return NULL;
}

void leap_checkpoint_destroy(leap_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    if (is_root(checkpoint) && !checkpoint->is_new) {
        leap_h5_close(&checkpoint->file);
        leap_h5_end();
    }
    leap_columns_destroy(checkpoint->columns);
    free(checkpoint);
}

/* Collective, and agreed. Reads a file if there are no options. */
static leap_status begin(leap_comm *comm, const leap_output_claim *claim,
                         const leap_checkpoint_options *options, leap_checkpoint **out,
                         leap_error *err)
{
    const bool is_new = options != NULL;
    leap_checkpoint *checkpoint = malloc(sizeof *checkpoint);
    if (checkpoint)
        *checkpoint = (leap_checkpoint){
            comm,
            claim,
            is_new,
            is_new && options->keeps_previous,
            H5I_INVALID_HID,
            leap_columns_create(is_new ? claim->draft_path : claim->checkpoint_path, is_new)};
    leap_status st = checkpoint && checkpoint->columns ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK && is_root(checkpoint))
        st = report(checkpoint,
                    is_new ? create_structure(checkpoint, options) : read_structure(checkpoint),
                    err);
    st = leap_comm_agree(comm, st, err);
    *out = st == LEAP_OK ? checkpoint : NULL;
    if (*out)
        leap_columns_share(checkpoint->columns, comm);
    else
        leap_checkpoint_destroy(checkpoint);
    return st;
}

static void remove_draft(const leap_output_claim *claim)
{
    if (claim->is_held && !leap_output_claim_is_lost(claim))
        unlink(claim->draft_path);
}

leap_status leap_checkpoint_create(leap_comm *comm, const leap_checkpoint_options *options,
                                   leap_checkpoint **out, leap_error *err)
{
    const leap_status st = begin(comm, options->claim, options, out, err);
    if (st != LEAP_OK)
        remove_draft(options->claim);
    return st;
}

leap_status leap_checkpoint_open(leap_comm *comm, const leap_output_claim *claim,
                                 leap_checkpoint **out, leap_error *err)
{
    return begin(comm, claim, NULL, out, err);
}

int64_t leap_checkpoint_integer(const leap_checkpoint *checkpoint, const char *name)
{
    int64_t value = is_root(checkpoint) ? leap_h5_attribute_integer(checkpoint->file, name) : 0;
    leap_comm_broadcast(checkpoint->comm, &value, sizeof value, 0);
    return value;
}

bool leap_checkpoint_is_of_this_release(const leap_checkpoint *checkpoint)
{
    char *release =
        is_root(checkpoint) ? leap_h5_attribute_text(checkpoint->file, RELEASE_NAME) : NULL;
    bool is_same = release && strcmp(release, LEAP_VERSION) == 0;
    free(release);
    leap_comm_broadcast(checkpoint->comm, &is_same, sizeof is_same, 0);
    return is_same;
}

leap_status leap_checkpoint_publish(leap_checkpoint *checkpoint, leap_status st, leap_error *err)
{
    leap_columns_finish(checkpoint->columns);
    st = leap_comm_agree(checkpoint->comm,
                         st == LEAP_OK ? leap_checkpoint_status(checkpoint, err) : st, err);
    if (st == LEAP_OK)
        st = leap_checkpoint_seal(checkpoint->comm, checkpoint->claim, checkpoint->keeps_previous,
                                  err);
    if (st != LEAP_OK)
        remove_draft(checkpoint->claim);
    leap_checkpoint_destroy(checkpoint);
    return st;
}

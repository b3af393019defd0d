#include "io/trace/reader.h"

#include <errno.h>
#include <hdf5_hl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/minmax.h"
#include "io/hdf5/attribute.h"
#include "io/hdf5/edit.h"
#include "io/lock.h"
#include "io/output/claim.h"
#include "io/trace/verified.h"

/* One read spans about this many stored draws: HDF5 takes memory for each chunk that it touches. */
enum { READ_DRAWS = 1 << 16 };

struct leap_trace_reader {
    char *path;
    leap_output_claim names; /* never held */
    leap_h5_view view;
    leap_verifier verifier;
    int64_t thin;
    leap_share chains; /* those that are read */
    bool is_live, has_spare_draws;
    leap_trace_contents contents;
};

typedef struct {
    leap_trace_reader *reader;
    leap_trace_group group;
    leap_status status;
    leap_error *err;
} lister;

static leap_status fail_read(const leap_trace_reader *reader, const char *what, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: cannot read %s, which may be damaged: %s",
                     reader->path, what, leap_h5_cause());
}

static leap_status add_entry(lister *l, const char *name, hid_t dataset, const leap_shape *stored)
{
    leap_trace_contents *contents = &l->reader->contents;
    leap_trace_entry *entries =
        reallocarray(contents->entries, (size_t)contents->n_entries + 1, sizeof *entries);
    if (!entries)
        return LEAP_OUT_OF_MEMORY(l->err);
    contents->entries = entries;
    size_t length = strlen(name), n_suffix = strlen(LEAP_TRACE_CLASH_SUFFIX);
    if (length > n_suffix && strcmp(name + length - n_suffix, LEAP_TRACE_CLASH_SUFFIX) == 0)
        length -= n_suffix;
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    leap_trace_entry *entry = &entries[contents->n_entries++];
    *entry = (leap_trace_entry){
        .name = strndup(name, length),
        .group = l->group,
        .is_parameter = leap_h5_attribute_integer(dataset, LEAP_TRACE_PARAMETER_NAME) != 0,
        .is_int = H5Tget_class(type) == H5T_INTEGER,
        .shape = leap_shape_of(stored->rank - LEAP_TRACE_LEADING_AXES,
                               stored->dims + LEAP_TRACE_LEADING_AXES),
    };
    char *path = NULL;
    if (!entry->name || asprintf(&path, "/%s/%s", leap_trace_group_name(l->group), name) < 0)
        return LEAP_OUT_OF_MEMORY(l->err);
    entry->stored_path = path;
    entry->is_summarised = l->group == LEAP_TRACE_SUMMARIES;
    if (entry->is_summarised)
        entry->group = leap_trace_group_of(entry->name);
    return LEAP_OK;
}

static leap_status list_member(lister *l, hid_t group, const char *name)
{
    leap_trace_contents *contents = &l->reader->contents;
    leap_shape stored;
    LEAP_H5_LOCAL dataset = H5Dopen2(group, name, H5P_DEFAULT);
    if (!leap_h5_shape(dataset, &stored))
        return fail_read(l->reader, name, l->err);
    if (stored.rank < LEAP_TRACE_LEADING_AXES)
        return LEAP_OK; /* coordinates */
    const bool is_summary = l->group == LEAP_TRACE_SUMMARIES;
    if (is_summary &&
        (stored.dims[1] != LEAP_N_STATISTICS || H5Aexists(dataset, LEAP_TRACE_SPARE_NAME) <= 0))
        return LEAP_OK; /* another tool's */
    if (contents->n_entries == 0)
        contents->n_chains = stored.dims[0];
    if (stored.dims[0] != contents->n_chains) {
        return LEAP_FAIL(l->err, LEAP_BAD_INPUT, "%s: %s has %" PRId64 " chains, not %" PRId64,
                         l->reader->path, name, stored.dims[0], contents->n_chains);
    }
    if (is_summary)
        return add_entry(l, name, dataset, &stored);
    l->reader->has_spare_draws |= stored.dims[1] > contents->n_draws;
    /* A file that another tool has cut or saved again may have fewer, or no committed count. */
    if (stored.dims[1] < contents->n_draws)
        contents->n_draws = stored.dims[1];
    return add_entry(l, name, dataset, &stored);
}

static herr_t visit_member(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    lister *l = context;
    l->status = list_member(l, group, name);
    return l->status != LEAP_OK;
}

static leap_status list_group(leap_trace_reader *reader, leap_trace_group which, leap_error *err)
{
    const char *name = leap_trace_group_name(which);
    if (H5Lexists(reader->view.edit.file, name, H5P_DEFAULT) == 0) {
        if (which != LEAP_TRACE_POSTERIOR)
            return LEAP_OK;
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is not a trace: it has no group named %s",
                         reader->path, name);
    }
    LEAP_H5_LOCAL group = H5Gopen2(reader->view.edit.file, name, H5P_DEFAULT);
    LEAP_H5_LOCAL creation = H5Gget_create_plist(group);
    unsigned order = 0;
    H5Pget_link_creation_order(creation, &order);
    lister l = {.reader = reader, .group = which, .err = err};
    if (H5Literate(group, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL,
                   visit_member, &l) < 0)
        return fail_read(reader, name, err);
    return l.status;
}

static leap_status read_committed_count(leap_trace_reader *reader, leap_error *err)
{
    int64_t *count = &reader->contents.n_draws;
    *count = INT64_MAX;
    if (H5Lexists(reader->view.edit.file, LEAP_TRACE_COMMITTED_NAME, H5P_DEFAULT) == 0)
        return LEAP_OK;
    LEAP_H5_LOCAL dataset =
        H5Dopen2(reader->view.edit.file, LEAP_TRACE_COMMITTED_NAME, H5P_DEFAULT);
    LEAP_H5_LOCAL one = H5Screate(H5S_SCALAR);
    if (H5Dread(dataset, H5T_NATIVE_INT64, one, H5S_ALL, H5P_DEFAULT, count) < 0 || *count < 0)
        return fail_read(reader, LEAP_TRACE_COMMITTED_NAME, err);
    return LEAP_OK;
}

static leap_status open_view(leap_trace_reader *reader, leap_error *err)
{
    leap_verifier_clear(&reader->verifier);
    reader->verifier.file.finder.file = &reader->view.edit;
    leap_h5_view_close(&reader->view);
    const char *cause = leap_h5_view_open(&reader->view, reader->path, reader->names.undo_path);
    if (cause)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot read %s as a trace: %s", reader->path, cause);
    return LEAP_OK;
}

static void clear_contents(leap_trace_contents *contents)
{
    for (int i = 0; i < contents->n_entries; i++) {
        free(contents->entries[i].name);
        free(contents->entries[i].stored_path);
    }
    free(contents->entries);
    *contents = (leap_trace_contents){0};
}

static leap_status list_contents(leap_trace_reader *reader, leap_error *err)
{
    const char *path = reader->path;
    clear_contents(&reader->contents);
    int64_t version = leap_h5_attribute_integer(reader->view.edit.file, LEAP_TRACE_VERSION_NAME);
    if (version > LEAP_TRACE_VERSION) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has format version %" PRId64 ", which needs a newer leapshard", path,
                         version);
    }
    leap_status status = read_committed_count(reader, err);
    for (leap_trace_group which = 0; status == LEAP_OK && which < LEAP_TRACE_N_GROUPS; which++)
        status = list_group(reader, which, err);
    if (reader->contents.n_draws == INT64_MAX) /* a copy that has only summaries */
        reader->contents.n_draws = leap_trace_reader_integer(reader, "draws");
    if (reader->contents.n_chains == 0)
        reader->contents.n_draws = 0;
    reader->chains = (leap_share){0, reader->contents.n_chains};
    return status;
}

static leap_status load(leap_trace_reader *reader, const char *path, leap_error *err)
{
    reader->thin = 1;
    reader->path = strdup(path);
    if (!reader->path)
        return LEAP_OUT_OF_MEMORY(err);
    if (access(path, R_OK) != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    /* No run has written a trace whose name leaves no room for the files beside it. */
    if (!leap_output_claim_name(&reader->names, path))
        reader->names = (leap_output_claim){0};
    reader->is_live = leap_lock_is_taken(reader->names.lock_path);
    leap_status status = LEAP_OK;
    do {
        status = open_view(reader, err);
        if (status == LEAP_OK)
            status = list_contents(reader, err);
    } while (leap_h5_view_is_outdated(&reader->view));
    return status;
}

leap_status leap_trace_reader_open(const char *path, leap_trace_reader **out, leap_error *err)
{
    leap_trace_reader *reader = calloc(1, sizeof *reader);
    leap_status status = reader ? load(reader, path, err) : LEAP_OUT_OF_MEMORY(err);
    if (status != LEAP_OK) {
        leap_trace_reader_destroy(reader);
        reader = NULL;
    }
    *out = reader;
    return status;
}

void leap_trace_reader_destroy(leap_trace_reader *reader)
{
    if (!reader)
        return;
    leap_verifier_clear(&reader->verifier);
    leap_h5_view_close(&reader->view);
    leap_h5_end();
    clear_contents(&reader->contents);
    free(reader->path);
    free(reader);
}

const leap_trace_contents *leap_trace_reader_contents(const leap_trace_reader *reader)
{
    return &reader->contents;
}

const char *leap_trace_reader_path(const leap_trace_reader *reader)
{
    return reader->path;
}

int64_t leap_trace_reader_file(const leap_trace_reader *reader)
{
    return reader->view.edit.file;
}

leap_trace_state leap_trace_reader_state(const leap_trace_reader *reader)
{
    double is_finished = 1;
    leap_trace_reader_numbers(reader, LEAP_TRACE_FINISHED_NAME, &is_finished, 1);
    if (is_finished != 0)
        return LEAP_TRACE_WHOLE;
    if (reader->is_live)
        return LEAP_TRACE_LIVE;
    const bool is_open = leap_trace_reader_integer(reader, LEAP_TRACE_OPEN_NAME) != 0;
    return is_open || reader->has_spare_draws ? LEAP_TRACE_KILLED : LEAP_TRACE_STOPPED;
}

leap_status leap_trace_reader_need_draws(const leap_trace_reader *reader, leap_error *err)
{
    if (reader->contents.n_draws == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s holds no committed draws", reader->path);
    return LEAP_OK;
}

const leap_trace_entry *leap_trace_reader_find(const leap_trace_reader *reader,
                                               leap_trace_group group, const char *name)
{
    for (int i = 0; i < reader->contents.n_entries; i++) {
        const leap_trace_entry *entry = &reader->contents.entries[i];
        if (entry->group == group && strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

typedef struct {
    hsize_t index;
    char *text;
} label_search;

static herr_t visit_scale(hid_t dataset, unsigned axis, hid_t scale, void *context)
{
    (void)dataset;
    (void)axis;
    label_search *search = context;
    leap_shape shape;
    char *stored = NULL;
    LEAP_H5_LOCAL type = H5Dget_type(scale);
    LEAP_H5_LOCAL text = leap_h5_text_type();
    if (H5Tis_variable_str(type) > 0 && leap_h5_shape(scale, &shape) && shape.rank == 1)
        leap_h5_read_box(scale, text, 1, &search->index, NULL, &(hsize_t){1}, &stored);
    search->text = stored ? strdup(stored) : NULL;
    H5free_memory(stored);
    return 1;
}

char *leap_trace_reader_label(const leap_trace_reader *reader, const leap_trace_entry *entry,
                              int axis, int64_t index)
{
    leap_h5_begin();
    label_search search = {.index = (hsize_t)index};
    LEAP_H5_LOCAL dataset = H5Dopen2(reader->view.edit.file, entry->stored_path, H5P_DEFAULT);
    H5DSiterate_scales(dataset, (unsigned)(LEAP_TRACE_LEADING_AXES + axis), NULL, visit_scale,
                       &search);
    return search.text;
}

int64_t leap_trace_reader_integer(const leap_trace_reader *reader, const char *name)
{
    leap_h5_begin();
    return leap_h5_attribute_integer(reader->view.edit.file, name);
}

char *leap_trace_reader_text(const leap_trace_reader *reader, const char *name)
{
    leap_h5_begin();
    return leap_h5_attribute_text(reader->view.edit.file, name);
}

bool leap_trace_reader_numbers(const leap_trace_reader *reader, const char *name, double *values,
                               int64_t count)
{
    leap_h5_begin();
    const hid_t file = reader->view.edit.file;
    if (H5Aexists(file, name) > 0 || H5Lexists(file, LEAP_TRACE_RANKS_GROUP, H5P_DEFAULT) <= 0)
        return leap_h5_attribute_numbers(file, name, values, count);
    LEAP_H5_LOCAL group = H5Gopen2(file, LEAP_TRACE_RANKS_GROUP, H5P_DEFAULT);
    LEAP_H5_LOCAL list = H5Dopen2(group, name, H5P_DEFAULT);
    leap_shape shape;
    return leap_h5_shape(list, &shape) && leap_shape_count(&shape) == count &&
           H5Dread(list, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
}

void leap_trace_reader_cut(leap_trace_reader *reader, int64_t n_draws)
{
    reader->contents.n_draws = leap_min(reader->contents.n_draws, n_draws);
}

void leap_trace_reader_thin(leap_trace_reader *reader, int64_t thin)
{
    reader->thin = thin;
    reader->contents.n_draws = (reader->contents.n_draws + thin - 1) / thin;
}

void leap_trace_reader_keep_chains(leap_trace_reader *reader, leap_share chains)
{
    reader->chains = chains;
    reader->verifier.file.reads_few_chains = true;
}

/* Of the chains that are read, each of which has so many. */
static leap_share span_rows(const leap_trace_reader *reader, int64_t n_rows)
{
    return (leap_share){reader->chains.first * n_rows, reader->chains.count * n_rows};
}

/* For a variable without checksums, in any form that HDF5 reads. */
static leap_status read_plainly(const leap_trace_reader *reader, const leap_trace_entry *entry,
                                const leap_trace_block *block, leap_error *err)
{
    const leap_share draws = block->draws;
    const int64_t count = block->elements.count;
    double *values = block->values;
    int64_t index[LEAP_MAX_RANK], box[LEAP_MAX_RANK];
    leap_shape_locate(&entry->shape, block->elements.first, index);
    leap_shape_box(&entry->shape, index, count, box);
    hsize_t start[LEAP_MAX_RANK] = {0}, strides[LEAP_MAX_RANK] = {1, (hsize_t)block->thin};
    hsize_t extents[LEAP_MAX_RANK] = {1};
    int rank = LEAP_TRACE_LEADING_AXES;
    for (int axis = 0; axis < entry->shape.rank; axis++, rank++) {
        start[rank] = (hsize_t)index[axis];
        strides[rank] = 1;
        extents[rank] = (hsize_t)box[axis];
    }
    leap_h5_begin();
    /* Through the cache, a narrow block of a long variable would cost whole chunks. */
    LEAP_H5_LOCAL access = H5Pcreate(H5P_DATASET_ACCESS);
    if (leap_shape_count(&entry->shape) >= LEAP_TRACE_LONG_VALUES)
        H5Pset_chunk_cache(access, 0, 0, 0);
    LEAP_H5_LOCAL dataset = H5Dopen2(reader->view.edit.file, entry->stored_path, access);
    const int64_t n_draws = block->n_draws, n_at_once = READ_DRAWS / block->thin + 1;
    for (int64_t n_done = 0; n_done < draws.count; n_done += (int64_t)extents[1]) {
        const int64_t next = draws.first + n_done, draw = next % n_draws;
        start[0] = (hsize_t)(next / n_draws);
        start[1] = (hsize_t)draw * strides[1];
        extents[1] = (hsize_t)leap_min(leap_min(n_draws - draw, draws.count - n_done), n_at_once);
        if (!leap_h5_read_box(dataset, H5T_NATIVE_DOUBLE, rank, start, strides, extents,
                              values + n_done * count))
            return fail_read(reader, entry->name, err);
    }
    for (int64_t i = 0; entry->is_int && i < draws.count * count; i++)
        values[i] = values[i] == (double)LEAP_TRACE_MISSING_INT ? NAN : values[i];
    return LEAP_OK;
}

static leap_status read_block(leap_trace_reader *reader, const leap_trace_entry *entry,
                              const leap_trace_block *block, leap_error *err)
{
    const leap_storage *storage = NULL;
    const leap_status status =
        leap_verifier_find(&reader->verifier, &reader->contents, entry, &storage, err);
    if (status != LEAP_OK)
        return status;
    return storage ? leap_verifier_read(&reader->verifier, storage, block, reader->path,
                                        entry->name, err)
                   : read_plainly(reader, entry, block, err);
}

/* A run that makes room for more draws rearranges the index of the chunks, and what HDF5 has cached
 * of that may then hide some. */
static leap_status read_rows(leap_trace_reader *reader, const leap_trace_entry *entry,
                             leap_share rows, int64_t first, int64_t max_count, double *values,
                             int64_t *count, leap_error *err)
{
    int64_t index[LEAP_MAX_RANK], box[LEAP_MAX_RANK];
    leap_shape_locate(&entry->shape, first, index);
    *count = leap_shape_box(&entry->shape, index, max_count, box);
    leap_trace_block block = {
        .draws = rows,
        .elements = {first, *count},
        .n_draws = entry->is_summarised ? LEAP_N_STATISTICS : reader->contents.n_draws,
        .thin = entry->is_summarised ? 1 : reader->thin,
        .is_summary = entry->is_summarised,
    };
    block.values = values;
    leap_status status = read_block(reader, entry, &block, err);
    while (leap_h5_view_is_outdated(&reader->view)) {
        status = open_view(reader, err);
        if (status == LEAP_OK)
            status = read_block(reader, entry, &block, err);
    }
    return status;
}

leap_status leap_trace_reader_need_draws_of(const leap_trace_reader *reader,
                                            const leap_trace_entry *entry, leap_error *err)
{
    if (!entry->is_summarised)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s has no draws of %s, because its run had --summarise %s and kept only a "
                     "summary",
                     reader->path, entry->name, entry->name);
}

leap_status leap_trace_reader_read_draws(leap_trace_reader *reader, const leap_trace_entry *entry,
                                         leap_share draws, int64_t first, int64_t max_count,
                                         double *values, int64_t *count, leap_error *err)
{
    const leap_status status = leap_trace_reader_need_draws_of(reader, entry, err);
    return status == LEAP_OK ? read_rows(reader, entry, draws, first, max_count, values, count, err)
                             : status;
}

leap_status leap_trace_reader_read_summary(leap_trace_reader *reader, const leap_trace_entry *entry,
                                           int64_t first, int64_t max_count, double *values,
                                           int64_t *count, leap_error *err)
{
    const leap_share all = span_rows(reader, LEAP_N_STATISTICS);
    return read_rows(reader, entry, all, first, max_count, values, count, err);
}

leap_status leap_trace_reader_read(leap_trace_reader *reader, const leap_trace_entry *entry,
                                   int64_t first, int64_t max_count, double *values, int64_t *count,
                                   leap_error *err)
{
    const leap_share all = span_rows(reader, reader->contents.n_draws);
    return leap_trace_reader_read_draws(reader, entry, all, first, max_count, values, count, err);
}

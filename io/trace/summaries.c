#include "io/trace/summaries.h"

#include <stdlib.h>

#include "io/hdf5/attribute.h"
#include "io/hdf5/header.h"

typedef struct {
    leap_storage shown, spare;
} copies;

static bool identify(hid_t file, const leap_column *column, copies *c)
{
    LEAP_H5_LOCAL dataset = H5Dopen2(file, column->stored_path, H5P_DEFAULT);
    double headers[2];
    if (!leap_storage_identify(dataset, &c->shown) || c->shown.checksums.header == 0 ||
        !leap_h5_attribute_numbers(dataset, LEAP_TRACE_SPARE_NAME, headers, 2))
        return false;
    c->spare = c->shown;
    c->spare.values.header = (haddr_t)headers[0];
    c->spare.checksums.header = (haddr_t)headers[1];
    return true;
}

static bool exchange(leap_h5_edit *edit, leap_store *a, leap_store *b)
{
    const haddr_t root = a->index.root;
    a->index.root = b->index.root;
    b->index.root = root;
    return leap_h5_header_set_root(edit, a->header, a->index.root) &&
           leap_h5_header_set_root(edit, b->header, b->index.root);
}

static bool allocate(leap_h5_edit *edit, const leap_store *store)
{
    if (store->index.root != HADDR_UNDEF)
        return true;
    LEAP_H5_LOCAL dataset = leap_h5_open_at(edit->file, store->header);
    return leap_h5_edit_allocate(edit, dataset, 0, 0, leap_store_chunk_bytes(store, false));
}

static bool make_room(leap_h5_edit *edit, const copies *all, int count, leap_storage *spares)
{
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        spares[i] = all[i].spare;
        ok = allocate(edit, &spares[i].values) && allocate(edit, &spares[i].checksums);
    }
    ok = ok && leap_h5_edit_pause(edit);
    for (int i = 0; ok && i < count; i++)
        ok = leap_storage_load(edit, &spares[i]);
    return ok && leap_h5_edit_resume(edit);
}

bool leap_trace_summaries_update(leap_h5_edit *edit, const leap_trace_layout *layout, bool is_new,
                                 leap_storage *spares)
{
    const int count = layout->n_columns;
    if (count == 0)
        return true;
    copies *all = calloc((size_t)count, sizeof *all);
    bool ok = all != NULL;
    for (int i = 0; ok && i < count; i++)
        ok = leap_storage_require(edit, identify(edit->file, &layout->columns[i], &all[i]));
    ok = ok && leap_h5_edit_pause(edit);
    for (copies *c = all; ok && c < all + count; c++) {
        ok = leap_storage_require(edit, leap_storage_load(edit, &c->shown) &&
                                            leap_storage_load(edit, &c->spare)) &&
             (!is_new || (exchange(edit, &c->shown.values, &c->spare.values) &&
                          exchange(edit, &c->shown.checksums, &c->spare.checksums)));
    }
    ok = ok && leap_h5_edit_resume(edit) && (!spares || make_room(edit, all, count, spares));
    free(all);
    return ok;
}

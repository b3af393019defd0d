#include "io/trace/observed.h"

#include <hdf5_hl.h>
#include <math.h>
#include <stdlib.h>

#include "base/digest.h"
#include "io/hdf5/h5.h"

enum { SLAB_VALUES = 1 << 16 };

typedef struct {
    leap_arena *arena;
    leap_digests found;
} lister;

static bool digest_values(hid_t dataset, const leap_shape *shape, uint64_t *as_ints,
                          uint64_t *as_reals)
{
    double *values = malloc(SLAB_VALUES * sizeof *values);
    bool is_read = values != NULL;
    for (int64_t first = 0, count = 0; is_read && first < leap_shape_count(shape); first += count) {
        int64_t index[LEAP_MAX_RANK], box[LEAP_MAX_RANK];
        hsize_t start[LEAP_MAX_RANK], extents[LEAP_MAX_RANK];
        leap_shape_locate(shape, first, index);
        count = leap_shape_box(shape, index, SLAB_VALUES, box);
        for (int axis = 0; axis < shape->rank; axis++) {
            start[axis] = (hsize_t)index[axis];
            extents[axis] = (hsize_t)box[axis];
        }
        is_read =
            leap_h5_read_box(dataset, H5T_NATIVE_DOUBLE, shape->rank, start, NULL, extents, values);
        *as_reals += is_read ? leap_digest_of_reals(first, values, count) : 0;
        for (int64_t i = 0; is_read && i < count; i++)
            *as_ints +=
                leap_digest_of(first + i, fabs(values[i]) < 0x1p63 ? (int64_t)values[i] : 0);
    }
    free(values);
    return is_read;
}

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    lister *l = context;
    leap_shape shape;
    uint64_t as_ints = 0, as_reals = 0;
    LEAP_H5_LOCAL dataset = H5Dopen2(group, name, H5P_DEFAULT);
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    if (!leap_h5_shape(dataset, &shape) || shape.rank == 0 || H5DSis_scale(dataset) > 0 ||
        !digest_values(dataset, &shape, &as_ints, &as_reals))
        return 0;
    const leap_data_digest digest = {leap_arena_format(l->arena, "%s", name), as_ints, as_reals,
                                     H5Tget_class(type) != H5T_FLOAT, true};
    LEAP_APPEND(l->arena, l->found.items, l->found.count, digest);
    return 0;
}

leap_digests leap_observed_digest(leap_arena *arena, const char *path, const char *wanted)
{
    lister l = {.arena = arena};
    LEAP_H5_LOCAL file = leap_h5_open(path);
    LEAP_H5_LOCAL group = H5Gopen2(file, "observed_data", H5P_DEFAULT);
    if (H5Lexists(group, wanted, H5P_DEFAULT) > 0)
        add_member(group, wanted, NULL, &l);
    else
        H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, &l);
    return l.found;
}

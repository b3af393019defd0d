#include "io/hdf5/h5.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Closing a handle clears HDF5's error stack, so the cause is copied when the failure happens. */
static _Thread_local char cause[160];

/* A file driver may report these only as some error or other. */
static bool is_disks(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG || number == EROFS ||
           number == EIO || number == ESTALE;
}

static herr_t keep_innermost(unsigned position, const H5E_error2_t *error, void *unused)
{
    (void)unused;
    if (position > 0 || cause[0])
        return 0;
    /* A failed system call is described at length, with the system's own words in quotes. */
    static const char marker[] = "error message = '";
    const char *quoted = error->desc ? strstr(error->desc, marker) : NULL;
    if (quoted) {
        quoted += strlen(marker);
        snprintf(cause, sizeof cause, "%.*s", (int)strcspn(quoted, "'"), quoted);
    } else if (is_disks(errno)) {
        snprintf(cause, sizeof cause, "%s", strerror(errno));
    } else {
        H5Eget_msg(error->min_num, NULL, cause, sizeof cause);
    }
    return 0;
}

static herr_t keep_cause(hid_t stack, void *unused)
{
    return H5Ewalk2(stack, H5E_WALK_UPWARD, keep_innermost, unused);
}

void leap_h5_begin(void)
{
    cause[0] = '\0';
    errno = 0;
    H5Eset_auto2(H5E_DEFAULT, keep_cause, NULL);
}

void leap_h5_end(void)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

const char *leap_h5_cause(void)
{
    return cause[0] ? cause : "unexpected content";
}

leap_h5_handler leap_h5_take_handler(void)
{
    leap_h5_handler handler = {0};
    handler.is_taken = H5Eget_auto2(H5E_DEFAULT, &handler.report, &handler.context) >= 0;
    return handler;
}

void leap_h5_restore_handler(leap_h5_handler handler)
{
    if (handler.is_taken)
        H5Eset_auto2(H5E_DEFAULT, handler.report, handler.context);
}

void leap_h5_close(hid_t *handle)
{
    if (*handle > 0)
        H5Idec_ref(*handle);
    *handle = H5I_INVALID_HID;
}

hid_t leap_h5_text_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

bool leap_h5_shape(hid_t dataset, leap_shape *shape)
{
    LEAP_H5_LOCAL space = H5Dget_space(dataset);
    hsize_t dims[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, dims, NULL);
    if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL)
        return false;
    shape->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        shape->dims[axis] = dims[axis] > INT64_MAX ? INT64_MAX : (int64_t)dims[axis];
    return true;
}

haddr_t leap_h5_address(hid_t object)
{
    hobj_ref_t header = HADDR_UNDEF;
    return H5Rcreate(&header, object, ".", H5R_OBJECT, -1) >= 0 ? header : HADDR_UNDEF;
}

hid_t leap_h5_open_at(hid_t file, haddr_t header)
{
    return H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &header);
}

static hid_t select_box(hid_t dataset, const hsize_t *start, const hsize_t *strides,
                        const hsize_t *extents)
{
    hid_t space = H5Dget_space(dataset);
    if (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, strides, extents, NULL) < 0)
        leap_h5_close(&space);
    return space;
}

bool leap_h5_write_box(hid_t dataset, hid_t type, int rank, const hsize_t *start,
                       const hsize_t *extents, const void *values)
{
    /* With a memory space of another shape, HDF5 maps elements to chunks one at a time. */
    LEAP_H5_LOCAL memory = H5Screate_simple(rank, extents, NULL);
    LEAP_H5_LOCAL stored = select_box(dataset, start, NULL, extents);
    return H5Dwrite(dataset, type, memory, stored, H5P_DEFAULT, values) >= 0;
}

bool leap_h5_read_box(hid_t dataset, hid_t type, int rank, const hsize_t *start,
                      const hsize_t *strides, const hsize_t *extents, void *values)
{
    LEAP_H5_LOCAL memory = H5Screate_simple(rank, extents, NULL);
    LEAP_H5_LOCAL stored = select_box(dataset, start, strides, extents);
    return H5Dread(dataset, type, memory, stored, H5P_DEFAULT, values) >= 0;
}

hid_t leap_h5_unlocked_access(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    return access;
}

hid_t leap_h5_open(const char *path)
{
    leap_h5_begin();
    LEAP_H5_LOCAL access = leap_h5_unlocked_access();
    return H5Fopen(path, H5F_ACC_RDONLY, access);
}

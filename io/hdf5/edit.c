#include "io/hdf5/edit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

#include "io/file.h"
#include "mpi/comm.h"

/* Values start on a page, unless they are few, and on a stripe of a parallel file system if they
 * fill whole ones. */
enum { PAGE_BYTES = 4096, FEW_BYTES = 4 * PAGE_BYTES, STRIPE_BYTES = 1 << 20 };

/* A file driver, in HDF5's terms. */
typedef struct {
    H5FD_t base;
    leap_h5_edit *edit;
} driver_file;

static leap_h5_edit *edit_of(const H5FD_t *file)
{
    return ((const driver_file *)file)->edit;
}

static bool note(leap_h5_edit *edit, bool ok)
{
    if (!ok && edit->error == 0)
        edit->error = errno;
    return edit->error == 0;
}

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t most)
{
    (void)name, (void)flags, (void)most;
    driver_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->edit = *(leap_h5_edit *const *)H5Pget_driver_info(access);
    return &file->base;
}

static herr_t close_file(H5FD_t *file)
{
    free(file);
    return 0;
}

static herr_t query(const H5FD_t *file, unsigned long *flags)
{
    (void)file;
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_DATA_SIEVE;
    return 0;
}

static haddr_t get_allocated_size(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return edit_of(file)->allocated_size;
}

static herr_t set_allocated_size(H5FD_t *file, H5FD_mem_t type, haddr_t size)
{
    (void)type;
    edit_of(file)->allocated_size = size;
    return 0;
}

/* The nodes of an index come between its chunks, so they go into the gap before the first. */
static haddr_t allocate(H5FD_t *file, H5FD_mem_t type, hid_t transfer, hsize_t n_bytes)
{
    (void)transfer;
    leap_h5_edit *edit = edit_of(file);
    const bool is_aligned = type == H5FD_MEM_DRAW && n_bytes >= FEW_BYTES;
    if (!is_aligned && n_bytes <= edit->gap_end - edit->gap) {
        edit->gap += n_bytes;
        return edit->gap - n_bytes;
    }
    const haddr_t unit = !is_aligned ? 1 : n_bytes % STRIPE_BYTES == 0 ? STRIPE_BYTES : PAGE_BYTES;
    const haddr_t address = (edit->allocated_size + unit - 1) / unit * unit;
    if (address - edit->allocated_size > edit->gap_end - edit->gap) {
        edit->gap = edit->allocated_size;
        edit->gap_end = address;
    }
    edit->allocated_size = address + n_bytes;
    return address;
}

static haddr_t get_size(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return edit_of(file)->size;
}

bool leap_h5_edit_read(leap_h5_edit *edit, haddr_t address, void *bytes, size_t n_bytes)
{
    const size_t n_left = address < edit->size ? edit->size - address : 0;
    const size_t n_stored = n_bytes < n_left ? n_bytes : n_left;
    memset((char *)bytes + n_stored, 0, n_bytes - n_stored);
    const bool ok = leap_file_read(edit->descriptor, bytes, n_stored, (off_t)address);
    note(edit, ok);
    leap_overlay_apply(&edit->changes, address, bytes, n_bytes);
    return ok;
}

/* Nothing in the old file refers to what lies past its end, so that is written at once. */
bool leap_h5_edit_write(leap_h5_edit *edit, haddr_t address, const void *bytes, size_t n_bytes)
{
    const size_t n_left = address < edit->old_size ? edit->old_size - address : 0;
    const size_t n_old = n_bytes < n_left ? n_bytes : n_left;
    if (edit->error != 0 ||
        !note(edit, leap_overlay_put(&edit->changes, edit->descriptor, address, bytes, n_old) &&
                        leap_file_write(edit->descriptor, (const char *)bytes + n_old,
                                        n_bytes - n_old, (off_t)(address + n_old))))
        return false;
    if (address + n_bytes > edit->size)
        edit->size = address + n_bytes;
    return true;
}

static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                         size_t n_bytes, void *bytes)
{
    (void)type, (void)transfer;
    return leap_h5_edit_read(edit_of(file), address, bytes, n_bytes) ? 0 : -1;
}

/* HDF5 cannot close a file whose writes fail, so record the error and report success to it. */
static herr_t write_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                          size_t n_bytes, const void *bytes)
{
    (void)type, (void)transfer;
    if (bytes != edit_of(file)->placeholder)
        leap_h5_edit_write(edit_of(file), address, bytes, n_bytes);
    return 0;
}

static const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 13, 2)
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED,
#endif
    .name = "leapshard",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_STRONG,
    .fapl_size = sizeof(leap_h5_edit *),
    .open = open_file,
    .close = close_file,
    .query = query,
    .alloc = allocate,
    .get_eoa = get_allocated_size,
    .set_eoa = set_allocated_size,
    .get_eof = get_size,
    .read = read_bytes,
    .write = write_bytes,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

static hid_t create_access(leap_h5_edit *edit)
{
    leap_h5_begin();
    hid_t access = leap_h5_unlocked_access();
    LEAP_H5_LOCAL registered = H5FDregister(&driver);
    H5Pset_driver(access, registered, &edit);
    /* Later formats mark a file as open, and a killed run would leave that mark behind. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    return access;
}

static bool open_descriptor(leap_h5_edit *edit, const char *path, int flags)
{
    *edit = (leap_h5_edit){.file = H5I_INVALID_HID, .path = path};
    struct stat about = {0};
    edit->descriptor = open(path, flags | O_CLOEXEC, 0666);
    note(edit, edit->descriptor >= 0 && fstat(edit->descriptor, &about) == 0);
    edit->old_size = edit->size = (haddr_t)about.st_size;
    return edit->error == 0;
}

static bool open_with_driver(leap_h5_edit *edit, unsigned flags)
{
    LEAP_H5_LOCAL access = create_access(edit);
    edit->file = H5Fopen(edit->path, flags, access);
    return edit->file >= 0;
}

static const char *find_cause(const leap_h5_edit *edit)
{
    if (edit->error != 0)
        return strerror(edit->error);
    return edit->objection ? edit->objection : leap_h5_cause();
}

void leap_h5_edit_create(leap_h5_edit *edit, const char *path, hid_t creation)
{
    if (!open_descriptor(edit, path, O_RDWR | O_CREAT | O_EXCL))
        return;
    LEAP_H5_LOCAL access = create_access(edit);
    edit->file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
}

void leap_h5_edit_open(leap_h5_edit *edit, const char *path, const char *log_path)
{
    /* An edit that was cut short may have left bytes past the end that HDF5 knows. */
    if (open_descriptor(edit, path, O_RDWR) && open_with_driver(edit, H5F_ACC_RDWR))
        edit->old_size = edit->allocated_size;
    edit->log_path = log_path;
}

static void close_hdf5(leap_h5_edit *edit)
{
    /* After a failed close, HDF5 1.10 crashes when it shuts down, so the job has to end here. */
    if (edit->file >= 0 && H5Fclose(edit->file) < 0)
        leap_comm_abort(find_cause(edit));
    edit->file = H5I_INVALID_HID;
}

/* Reserve the space that HDF5 allocated but did not write, so that the disk cannot fill up later.
 */
static bool grow(leap_h5_edit *edit)
{
    if (edit->error != 0 || edit->allocated_size <= edit->old_size)
        return edit->error == 0;
    const off_t begin = (off_t)edit->old_size, end = (off_t)edit->allocated_size;
    edit->size = edit->allocated_size;
    return note(edit, fallocate(edit->descriptor, 0, begin, end - begin) == 0 ||
                          (errno == EOPNOTSUPP && ftruncate(edit->descriptor, end) == 0));
}

bool leap_h5_edit_pause(leap_h5_edit *edit)
{
    close_hdf5(edit);
    return grow(edit);
}

bool leap_h5_edit_resume(leap_h5_edit *edit)
{
    return open_with_driver(edit, H5F_ACC_RDWR);
}

bool leap_h5_edit_allocate(leap_h5_edit *edit, hid_t dataset, int axis, int64_t first,
                           size_t n_bytes)
{
    leap_shape shape;
    hsize_t chunk[LEAP_MAX_RANK], start[LEAP_MAX_RANK] = {0};
    LEAP_H5_LOCAL creation = H5Dget_create_plist(dataset);
    if (!leap_h5_shape(dataset, &shape) || H5Pget_chunk(creation, LEAP_MAX_RANK, chunk) < 0)
        return false;
    void *values = calloc(1, n_bytes);
    bool ok = note(edit, values != NULL);
    edit->placeholder = values;
    edit->changes_chunks = true;
    start[axis] = (hsize_t)first;
    for (int moved = first < shape.dims[axis] ? 0 : -1; ok && moved >= 0;) {
        ok = H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, start, n_bytes, values) >= 0;
        moved = shape.rank - 1;
        for (; moved >= 0 && (start[moved] += chunk[moved]) >= (hsize_t)shape.dims[moved]; moved--)
            start[moved] = moved == axis ? (hsize_t)first : 0;
    }
    edit->placeholder = NULL;
    free(values);
    return ok;
}

/* They are the values of a dataset that no group lists. */
haddr_t leap_h5_edit_reserve(leap_h5_edit *edit, size_t n_bytes)
{
    LEAP_H5_LOCAL space = H5Screate_simple(1, &(hsize_t){n_bytes}, NULL);
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    LEAP_H5_LOCAL dataset =
        H5Dcreate_anon(edit->file, H5T_NATIVE_UINT8, space, creation, H5P_DEFAULT);
    return H5Oincr_refcount(dataset) >= 0 ? H5Dget_offset(dataset) : HADDR_UNDEF;
}

static void release(leap_h5_edit *edit)
{
    leap_overlay_clear(&edit->changes);
    if (edit->changes_chunks) /* or HDF5 keeps the memory of every node that the index has had */
        H5garbage_collect();
    if (edit->descriptor >= 0)
        close(edit->descriptor);
}

const char *leap_h5_edit_end(leap_h5_edit *edit, bool ok)
{
    close_hdf5(edit);
    /* The new bytes reach the disk before the old ones are changed to refer to them. */
    ok = ok && grow(edit) && note(edit, fsync(edit->descriptor) == 0) &&
         (!edit->log_path ||
          note(edit, leap_overlay_commit(&edit->changes, edit->descriptor, edit->old_size,
                                         edit->changes_chunks, edit->log_path)));
    const char *cause = ok ? NULL : find_cause(edit);
    /* A file may be longer than HDF5 thinks but not shorter, so it is cut last. */
    if (edit->log_path && edit->descriptor >= 0 && access(edit->log_path, F_OK) != 0)
        note(edit,
             ftruncate(edit->descriptor, (off_t)(ok ? edit->allocated_size : edit->old_size)) == 0);
    release(edit);
    return cause;
}

bool leap_h5_edit_recover(const char *path, const char *log_path)
{
    const int log = open(log_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (log < 0)
        return errno == ENOENT;
    const int file = open(path, O_RDWR | O_CLOEXEC);
    const bool ok = file >= 0 ? leap_overlay_undo(file, log, log_path)
                              : errno == ENOENT && unlink(log_path) == 0;
    if (file >= 0)
        close(file);
    close(log);
    return ok;
}

/* The superblock holds the file's end, and is the first thing that an edit changes. */
const char *leap_h5_view_open(leap_h5_view *view, const char *path, const char *log_path)
{
    leap_h5_edit *edit = &view->edit;
    if (!open_descriptor(edit, path, O_RDONLY))
        return find_cause(edit);
    leap_file_read(edit->descriptor, view->superblock, sizeof view->superblock, 0);
    edit->size = (haddr_t)lseek(edit->descriptor, 0, SEEK_END); /* at least what that says */
    const int log = open(log_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (log < 0) {
        edit->file = leap_h5_open(path);
    } else {
        if (note(edit, leap_overlay_read_log(&edit->changes, edit->descriptor, log)))
            open_with_driver(edit, H5F_ACC_RDONLY);
        close(log);
    }
    return edit->file >= 0 ? NULL : find_cause(edit);
}

bool leap_h5_view_is_outdated(const leap_h5_view *view)
{
    char now[sizeof view->superblock];
    return leap_file_read(view->edit.descriptor, now, sizeof now, 0) &&
           memcmp(now, view->superblock, sizeof now) != 0;
}

void leap_h5_view_close(leap_h5_view *view)
{
    if (!view->edit.path)
        return;
    leap_h5_close(&view->edit.file);
    release(&view->edit);
    *view = (leap_h5_view){0};
}

#include "io/h5_edit.h"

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

/* HDF5 calls its heap of strings raw data too, so only larger writes are known to be values. */
enum { LOGGED_VALUE_BYTES = 1 << 16 };

/* The log is a sequence of these. */
typedef struct {
    uint64_t inode, address, n_bytes;
    char bytes[4072];
} old_bytes;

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
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
             H5FD_FEAT_AGGREGATE_SMALLDATA | H5FD_FEAT_DATA_SIEVE;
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

static haddr_t get_size(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return edit_of(file)->size;
}

static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                         size_t n_bytes, void *bytes)
{
    (void)type, (void)transfer;
    leap_h5_edit *edit = edit_of(file);
    const size_t n_left = address < edit->size ? edit->size - address : 0;
    const size_t n_stored = n_bytes < n_left ? n_bytes : n_left;
    memset((char *)bytes + n_stored, 0, n_bytes - n_stored);
    const bool ok = leap_file_read(edit->descriptor, bytes, n_stored, (off_t)address);
    note(edit, ok);
    return ok ? 0 : -1;
}

static void log_old_bytes(leap_h5_edit *edit, haddr_t begin, haddr_t end)
{
    end = end < edit->old_size ? end : edit->old_size;
    for (haddr_t address = begin; edit->error == 0 && address < end;) {
        old_bytes old = {.inode = edit->inode, .address = address};
        old.n_bytes = end - address < sizeof old.bytes ? end - address : sizeof old.bytes;
        note(edit, leap_file_read(edit->descriptor, old.bytes, old.n_bytes, (off_t)address) &&
                       leap_file_write(edit->log, &old, sizeof old, edit->log_size));
        edit->log_size += sizeof old;
        address += old.n_bytes;
    }
}

/* HDF5 cannot close a file whose writes fail, so it is never told. */
static herr_t write_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                          size_t n_bytes, const void *bytes)
{
    (void)transfer;
    leap_h5_edit *edit = edit_of(file);
    if (type != H5FD_MEM_DRAW || n_bytes <= LOGGED_VALUE_BYTES)
        log_old_bytes(edit, address, address + n_bytes);
    if (edit->error == 0 &&
        note(edit, leap_file_write(edit->descriptor, bytes, n_bytes, (off_t)address)) &&
        address + n_bytes > edit->size)
        edit->size = address + n_bytes;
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

void leap_h5_edit_create(leap_h5_edit *edit, const char *path, hid_t creation)
{
    *edit = (leap_h5_edit){.file = H5I_INVALID_HID, .log = -1};
    edit->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (!note(edit, edit->descriptor >= 0))
        return;
    LEAP_H5_LOCAL access = create_access(edit);
    edit->file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
}

void leap_h5_edit_open(leap_h5_edit *edit, const char *path, const char *log_path)
{
    *edit = (leap_h5_edit){.file = H5I_INVALID_HID, .log = -1, .log_path = log_path};
    struct stat about = {0};
    edit->descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (!note(edit, edit->descriptor >= 0 && fstat(edit->descriptor, &about) == 0))
        return;
    edit->inode = about.st_ino;
    edit->old_size = edit->size = (haddr_t)about.st_size;
    edit->log = open(log_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (!note(edit, edit->log >= 0))
        return;
    LEAP_H5_LOCAL access = create_access(edit);
    edit->file = H5Fopen(path, H5F_ACC_RDWR, access);
}

/* From the last entry to the first. One that is not whole was never acted on. */
static bool undo(int file, int log)
{
    struct stat about, about_log;
    bool ok = fstat(file, &about) == 0 && fstat(log, &about_log) == 0;
    old_bytes old;
    for (off_t entry = ok ? about_log.st_size / (off_t)sizeof old : 0; ok && entry-- > 0;) {
        ok = leap_file_read(log, &old, sizeof old, entry * (off_t)sizeof old);
        if (ok && old.inode == about.st_ino && old.n_bytes <= sizeof old.bytes)
            ok = leap_file_write(file, old.bytes, old.n_bytes, (off_t)old.address);
    }
    return ok && fdatasync(file) == 0;
}

/* What HDF5 has allocated without writing it must not meet a full disk later. */
static void grow(leap_h5_edit *edit)
{
    if (edit->error != 0 || edit->allocated_size <= edit->old_size)
        return;
    const off_t begin = (off_t)edit->old_size, end = (off_t)edit->allocated_size;
    note(edit, fallocate(edit->descriptor, 0, begin, end - begin) == 0 ||
                   (errno == EOPNOTSUPP && ftruncate(edit->descriptor, end) == 0));
}

const char *leap_h5_edit_end(leap_h5_edit *edit, bool ok)
{
    const bool is_closed = edit->file >= 0 && H5Fclose(edit->file) >= 0;
    ok = ok && is_closed;
    if (ok)
        grow(edit);
    ok = ok && edit->error == 0 &&
         note(edit, (edit->log < 0 || fdatasync(edit->log) == 0) && fsync(edit->descriptor) == 0);
    const char *cause = edit->error != 0 ? strerror(edit->error) : leap_h5_cause();
    if (edit->log >= 0) {
        /* A file may be longer than HDF5 thinks but not shorter, so it is cut last. */
        if ((ok || undo(edit->descriptor, edit->log)) && unlink(edit->log_path) == 0)
            note(edit, ftruncate(edit->descriptor,
                                 (off_t)(ok ? edit->allocated_size : edit->old_size)) == 0);
        close(edit->log);
    }
    if (edit->descriptor >= 0)
        close(edit->descriptor);
    /* After a failed close, HDF5 1.10 crashes when it shuts down, so the job has to end here. */
    if (edit->file >= 0 && !is_closed)
        leap_comm_abort(cause);
    return ok ? NULL : cause;
}

bool leap_h5_edit_recover(const char *path, const char *log_path)
{
    const int log = open(log_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (log < 0)
        return errno == ENOENT;
    const int file = open(path, O_RDWR | O_CLOEXEC);
    const bool ok = (file >= 0 ? undo(file, log) : errno == ENOENT) && unlink(log_path) == 0;
    if (file >= 0)
        close(file);
    close(log);
    return ok;
}

#include "io/text_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool starts_with(const char *path, const char *start)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    while (*start && fgetc(stream) == (unsigned char)*start)
        start++;
    fclose(stream);
    return *start == '\0';
}

static leap_status fail_write(const char *path, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot write %s: %s", path, strerror(errno));
}

leap_status leap_text_file_open(leap_text_file *file, const char *path, bool overwrite,
                                const char *mark, leap_error *err)
{
    leap_status st = leap_trace_claim_acquire(&file->claim, path, true, err);
    if (st != LEAP_OK)
        return st;
    if (starts_with(path, "\211HDF\r\n"))
        st = LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is an HDF5 file, which text never replaces", path);
    else if (!overwrite && access(path, F_OK) == 0 && !(mark && starts_with(path, mark)))
        st = LEAP_FAIL(err, LEAP_BAD_INPUT, "%s already exists; give --overwrite to replace it",
                       path);
    if (st == LEAP_OK) {
        file->stream = fopen(file->claim.draft_path, "wxe");
        st = file->stream ? LEAP_OK : fail_write(path, err);
    }
    if (st != LEAP_OK)
        leap_trace_claim_release(&file->claim);
    return st;
}

leap_status leap_text_file_close(leap_text_file *file, leap_status st, leap_error *err)
{
    if (!file->stream)
        return st;
    const bool has_failed = ferror(file->stream);
    if ((fclose(file->stream) != 0 || has_failed) && st == LEAP_OK)
        st = fail_write(file->claim.path, err);
    file->stream = NULL;
    if (st == LEAP_OK)
        st = leap_trace_claim_publish(&file->claim, err);
    leap_trace_claim_release(&file->claim);
    return st;
}

leap_status leap_text_file_check(const char *path, bool overwrite, leap_error *err)
{
    leap_text_file file = {0};
    const leap_status st = leap_text_file_open(&file, path, overwrite, NULL, err);
    leap_text_file_close(&file, LEAP_STOPPED, err);
    return st;
}

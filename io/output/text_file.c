#include "io/output/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"

typedef struct leap_text_companion {
    char *path;
    char *draft_path; /* NULL if it is only removed */
} companion;

static leap_status fail_write(const char *path, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static leap_status check_content(const char *path, bool overwrite, const char *mark,
                                 leap_error *err)
{
    if (leap_file_starts_with(path, "\211HDF\r\n"))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is an HDF5 file, which text never replaces",
                         path);
    if (!overwrite && access(path, F_OK) == 0 && !(mark && leap_file_starts_with(path, mark)))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s already exists; give --overwrite to replace it",
                         path);
    return LEAP_OK;
}

leap_status leap_text_file_open(leap_text_file *file, const char *path, bool overwrite,
                                const char *mark, leap_error *err)
{
    leap_status st = leap_output_claim_acquire(&file->claim, path, true, err);
    if (st == LEAP_OK)
        st = check_content(path, overwrite, mark, err);
    if (st == LEAP_OK) {
        file->stream = fopen(file->claim.draft_path, "wxe");
        st = file->stream ? LEAP_OK : fail_write(path, err);
    }
    if (st != LEAP_OK)
        leap_output_claim_release(&file->claim);
    return st;
}

leap_status leap_text_file_check(const char *path, bool overwrite, leap_error *err)
{
    leap_output_claim names;
    const leap_status st = leap_output_claim_check(&names, path, err);
    return st == LEAP_OK ? check_content(path, overwrite, NULL, err) : st;
}

/* A file that got its name before it was on the disk could be empty after a power cut. */
static leap_status end_stream(FILE **stream, const char *path, leap_status st, leap_error *err)
{
    if (st == LEAP_OK && (fflush(*stream) != 0 || ferror(*stream) || fsync(fileno(*stream)) != 0))
        st = fail_write(path, err);
    if (fclose(*stream) != 0 && st == LEAP_OK)
        st = fail_write(path, err);
    *stream = NULL;
    return st;
}

static leap_status end_companion(leap_text_file *file, leap_status st, leap_error *err)
{
    if (!file->companion_stream)
        return st;
    return end_stream(&file->companion_stream, file->companions[file->n_companions - 1].path, st,
                      err);
}

static leap_status list_companion(leap_text_file *file, const char *path, const char *draft_path,
                                  leap_error *err)
{
    const leap_status st = end_companion(file, LEAP_OK, err);
    if (st != LEAP_OK)
        return st;
    companion *all = reallocarray(file->companions, file->n_companions + 1, sizeof *all);
    if (!all)
        return LEAP_OUT_OF_MEMORY(err);
    file->companions = all;
    companion *added = &all[file->n_companions++];
    *added = (companion){strdup(path), draft_path ? strdup(draft_path) : NULL};
    return added->path && (added->draft_path || !draft_path) ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

leap_status leap_text_file_add(leap_text_file *file, const char *path, leap_error *err)
{
    leap_output_claim names;
    leap_status st = leap_output_claim_check(&names, path, err);
    if (st == LEAP_OK)
        st = list_companion(file, names.path, names.draft_path, err);
    if (st != LEAP_OK)
        return st;
    unlink(names.draft_path); /* a killed command's */
    file->companion_stream = fopen(names.draft_path, "wxe");
    return file->companion_stream ? LEAP_OK : fail_write(path, err);
}

leap_status leap_text_file_drop(leap_text_file *file, const char *path, leap_error *err)
{
    return list_companion(file, path, NULL, err);
}

static bool remove_old(const char *path)
{
    return unlink(path) == 0 || errno == ENOENT;
}

/* The main file is removed first and put in place last, so its presence means that its companions
 * are complete. */
static leap_status replace_companions(const leap_text_file *file, leap_error *err)
{
    const char *path = file->claim.path;
    const companion *end = file->companions + file->n_companions;
    if (!remove_old(path))
        return fail_write(path, err);
    for (const companion *c = file->companions; c < end; c++) {
        if (!remove_old(c->path))
            return fail_write(c->path, err);
    }
    if (!leap_file_sync_folder(path))
        return fail_write(path, err);
    for (const companion *c = file->companions; c < end; c++) {
        if (c->draft_path && rename(c->draft_path, c->path) != 0)
            return fail_write(c->path, err);
    }
    return LEAP_OK;
}

leap_status leap_text_file_close(leap_text_file *file, leap_status st, leap_error *err)
{
    if (!file->stream)
        return st;
    st = end_stream(&file->stream, file->claim.path, end_companion(file, st, err), err);
    if (st == LEAP_OK && file->n_companions > 0)
        st = replace_companions(file, err);
    if (st == LEAP_OK)
        st = leap_output_claim_publish(&file->claim, err);
    for (size_t i = 0; i < file->n_companions; i++) {
        if (st != LEAP_OK && file->companions[i].draft_path)
            unlink(file->companions[i].draft_path);
        free(file->companions[i].path);
        free(file->companions[i].draft_path);
    }
    free(file->companions);
    leap_output_claim_release(&file->claim);
    *file = (leap_text_file){0};
    return st;
}

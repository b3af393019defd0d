#include "analysis/export/stan_csv_files.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

leap_stan_csv_file leap_stan_csv_name(const char *stem, int64_t number, bool is_config)
{
    leap_stan_csv_file file = {number, .is_config = is_config};
    snprintf(file.path, sizeof file.path, "%s_%" PRId64 "%s", stem, number,
             is_config ? LEAP_STAN_CSV_CONFIG : LEAP_STAN_CSV_CHAIN);
    return file;
}

leap_status leap_stan_csv_list(const char *stem, leap_stan_csv_visit *visit, void *context,
                               leap_error *err)
{
    const char *start = basename(stem);
    const size_t n_start = strlen(start);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s.", (int)(start - stem), stem);
    DIR *folder = opendir(path);
    if (!folder)
        return LEAP_OK;
    leap_status st = LEAP_OK;
    for (const struct dirent *entry = NULL; st == LEAP_OK && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, start, n_start) != 0 || entry->d_name[n_start] != '_')
            continue;
        char *ending = NULL;
        const int64_t number = strtoll(entry->d_name + n_start + 1, &ending, 10);
        const leap_stan_csv_file file = leap_stan_csv_name(stem, number, *ending == '_');
        if (number > 0 && strcmp(basename(file.path), entry->d_name) == 0)
            st = visit(context, &file, err);
    }
    closedir(folder);
    return st;
}

typedef struct {
    leap_text_file *config;
    int64_t n_chains;
    bool overwrite;
} replacement;

/* Empty unless it is an ordinary file. */
static void read_head(const char *path, char *head, size_t capacity)
{
    struct stat about;
    FILE *stream = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "re") : NULL;
    head[stream ? fread(head, 1, capacity - 1, stream) : 0] = '\0';
    if (stream)
        fclose(stream);
}

static leap_status drop_if_older(void *context, const leap_stan_csv_file *file, leap_error *err)
{
    const replacement *r = context;
    if (file->number <= (file->is_config ? 1 : r->n_chains))
        return LEAP_OK;
    char head[1024], id[40];
    read_head(file->path, head, sizeof head);
    if (!strstr(head, file->is_config ? "\"stan_major_version\"" : "# stan_version_major"))
        return LEAP_OK;
    snprintf(id, sizeof id, LEAP_STAN_CSV_ID, file->number);
    if (!file->is_config && !(strstr(head, LEAP_STAN_CSV_MODEL) && strstr(head, id)))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s would pass for a chain of this fit, but holds draws that export did "
                         "not put there; move it, or give another --output",
                         file->path);
    if (!r->overwrite)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s belongs to an older fit; give --overwrite to remove it", file->path);
    return leap_text_file_drop(r->config, file->path, err);
}

leap_status leap_stan_csv_drop_older(leap_text_file *config, const char *stem, int64_t n_chains,
                                     bool overwrite, leap_error *err)
{
    return leap_stan_csv_list(stem, drop_if_older, &(replacement){config, n_chains, overwrite},
                              err);
}

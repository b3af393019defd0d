#include "resources/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The index-th word of a one-line file, as a number; 0 if it is absent or not a number. */
static double read_number(const char *folder, const char *name, int index)
{
    char path[2 * PATH_MAX], words[2][32] = {"", ""};
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0.0;
    const int n_words = fscanf(file, "%31s %31s", words[0], words[1]);
    fclose(file);
    return index < n_words ? strtod(words[index], NULL) : 0.0;
}

/* One group's limit; not above 0 if it has none. */
typedef double limit_reader(const char *folder, bool is_version_2);

static double read_cores(const char *folder, bool is_version_2)
{
    const double quota = read_number(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const double period = is_version_2 ? read_number(folder, "cpu.max", 1)
                                       : read_number(folder, "cpu.cfs_period_us", 0);
    return period > 0.0 ? quota / period : 0.0;
}

static double read_memory(const char *folder, bool is_version_2)
{
    return read_number(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", 0);
}

/* The tightest limit on a control group and its ancestors, in either version of the file system. */
static double limit_of_group(const char *mount_path, const char *controllers, const char *group,
                             limit_reader *read_limit)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s%s", mount_path, controllers, group);
    double limit = INFINITY;
    for (char *end = folder + strlen(folder); end && end > folder + strlen(mount_path);
         end = strrchr(folder, '/')) {
        *end = '\0';
        const double own = read_limit(folder, controllers[0] == '\0');
        limit = own > 0.0 ? fmin(limit, own) : limit;
    }
    return limit;
}

static double find_limit(const char *membership_path, const char *mount_path,
                         limit_reader *read_limit)
{
    FILE *file = fopen(membership_path, "r");
    if (!file)
        return INFINITY;
    double limit = INFINITY;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* number:controllers:group */
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (group)
            limit = fmin(limit, limit_of_group(mount_path, controllers, group, read_limit));
    }
    fclose(file);
    return limit;
}

double leap_cgroup_limit_cores(const char *membership_path, const char *mount_path)
{
    return find_limit(membership_path, mount_path, read_cores);
}

double leap_cgroup_limit_bytes(const char *membership_path, const char *mount_path)
{
    return find_limit(membership_path, mount_path, read_memory);
}

#include "jit/cache_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

static leap_status cannot(const char *verb, const char *path, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot %s %s: %s", verb, path, strerror(errno));
}

/* Many systems give each user a group of the same name, and with it a umask of 002. */
static bool is_private_group(gid_t id)
{
    const struct passwd *user = getpwuid(geteuid());
    const struct group *group = user && user->pw_gid == id ? getgrgid(id) : NULL;
    if (!group || strcmp(group->gr_name, user->pw_name) != 0)
        return false;
    for (char **member = group->gr_mem; *member; member++) {
        if (strcmp(*member, user->pw_name) != 0)
            return false;
    }
    return true;
}

static leap_status check_owner(const char *path, const struct stat *about, leap_error *err)
{
    if (about->st_uid == geteuid() || about->st_uid == 0)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s belongs to user %u, who is neither you nor root",
                     path, about->st_uid);
}

static leap_status check_mode(const char *path, const struct stat *about, leap_error *err)
{
    /* Under an access control list, the group's bits are the most that anyone listed may do. */
    const bool is_shared =
        (about->st_mode & S_IWOTH) ||
        ((about->st_mode & S_IWGRP) && (!is_private_group(about->st_gid) ||
                                        lgetxattr(path, "system.posix_acl_access", NULL, 0) > 0));
    return is_shared ? LEAP_FAIL(err, LEAP_BAD_INPUT, "others can write to %s (mode %o)", path,
                                 about->st_mode & ALLPERMS)
                     : LEAP_OK;
}

leap_status leap_cache_check_trust(const char *path, const struct stat *about, leap_error *err)
{
    const leap_status st = check_owner(path, about, err);
    return st == LEAP_OK ? check_mode(path, about, err) : st;
}

/* One of the folders and links that lead to the cache. */
static leap_status check_ancestor(const char *path, leap_error *err)
{
    struct stat about, system;
    if (lstat(path, &about) != 0 &&
        ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &about) != 0))
        return cannot("create", path, err);
    /* In a container without privileges, root's files show another owner: that of /proc. */
    const bool is_roots = stat("/proc", &system) == 0 && about.st_uid == system.st_uid;
    const leap_status st = is_roots ? LEAP_OK : check_owner(path, &about, err);
    /* In a sticky folder, such as /tmp, nobody can move what is another's. */
    if (st != LEAP_OK || !S_ISDIR(about.st_mode) || (about.st_mode & S_ISVTX))
        return st;
    return check_mode(path, &about, err);
}

/* Creates what is missing, but nothing beyond a step that fails. Leaves path as it was. */
static leap_status check_ancestors(char *path, leap_error *err)
{
    leap_status st = check_ancestor("/", err);
    for (char *end = path; st == LEAP_OK && *end;) {
        end = strchrnul(end + 1, '/');
        const char next = *end;
        *end = '\0';
        st = check_ancestor(path, err);
        *end = next;
    }
    return st;
}

static leap_status open_folder(const char *base, const char *rest, leap_cache_folder *folder,
                               leap_error *err)
{
    char given[PATH_MAX], real[PATH_MAX];
    snprintf(given, sizeof given, "%s%s", base, rest);
    leap_status st = check_ancestors(given, err);
    if (st != LEAP_OK)
        return st;
    if (!realpath(given, real))
        return cannot("find", given, err);
    if (strlen(real) >= sizeof folder->path)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "its path has over %zu bytes", sizeof folder->path);
    memcpy(folder->path, real, strlen(real) + 1);
    st = check_ancestors(real, err);
    if (st != LEAP_OK)
        return st;
    struct stat about;
    if (lstat(real, &about) != 0)
        return cannot("find", real, err);
    return S_ISDIR(about.st_mode) ? leap_cache_check_trust(real, &about, err)
                                  : LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is not a folder", real);
}

leap_status leap_cache_folder_open(leap_cache_folder *folder, leap_error *err)
{
    static const char *const places[][2] = {
        {"LEAPSHARD_CACHE", ""}, {"XDG_CACHE_HOME", "/leapshard"}, {"HOME", "/.cache/leapshard"}};
    for (size_t i = 0; i < LEAP_COUNT(places); i++) {
        const char *base = getenv(places[i][0]);
        if (base && *base)
            return open_folder(base, places[i][1], folder, err);
    }
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "HOME is not set");
}

leap_status leap_cache_folder_open_spare(leap_cache_folder *folder, leap_error *err)
{
    const char *base = getenv("TMPDIR");
    char rest[64];
    snprintf(rest, sizeof rest, "/leapshard-cache-%u", geteuid());
    return open_folder(base && *base ? base : P_tmpdir, rest, folder, err);
}

leap_status leap_cache_folder_check_writable(const leap_cache_folder *folder, leap_error *err)
{
    return faccessat(AT_FDCWD, folder->path, W_OK | X_OK, AT_EACCESS) == 0
               ? LEAP_OK
               : cannot("write to", folder->path, err);
}

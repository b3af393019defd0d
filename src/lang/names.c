#include "lang/names.h"

#include <string.h>

bool leap_name_is_among(const char *name, const char *list)
{
    for (size_t n = 0; *list; list += n + (list[n] == ' ')) {
        n = strcspn(list, " ");
        if (strncmp(list, name, n) == 0 && name[n] == '\0')
            return true;
    }
    return false;
}

bool leap_name_ends(const char *name, const char *suffix)
{
    size_t n_name = strlen(name), n_suffix = strlen(suffix);
    return n_name >= n_suffix && strcmp(name + n_name - n_suffix, suffix) == 0;
}

bool leap_name_is_unnormalised(const char *name)
{
    return leap_name_ends(name, "_lupdf") || leap_name_ends(name, "_lupmf");
}

bool leap_name_is_density(const char *name)
{
    return leap_name_ends(name, "_lpdf") || leap_name_ends(name, "_lpmf");
}

bool leap_name_is_conditional(const char *name)
{
    return leap_name_is_density(name) || leap_name_is_unnormalised(name) ||
           leap_name_ends(name, "_cdf") || leap_name_ends(name, "_lcdf") ||
           leap_name_ends(name, "_lccdf");
}

/* Questions about a function's name, most of them about what its suffix says. */
#ifndef LEAP_LANG_NAMES_H
#define LEAP_LANG_NAMES_H

#include <stdbool.h>

/* Whether the name is one of the list's, which spaces separate. */
bool leap_name_is_among(const char *name, const char *list);
bool leap_name_ends(const char *name, const char *suffix);
/* True for the suffixes of functions that are called with '|'. */
bool leap_name_is_conditional(const char *name);
bool leap_name_is_density(const char *name);      /* _lpdf or _lpmf */
bool leap_name_is_unnormalised(const char *name); /* _lupdf or _lupmf */

#endif

/* Reads and checks the value of one option. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/command.h"
#include "base/digest.h"
#include "sample/algorithms.h"

/* The index of word in a list such as "a|b|c", or -1. */
static int find_word(const char *list, const char *word)
{
    for (int index = 0; list; index++) {
        const size_t length = strcspn(list, "|");
        if (strlen(word) == length && strncmp(list, word, length) == 0)
            return index;
        list = list[length] ? list + length + 1 : NULL;
    }
    return -1;
}

static bool read_real(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && *end == '\0';
}

static leap_status set_integer(const leap_option *option, const char *text, int64_t *value,
                               leap_error *err)
{
    const bool takes_auto = option->default_text && strcmp(option->default_text, "auto") == 0;
    if (takes_auto && strcmp(text, "auto") == 0) {
        *value = LEAP_AUTO;
        return LEAP_OK;
    }
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (errno == 0 && *end == '\0' && (double)*value >= option->min &&
        (double)*value <= option->max)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s must be %sa whole number from %.0f to %lld, not '%s'",
                     option->name, takes_auto ? "auto or " : "", option->min,
                     isinf(option->max) ? INT64_MAX : llround(option->max), text);
}

static leap_status set_real(const leap_option *option, const char *text, double *value,
                            leap_error *err)
{
    if (option->default_text && strcmp(option->default_text, "auto") == 0 &&
        strcmp(text, "auto") == 0) {
        *value = 0.0;
        return LEAP_OK;
    }
    if (read_real(text, value) && *value > option->min && *value < option->max)
        return LEAP_OK;
    if (isinf(option->max))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s must be a number above %g, not '%s'",
                         option->name, option->min, text);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s must be a number above %g and below %g, not '%s'",
                     option->name, option->min, option->max, text);
}

leap_value_form leap_option_value_form(const leap_option *option)
{
    leap_value_form form = {""};
    if (option->kind == LEAP_VALUE_ALGORITHM)
        leap_algorithm_list(0, form.text, sizeof form.text);
    else if (option->value)
        snprintf(form.text, sizeof form.text, "%s", option->value);
    return form;
}

static leap_status set_choice(const leap_option *option, const char *text, int *value,
                              leap_error *err)
{
    const leap_value_form words = leap_option_value_form(option);
    *value = find_word(words.text, text);
    if (*value >= 0)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s must be %s, not '%s'", option->name, words.text,
                     text);
}

static leap_status set_initial(const leap_option *option, const char *text, leap_initial *value,
                               leap_error *err)
{
    double radius = 0.0;
    if (!read_real(text, &radius))
        value->path = text;
    else if (radius >= option->min && isfinite(radius))
        *value = (leap_initial){.radius = radius};
    else
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s must be a file or a radius of at least %g, not '%s'", option->name,
                         option->min, text);
    return LEAP_OK;
}

static char *trim(char *text)
{
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
        *--end = '\0';
    return text + strspn(text, " ");
}

/* As strsep at a comma, but one between brackets is part of a name such as theta[1,2]. */
static char *cut_name(char **rest)
{
    char *name = *rest, *end = name + strcspn(name, ",[");
    while (*end == '[') {
        end = strchr(end, ']') ? strchr(end, ']') : end + 1;
        end += strcspn(end, ",[");
    }
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return name;
}

static leap_status add_names(const leap_option *option, const char *text, leap_arena *arena,
                             leap_words *list, leap_error *err)
{
    for (char *rest = leap_arena_format(arena, "%s", text); rest;) {
        const char *name = trim(cut_name(&rest));
        if (!*name)
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s takes names with commas between them, not '%s'", option->name,
                             text);
        LEAP_APPEND(arena, list->words, list->count, name);
    }
    return LEAP_OK;
}

static leap_status add_assignment(const leap_option *option, const char *text, leap_arena *arena,
                                  leap_settings *list, leap_error *err)
{
    char *rest = leap_arena_format(arena, "%s", text);
    leap_setting assignment = {.name = trim(strsep(&rest, "="))};
    assignment.value = rest ? trim(rest) : "";
    if (!*assignment.name || !*assignment.value)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s takes %s, not '%s'", option->name, option->value,
                         text);
    const leap_status st =
        option->kind == LEAP_VALUE_BINDS
            ? add_names(option, assignment.value, arena, &assignment.columns, err)
            : LEAP_OK;
    LEAP_APPEND(arena, list->items, list->count, assignment);
    return st;
}

leap_status leap_option_set(const leap_option *option, const char *text, leap_arguments *arguments,
                            leap_error *err)
{
    void *field = (char *)&arguments->options + option->offset;
    switch (option->kind) {
    case LEAP_VALUE_NONE:
        *(bool *)field = true;
        break;
    case LEAP_VALUE_TEXT:
    case LEAP_VALUE_PATH:
        *(const char **)field = text;
        break;
    case LEAP_VALUE_PATHS: {
        leap_paths *list = field;
        LEAP_APPEND(arguments->arena, list->paths, list->count, text);
        break;
    }
    case LEAP_VALUE_NAMES:
    case LEAP_VALUE_PROGRAMS:
        return add_names(option, text, arguments->arena, field, err);
    case LEAP_VALUE_SETS:
    case LEAP_VALUE_BINDS:
        return add_assignment(option, text, arguments->arena, field, err);
    case LEAP_VALUE_INTEGER:
        return set_integer(option, text, field, err);
    case LEAP_VALUE_REAL:
        return set_real(option, text, field, err);
    case LEAP_VALUE_CHOICE:
    case LEAP_VALUE_ALGORITHM:
        return set_choice(option, text, field, err);
    case LEAP_VALUE_INITIAL:
        return set_initial(option, text, field, err);
    }
    return LEAP_OK;
}

static uint64_t digest_words(leap_words list)
{
    uint64_t digest = 0;
    for (int i = 0; i < list.count; i++)
        digest += leap_digest_add_text(0, list.words[i]);
    return digest;
}

uint64_t leap_option_digest(const leap_option *option, const leap_run_options *options)
{
    const void *field = (const char *)options + option->offset;
    switch (option->kind) {
    case LEAP_VALUE_INTEGER:
        return (uint64_t) * (const int64_t *)field;
    case LEAP_VALUE_CHOICE:
    case LEAP_VALUE_ALGORITHM:
        return (uint64_t) * (const int *)field;
    case LEAP_VALUE_NONE:
        return *(const bool *)field;
    case LEAP_VALUE_REAL:
        return leap_digest_of_real(0, *(const double *)field);
    case LEAP_VALUE_INITIAL: {
        const leap_initial *initial = field;
        return initial->path ? 0 : leap_digest_of_real(0, initial->radius);
    }
    case LEAP_VALUE_NAMES:
        return digest_words(*(const leap_words *)field);
    case LEAP_VALUE_PROGRAMS:
        return (uint64_t)((const leap_words *)field)->count;
    case LEAP_VALUE_TEXT:
        return leap_digest_add_text(0, *(const char *const *)field);
    case LEAP_VALUE_PATH:
        return *(const char *const *)field != NULL;
    default:
        return 0;
    }
}

leap_status leap_option_check_algorithm(const leap_option *option, const leap_arguments *arguments,
                                        leap_error *err)
{
    const leap_algorithm *algorithm = leap_algorithm_at(arguments->options.sampler.algorithm);
    if (leap_algorithm_has(algorithm, option->needs))
        return LEAP_OK;
    leap_value_form others;
    leap_algorithm_list(option->needs, others.text, sizeof others.text);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s has no meaning for --algorithm %s; it is for %s",
                     option->name, algorithm->name, others.text);
}

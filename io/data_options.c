#include "io/data_options.h"

#include <stdarg.h>
#include <string.h>

/* The next letter in lower case, or a space for whatever stands between two words. */
static char next_letter(const char **text)
{
    const char *at = *text;
    while (*at == ' ' || *at == '_' || *at == '.' || *at == '-' || *at == ',' || *at == '\n')
        at++;
    const bool is_gap = at > *text;
    *text = at + (!is_gap && *at);
    return (char)(is_gap ? ' ' : *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
}

/* What follows the name, if the column begins with it; or else NULL. */
static const char *skip_name(const char *column, const char *name)
{
    while (*column && *name) {
        if (next_letter(&column) != next_letter(&name))
            return NULL;
    }
    return *name ? NULL : column;
}

bool leap_names_match(const char *column, const char *name)
{
    const char *rest = skip_name(column, name);
    return rest && !*rest;
}

bool leap_name_has_words(const char *column, const char *words)
{
    for (char before = ' '; *column; before = next_letter(&column)) {
        const char *rest = before == ' ' ? skip_name(column, words) : NULL;
        if (rest && (!*rest || next_letter(&rest) == ' '))
            return true;
    }
    return false;
}

/* Whether a column or a variable of a file gives what is wanted, or the tuple that holds it. */
static bool gives(const char *name, bool is_column, const char *wanted)
{
    if (is_column)
        return leap_names_match(name, wanted);
    const size_t length = strlen(name);
    return strncmp(wanted, name, length) == 0 && (wanted[length] == '\0' || wanted[length] == '.');
}

static bool gives_any(const char *name, bool is_column, leap_words wanted)
{
    for (int i = 0; i < wanted.count; i++) {
        if (gives(name, is_column, wanted.words[i]))
            return true;
    }
    return false;
}

const leap_declaration *leap_data_declaration(const leap_data_options *options, const char *name)
{
    for (int i = 0; i < options->n_declarations; i++) {
        if (strcmp(options->declarations[i].name, name) == 0)
            return &options->declarations[i];
    }
    return NULL;
}

int leap_data_axis(const leap_data_options *options, const char *name, int dimension)
{
    for (int i = 0; i < options->axes.n_uses; i++) {
        const leap_axis_use *use = &options->axes.uses[i];
        if (use->dimension == dimension && strcmp(use->variable, name) == 0)
            return use->axis;
    }
    return -1;
}

const char *leap_data_column(const leap_data_options *options, const char *name, int i)
{
    const leap_settings *binds = &options->reading.binds;
    for (int b = 0; b < binds->count; b++) {
        const leap_setting *bind = &binds->items[b];
        if (strcmp(bind->name, name) == 0)
            return i < bind->columns.count ? bind->columns.words[i] : NULL;
    }
    return i == 0 ? name : NULL;
}

bool leap_data_has_column(const leap_data_options *options, const char *name, const char *column)
{
    const char *source = NULL;
    for (int i = 0; (source = leap_data_column(options, name, i)); i++) {
        if (leap_names_match(source, column))
            return true;
    }
    return false;
}

static bool lists(leap_words list, const char *name)
{
    for (int i = 0; i < list.count; i++) {
        if (gives(list.words[i], false, name))
            return true;
    }
    return false;
}

bool leap_data_keeps(const leap_data_options *options, const char *name)
{
    return (options->keep.count == 0 || lists(options->keep, name)) && !lists(options->drop, name);
}

bool leap_data_mentions(const leap_data_options *options, const char *name, bool is_column)
{
    for (int i = 0; i < options->n_declarations; i++) {
        if (gives(name, is_column, options->declarations[i].name))
            return true;
    }
    for (int i = 0; i < options->reading.binds.count; i++) {
        if (gives_any(name, is_column, options->reading.binds.items[i].columns))
            return true;
    }
    return gives_any(name, is_column, options->keep);
}

bool leap_data_wants(const leap_data_options *options, const char *name, bool is_column)
{
    return leap_data_mentions(options, name, is_column) ||
           (!options->has_program && leap_data_keeps(options, name));
}

void leap_data_note(const leap_data_options *options, const char *format, ...)
{
    if (!options->notes)
        return;
    leap_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof line.message, format, arguments);
    va_end(arguments);
    fprintf(options->notes, "note: %s\n", line.message);
}

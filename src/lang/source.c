#include "lang/source.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "lang/lang.h"

/* A long line is cut to this many characters, of which at most SHOWN_BEFORE precede the caret. */
enum { SHOWN_CHARACTERS = 140, SHOWN_BEFORE = 100, LONGEST_MESSAGE = 1000 };

int leap_source_character_bytes(const char *text)
{
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0xC2 || lead > 0xF4)
        return 1;
    int n_bytes = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    for (int i = 1; i < n_bytes; i++)
        if (((unsigned char)text[i] & 0xC0) != 0x80)
            return 1;
    return n_bytes;
}

/* The terminal columns that a character takes, or -1 if it cannot be printed. */
static int character_width(const char *text, int n_bytes)
{
    wchar_t character = 0;
    mbstate_t state = {0};
    if (mbrtowc(&character, text, (size_t)n_bytes, &state) != (size_t)n_bytes)
        return -1;
    return wcwidth(character);
}

typedef struct {
    char line[4 * SHOWN_CHARACTERS + 8];
    char indent[2 * SHOWN_CHARACTERS + 8]; /* as wide as the part of line before the caret */
} excerpt;

static void quote_line(const char *text, int column, excerpt *out)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    int first = column > SHOWN_BEFORE ? column - SHOWN_BEFORE : 1;
    char *line = stpcpy(out->line, first > 1 ? "..." : "");
    char *indent = stpcpy(out->indent, first > 1 ? "   " : "");
    for (int at = 1; *text && *text != '\n' && at < first + SHOWN_CHARACTERS; at++) {
        int n_bytes = leap_source_character_bytes(text);
        if (at >= first) {
            bool is_tab = *text == '\t';
            int width = is_tab ? 1 : character_width(text, n_bytes);
            line = width < 0 ? stpcpy(line, "?") : mempcpy(line, text, (size_t)n_bytes);
            for (int i = 0; at < column && i < abs(width); i++)
                *indent++ = is_tab ? '\t' : ' ';
        }
        text += n_bytes;
    }
    stpcpy(line, *text && *text != '\n' ? "..." : "");
    *indent = '\0';
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
}

void leap_lang_locate(const leap_ast *ast, leap_span span, const char *message, leap_error *err)
{
    const leap_source_file *file = &ast->files[span.file];
    const char *text = file->text;
    for (int line = 1; line < span.line && *text; text++)
        line += *text == '\n';
    excerpt shown;
    quote_line(text, span.column, &shown);
    leap_error_set(err, "%s:%d:%d: %.*s\n  %s\n  %s^", file->path, span.line, span.column,
                   LONGEST_MESSAGE, message, shown.line, shown.indent);
}

const char *leap_source_line_name(const leap_source *source, leap_span span, leap_span from)
{
    if (span.file == from.file)
        return leap_arena_format(source->arena, "line %d", span.line);
    return leap_arena_format(source->arena, "line %d of %s", span.line,
                             source->ast->files[span.file].path);
}

void leap_source_fail(const leap_source *source, leap_span span, const char *format, ...)
{
    leap_error err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err.message, sizeof err.message, format, arguments);
    va_end(arguments);
    leap_lang_locate(source->ast, span, err.message, &err);
    leap_arena_abandon(source->arena, LEAP_BAD_INPUT, "%s", err.message);
}

static _Noreturn void refuse_file(const leap_source *source, const char *path,
                                  const leap_span *included_at, const char *cause)
{
    if (included_at)
        leap_source_fail(source, *included_at, "cannot include %s: %s", path, cause);
    leap_arena_abandon(source->arena, LEAP_BAD_INPUT, "cannot read the program %s: %s", path,
                       cause);
}

/* Returns 0 or an errno. The size is not asked for beforehand, so that pipes can be read. */
static int read_bytes(const char *path, char *bytes, size_t capacity, size_t *n_bytes)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return errno;
    *n_bytes = fread(bytes, 1, capacity, stream);
    int error = ferror(stream) ? errno : 0;
    fclose(stream);
    return error;
}

static const char *plain_text(leap_arena *arena, const char *bytes, size_t n_bytes)
{
    char *text = LEAP_NEW(arena, char, n_bytes + 1);
    char *end = text;
    for (size_t i = n_bytes >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < n_bytes;
         i++) {
        if (bytes[i] != '\r')
            *end++ = bytes[i];
        else if (i + 1 == n_bytes || bytes[i + 1] != '\n')
            *end++ = '\n';
    }
    return text;
}

int leap_source_read(leap_source *source, const char *path, const leap_span *included_at)
{
    leap_arena *arena = source->arena;
    if (source->ast->n_files == LEAP_MAX_SOURCE_FILES)
        refuse_file(
            source, path, included_at,
            leap_arena_format(arena, "a program may have at most %d files", LEAP_MAX_SOURCE_FILES));
    if (!source->buffer)
        source->buffer = LEAP_NEW(arena, char, LEAP_MAX_SOURCE_BYTES + 1);
    size_t n_bytes = 0;
    int error = read_bytes(path, source->buffer, LEAP_MAX_SOURCE_BYTES + 1, &n_bytes);
    if (error)
        refuse_file(source, path, included_at, strerror(error));
    if (memchr(source->buffer, 0, n_bytes))
        refuse_file(source, path, included_at,
                    "it has zero bytes, so it is UTF-16 or not text; save it as UTF-8");
    source->n_bytes += n_bytes;
    if (source->n_bytes > LEAP_MAX_SOURCE_BYTES)
        refuse_file(source, path, included_at,
                    leap_arena_format(arena, "a program and its includes may have at most %d MiB",
                                      LEAP_MAX_SOURCE_BYTES >> 20));
    leap_source_file file = {leap_arena_format(arena, "%s", path),
                             plain_text(arena, source->buffer, n_bytes)};
    LEAP_APPEND(arena, source->ast->files, source->ast->n_files, file);
    return source->ast->n_files - 1;
}

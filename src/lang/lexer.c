#include "lang/lexer.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char spaces[] = " \t\n\f";

/* A place in a file that is being read. */
typedef struct cursor {
    const char *at;
    leap_span span;
    struct cursor *includer;
} cursor;

struct leap_lexer {
    leap_source *source;
    cursor *cursor;
};

/* Unlike those of ctype.h, these do not depend on the locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_word_character(char c)
{
    return is_letter(c) || is_digit(c) || c == '_';
}

static void move_to(cursor *c, const char *to)
{
    for (; c->at < to; c->at += leap_source_character_bytes(c->at)) {
        c->span.line += *c->at == '\n';
        c->span.column = *c->at == '\n' ? 1 : c->span.column + 1;
    }
}

static void enter_file(leap_lexer *lexer, int file)
{
    cursor *c = LEAP_NEW(lexer->source->arena, cursor, 1);
    *c = (cursor){lexer->source->ast->files[file].text, {file, 1, 1}, lexer->cursor};
    lexer->cursor = c;
}

leap_lexer *leap_lexer_start(leap_source *source)
{
    leap_lexer *lexer = LEAP_NEW(source->arena, leap_lexer, 1);
    lexer->source = source;
    enter_file(lexer, 0);
    return lexer;
}

static bool is_being_read(const leap_lexer *lexer, const char *path)
{
    struct stat wanted, other;
    if (stat(path, &wanted) != 0)
        return false;
    for (const cursor *c = lexer->cursor; c; c = c->includer)
        if (stat(lexer->source->ast->files[c->span.file].path, &other) == 0 &&
            other.st_dev == wanted.st_dev && other.st_ino == wanted.st_ino)
            return true;
    return false;
}

static const char *beside(const leap_lexer *lexer, int file, const char *name)
{
    const char *path = lexer->source->ast->files[file].path;
    const char *slash = strrchr(path, '/');
    return leap_arena_format(lexer->source->arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0,
                             path, name + strspn(name, "/"));
}

/* Looks from the including file's folder, and then from the program's. The latter is what stanc
 * does, even for a name that starts with '/', as those in R packages do. */
static const char *find_file(const leap_lexer *lexer, const char *name)
{
    const char *first = *name == '/' ? name : beside(lexer, lexer->cursor->span.file, name);
    const char *second = beside(lexer, 0, name);
    return access(first, F_OK) != 0 && access(second, F_OK) == 0 ? second : first;
}

/* #include NAME, #include "NAME" or #include <NAME> */
static void include(leap_lexer *lexer)
{
    cursor *c = lexer->cursor;
    leap_span span = c->span;
    const char *name = c->at + strlen("#include");
    name += strspn(name, " \t\n");
    bool is_quoted = *name == '"' || *name == '<';
    const char *enders = *name == '"' ? "\"\n" : (is_quoted ? ">\n" : " \t\n");
    name += is_quoted;
    int length = (int)strcspn(name, enders);
    if (length == 0 || (is_quoted && name[length] != enders[0]))
        leap_source_fail(lexer->source, span, "expected a file's name after #include");
    move_to(c, name + length + is_quoted);

    const char *path =
        find_file(lexer, leap_arena_format(lexer->source->arena, "%.*s", length, name));
    if (is_being_read(lexer, path))
        leap_source_fail(lexer->source, span, "%s includes itself", path);
    enter_file(lexer, leap_source_read(lexer->source, path, &span));
}

/* Returns `at` if no comment starts there, and NULL if it has no end. */
static const char *skip_comment(const char *at)
{
    if (at[0] == '/' && at[1] == '/')
        return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*')
        return at;
    for (at += 2; *at; at++)
        if (at[0] == '*' && at[1] == '/')
            return at + 2;
    return NULL;
}

/* The next character of the same file that is in no comment and is no space. */
static const char *skip_blank(const char *at)
{
    for (const char *end = NULL; at != end;) {
        end = at + strspn(at, spaces);
        at = skip_comment(end);
        if (!at)
            return "";
    }
    return at;
}

/* A block has a ';' or a '{}' somewhere in it, and an array has neither. What follows is checked
 * too, so that a block whose only ';' is missing is still reported as a block. */
bool leap_token_opens_array(const leap_token *brace)
{
    const char *at = brace->text;
    int depth = 0;
    do {
        const char *next = *at ? skip_blank(at + 1) : at;
        if (*at == ';' || *at == '"' || (*at == '{' && *next == '}') || *next == '\0')
            return false;
        depth += (*at == '{') - (*at == '}');
        at = depth > 0 ? skip_blank(next + strcspn(next, "{};\"/")) : next;
    } while (depth > 0);
    return strchr("~[^.", *at);
}

/* Moves to the next token, through comments and into and out of included files. */
static void skip_space(leap_lexer *lexer)
{
    for (;;) {
        cursor *c = lexer->cursor;
        move_to(c, c->at + strspn(c->at, spaces));
        const char *end = skip_comment(c->at);
        if (!end)
            leap_source_fail(lexer->source, c->span, "this comment has no closing '*/'");
        if (end != c->at) {
            move_to(c, end);
        } else if (c->at[0] == '#') {
            if (strncmp(c->at, "#include", 8) != 0 || is_word_character(c->at[8]))
                leap_source_fail(lexer->source, c->span,
                                 "'#' no longer starts a comment; write '//'");
            include(lexer);
        } else if (c->at[0] == '\0' && c->includer) {
            lexer->cursor = c->includer;
        } else {
            return;
        }
    }
}

/* Groups of digits may be joined by underscores. */
static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at += at[1] == '_' && is_digit(at[2]) ? 2 : 1;
    return at;
}

static double number_value(leap_arena *arena, const char *start, const char *end)
{
    char *digits = LEAP_NEW(arena, char, (size_t)(end - start) + 1);
    for (char *to = digits; start < end; start++)
        if (*start != '_')
            *to++ = *start;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        leap_arena_abandon(arena, LEAP_FAILED, "out of memory");
    double value = strtod_l(digits, NULL, plain);
    freelocale(plain);
    return value;
}

static const char *scan_number(leap_lexer *lexer, leap_token *token)
{
    const char *at = skip_digits(token->text);
    token->kind = LEAP_TOKEN_INT;
    if (*at == '.') {
        token->kind = at == token->text ? LEAP_TOKEN_DOT_DIGITS : LEAP_TOKEN_REAL;
        at = skip_digits(at + 1);
    }
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent)) {
            token->kind = LEAP_TOKEN_REAL;
            at = skip_digits(exponent);
        }
    }
    token->value = number_value(lexer->source->arena, token->text, at);
    if (*at == 'i') {
        token->kind = LEAP_TOKEN_IMAGINARY;
        at++;
    }
    return at;
}

static const char *scan_string(leap_lexer *lexer, const leap_token *token)
{
    const char *end = token->text + 1 + strcspn(token->text + 1, "\"\n");
    if (*end != '"')
        leap_source_fail(lexer->source, token->span, "this string has no closing '\"' on its line");
    return end + 1;
}

/* Names the characters that word processors and web pages put in place of plain ones. */
static _Noreturn void refuse_character(leap_lexer *lexer, const leap_token *token)
{
    static const struct {
        const char *character, *advice;
    } lookalikes[] = {
        {"\u00A0", "a no-break space; write a plain space"},
        {"\u200B", "a zero-width space; delete it"},
        {"\uFEFF", "a byte order mark; delete it"},
        {"\u2212", "a typographic minus; write '-'"},
        {"\u2013", "a dash; write '-'"},
        {"\u223C", "a typographic tilde; write '~'"},
        {"\u2019", "a curly quote; write a plain '"},
        {"\u201C", "a curly quote; write a plain \""},
        {"\u201D", "a curly quote; write a plain \""},
    };
    const char *at = token->text;
    int n_bytes = leap_source_character_bytes(at);
    for (size_t i = 0; i < LEAP_COUNT(lookalikes); i++)
        if (n_bytes > 1 && strncmp(at, lookalikes[i].character, (size_t)n_bytes) == 0)
            leap_source_fail(lexer->source, token->span, "this is %s", lookalikes[i].advice);
    if ((unsigned char)*at >= 0x80)
        leap_source_fail(lexer->source, token->span,
                         "only comments and strings may have characters outside ASCII");
    if (*at < ' ' || *at > '~')
        leap_source_fail(lexer->source, token->span, "unexpected control character %d", *at);
    bool is_in_name = *at == '_' || (*at == '.' && is_letter(at[1]));
    leap_source_fail(lexer->source, token->span, "unexpected character '%c'%s", *at,
                     is_in_name ? "; a name is a letter and then letters, digits and '_'" : "");
}

static const char *scan_symbol(leap_lexer *lexer, const leap_token *token)
{
    static const char *const compounds[] = {"%/%", ".*=", "./=", ".*", "./", ".^", "||", "&&",
                                            "==",  "!=",  "<=",  ">=", "+=", "-=", "*=", "/="};
    const char *at = token->text;
    for (size_t i = 0; i < LEAP_COUNT(compounds); i++)
        if (*at == compounds[i][0] && strncmp(at, compounds[i], strlen(compounds[i])) == 0)
            return at + strlen(compounds[i]);
    if (!strchr("{}()[]<>,;|?:!-+^'*/%\\~=", *at))
        refuse_character(lexer, token);
    return at + 1;
}

leap_token leap_lexer_next(leap_lexer *lexer)
{
    skip_space(lexer);
    cursor *c = lexer->cursor;
    leap_token token = {.kind = LEAP_TOKEN_END, .span = c->span, .text = c->at};
    const char *end = c->at;
    if (is_letter(*end)) {
        token.kind = LEAP_TOKEN_WORD;
        while (is_word_character(*end))
            end++;
    } else if (is_digit(*end) || (*end == '.' && is_digit(end[1]))) {
        end = scan_number(lexer, &token);
    } else if (*end == '"') {
        token.kind = LEAP_TOKEN_STRING;
        end = scan_string(lexer, &token);
    } else if (*end) {
        token.kind = LEAP_TOKEN_SYMBOL;
        end = scan_symbol(lexer, &token);
    }
    token.length = (int)(end - c->at);
    move_to(c, end);
    token.end = c->span;
    return token;
}

/* file   = { name ("<-" | "=") value [";"] }
 * value  = "structure" "(" values { "," name "=" anything } ")" | values
 * values = "c" "(" [ item { "," item } ] ")" | ("integer" | "double" ...) "(" [count] ")" | run
 * item   = [name "="] run
 * run    = number [":" number]
 * A variable that holds other R, such as text or a list, is skipped to its closing bracket. */
#include "io/formats/rdump.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The other tokens are single characters, and stand for themselves. */
enum { END = -1, WORD = -2, QUOTED = -3, ARROW = -4, MAX_WORD = 511 };

typedef struct {
    leap_text *text;
    size_t position; /* in the piece */
    int64_t line;
    int token;
    int64_t token_line;
    char word[MAX_WORD + 1];
    size_t length; /* of the word, which is cut short at MAX_WORD */
    int64_t depth; /* of brackets, before the token */
    leap_variable *variable;
    int64_t first_missing; /* the position of an NA, or -1 */
    leap_status status;
    leap_error *err;
} parser;

static int peek(parser *p)
{
    if (p->position == p->text->n_bytes) {
        p->position = 0;
        if (!leap_text_advance(p->text))
            return END;
    }
    return (unsigned char)p->text->bytes[p->position];
}

static int take(parser *p)
{
    const int c = peek(p);
    p->position += c != END;
    p->line += c == '\n';
    return c;
}

static bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_word(int c)
{
    return is_digit(c) || c == '.' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
           c > 127;
}

static void keep(parser *p, int c)
{
    if (p->length < MAX_WORD)
        p->word[p->length++] = (char)c;
}

static int scan_word(parser *p, int first)
{
    const bool is_number = is_digit(first) || first == '.';
    keep(p, first);
    for (int last = first, c = peek(p);
         is_in_word(c) || (is_number && (last | 0x20) == 'e' && (c == '-' || c == '+'));
         c = peek(p)) {
        last = take(p);
        keep(p, last);
    }
    return WORD;
}

static int scan_quoted(parser *p, int quote)
{
    for (int c = take(p); c != quote; c = take(p)) {
        if (c == END) {
            p->depth++; /* as if a bracket were open */
            return END;
        }
        keep(p, c == '\\' ? take(p) : c);
    }
    return QUOTED;
}

static void next(parser *p)
{
    p->depth += (p->token == '(' || p->token == '{') - (p->token == ')' || p->token == '}');
    int c = take(p);
    for (bool is_comment = c == '#';
         c != END && (is_comment || c == ' ' || (c >= '\t' && c <= '\r'));) {
        c = take(p);
        is_comment = c == '#' || (is_comment && c != '\n' && c != '\r');
    }
    p->length = 0;
    p->token_line = p->line;
    if (is_in_word(c))
        p->token = scan_word(p, c);
    else if (c == '"' || c == '\'' || c == '`')
        p->token = scan_quoted(p, c);
    else if (c == '<' && peek(p) == '-' && take(p))
        p->token = ARROW;
    else
        keep(p, p->token = c);
    p->word[p->length] = '\0';
}

static bool accept(parser *p, int token)
{
    const bool is_there = p->token == token;
    if (is_there)
        next(p);
    return is_there;
}

static bool is_word(const parser *p, const char *word)
{
    return p->token == WORD && strcmp(p->word, word) == 0;
}

static bool is_name(const parser *p)
{
    return p->token == QUOTED || (p->token == WORD && !is_digit(p->word[0]));
}

static bool append(parser *p, double value)
{
    p->status = leap_series_append(&p->variable->series, value, p->err);
    return p->status == LEAP_OK;
}

/* is_plain tells whether it is digits alone and within R's integers, as a range's ends must be. */
static bool parse_number(parser *p, double *value, bool *is_plain)
{
    const bool is_negative = accept(p, '-');
    if (!is_negative)
        accept(p, '+');
    if (p->token != WORD || p->length == MAX_WORD)
        return false;
    if (is_digit(p->word[0]) && (p->word[p->length - 1] | 0x20) == 'l')
        p->word[--p->length] = '\0';
    if (!leap_text_number(p->word, p->length, value)) {
        const bool is_missing = is_word(p, "NA") || strncmp(p->word, "NA_", 3) == 0;
        *value = is_word(p, "TRUE");
        if (!is_missing && *value == 0 && !is_word(p, "FALSE"))
            return false;
        if (is_missing && p->first_missing < 0)
            p->first_missing = p->variable->series.count;
    }
    *is_plain = *value <= INT32_MAX && is_digit(p->word[0]) && !strpbrk(p->word, ".eE");
    *value = is_negative ? -*value : *value;
    next(p);
    return true;
}

typedef bool sink(parser *p, double value);

static bool parse_run(parser *p, sink *put)
{
    double first = 0, last = 0;
    bool is_plain = false;
    if (!parse_number(p, &first, &is_plain))
        return false;
    if (!accept(p, ':'))
        return put(p, first);
    if (!is_plain || !parse_number(p, &last, &is_plain) || !is_plain)
        return false;
    const int64_t step = first <= last ? 1 : -1;
    for (int64_t i = (int64_t)first; i != (int64_t)last + step; i += step) {
        if (!put(p, (double)i))
            return false;
    }
    return true;
}

static bool parse_item(parser *p, sink *put)
{
    while (peek(p) == ' ')
        take(p);
    if (is_name(p) && peek(p) == '=') {
        next(p);
        next(p);
    }
    return parse_run(p, put);
}

static bool parse_zeros(parser *p, sink *put)
{
    double count = 0;
    bool is_plain = true;
    next(p);
    if (!accept(p, '(') || (p->token != ')' && !parse_number(p, &count, &is_plain)))
        return false;
    bool is_good = is_plain && count >= 0;
    for (int64_t i = 0; is_good && i < (int64_t)count; i++)
        is_good = put(p, 0);
    return is_good && accept(p, ')');
}

static bool parse_values(parser *p, sink *put)
{
    if (is_word(p, "integer") || is_word(p, "double") || is_word(p, "numeric") ||
        is_word(p, "logical"))
        return parse_zeros(p, put);
    if (!is_word(p, "c"))
        return parse_run(p, put);
    next(p);
    if (!accept(p, '('))
        return false;
    for (bool has_more = p->token != ')'; has_more; has_more = accept(p, ',')) {
        if (!parse_item(p, put))
            return false;
    }
    return accept(p, ')');
}

static bool add_dim(parser *p, double size)
{
    leap_shape *shape = &p->variable->shape;
    if (shape->rank == LEAP_MAX_RANK || !(size >= 0 && size < 0x1p53) || size != trunc(size))
        return false;
    shape->dims[shape->rank++] = (int64_t)size;
    return true;
}

static bool parse_structure(parser *p)
{
    next(p);
    if (!accept(p, '(') || !parse_values(p, append))
        return false;
    while (accept(p, ',')) {
        const bool is_dim = is_word(p, ".Dim") || is_word(p, "dim");
        if (!is_name(p))
            return false;
        next(p);
        if (!accept(p, '=') || (is_dim && !parse_values(p, add_dim)))
            return false;
        while (!is_dim && p->token != END && (p->depth > 1 || (p->token != ',' && p->token != ')')))
            next(p);
    }
    return accept(p, ')');
}

/* R's arrays are column-major: row-major with the axes reversed. */
static leap_status finish(parser *p, bool is_scalar)
{
    leap_variable *variable = p->variable;
    const int64_t count = variable->series.count;
    if (variable->shape.rank == 0 && !(is_scalar && count == 1))
        variable->shape = leap_shape_of(1, &count);
    if (leap_shape_count(&variable->shape) != count)
        return leap_variable_reject(variable, p->err,
                                    "%s %s by its .Dim, but has %" PRId64 " values", variable->name,
                                    leap_shape_describe(&variable->shape).text, count);
    variable->shape = leap_shape_reverse(&variable->shape);
    variable->is_transposed = true;
    if (p->first_missing < 0 || p->first_missing >= count)
        return leap_series_flush(&variable->series, p->err);
    leap_shape index = {.rank = variable->shape.rank};
    leap_shape_locate(&variable->shape, p->first_missing, index.dims);
    index = leap_shape_reverse(&index);
    return leap_variable_reject(variable, p->err, "%s%s is NA, and Stan has no missing values",
                                variable->name, leap_shape_subscript(index.rank, index.dims).text);
}

static leap_status fail_truncated(const parser *p)
{
    return LEAP_FAIL(p->err, LEAP_BAD_INPUT, "%s: the file ends within %s; is it truncated?",
                     p->text->path, p->variable->name);
}

/* To the first token outside brackets that is on a later line, or is a semicolon. */
static leap_status skip_value(parser *p)
{
    for (int64_t line = p->token_line;
         p->token != END && (p->depth > 0 || (p->token_line == line && p->token != ';')); next(p))
        line = p->line;
    return p->depth > 0 ? fail_truncated(p) : LEAP_OK;
}

static leap_status parse_value(parser *p)
{
    if (p->token == END)
        return fail_truncated(p);
    if (p->variable->problem)
        return skip_value(p);
    const bool is_scalar = !is_word(p, "c");
    p->first_missing = -1;
    if (is_word(p, "structure") ? parse_structure(p) : parse_values(p, append))
        return finish(p, is_scalar);
    if (p->token == END && p->status == LEAP_OK)
        return fail_truncated(p);
    if (p->status == LEAP_OK)
        p->status = leap_variable_reject(
            p->variable, p->err, "%s is not an array of numbers: line %" PRId64 " has %s%s",
            p->variable->name, p->token_line, p->token == QUOTED ? "the text " : "an unexpected ",
            leap_text_excerpt(p->word).text);
    return p->status == LEAP_OK ? skip_value(p) : p->status;
}

static leap_status fail_statement(const parser *p)
{
    if (p->token == END)
        return LEAP_FAIL(p->err, LEAP_BAD_INPUT, "%s: the file ends after a name; is it truncated?",
                         p->text->path);
    return LEAP_FAIL(p->err, LEAP_BAD_INPUT,
                     "%s:%" PRId64 ": not a valid R dump: expected NAME <- VALUE, but found %s",
                     p->text->path, p->token_line,
                     leap_text_excerpt(p->token == ARROW ? "<-" : p->word).text);
}

bool leap_rdump_recognise(const leap_text *text)
{
    leap_text start = leap_text_of(text->path, text->bytes);
    parser p = {.text = &start};
    next(&p);
    return (accept(&p, WORD) || accept(&p, QUOTED)) && p.token == ARROW;
}

leap_status leap_rdump_read(leap_text *text, const leap_data_options *options,
                            leap_variables *variables, leap_error *err)
{
    parser p = {.text = text, .line = 1, .err = err};
    for (next(&p); p.token != END && p.status == LEAP_OK; accept(&p, ';')) {
        if (!is_name(&p))
            return fail_statement(&p);
        leap_variable *variable = NULL;
        const leap_status status =
            leap_variables_begin(variables, options, p.word, text->path, false, &variable, err);
        if (status != LEAP_OK)
            return status;
        p.variable = variable;
        next(&p);
        p.status = accept(&p, ARROW) || accept(&p, '=') ? parse_value(&p) : fail_statement(&p);
    }
    return p.status == LEAP_OK && p.depth > 0 ? fail_statement(&p) : p.status;
}

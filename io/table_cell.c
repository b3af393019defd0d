#include "io/table_cell.h"

#include <string.h>
#include <strings.h>

#include "io/text.h"

static const char DIGITS[] = "0123456789";

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Whether text is 1 to 999, one character, and three digits. */
static bool could_be_thousands(const char *text, size_t length)
{
    return length >= 5 && length <= 7 && text[0] != '0' && strspn(text, DIGITS) == length - 4 &&
           strspn(text + length - 3, DIGITS) == 3;
}

/* The length of the separator of thousands at text, or 0. */
static size_t measure_separator(const char *text, char mark)
{
    static const char *const separators[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    for (size_t i = 0; i < LEAP_COUNT(separators) && *text != mark; i++) {
        if (strncmp(text, separators[i], strlen(separators[i])) == 0)
            return strlen(separators[i]);
    }
    return 0;
}

/* An unsigned number with this decimal mark, and perhaps with its thousands separated. */
static bool read_marked(const char *text, size_t length, char mark, double *value)
{
    char plain[128];
    if (length >= sizeof plain)
        return false;
    size_t n = strspn(text, DIGITS);
    const bool may_group = n >= 1 && n <= 3 && text[0] != '0';
    memcpy(plain, text, n);
    text += n;
    for (size_t gap = 0; may_group && (gap = measure_separator(text, mark)) > 0; text += gap + 3) {
        if (strspn(text + gap, DIGITS) != 3)
            return false;
        memcpy(plain + n, text + gap, 3);
        n += 3;
    }
    if (*text == mark) {
        plain[n++] = '.';
        text++;
    }
    if (strchr(text, '.'))
        return false;
    const char *end = stpcpy(plain + n, text);
    return leap_text_number(plain, (size_t)(end - plain), value);
}

static leap_cell read_unsigned(const char *text, size_t length, int decimal)
{
    leap_cell cell = {.kind = LEAP_CELL_NUMBER};
    const bool is_plain =
        decimal != LEAP_DECIMAL_COMMA && leap_text_number(text, length, &cell.value);
    if (is_plain)
        cell.decimal = memchr(text, '.', length) ? LEAP_DECIMAL_POINT : LEAP_DECIMAL_AUTO;
    else if (decimal != LEAP_DECIMAL_POINT && read_marked(text, length, ',', &cell.value))
        cell.decimal = strpbrk(text, ".,") ? LEAP_DECIMAL_COMMA : LEAP_DECIMAL_AUTO;
    else if (decimal != LEAP_DECIMAL_COMMA && read_marked(text, length, '.', &cell.value))
        cell.decimal = LEAP_DECIMAL_POINT;
    else
        cell.kind = LEAP_CELL_TEXT;
    cell.is_in_doubt = cell.decimal != LEAP_DECIMAL_AUTO && could_be_thousands(text, length);
    cell.is_grouped = !is_plain && cell.kind == LEAP_CELL_NUMBER &&
                      strchr(text, cell.decimal == LEAP_DECIMAL_COMMA ? '.' : ',');
    return cell;
}

static leap_cell read_word(const char *text, size_t length)
{
    static const char *const missing[] = {"",     "NA",   "N/A",  "n/a", "#N/A",
                                          "<NA>", "NULL", "null", "\\N"};
    for (size_t i = 0; i < LEAP_COUNT(missing); i++) {
        if (text[0] == missing[i][0] && strcmp(text, missing[i]) == 0)
            return (leap_cell){.kind = LEAP_CELL_MISSING};
    }
    leap_cell cell = {.kind = LEAP_CELL_WORD, .value = strcasecmp(text, "true") == 0};
    if (cell.value == 0 && strcasecmp(text, "false") != 0 &&
        !leap_text_number(text, length, &cell.value))
        cell.kind = LEAP_CELL_TEXT;
    return cell;
}

leap_cell leap_cell_read(const char *text, size_t length, int decimal)
{
    static const char minus_sign[] = "\u2212";
    size_t skipped = text[0] == '-' || text[0] == '+';
    if (text[0] == minus_sign[0] && strncmp(text, minus_sign, strlen(minus_sign)) == 0)
        skipped = strlen(minus_sign);
    const char first = text[skipped];
    if (skipped > 0 && (first == '\0' || first == '-'))
        return (leap_cell){.kind = LEAP_CELL_TEXT};
    leap_cell cell = is_digit(first) || first == '.' || first == ','
                         ? read_unsigned(text + skipped, length - skipped, decimal)
                         : read_word(text + skipped, length - skipped);
    if (skipped > 0 && text[0] != '+')
        cell.value = -cell.value;
    return cell;
}

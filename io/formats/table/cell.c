#include "io/formats/table/cell.h"

#include <string.h>
#include <strings.h>

#include "io/text/text.h"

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
    const bool has_point = memchr(text, '.', length);
    const bool is_plain = !(has_point && decimal == LEAP_DECIMAL_COMMA) &&
                          leap_text_number(text, length, &cell.value);
    if (is_plain)
        cell.decimal = has_point ? LEAP_DECIMAL_POINT : LEAP_DECIMAL_AUTO;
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

/* As R, pandas, databases and spreadsheets write it. A formula that failed has no value either. */
static bool is_missing(const char *text)
{
    static const char *const words[] = {"",        "NA",      "N/A",   "n/a",   "#N/A",   "NaT",
                                        "#NV",     "#N/D",    "<NA>",  "NULL",  "null",   "\\N",
                                        "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#NAME?"};
    const bool may_be = strchr("Nn#<\\", text[0]);
    for (size_t i = 0; may_be && i < LEAP_COUNT(words); i++) {
        if (text[0] == words[i][0] && strcmp(text, words[i]) == 0)
            return true;
    }
    return false;
}

static leap_cell read_word(const char *text, size_t length)
{
    if (is_missing(text))
        return (leap_cell){.kind = LEAP_CELL_MISSING};
    leap_cell cell = {.kind = LEAP_CELL_WORD, .value = strcasecmp(text, "true") == 0};
    if (cell.value == 0 && strcasecmp(text, "false") != 0 &&
        !leap_text_number(text, length, &cell.value))
        cell.kind = LEAP_CELL_TEXT;
    return cell;
}

/* The length of the plus or minus sign at text, or 0. */
static size_t measure_sign(const char *text)
{
    static const char minus_sign[] = "\u2212", en_dash[] = "\u2013";
    const size_t length = strlen(minus_sign);
    if (text[0] == minus_sign[0] &&
        (strncmp(text, minus_sign, length) == 0 || strncmp(text, en_dash, length) == 0))
        return length;
    return text[0] == '-' || text[0] == '+';
}

leap_cell leap_cell_read(const char *text, size_t length, int decimal)
{
    const size_t skipped = measure_sign(text);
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

/* Cuts the word off one end of the length at *text, if it is there. */
static bool cut(const char **text, size_t *length, const char *word, bool is_at_end)
{
    const size_t n = strlen(word);
    if (*length <= n || memcmp(is_at_end ? *text + *length - n : *text, word, n) != 0)
        return false;
    *text += is_at_end ? 0 : n;
    *length -= n;
    return true;
}

leap_cell leap_cell_read_amount(const char *text, size_t length, int decimal, int *unit)
{
    static const char *const units[] = {"%",      "$",      "\u20AC", "\u00A3", "\u00A5", "\uFFE5",
                                        "\u20B9", "\u20A9", "R$",     "CHF",    "kr"};
    static const char *const gaps[] = {" ", "\u00A0", "\u202F"};
    *unit = LEAP_UNIT_NONE;
    const leap_cell whole = leap_cell_read(text, length, decimal);
    char plain[128];
    if (whole.kind != LEAP_CELL_TEXT || length >= sizeof plain)
        return whole;
    const size_t n_signs = measure_sign(text);
    for (int i = 0; i < 2 * (int)LEAP_COUNT(units); i++) {
        const bool is_at_end = i % 2;
        const char *rest = text + n_signs;
        size_t n = length - n_signs;
        if (!cut(&rest, &n, units[i / 2], is_at_end))
            continue;
        for (size_t j = 0; j < LEAP_COUNT(gaps); j++)
            cut(&rest, &n, gaps[j], is_at_end);
        memcpy(plain, text, n_signs);
        memcpy(plain + n_signs, rest, n);
        plain[n_signs + n] = '\0';
        const leap_cell amount = leap_cell_read(plain, n_signs + n, decimal);
        if (amount.kind == LEAP_CELL_NUMBER) {
            *unit = LEAP_UNIT_PERCENT + i / 2;
            return amount;
        }
    }
    return whole;
}

#include "io/variable/label_set.h"

#include <ctype.h>
#include <iconv.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/variable/dates.h"

static int64_t *find_slot(const leap_labels *labels, const char *text)
{
    for (uint64_t at = XXH64(text, strlen(text), 0);; at++) {
        int64_t *slot = &labels->slots[at & (uint64_t)(labels->n_slots - 1)];
        if (*slot == 0 || strcmp(labels->items[*slot - 1], text) == 0)
            return slot;
    }
}

static void fill_status_words(leap_labels *labels)
{
    memset(labels->slots, 0, (size_t)labels->n_slots * sizeof *labels->slots);
    for (int64_t i = 0; i < labels->count; i++)
        *find_slot(labels, labels->items[i]) = i + 1;
}

static bool grow(leap_labels *labels)
{
    const size_t n_slots = labels->n_slots > 0 ? 2 * (size_t)labels->n_slots : 16;
    char **items = reallocarray(labels->items, n_slots / 2, sizeof *items);
    labels->items = items ? items : labels->items;
    int64_t *slots = items ? reallocarray(labels->slots, n_slots, sizeof *slots) : NULL;
    if (!slots)
        return false;
    labels->slots = slots;
    labels->n_slots = (int64_t)n_slots;
    fill_status_words(labels);
    return true;
}

int64_t leap_labels_add(leap_labels *labels, const char *text)
{
    if (2 * labels->count == labels->n_slots && !grow(labels))
        return 0;
    int64_t *slot = find_slot(labels, text);
    if (*slot == 0 && (labels->items[labels->count] = strdup(text)))
        *slot = ++labels->count;
    return *slot;
}

int64_t leap_labels_find(const leap_labels *labels, const char *text)
{
    return labels->count > 0 ? *find_slot(labels, text) : 0;
}

bool leap_labels_add_all(leap_labels *labels, const leap_labels *others)
{
    for (int64_t i = 0; i < others->count; i++) {
        if (leap_labels_add(labels, others->items[i]) == 0)
            return false;
    }
    return true;
}

const char *leap_labels_find_absent(const leap_labels *labels, const leap_labels *others)
{
    for (int64_t i = 0; i < labels->count; i++) {
        if (leap_labels_find(others, labels->items[i]) == 0)
            return labels->items[i];
    }
    return NULL;
}

double leap_label_value(const char *text, leap_labels_kind kind)
{
    double value = 0;
    if (kind == LEAP_LABELS_DATES)
        return leap_date_seconds(text);
    return kind == LEAP_LABELS_NUMBERS && leap_text_number(text, strlen(text), &value) ? value
                                                                                       : NAN;
}

leap_excerpt leap_label_spell_value(const char *text)
{
    leap_excerpt spelt = {""};
    const double value = leap_label_value(text, LEAP_LABELS_NUMBERS);
    if (fabs(value) < 0x1p53)
        leap_text_from_number(value, spelt.text);
    return spelt;
}

leap_labels_kind leap_labels_classify(const leap_labels *labels)
{
    for (leap_labels_kind kind = LEAP_LABELS_NUMBERS; kind <= LEAP_LABELS_DATES; kind++) {
        int64_t count = 0;
        while (count < labels->count && !isnan(leap_label_value(labels->items[count], kind)))
            count++;
        if (count > 0 && count == labels->count)
            return kind;
    }
    return LEAP_LABELS_TEXT;
}

typedef struct {
    double value;
    char *text;
} ranked;

static int compare_ranked(const void *a, const void *b)
{
    const ranked *x = a, *y = b;
    return x->value < y->value ? -1 : x->value > y->value ? 1 : strcmp(x->text, y->text);
}

bool leap_labels_sort(leap_labels *labels)
{
    if (labels->count == 0)
        return true;
    ranked *all = calloc((size_t)labels->count, sizeof *all);
    if (!all)
        return false;
    const leap_labels_kind kind = leap_labels_classify(labels);
    for (int64_t i = 0; i < labels->count; i++)
        all[i] = (ranked){leap_label_value(labels->items[i], kind), labels->items[i]};
    qsort(all, (size_t)labels->count, sizeof *all, compare_ranked);
    for (int64_t i = 0; i < labels->count; i++)
        labels->items[i] = all[i].text;
    free(all);
    fill_status_words(labels);
    return true;
}

bool leap_labels_begin_with(const leap_labels *labels, const leap_labels *start)
{
    bool is_equal = labels->count >= start->count;
    for (int64_t i = 0; is_equal && i < start->count; i++)
        is_equal = strcmp(labels->items[i], start->items[i]) == 0;
    return is_equal;
}

bool leap_labels_equal(const leap_labels *a, const leap_labels *b)
{
    return a->count == b->count && leap_labels_begin_with(a, b);
}

bool leap_labels_are_utf8(const leap_labels *labels)
{
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    bool is_valid = true;
    for (int64_t i = 0; is_valid && i < labels->count; i++) {
        char *text = labels->items[i];
        for (size_t n_left = strlen(text); is_valid && n_left > 0;) {
            char wide[256], *out = wide;
            size_t room = sizeof wide;
            iconv(decoder, &text, &n_left, &out, &room);
            is_valid = out > wide;
        }
    }
    iconv_close(decoder);
    return is_valid;
}

enum { KEY_BYTES = 256 };

/* The text in lower-case ASCII, without spaces or a final full stop; or itself if it has no such
 * form that fits in key. */
static const char *fold(iconv_t to_ascii, char *text, char *key, size_t room)
{
    char *from = text, *end = key;
    size_t n_left = strlen(text);
    room--;
    iconv(to_ascii, &from, &n_left, &end, &room);
    if (n_left > 0 || memchr(key, '?', (size_t)(end - key)))
        return text;
    char *to = key;
    for (const char *at = key; at < end; at++) {
        if (*at != ' ' && (*at != '.' || at + 1 < end))
            *to++ = (char)tolower(*at);
    }
    *to = '\0';
    return key;
}

/* While it is open, the thread has a locale with iconv's transliterations. */
typedef struct {
    locale_t unicode, before;
    iconv_t to_ascii;
} folder;

static folder open_folder(void)
{
    folder f = {.unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)};
    f.before = uselocale(f.unicode);
    f.to_ascii = iconv_open("ASCII//TRANSLIT", "UTF-8");
    return f;
}

static void close_folder(const folder *f)
{
    iconv_close(f->to_ascii);
    uselocale(f->before);
    if (f->unicode)
        freelocale(f->unicode);
}

bool leap_labels_find_lookalikes(const leap_labels *labels, const char **first, const char **second)
{
    const folder f = open_folder();
    leap_labels keys = {0};
    int64_t number = 0, count = 0;
    while (number == count && count < labels->count) {
        char key[KEY_BYTES];
        char *text = labels->items[count++];
        const leap_excerpt value = leap_label_spell_value(text);
        number = leap_labels_add(&keys, *value.text ? value.text
                                                    : fold(f.to_ascii, text, key, sizeof key));
    }
    const bool is_found = number > 0 && number < count;
    *first = is_found ? labels->items[number - 1] : NULL;
    *second = is_found ? labels->items[count - 1] : NULL;
    leap_labels_clear(&keys);
    close_folder(&f);
    return is_found;
}

/* What a text has beyond ASCII: combining accents (U+0300 to U+033F), other characters, or both. */
enum { DECOMPOSED = 1, COMPOSED = 2 };

static int find_form(const char *text)
{
    int form = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        form |= *at == 0xCC ? DECOMPOSED : *at >= 0xC0 ? COMPOSED : 0;
    return form;
}

const char *leap_labels_find_two_forms(const leap_labels *labels)
{
    const folder f = open_folder();
    leap_labels keys = {0};
    const char *found = NULL;
    char key[KEY_BYTES];
    for (int64_t i = 0; i < labels->count; i++) {
        if (find_form(labels->items[i]) == DECOMPOSED)
            leap_labels_add(&keys, fold(f.to_ascii, labels->items[i], key, sizeof key));
    }
    for (int64_t i = 0; keys.count > 0 && !found && i < labels->count; i++) {
        char *text = labels->items[i];
        if (find_form(text) == COMPOSED &&
            leap_labels_find(&keys, fold(f.to_ascii, text, key, sizeof key)) > 0)
            found = text;
    }
    leap_labels_clear(&keys);
    close_folder(&f);
    return found;
}

void leap_labels_clear(leap_labels *labels)
{
    for (int64_t i = 0; i < labels->count; i++)
        free(labels->items[i]);
    free(labels->items);
    free(labels->slots);
    *labels = (leap_labels){0};
}

#include "runtime/reached.h"

#include <stdlib.h>

enum { FIRST_BITS = 4 };

bool leap_reached_begin(leap_reached *set, leap_share own)
{
    *set = (leap_reached){own, calloc((size_t)own.count / 8 + 1, 1),
                          calloc(1 << FIRST_BITS, sizeof(int64_t)), 0, FIRST_BITS};
    return set->own_bits && set->foreign;
}

/* A slot holds its row plus 1, or 0. Fibonacci hashing, with linear probing. */
static int64_t *find_slot(int64_t *slots, int n_bits, int64_t key)
{
    uint64_t at = (uint64_t)key * 0x9E3779B97F4A7C15U >> (64 - n_bits);
    while (slots[at] && slots[at] != key)
        at = (at + 1) & ((UINT64_C(1) << n_bits) - 1);
    return &slots[at];
}

static bool grow(leap_reached *set)
{
    const int64_t n_slots = INT64_C(1) << set->n_bits;
    int64_t *slots = calloc(2 * (size_t)n_slots, sizeof *slots);
    if (!slots)
        return false;
    set->n_bits++;
    for (int64_t i = 0; i < n_slots; i++)
        if (set->foreign[i])
            *find_slot(slots, set->n_bits, set->foreign[i]) = set->foreign[i];
    free(set->foreign);
    set->foreign = slots;
    return true;
}

bool leap_reached_add(leap_reached *set, int64_t row)
{
    const int64_t place = row - set->own.first;
    if (place >= 0 && place < set->own.count) {
        set->own_bits[place / 8] |= (uint8_t)(1U << place % 8);
        return true;
    }
    int64_t *slot = find_slot(set->foreign, set->n_bits, row + 1);
    set->n_foreign += *slot == 0;
    *slot = row + 1;
    return 4 * set->n_foreign <= INT64_C(3) << set->n_bits || grow(set);
}

static int compare_rows(const void *first, const void *second)
{
    const int64_t x = *(const int64_t *)first, y = *(const int64_t *)second;
    return (x > y) - (x < y);
}

void leap_reached_sort(leap_reached *set)
{
    if (set->n_foreign == 0)
        return;
    for (int64_t i = 0, n_listed = 0; n_listed < set->n_foreign; i++)
        if (set->foreign[i])
            set->foreign[n_listed++] = set->foreign[i] - 1;
    qsort(set->foreign, (size_t)set->n_foreign, sizeof *set->foreign, compare_rows);
}

bool leap_reached_has_own(const leap_reached *set, int64_t place)
{
    return set->own_bits && set->own_bits[place / 8] >> place % 8 & 1;
}

void leap_reached_free(leap_reached *set)
{
    free(set->own_bits);
    free(set->foreign);
    *set = (leap_reached){0};
}

/* A set of texts, numbered from 1. Private to io/. */
#ifndef LEAP_IO_LABELS_H
#define LEAP_IO_LABELS_H

#include <stdbool.h>
#include <stdint.h>

/* Start with {0}. */
typedef struct {
    char **items;
    int64_t count;
    bool has_order; /* the numbering is meant, and is not just the order of first appearance */
    int64_t *slots; /* a hash table of the numbers */
    int64_t n_slots;
} leap_labels;

/* The number of text, which is copied if it is new. 0 when memory is exhausted. */
int64_t leap_labels_add(leap_labels *labels, const char *text);
/* The number of text, or 0 if it is not there. */
int64_t leap_labels_find(const leap_labels *labels, const char *text);
/* Numbers them again: by value if all are numbers, and otherwise by Unicode code point. */
void leap_labels_sort(leap_labels *labels);
bool leap_labels_equal(const leap_labels *a, const leap_labels *b);
bool leap_labels_are_utf8(const leap_labels *labels);
/* Finds two that differ only in letter case, accents, spaces or a final full stop. */
bool leap_labels_find_twins(const leap_labels *labels, const char **first, const char **second);
void leap_labels_clear(leap_labels *labels);

#endif

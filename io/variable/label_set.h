/* A set of texts, numbered from 1. Private to io/. */
#ifndef LEAP_IO_VARIABLE_LABEL_SET_H
#define LEAP_IO_VARIABLE_LABEL_SET_H

#include <stdbool.h>
#include <stdint.h>

#include "io/text/text.h"

/* Start with {0}. */
typedef struct {
    char **items;
    int64_t count;
    bool has_order; /* somebody chose the numbering */
    bool is_shared; /* the other variables of their file are in this order */
    int64_t *slots; /* a hash table of the numbers */
    int64_t n_slots;
} leap_labels;

/* The number of text, which is copied if it is new. 0 when memory is exhausted. */
int64_t leap_labels_add(leap_labels *labels, const char *text);
/* The number of text, or 0 if it is not there. */
int64_t leap_labels_find(const leap_labels *labels, const char *text);
/* Adds those of others that are new. False when memory is exhausted. */
bool leap_labels_add_all(leap_labels *labels, const leap_labels *others);
/* The first of labels that others lack, or NULL. */
const char *leap_labels_find_absent(const leap_labels *labels, const leap_labels *others);

/* What all of them are. Numbers and dates have an order of their own. */
typedef enum { LEAP_LABELS_TEXT, LEAP_LABELS_NUMBERS, LEAP_LABELS_DATES } leap_labels_kind;
leap_labels_kind leap_labels_classify(const leap_labels *labels);
/* The place of a number or a date in that order; or NaN if the text is not of the kind. */
double leap_label_value(const char *text, leap_labels_kind kind);
/* One spelling for all those of a number; or "" if the text is none, or has too many digits to be
 * told from others by its value. */
leap_excerpt leap_label_spell_value(const char *text);
/* Numbers them again, by their own order or else by Unicode code point. False when memory is
 * exhausted. */
bool leap_labels_sort(leap_labels *labels);
bool leap_labels_begin_with(const leap_labels *labels, const leap_labels *start);
bool leap_labels_equal(const leap_labels *a, const leap_labels *b);
bool leap_labels_are_utf8(const leap_labels *labels);
/* Finds two that differ only in letter case, accents, spaces or a final full stop, or that spell
 * one number. */
bool leap_labels_find_lookalikes(const leap_labels *labels, const char **first,
                                 const char **second);
/* NULL, or a label with accented letters that is there again with combining accents. */
const char *leap_labels_find_two_forms(const leap_labels *labels);
void leap_labels_clear(leap_labels *labels);

#endif

/* Labels that are dates or times, with the year first as in ISO 8601. Private to io/. */
#ifndef LEAP_IO_VARIABLE_DATES_H
#define LEAP_IO_VARIABLE_DATES_H

#include "io/variable/label_set.h"

/* The seconds from 1970 to the start of a year's month, quarter, week or day, or to a time in that
 * day, which is in UTC unless it has an offset. NaN for any other text. */
double leap_date_seconds(const char *text);
/* Of dates in order: the number, from 1, of one whose step to the next differs from the first step,
 * in time and in months; or 0. */
int64_t leap_dates_find_gap(const leap_labels *dates);
/* Makes dates, which are in order, into count evenly spaced days or months from their first to
 * their last, if those include them all. False when memory is exhausted. */
bool leap_dates_fill(leap_labels *dates, int64_t count);

#endif

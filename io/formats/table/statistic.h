/* The words that name a table's margins, and whether a number is that statistic of the numbers
 * above it. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_STATISTIC_H
#define LEAP_IO_FORMATS_TABLE_STATISTIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first five stand for a sum or a mean, in the order in which they are less likely to be an
 * ordinary label. The others are mostly found beside one of those. */
typedef enum {
    LEAP_STATISTIC_NONE,
    LEAP_STATISTIC_ALL,
    LEAP_STATISTIC_AVERAGE,
    LEAP_STATISTIC_MEAN,
    LEAP_STATISTIC_TOTAL,
    LEAP_STATISTIC_GRAND,
    LEAP_STATISTIC_QUANTILE,
    LEAP_STATISTIC_MIN,
    LEAP_STATISTIC_MAX,
    LEAP_STATISTIC_COUNT,
    LEAP_STATISTIC_SD,
} leap_statistic;

static inline bool leap_statistic_is_sum_or_mean(leap_statistic statistic)
{
    return statistic != LEAP_STATISTIC_NONE && statistic <= LEAP_STATISTIC_GRAND;
}

static inline bool leap_statistic_is_mean(leap_statistic statistic)
{
    return statistic == LEAP_STATISTIC_AVERAGE || statistic == LEAP_STATISTIC_MEAN;
}

enum { LEAP_STATISTIC_SLOTS = 1024 };

/* Every cell of a table is looked up here, so it is a hash table by the first and last bytes. */
typedef struct {
    struct {
        const char *word; /* NULL in an empty slot */
        int length;
        leap_statistic statistic;
    } slots[LEAP_STATISTIC_SLOTS];
} leap_statistic_words;

void leap_statistic_words_init(leap_statistic_words *words);
/* Whatever the letter case, and with or without brackets or a final colon. */
leap_statistic leap_statistic_named(const leap_statistic_words *words, const char *text,
                                    size_t length);

/* Rules out numbers at little cost. length is above 0. */
static inline bool leap_statistic_may_be(const char *text, size_t length)
{
    return (unsigned char)(text[length - 1] - '0') > 9 || (text[0] | 0x20) == 't';
}

/* Of some numbers. Starts zeroed. The sums are of their offsets from the first. */
typedef struct {
    int64_t count;
    double first, last, min, max, sum, sum_of_squares;
} leap_moments;

static inline void leap_moments_add(leap_moments *m, double x)
{
    if (m->count++ == 0)
        m->first = m->min = m->max = x;
    m->last = x;
    m->min = x < m->min ? x : m->min;
    m->max = x > m->max ? x : m->max;
    m->sum += x - m->first;
    m->sum_of_squares += (x - m->first) * (x - m->first);
}

static inline double leap_moments_total(const leap_moments *m)
{
    return m->sum + (double)m->count * m->first;
}

typedef enum {
    LEAP_FIT_UNTOLD,   /* it is the one value that they all have */
    LEAP_FIT_NEXT,     /* they count the rows, and it goes on counting */
    LEAP_FIT_NONE,     /* it cannot be the statistic */
    LEAP_FIT_POSSIBLE, /* as a mean with other weights is */
    LEAP_FIT_EXACT,
} leap_fit;

/* How x, whose last digit is worth step, fits as that statistic of m; or, for none, as a sum or a
 * mean. If it is exact, *chance is roughly the probability that an observation would be. */
leap_fit leap_statistic_fit(leap_statistic statistic, const leap_moments *m, double x, double step,
                            double *chance);

#endif

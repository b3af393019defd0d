#include "io/formats/table/statistic.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/status.h"

/* As pandas, R, and spreadsheets in several languages write them, separated by bars. */
static const char *const WORDS[] = {
    [LEAP_STATISTIC_ALL] = "all|overall|combined|pooled|alle|tous|ensemble|todos",
    [LEAP_STATISTIC_AVERAGE] = "average|durchschnitt|moyenne|promedio|média|gemiddelde|平均",
    [LEAP_STATISTIC_MEAN] = "mean|means|averages|avg|colmeans|mittelwert",
    [LEAP_STATISTIC_TOTAL] = ("total|totals|sum|sums|colsums|subtotal|gesamt|insgesamt|summe|somme|"
                              "suma|soma|totale|totaal|totalt|razem|Итого|Всего|合计|合計|합계"),
    [LEAP_STATISTIC_GRAND] =
        ("grand total|grand totals|grand mean|grand average|overall mean|overall average|"
         "total result|gesamtergebnis|total général|total general|total geral|totale complessivo|"
         "eindtotaal|Общий итог|总计|総計"),
    [LEAP_STATISTIC_QUANTILE] = "median|25%|50%|75%",
    [LEAP_STATISTIC_MIN] = "min|minimum",
    [LEAP_STATISTIC_MAX] = "max|maximum",
    [LEAP_STATISTIC_COUNT] = "count|n",
    [LEAP_STATISTIC_SD] = "sd|std|stdev|stddev|std dev|std. dev|standard deviation",
};

/* The word's slot, or the empty one where it would go. */
static size_t find_slot(const leap_statistic_words *words, const char *text, size_t length)
{
    const size_t first = text[0] & 31, last = text[length - 1] & 31;
    size_t slot = (37 * first + 401 * last + 7 * length) % LEAP_STATISTIC_SLOTS;
    while (words->slots[slot].word && ((size_t)words->slots[slot].length != length ||
                                       strncasecmp(words->slots[slot].word, text, length) != 0))
        slot = (slot + 1) % LEAP_STATISTIC_SLOTS;
    return slot;
}

void leap_statistic_words_init(leap_statistic_words *words)
{
    *words = (leap_statistic_words){0};
    for (size_t i = LEAP_STATISTIC_ALL; i < LEAP_COUNT(WORDS); i++) {
        for (const char *word = WORDS[i]; *word; word += *word == '|') {
            const size_t length = strcspn(word, "|"), slot = find_slot(words, word, length);
            words->slots[slot].word = word;
            words->slots[slot].length = (int)length;
            words->slots[slot].statistic = (leap_statistic)i;
            word += length;
        }
    }
}

leap_statistic leap_statistic_named(const leap_statistic_words *words, const char *text,
                                    size_t length)
{
    const char last = text[length - 1];
    const size_t n_opening = text[0] == '(' && last == ')';
    const size_t bare = length - n_opening - (n_opening || last == ':' || last == '.');
    const leap_statistic found =
        bare > 0 ? words->slots[find_slot(words, text + n_opening, bare)].statistic
                 : LEAP_STATISTIC_NONE;
    /* A spreadsheet's subtotal is "East Total" or "Total East". */
    if (found == LEAP_STATISTIC_NONE && length > 6 &&
        ((text[5] == ' ' && strncasecmp(text, "total", 5) == 0) ||
         (text[length - 6] == ' ' && strncasecmp(text + length - 5, "total", 5) == 0)))
        return LEAP_STATISTIC_TOTAL;
    return found;
}

static bool is_near(double x, double exact, double tolerance)
{
    return fabs(x - exact) <= tolerance;
}

static leap_fit fit_sum_or_mean(leap_statistic statistic, const leap_moments *m, double x,
                                double step, double *chance)
{
    const double n = (double)m->count, total = leap_moments_total(m), range = m->max - m->min;
    const bool is_within = x >= m->min && x <= m->max;
    /* Allow for each term having been rounded as the sum is, unless they are counts. */
    const double slack = step == 1 ? 0 : step * sqrt(n + 1) / 2;
    const double sd = sqrt(fmax(m->sum_of_squares - m->sum * m->sum / n, 0) / n);
    if (!leap_statistic_is_mean(statistic) && is_near(x, total, slack) && m->count > 1) {
        /* An observation that happens to equal the total is unlikely, the more so the further that
         * lies from the other values. */
        const double reach = fmax(sd, fabs(x - total / n));
        *chance = x == 0 ? 1 : fmin(fmax(2 * slack, step) / reach, 1) / (is_within ? 1 : n + 1) / 2;
        return LEAP_FIT_EXACT;
    }
    if (range == 0)
        return x == m->min ? LEAP_FIT_UNTOLD : LEAP_FIT_NONE;
    if (is_near(x, total / n, step / 2)) {
        *chance = x == 0 ? 1 : fmin(step / sd / 2, 1);
        return LEAP_FIT_EXACT;
    }
    if (range == n - 1 && m->last == m->max && x == m->max + 1 &&
        total == n * (m->min + m->max) / 2)
        return LEAP_FIT_NEXT;
    /* A total may be stale, or have terms that are not shown. The standard deviation of all, or
     * their count of distinct values, lies between the groups' greatest and their total. */
    const bool is_total = statistic == LEAP_STATISTIC_TOTAL || statistic == LEAP_STATISTIC_GRAND;
    const bool is_pooled = statistic == LEAP_STATISTIC_ALL && x < total;
    const bool is_rough_sum = !leap_statistic_is_mean(statistic) && fabs(x - total) < 0.02 * total;
    return is_within || is_rough_sum || (x > m->max && (is_total || is_pooled)) ? LEAP_FIT_POSSIBLE
                                                                                : LEAP_FIT_NONE;
}

leap_fit leap_statistic_fit(leap_statistic statistic, const leap_moments *m, double x, double step,
                            double *chance)
{
    /* Among fractions, 3 is more likely 3.0 than a mean that was rounded so far. */
    if (step == 1 && fabs(x) < 100 && (m->min != trunc(m->min) || m->max != trunc(m->max)))
        step = 0.1;
    /* The last digits of a long sum depend on the order of its terms. */
    step = fmax(step, 1e-11 * fmax(fabs(x), m->max - m->min));
    if (statistic <= LEAP_STATISTIC_GRAND)
        return fit_sum_or_mean(statistic, m, x, step, chance);
    if (statistic == LEAP_STATISTIC_QUANTILE)
        return x >= m->min && x <= m->max ? LEAP_FIT_POSSIBLE : LEAP_FIT_NONE;
    const double n = (double)m->count, squares = m->sum_of_squares - m->sum * m->sum / n;
    *chance = 1 / n;
    bool is_exact = false;
    if (statistic == LEAP_STATISTIC_SD)
        is_exact = is_near(x, sqrt(squares / n), step / 2) ||
                   (n > 1 && is_near(x, sqrt(squares / (n - 1)), step / 2));
    else
        is_exact = x == (statistic == LEAP_STATISTIC_MIN   ? m->min
                         : statistic == LEAP_STATISTIC_MAX ? m->max
                                                           : n);
    if (is_exact && x == m->min && x == m->max)
        return LEAP_FIT_UNTOLD;
    return is_exact ? LEAP_FIT_EXACT : LEAP_FIT_NONE;
}

#include "io/variable/dates.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "io/text/text.h"

enum { DAY_S = 86400, SHORTEST_MONTH = 28 };
static const char DIGITS[] = "0123456789";

/* The rest of the text, after what fills date; or NULL. */
static const char *read_day(const char *text, struct tm *date)
{
    static const char *const formats[] = {"%Y-%m-%d", "%Y/%m/%d", "%Y-%m"};
    *date = (struct tm){.tm_mday = 1};
    if (strspn(text, DIGITS) != 4)
        return NULL;
    const char *mark = strptime(text, "%Y", date);
    mark += *mark == '-' || *mark == ' ';
    if (*mark == 'Q' && mark[1] >= '1' && mark[1] <= '4') {
        date->tm_mon = 3 * (mark[1] - '1');
        return mark + 2;
    }
    if (*mark == 'W' && strspn(mark + 1, DIGITS) == 2) {
        date->tm_mday = 4; /* which is in the first week */
        timegm(date);
        date->tm_mday += 7 * (10 * (mark[1] - '0') + mark[2] - '1') - (date->tm_wday + 6) % 7;
        return mark + 3;
    }
    const char *rest = NULL;
    for (size_t i = 0; !rest && i < LEAP_COUNT(formats); i++)
        rest = strptime(text, formats[i], date);
    return rest;
}

static double read_date(const char *text, struct tm *date)
{
    const char *rest = read_day(text, date);
    double fraction = 0;
    if (rest && (*rest == 'T' || *rest == ' ')) {
        const char *time = rest + 1;
        rest = strptime(time, "%T", date);
        rest = rest ? rest : strptime(time, "%R", date);
        if (rest && *rest == '.') {
            for (int place = 1; strspn(++rest, DIGITS) > 0; place++)
                fraction += pow(10, -place) * (*rest - '0');
        }
        if (rest && *rest)
            rest = strcmp(rest, " UTC") == 0 ? "" : strptime(rest, "%z", date);
    }
    const double offset_s = (double)date->tm_gmtoff;
    return rest && !*rest ? (double)timegm(date) + fraction - offset_s : NAN;
}

double leap_date_seconds(const char *text)
{
    struct tm date;
    return read_date(text, &date);
}

static int count_months(const struct tm *from, const struct tm *to)
{
    return 12 * (to->tm_year - from->tm_year) + to->tm_mon - from->tm_mon;
}

int64_t leap_dates_find_gap(const leap_labels *dates)
{
    struct tm before = {0}, date;
    double before_s = 0, step_s = 0;
    int step_months = 0;
    bool is_even = true, is_monthly = true;
    for (int64_t i = 0; i < dates->count; i++) {
        const double date_s = read_date(dates->items[i], &date);
        if (i == 1) {
            step_s = date_s - before_s;
            step_months = count_months(&before, &date);
        }
        if (i > 0) {
            is_even = is_even && fabs(date_s - before_s - step_s) < 1e-5;
            is_monthly = is_monthly && step_months > 0 &&
                         count_months(&before, &date) == step_months &&
                         (date.tm_mday == before.tm_mday ||
                          (date.tm_mday >= SHORTEST_MONTH && before.tm_mday >= SHORTEST_MONTH));
        }
        if (!is_even && !is_monthly)
            return i;
        before = date;
        before_s = date_s;
    }
    return 0;
}

static bool fill_by(leap_labels *dates, int64_t count, int step_days, int step_months)
{
    struct tm date;
    read_date(dates->items[0], &date);
    const char *format = strlen(dates->items[0]) == strlen("2000-01") ? "%Y-%m" : "%Y-%m-%d";
    leap_labels all = {0};
    bool has_memory = true;
    for (int64_t i = 0; has_memory && i < count; i++) {
        char text[32];
        timegm(&date);
        strftime(text, sizeof text, format, &date);
        has_memory = leap_labels_add(&all, text) > 0;
        date.tm_mday += step_days;
        date.tm_mon += step_months;
    }
    if (all.count == count && !leap_labels_find_absent(dates, &all)) {
        leap_labels_clear(dates);
        *dates = all;
    } else {
        leap_labels_clear(&all);
    }
    return has_memory;
}

bool leap_dates_fill(leap_labels *dates, int64_t count)
{
    struct tm first, last;
    const double span_s =
        read_date(dates->items[dates->count - 1], &last) - read_date(dates->items[0], &first);
    const int n_days = (int)(span_s / DAY_S), n_months = count_months(&first, &last);
    if (count > dates->count && n_months > 0 && n_months % (count - 1) == 0 &&
        !fill_by(dates, count, 0, (int)(n_months / (count - 1))))
        return false;
    return count <= dates->count || n_days == 0 || n_days % (count - 1) != 0 ||
           fill_by(dates, count, (int)(n_days / (count - 1)), 0);
}

#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/minmax.h"

enum { LONGEST_NAME = 63 };

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, size_t n_a, const char *b, size_t n_b)
{
    int64_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= n_a; i++) {
        for (size_t j = 0; j <= n_b; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (int64_t)(i + j);
                continue;
            }
            const int differs =
                tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] = leap_min(cost[i - 1][j - 1] + differs,
                                  leap_min(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = leap_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return (size_t)cost[n_a][n_b];
}

void leap_spelling_offer(leap_spelling *spelling, const char *candidate)
{
    size_t n_typed = strlen(spelling->typed), n_candidate = strlen(candidate);
    if (n_typed > LONGEST_NAME || n_candidate > LONGEST_NAME)
        return;
    size_t distance = edit_distance(spelling->typed, n_typed, candidate, n_candidate);
    if (distance > (n_typed + 1) / 3 || (spelling->nearest && distance >= spelling->distance))
        return;
    spelling->nearest = candidate;
    spelling->distance = distance;
}

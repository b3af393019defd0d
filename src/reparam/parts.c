/* Divides a vector that stacks the effects of several factors. A scale changes the gradients of its
 * own part by a common ratio, so the parts end where that ratio changes. */
#include <math.h>

#include "base/minmax.h"
#include "reparam/structure.h"

enum { MAX_PARTS = 16, MIN_MEAN_LENGTH = 4 };
static const double tolerance = 1e-3;

void leap_parts_note(leap_arena *arena, leap_family *family, const double *x, const double *changes)
{
    const leap_parameter *p = family->parameter;
    if (p->local || !leap_parameter_is_vector(p))
        return;
    const int64_t most = leap_min(MAX_PARTS, p->count / MIN_MEAN_LENGTH);
    int64_t starts[MAX_PARTS] = {0}, n_parts = 1;
    double ratio = NAN;
    bool has_scaled_part = false;
    for (int64_t j = 0; j < p->count; j++) {
        if (x[j] == 0.0 && changes[j] == 0.0) /* a group without data fits any part */
            continue;
        const double own = changes[j] / x[j];
        if (fabs(own - ratio) > tolerance * fabs(ratio)) {
            if (n_parts >= most)
                return;
            starts[n_parts++] = j;
        }
        ratio = own;
        has_scaled_part |= own != 0.0 && j + 1 - starts[n_parts - 1] >= LEAP_MIN_GROUPS;
    }
    if (n_parts == 1 || !has_scaled_part)
        return;
    if (!family->starts_part)
        family->starts_part = LEAP_NEW(arena, bool, (size_t)p->count);
    for (int64_t k = 0; k < n_parts; k++)
        family->starts_part[starts[k]] = true;
}

leap_parameters leap_parts_replace(leap_arena *arena, leap_parameters parameters,
                                   const leap_family *family)
{
    leap_parameter *items = NULL;
    int count = 0;
    for (const leap_parameter *p = parameters.items; p < parameters.items + parameters.count; p++) {
        if (p != family->parameter)
            LEAP_APPEND(arena, items, count, *p);
    }
    leap_parameter part = *family->parameter;
    for (int64_t j = 1; j <= family->n_groups; j++) {
        if (j == family->n_groups || family->starts_part[j]) {
            part.count = family->parameter->start + j - part.start;
            part.n_all = part.slowest = part.fastest = part.count;
            LEAP_APPEND(arena, items, count, part);
            part.start += part.count;
        }
    }
    return (leap_parameters){items, count};
}

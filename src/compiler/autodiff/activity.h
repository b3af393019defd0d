/* Activity analysis. A value or memory is *active* if it depends on the parameters and the result
 * depends on it. */
#ifndef LEAP_COMPILER_AUTODIFF_ACTIVITY_H
#define LEAP_COMPILER_AUTODIFF_ACTIVITY_H

#include "compiler/ir/ir.h"

/* Whether a derivative flows from the node back into its argument. */
bool leap_flows_into(const leap_node *node, int argument);

/* By id, for the density whose result is that memory. It needs leap_find_uniformity. */
bool *leap_find_activity(leap_ir *ir, const leap_node *result);

#endif

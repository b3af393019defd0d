/* Chooses the coordinates that the chains move in: the program's own, or those of a transform that
 * is fitted again each time warm-up has doubled in length. All the chains have the same.
 * Collective. */
#ifndef LEAP_ADAPT_COORDINATES_H
#define LEAP_ADAPT_COORDINATES_H

#include "adapt/sync_point.h"

/* At a sync point, before the metric is fitted. True if the chains have taken up a transform or
 * given it up, so that their step sizes no longer suit. */
bool leap_coordinates_adapt(const leap_sync_point *sync);

#endif

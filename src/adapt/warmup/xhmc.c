#include "adapt/warmup/xhmc.h"

#include "adapt/warmup/windowed.h"

void leap_xhmc_adapt(const leap_sync_point *sync)
{
    leap_windowed_adapt(sync);
    if (leap_windowed_has_ended(sync))
        leap_windowed_hand_over(sync, LEAP_TRAJECTORY_EXHAUSTIVE, 0.0);
}

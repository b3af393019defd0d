/* Which row loops a build collapses to sufficient statistics. */
#ifndef LEAP_COMPILER_TREE_COLLAPSING_H
#define LEAP_COMPILER_TREE_COLLAPSING_H

typedef enum {
    LEAP_COLLAPSE_AUTO, /* those where it pays */
    LEAP_COLLAPSE_NEVER,
    LEAP_COLLAPSE_AS_IF_LONG, /* those where it would, if the data had more rows */
    LEAP_COLLAPSE_ALWAYS,
} leap_collapsing;

#endif

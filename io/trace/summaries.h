/* The variables of which a trace keeps a summary in place of the draws. Each is stored as if its
 * statistics were draws, and twice: the ranks write a spare copy that no group lists, and an edit
 * then exchanges the two copies' chunks. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_SUMMARIES_H
#define LEAP_IO_TRACE_SUMMARIES_H

#include "io/trace/layout.h"

/* A step in an edit, for a layout of summaries. If is_new, the spares have been written, and are
 * shown. Unless spares is NULL, there is then room for others, which spares[n_columns] describe. */
bool leap_trace_summaries_update(leap_h5_edit *edit, const leap_trace_layout *layout, bool is_new,
                                 leap_storage *spares);

#endif

/* The end of a run that has written draws: a short summary, and its findings as warnings. */
#ifndef LEAP_COMMANDS_CLOSING_SUMMARY_H
#define LEAP_COMMANDS_CLOSING_SUMMARY_H

#include "record/record.h"

/* Local, on rank 0. Reads the finished trace. */
leap_status leap_print_closing_summary(const leap_job *job, const leap_record *record,
                                       leap_error *err);

/* Local. Only the finding about draws whose generated quantities the program rejected. */
void leap_warn_of_rejections(const leap_job *job, const leap_record *record);

#endif

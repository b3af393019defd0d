/* The end of a run that has written draws: a short summary, and its findings as warnings. */
#ifndef LEAP_SAMPLE_CLOSING_SUMMARY_H
#define LEAP_SAMPLE_CLOSING_SUMMARY_H

#include "record/record.h"

/* Collective, and agreed. Reads the finished trace, and rank 0 prints. */
leap_status leap_closing_summary_print(const leap_job *job, const leap_record *record,
                                       leap_error *err);

#endif

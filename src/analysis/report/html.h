/* Text and plots in an HTML page. Local. The stream remembers any error. */
#ifndef LEAP_ANALYSIS_REPORT_HTML_H
#define LEAP_ANALYSIS_REPORT_HTML_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Any text, as the content of an element, cut short with an ellipsis after about max_bytes. */
void leap_html_text(FILE *stream, const char *text, size_t max_bytes);

/* A whole number with commas, returned by value so that it can stand among printf's arguments. */
typedef struct {
    char text[32];
} leap_grouped;

leap_grouped leap_html_count(int64_t count);

typedef struct {
    double low, high; /* if they are equal, the plot widens them */
    bool has_ticks;
    bool is_whole; /* the ticks must be whole numbers */
} leap_axis;

/* An inline SVG image, in pixels. The caller sets what comes before the margins. */
typedef struct {
    FILE *stream;
    const char *title; /* for readers that do not see it; not a user's text */
    int width, height;
    leap_axis x, y;
    int left, bottom;
} leap_plot;

/* The first draws the frame and its ticks. */
void leap_plot_open(leap_plot *plot);
void leap_plot_close(const leap_plot *plot);

/* Where a value lies in the image. */
double leap_plot_x(const leap_plot *plot, double x);
double leap_plot_y(const leap_plot *plot, double y);

#endif

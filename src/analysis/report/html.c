#include "analysis/report/html.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* In pixels. */
enum { TOP = 6, RIGHT = 14, LETTER = 6, MAX_TICKS = 12 };

void leap_html_text(FILE *stream, const char *text, size_t max_bytes)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        const bool starts_letter = (*c & 0xC0) != 0x80;
        if ((size_t)((const char *)c - text) >= max_bytes + (starts_letter ? 0 : 3)) {
            fputs("&hellip;", stream);
            return;
        }
        if (strchr("&<>\"'", *c))
            fprintf(stream, "&#%d;", *c);
        else if (*c < ' ' && !strchr("\t\r\n", *c))
            fprintf(stream, "&#%d;", 0x2400 + *c); /* its picture */
        else
            fputc(*c, stream);
    }
}

leap_grouped leap_html_count(int64_t count)
{
    char digits[24];
    const int n_digits = snprintf(digits, sizeof digits, "%" PRId64, count);
    leap_grouped result = {{0}};
    for (int i = 0, length = 0; i < n_digits; i++) {
        if (i > (count < 0) && (n_digits - i) % 3 == 0)
            result.text[length++] = ',';
        result.text[length++] = digits[i];
    }
    return result;
}

/* From 0 at low to 1 at high. Halving first keeps any range finite. */
static double locate(const leap_axis *axis, double value)
{
    return (value / 2 - axis->low / 2) / (axis->high / 2 - axis->low / 2);
}

double leap_plot_x(const leap_plot *plot, double x)
{
    return plot->left + locate(&plot->x, x) * (plot->width - RIGHT - plot->left);
}

double leap_plot_y(const leap_plot *plot, double y)
{
    const int base = plot->height - plot->bottom;
    return base - locate(&plot->y, y) * (base - TOP);
}

typedef struct {
    int count, longest;
    double values[MAX_TICKS];
    char labels[MAX_TICKS][32];
} ticks;

/* At most about n_most, at multiples of 1, 2 or 5 times a power of ten. */
static ticks choose_ticks(const leap_axis *axis, int n_most)
{
    ticks t = {0};
    const double least = fmax(axis->high / n_most - axis->low / n_most, axis->is_whole);
    const double unit = pow(10, floor(log10(least))), ratio = least / unit;
    const double step = unit * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    const double size = floor(log10(fmax(fabs(axis->low), fabs(axis->high))));
    const double digits = fmax(size - floor(log10(step)) + 1, size < 6 ? size + 1 : 1);
    for (const double first = ceil(axis->low / step); axis->has_ticks && t.count < MAX_TICKS;) {
        const double value = (first + t.count) * step;
        if (!(value <= axis->high))
            break;
        const int length = snprintf(t.labels[t.count], sizeof *t.labels, "%.*g",
                                    (int)fmax(fmin(digits, 16), 1), value == 0 ? 0 : value);
        t.longest = length > t.longest ? length : t.longest;
        t.values[t.count++] = value;
    }
    return t;
}

static void widen(leap_axis *axis)
{
    if (axis->high / 2 - axis->low / 2 > 0)
        return;
    const double margin = fmax(1, fabs(axis->low) * 1e-3);
    axis->low -= margin;
    axis->high += margin;
}

void leap_plot_open(leap_plot *plot)
{
    widen(&plot->x);
    widen(&plot->y);
    const ticks up = choose_ticks(&plot->y, 5);
    plot->left = up.count > 0 ? (int)fmax(34, 8 + LETTER * up.longest) : RIGHT;
    plot->bottom = plot->x.has_ticks ? 18 : TOP;
    const int width = plot->width - RIGHT - plot->left, base = plot->height - plot->bottom;
    const ticks along = choose_ticks(&plot->x, 6);

    FILE *stream = plot->stream;
    fprintf(stream, "<svg viewBox=\"0 0 %d %d\" width=\"%d\" role=\"img\" aria-label=\"%s\">",
            plot->width, plot->height, plot->width, plot->title);
    double taken = -INFINITY; /* by the labels so far */
    for (int i = 0; i < along.count; i++) {
        const double x = leap_plot_x(plot, along.values[i]);
        const double half = LETTER * (double)strlen(along.labels[i]) / 2 + 3;
        const double middle = fmax(fmin(x, plot->width - half), half);
        fprintf(stream, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>", x, TOP, base + 3);
        if (middle - half < taken)
            continue;
        fprintf(stream, "<text x=\"%.1f\" y=\"%d\">%s</text>", middle, base + 14, along.labels[i]);
        taken = middle + half;
    }
    for (int i = 0; i < up.count; i++) {
        const double y = leap_plot_y(plot, up.values[i]);
        fprintf(stream,
                "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                "<text class=\"y\" x=\"%d\" y=\"%.1f\">%s</text>",
                plot->left - 3, y, plot->left + width, plot->left - 5, y + 3, up.labels[i]);
    }
}

void leap_plot_close(const leap_plot *plot)
{
    fputs("</svg>", plot->stream);
}

#include "sample/progress.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/console.h"
#include "base/minmax.h"

enum { BAR_WIDTH = 20, COLUMNS_FOR_BAR = 80, TICK_S = 1 };

leap_progress leap_progress_begin(int64_t n_warmup, int64_t n_iterations, int64_t n_done)
{
    return (leap_progress){
        .n_warmup = n_warmup,
        .n_iterations = n_iterations,
        .n_done = n_done,
        .n_columns = leap_console_count_columns(),
        .begin_s = omp_get_wtime(),
        .older = {.n_iterations = n_done},
        .newer = {.n_iterations = n_done},
    };
}

typedef struct {
    char text[48];
} duration;

static duration format_duration(double seconds)
{
    duration result = {"?"};
    const int64_t s = seconds < 1e12 ? llround(seconds) : -1;
    if (s >= 3600)
        snprintf(result.text, sizeof result.text, "%" PRId64 ":%02d:%02d", s / 3600,
                 (int)(s / 60 % 60), (int)(s % 60));
    else if (s >= 0)
        snprintf(result.text, sizeof result.text, "%d:%02d", (int)(s / 60), (int)(s % 60));
    return result;
}

static void show(const leap_progress *progress, double time_s, int64_t n_done, int64_t n_divergent)
{
    const bool is_warming = n_done < progress->n_warmup;
    const int64_t n_whole = progress->n_iterations - progress->n_skipped;
    const int64_t n_left = is_warming ? n_whole - n_done : progress->n_iterations - n_done;
    const double fraction = (double)(n_whole - n_left) / (double)n_whole;
    const int64_t n_recent = n_done - progress->older.n_iterations;
    double left_s = n_left == 0 ? 0.0 : INFINITY;
    if (n_recent > 0 && time_s >= 0.25) /* sooner, the pace would be a guess */
        left_s = (time_s - progress->older.time_s) / (double)n_recent * (double)n_left;
    char bar[BAR_WIDTH + 4] = "";
    if (progress->n_columns >= COLUMNS_FOR_BAR) {
        snprintf(bar, sizeof bar, "[%*s] ", BAR_WIDTH, "");
        memset(bar + 1, '#', (size_t)(fraction * BAR_WIDTH));
    }
    char line[256];
    const char *phase = is_warming ? "warm-up" : "sampling";
    const int length =
        snprintf(line, sizeof line, "%-8s %s%3d%%, %s spent, %s left",
                 progress->activity ? progress->activity : phase, bar, (int)(100.0 * fraction),
                 format_duration(time_s).text, format_duration(left_s).text);
    if (!progress->activity)
        snprintf(line + length, sizeof line - (size_t)length, ", %" PRId64 " divergence%s",
                 n_divergent, leap_plural(n_divergent));
    if (progress->stage[0] && n_left > 0)
        snprintf(line, sizeof line, "%s, %s spent", progress->stage, format_duration(time_s).text);
    if (progress->n_columns > 0) /* padded over the last line, and cut so that it cannot wrap */
        fprintf(leap_messages(), "\r%-*.*s", progress->n_columns - 1, progress->n_columns - 1,
                line);
    else
        fprintf(leap_messages(), "%s\n", line);
    fflush(leap_messages());
}

static void follow_warmup(leap_progress *progress, int64_t n_done)
{
    const int64_t n_max = progress->n_warmup;
    if (n_done < n_max) {
        progress->n_warmed = n_done;
        progress->n_skipped = n_max - leap_min(n_max / 10 + n_done, n_max);
        return;
    }
    progress->has_auto_warmup = false;
    progress->n_skipped = n_max - progress->n_warmed;
    if (progress->newer.n_iterations < n_max) {
        progress->older.n_iterations += progress->n_skipped;
        progress->newer.n_iterations += progress->n_skipped;
    }
}

static void show_if_due(leap_progress *progress)
{
    const int64_t n_done = progress->n_done;
    if (progress->has_auto_warmup)
        follow_warmup(progress, n_done);
    const double time_s = omp_get_wtime() - progress->begin_s;
    if (time_s > 1.5 * progress->newer.time_s && n_done > progress->newer.n_iterations) {
        progress->older = progress->newer;
        progress->newer = (leap_progress_mark){time_s, n_done};
    }
    if (time_s < progress->next_s || n_done == progress->n_iterations)
        return;
    show(progress, time_s, n_done, progress->n_divergent);
    progress->has_shown = true;
    const double log_interval_s = fmin(fmax(time_s / 4.0, 5.0), 600.0);
    progress->next_s = time_s + (progress->n_columns > 0 ? 0.1 : log_interval_s);
}

void leap_progress_update(leap_progress *progress, int64_t n_done, int64_t n_divergent)
{
#pragma omp critical(leap_progress)
    {
        progress->n_done = n_done;
        progress->n_divergent = n_divergent;
        progress->is_fresh = true;
        show_if_due(progress);
    }
}

void leap_progress_set_stage(leap_progress *progress, const char *stage)
{
#pragma omp critical(leap_progress)
    snprintf(progress->stage, sizeof progress->stage, "%s", stage);
}

static void *tick(void *context)
{
    leap_progress *progress = context;
    for (;;) {
        struct timespec end;
        clock_gettime(CLOCK_MONOTONIC, &end);
        end.tv_sec += TICK_S;
        if (sem_clockwait(&progress->ticker_must_end, CLOCK_MONOTONIC, &end) == 0)
            return NULL;
#pragma omp critical(leap_progress)
        {
            if (!progress->is_fresh)
                show_if_due(progress);
            progress->is_fresh = false;
        }
    }
}

/* If no thread can be had, the run goes on with fewer lines. */
void leap_progress_keep_ticking(leap_progress *progress)
{
    sem_init(&progress->ticker_must_end, 0, 0);
    progress->has_ticker = pthread_create(&progress->ticker, NULL, tick, progress) == 0;
}

void leap_progress_clear(leap_progress *progress)
{
    if (progress->has_ticker) {
        sem_post(&progress->ticker_must_end);
        pthread_join(progress->ticker, NULL);
        sem_destroy(&progress->ticker_must_end);
        progress->has_ticker = false;
    }
    if (progress->has_shown && progress->n_columns > 0)
        fprintf(leap_messages(), "\r%*s\r", progress->n_columns - 1, "");
}

void leap_progress_end(leap_progress *progress, int64_t n_done, int64_t n_divergent)
{
    show(progress, omp_get_wtime() - progress->begin_s, n_done, n_divergent);
    if (progress->n_columns > 0)
        fputc('\n', leap_messages());
}

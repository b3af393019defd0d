#include "io/parts/row.h"

#include "io/parts/parameter_runs.h"

typedef struct {
    const leap_row *row;
    char *values;
    size_t value_bytes;
} mover;

void leap_row_begin(leap_row *row, const char *field)
{
    if (row->file)
        leap_columns_select(row->file, row->table, field);
    row->at = 0;
}

void leap_row_move_shared(leap_row *row, void *values, int64_t count)
{
    if (row->file && row->moves_shared)
        leap_columns_move(row->file, row->index, row->at, count, values);
    row->at += count;
}

static void move_run(void *context, leap_parameter_run run)
{
    const mover *m = context;
    if (!run.is_shared || m->row->moves_shared)
        leap_columns_move(m->row->file, m->row->index, m->row->at + run.in_program, run.count,
                          m->values + (size_t)run.in_shard * m->value_bytes);
}

void leap_row_move_vector(leap_row *row, void *values, size_t value_bytes)
{
    if (row->file)
        leap_parameter_runs_visit(row->layout, move_run, &(mover){row, values, value_bytes});
    row->at += row->layout->n_all;
}

void leap_row_move_parameters(leap_row *row, double *vector)
{
    leap_row_move_vector(row, vector, sizeof *vector);
}

static void move_local_run(void *context, leap_parameter_run run)
{
    const mover *m = context;
    const int64_t first = run.in_shard - m->row->layout->n_shared;
    if (!run.is_shared)
        leap_columns_move(m->row->file, m->row->index, m->row->at + run.in_kind, run.count,
                          m->values + (size_t)first * m->value_bytes);
}

void leap_row_move_locals(leap_row *row, void *values, size_t value_bytes)
{
    if (row->file)
        leap_parameter_runs_visit(row->layout, move_local_run, &(mover){row, values, value_bytes});
    row->at += row->layout->n_all - row->layout->n_shared;
}

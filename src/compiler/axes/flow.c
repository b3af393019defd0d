/* Variables through branches and loops: which assignment a read sees, and whether an iteration sees
 * those before it, which gives a meaning to the order of the loop's axis. */
#include <string.h>

#include "compiler/axes/axes_impl.h"

leap_axis_variable *leap_axis_bind(leap_axis_finder *f, const char *name, leap_axis_value value)
{
    leap_axis_variable *variable = LEAP_NEW(f->arena, leap_axis_variable, 1);
    *variable = (leap_axis_variable){value, .declared_in = f->region};
    leap_interpreter_bind(&f->in, name, variable);
    return variable;
}

leap_axis_region *leap_axis_enter(leap_axis_finder *f)
{
    leap_axis_region *region = LEAP_NEW(f->arena, leap_axis_region, 1);
    region->outer = f->region;
    return f->region = region;
}

void leap_axis_leave(leap_axis_finder *f)
{
    f->region->is_closed = true;
    f->region = f->region->outer;
}

static bool is_indexed_by(const leap_expr *place, const char *counter)
{
    for (; counter && place->kind != LEAP_EXPR_VARIABLE; place = place->args[0]) {
        for (int i = 0; i < place->n_indices; i++) {
            const leap_index *index = &place->indices[i];
            if (!index->is_range && index->first->kind == LEAP_EXPR_VARIABLE &&
                strcmp(index->first->name, counter) == 0)
                return true;
        }
    }
    return false;
}

static leap_axis_access *find_access(leap_axis_finder *f, leap_axis_region *loop,
                                     const leap_axis_variable *variable)
{
    for (int i = 0; i < loop->n_accesses; i++) {
        if (loop->accesses[i].variable == variable)
            return &loop->accesses[i];
    }
    LEAP_APPEND(f->arena, loop->accesses, loop->n_accesses,
                (leap_axis_access){.variable = variable});
    return &loop->accesses[loop->n_accesses - 1];
}

/* Whether what was done in the region has been done by now. An inner loop is taken to fill what it
 * sets, as when it prepares the terms of a mixture. */
static bool has_run(const leap_axis_region *region)
{
    while (region && region->is_closed && (region->is_loop || region->is_certain))
        region = region->outer;
    return region && !region->is_closed;
}

void leap_axis_access_place(leap_axis_finder *f, const leap_expr *place, leap_axis_action action)
{
    const leap_axis_variable *variable =
        leap_interpreter_look_up(&f->in, leap_tree_base_name(place));
    for (leap_axis_region *loop = f->region; variable && loop != variable->declared_in;
         loop = loop->outer) {
        if (!loop->over)
            continue;
        leap_axis_access *a = find_access(f, loop, variable);
        const bool is_own = is_indexed_by(place, loop->counter), is_set = has_run(a->set_in);
        if (action != LEAP_AXIS_READ)
            *(is_own ? &a->writes_own : &a->writes_others) = true;
        else if (!is_set)
            *(is_own ? &a->reads_own : &a->reads_others) = true;
        if (action == LEAP_AXIS_SET && !is_own && !is_set)
            a->set_in = f->region;
        if ((a->reads_others && (a->writes_own || a->writes_others)) ||
            (a->reads_own && a->writes_others))
            leap_axis_order(loop->over, place->span, "carries a value along its axis");
    }
}

leap_axis_value leap_axis_load(leap_axis_finder *f, leap_axis_variable *variable)
{
    if (!variable->is_reassignable || variable->is_merged)
        return variable->value;
    if (!variable->assigned_in || variable->assigned_in->is_closed) {
        variable->is_merged = true;
        variable->value.is_first = false;
        if (variable->n_assigned != 1)
            variable->value.counts = NULL;
        for (int i = 0; i < variable->n_assigned; i++)
            leap_axis_unify(variable->value.values, variable->assigned[i]);
        return variable->value;
    }
    leap_axis_value value = variable->value;
    for (const leap_axis_region *r = f->region; r != variable->assigned_in; r = r->outer) {
        if (r->is_loop) {
            variable->read_in_loop = r;
            value.is_first = false;
        }
    }
    return value;
}

void leap_axis_reassign(leap_axis_finder *f, leap_axis_variable *variable, leap_axis_value value)
{
    if (variable->is_merged || (variable->read_in_loop && !variable->read_in_loop->is_closed)) {
        leap_axis_unify(variable->value.values, value.values);
        value.counts = NULL;
        value.is_first = false;
    }
    variable->value = value;
    variable->assigned_in = f->region;
    LEAP_APPEND(f->arena, variable->assigned, variable->n_assigned, value.values);
}

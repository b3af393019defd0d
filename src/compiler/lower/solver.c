/* Lowers calls of the ODE solvers and of integrate_1d. The function that the program passes becomes
 * a callee, which reads its arguments from the start of the solver's argument buffer.
 * src/library/integrators.stan checks the arguments. */
#include <string.h>

#include "compiler/lower/routine.h"

typedef struct {
    const char *name;
    leap_ode_method method;
    int n_controls; /* the arguments between the times and those for the function */
    bool is_legacy; /* integrate_ode*: the state is an array, and any controls come last */
} ode_form;

enum { N_TOLERANCES = 3, N_ADJOINT_CONTROLS = 11, N_LEGACY_EXTRAS = 3 };

static const ode_form ode_forms[] = {
    {"ode_rk45", LEAP_ODE_RK45, 0, false},
    {"ode_ckrk", LEAP_ODE_CKRK, 0, false},
    {"ode_adams", LEAP_ODE_ADAMS, 0, false},
    {"ode_bdf", LEAP_ODE_BDF, 0, false},
    {"ode_rk45_tol", LEAP_ODE_RK45, N_TOLERANCES, false},
    {"ode_ckrk_tol", LEAP_ODE_CKRK, N_TOLERANCES, false},
    {"ode_adams_tol", LEAP_ODE_ADAMS, N_TOLERANCES, false},
    {"ode_bdf_tol", LEAP_ODE_BDF, N_TOLERANCES, false},
    {"ode_adjoint_tol_ctl", LEAP_ODE_BDF, N_ADJOINT_CONTROLS, false},
    {"integrate_ode", LEAP_ODE_RK45, 0, true},
    {"integrate_ode_rk45", LEAP_ODE_RK45, 0, true},
    {"integrate_ode_adams", LEAP_ODE_ADAMS, 0, true},
    {"integrate_ode_bdf", LEAP_ODE_BDF, 0, true},
};

static const leap_value *real_constant(leap_lowering *l, double x)
{
    return leap_value_of(l, leap_ir_real(l->ir, x));
}

/* Lowers the arguments after the function. Each is read twice, by the checks and by the packing. */
static leap_call lower_arguments(leap_lowering *l, const leap_expr *expr)
{
    leap_call call = leap_lower_arguments(l, expr, 1);
    for (int i = 0; i < call.n_args; i++)
        call.args[i] =
            leap_value_as_data(l, leap_value_reusable(l, call.args[i]), call.args[i]->is_data);
    return call;
}

/* Lowers the user's function as a callee. The solver supplies its first two arguments. They count
 * as data, except for an ODE's state, in which the solver needs a derivative. */
static const leap_callee *lower_callee(leap_lowering *caller, const leap_expr *expr, bool is_ode,
                                       const leap_value *const *given)
{
    const leap_function *function = expr->args[0]->function;
    leap_callee_lowering c;
    leap_lowering *l = &c.l;
    leap_callee_open(&c, caller, function);
    l->inlining = caller->inlining;
    l->b.span = caller->b.span;
    const leap_value **args =
        LEAP_NEW(l->ir->arena, const leap_value *, (size_t)function->n_arguments);
    for (int i = 0; i < function->n_arguments; i++) {
        const leap_value *like =
            i < 2 ? leap_value_as_data(l, given[i], !is_ode || i == 0) : given[i];
        args[i] = leap_buffer_unpack(l, &c.arguments, like);
    }
    leap_node *length = is_ode ? args[1]->dims[0] : leap_ir_int(l->ir, 1);
    leap_callee_declare_results(&c, length);
    const leap_value *result = leap_inline(l, function, args);
    l->library_call = expr->name;
    if (is_ode)
        leap_require_equal(l, result->dims[0], length,
                           "the function returns %v derivatives, but the state has %v elements");
    leap_value_assign(l,
                      leap_buffer_view(l, c.results, leap_ir_int(l->ir, 0), result->type, &length),
                      result, "the result");
    leap_callee_close(&c, -1);
    return c.callee;
}

/* Fills in four controls: the method, the relative and absolute tolerances, and the most steps. */
static void lower_controls(leap_lowering *l, const ode_form *form, const leap_call *call,
                           const leap_value **controls)
{
    const leap_value **given = call->args + 3 + (form->is_legacy ? N_LEGACY_EXTRAS : 0);
    bool is_explicit = form->method == LEAP_ODE_RK45 || form->method == LEAP_ODE_CKRK;
    controls[0] = real_constant(l, form->method);
    if (form->n_controls == N_ADJOINT_CONTROLS) {
        const leap_value *all[1 + N_ADJOINT_CONTROLS] = {call->args[0]};
        memcpy(all + 1, given, N_ADJOINT_CONTROLS * sizeof *given);
        const leap_value *chosen =
            leap_lower_call(l, NULL, &(leap_call){"adjoint_controls", LEAP_COUNT(all), all});
        for (int i = 0; i <= N_TOLERANCES; i++)
            controls[i] = leap_value_member(l, chosen, i);
    } else if (form->is_legacy ? call->n_args > 3 + N_LEGACY_EXTRAS : form->n_controls > 0) {
        memcpy(controls + 1, given, N_TOLERANCES * sizeof *given);
    } else {
        controls[1] = controls[2] = real_constant(l, is_explicit ? 1e-6 : 1e-10);
        controls[3] = real_constant(l, is_explicit ? 1e6 : 1e8);
    }
    LEAP_CALL_LIBRARY(l, "check_ode_controls", controls[1], controls[2], controls[3]);
}

static const leap_value *lower_ode(leap_lowering *l, const leap_expr *expr, const ode_form *form)
{
    leap_call call = lower_arguments(l, expr);
    const leap_value *state = call.args[0], *times = call.args[2];
    int n_for_function = expr->args[0]->function->n_arguments, n_packed = n_for_function + 6;
    const leap_value **packed = LEAP_NEW(l->ir->arena, const leap_value *, (size_t)n_packed);
    l->library_call = expr->name;
    packed[0] = leap_value_promote(l, call.args[1], leap_plain_type(LEAP_TYPE_REAL));
    packed[1] = leap_value_promote(l, state, expr->args[0]->function->arguments[1].type);
    LEAP_CALL_LIBRARY(l, "check_ode_problem", state, packed[0], times);
    for (int i = 2; i < n_for_function; i++) {
        packed[i] = call.args[1 + form->n_controls + i];
        for (int j = 0; j < leap_count_leaves(packed[i]->type); j++) {
            const leap_value *leaf = leap_value_force(l, leap_value_leaf(packed[i], j));
            if (leaf->type.kind != LEAP_TYPE_INT)
                LEAP_CALL_LIBRARY(l, "check_ode_argument", leaf);
        }
    }
    packed[n_for_function] = times;
    lower_controls(l, form, &call, packed + n_for_function + 1);
    packed[n_packed - 1] = leap_value_of(l, times->dims[0]);
    l->library_call = NULL;

    const leap_callee *callee = lower_callee(l, expr, true, packed);
    leap_node *dims[] = {times->dims[0], state->dims[0]};
    leap_node *arguments = leap_buffer_pack(l, n_packed, packed);
    leap_node *results = leap_callee_call(l, LEAP_ROUTINE_ode, expr->name, callee, arguments,
                                          leap_multiply_all(l, 2, dims));
    return leap_buffer_view(l, results, leap_ir_int(l->ir, 0), expr->type, dims);
}

/* The arguments a, b, theta, x_r, x_i and perhaps the tolerance are already in the buffer's order.
 */
static const leap_value *lower_integral(leap_lowering *l, const leap_expr *expr)
{
    leap_call call = lower_arguments(l, expr);
    const leap_value *packed[6] = {[5] = real_constant(l, 0x1p-26)};
    for (int i = 0; i < call.n_args; i++)
        packed[i] = i < 2 ? leap_value_promote(l, call.args[i], leap_plain_type(LEAP_TYPE_REAL))
                          : call.args[i];
    l->library_call = expr->name;
    LEAP_CALL_LIBRARY(l, "check_integral", packed[0], packed[1], packed[5]);
    l->library_call = NULL;
    const leap_callee *callee = lower_callee(l, expr, false, packed);
    leap_node *arguments = leap_buffer_pack(l, LEAP_COUNT(packed), packed);
    leap_node *results = leap_callee_call(l, LEAP_ROUTINE_integral, expr->name, callee, arguments,
                                          leap_ir_int(l->ir, 1));
    return leap_buffer_view(l, results, leap_ir_int(l->ir, 0), expr->type, NULL);
}

const leap_value *leap_lower_solver(leap_lowering *l, const leap_expr *expr)
{
    if (expr->function || expr->n_args == 0 || expr->args[0]->type.kind != LEAP_TYPE_FUNCTION)
        return NULL;
    if (strcmp(expr->name, "integrate_1d") == 0)
        return lower_integral(l, expr);
    for (size_t i = 0; i < LEAP_COUNT(ode_forms); i++)
        if (strcmp(ode_forms[i].name, expr->name) == 0)
            return lower_ode(l, expr, &ode_forms[i]);
    return NULL;
}

/* Matches the reductions of a program with those of a fit, by their keys. */
#include "compiler/provenance/provenance_impl.h"
#include "compiler/provenance/reductions.h"

typedef struct {
    leap_arena *arena;
    leap_provenance own, fit;
    const char *stored;
    leap_set seen;
    leap_set
        pinned; /* sums that must be computed again, since they are scaled by a new row count */
    leap_reduction_plan plan;
} taker;

/* The fit's reduction with this key: one that it used, if there is one. */
static const leap_reduced *find_match(const taker *t, const leap_reduced *r)
{
    const leap_reduced *match = NULL;
    for (int i = 0; i < t->fit.n_reduced; i++) {
        const leap_reduced *other = t->fit.reduced[i];
        if (other->key == r->key && (!match || other->is_used * (1 + other->is_applied) >
                                                   match->is_used * (1 + match->is_applied)))
            match = other;
    }
    return match;
}

/* The first line with a value for the key, or NULL. */
static const char *find_line(const taker *t, const char *key)
{
    const char *line = strstr(t->stored, key);
    return line && line[strlen(key)] == '\n' ? strstr(line + 1, key) : line;
}

/* Whether the fit never computed it, as in `if (is_scaled) z /= sd(z);` with the flag off. */
static bool was_skipped(const taker *t, const leap_reduced *r)
{
    const char *key = leap_arena_format(t->arena, LEAP_REDUCTION_KEY, r->key);
    return strstr(t->stored, key) && !find_line(t, key);
}

/* Whether the value means the fit's own. In the generated quantities, mean(y) may describe the new
 * rows, even though the fit computed it too. */
static bool is_of_fit(const taker *t, const leap_reduced *r)
{
    const leap_reduced *match = find_match(t, r);
    return match && match->is_used && !leap_reduced_is_layout(r) && !was_skipped(t, r) &&
           (!r->is_generated || (r->is_applied && match->is_applied));
}

/* Makes an array of the lines that each iteration of a loop stored. */
static const char *join_lines(const taker *t, const char *line, const char *key, int64_t first)
{
    char *array = LEAP_NEW(t->arena, char, strlen(line) + 2 * (size_t)first + 1), *end = array;
    for (int64_t i = 1; i < first; i++)
        end = stpcpy(end, ",0");
    for (; line; line = strstr(line, key)) {
        line += strlen(key);
        *end++ = ',';
        end = mempcpy(end, line, strcspn(line, "\n"));
    }
    *array = '[';
    *end = ']';
    return array;
}

/* The stored value that can take its place, or NULL. */
static const char *find_value(const taker *t, const leap_reduced *r)
{
    const bool lays_out_rows = r->is_structural && !r->sizes_parameter;
    if (!(r->declaration || r->expr) || lays_out_rows || leap_set_has(t->pinned, r) ||
        !is_of_fit(t, r))
        return NULL;
    const char *key = leap_arena_format(t->arena, LEAP_REDUCTION_KEY, r->key);
    const char *line = find_line(t, key), *json = line ? line + strlen(key) : NULL;
    if (json && !r->declaration && r->loop && *json != '[')
        return join_lines(t, line, key, r->loop->first);
    return json ? leap_arena_format(t->arena, "%.*s", (int)strcspn(json, "\n"), json) : NULL;
}

static void pin(taker *t, leap_set reduced)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        if (r->is_extensive && !leap_set_has(t->pinned, r)) {
            t->pinned = leap_set_with(t->arena, t->pinned, r);
            pin(t, r->parts);
        }
    }
}

/* Whether its count is of the rows at hand, and not one that the fit's value will replace. */
static bool has_new_count(const leap_reduced *r)
{
    bool is_new = !r->has_own_count;
    LEAP_EACH_IN (leap_reduced, part, r->parts)
        is_new |= part->is_structural;
    return is_new;
}

static void find_pinned(taker *t, leap_set reduced)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        if (leap_set_has(t->seen, r) || find_value(t, r))
            continue;
        t->seen = leap_set_with(t->arena, t->seen, r);
        if (r->is_scaled && has_new_count(r))
            pin(t, r->parts);
        find_pinned(t, r->parts);
    }
}

static bool share_a_name(leap_set first, leap_set second)
{
    LEAP_EACH_IN (leap_variable_facts, a, first)
        LEAP_EACH_IN (leap_variable_facts, b, second)
            if (strcmp(a->name, b->name) == 0)
                return true;
    return false;
}

/* Whether the value plays the role of one of the fit's although it is written differently: it
 * scales the predictor of the same coefficient, or else the outcome. */
static bool stands_in(const taker *t, const leap_reduced *r)
{
    /* In `mean(x_new) - mean(x)`, mean(x_new) is a new value of the predictor, not a new scale. */
    LEAP_EACH_IN (leap_reduced, partner, r->partners)
        if (!r->is_with_rows && is_of_fit(t, partner))
            return false;
    for (int i = 0; r->is_with_draws && i < t->fit.n_reduced; i++) {
        const leap_reduced *other = t->fit.reduced[i];
        if (!other->is_used || !other->is_applied || !other->is_basic ||
            leap_reduced_is_layout(other))
            continue;
        const bool is_alike = strcmp(r->name, other->name) == 0 && other->coefficients.count == 0;
        if (is_alike || share_a_name(r->coefficients, other->coefficients) ||
            share_a_name(r->inputs, other->inputs))
            return true;
    }
    return false;
}

static const char *add_name(taker *t, const char *name)
{
    LEAP_APPEND(t->arena, t->plan.added, t->plan.n_added, name);
    return name;
}

static void take(taker *t, const leap_reduced *r, const char *json)
{
    leap_reduction_plan *plan = &t->plan;
    int place = 0;
    while (t->own.reduced[place] != r)
        place++;
    const char *name = r->declaration
                           ? leap_arena_format(t->arena, "fit.%s", r->name)
                           : leap_arena_format(t->arena, "fit.%s#%d", r->name, place + 1);
    LEAP_APPEND(t->arena, plan->taken, plan->n_taken,
                ((leap_taken_value){add_name(t, name), json, r}));
}

static void decide(taker *t, leap_set reduced)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        if (leap_set_has(t->seen, r))
            continue;
        t->seen = leap_set_with(t->arena, t->seen, r);
        const char *json = find_value(t, r);
        if (json) {
            take(t, r, json);
            continue;
        }
        /* A parameter's size is checked against its draws. */
        const bool is_checked =
            r->is_basic && !leap_reduced_is_layout(r) && !(r->is_int && r->sizes_parameter);
        if (is_checked && is_of_fit(t, r))
            t->plan.repeated = leap_set_with(t->arena, t->plan.repeated, r);
        else if (is_checked && !find_match(t, r) && stands_in(t, r))
            t->plan.unmatched = leap_set_with(t->arena, t->plan.unmatched, r);
        decide(t, r->parts);
    }
}

static void remove_assignments(leap_stmt *stmt, const char *name)
{
    if (!stmt)
        return;
    const char *assigned = stmt->kind == LEAP_STMT_ASSIGN ? leap_tree_base_name(stmt->place) : NULL;
    if (assigned && strcmp(assigned, name) == 0)
        *stmt = (leap_stmt){LEAP_STMT_BLOCK, .span = stmt->span};
    for (int i = 0; i < stmt->n_statements; i++)
        remove_assignments(stmt->statements[i], name);
    remove_assignments(stmt->body, name);
    remove_assignments(stmt->otherwise, name);
}

/* Declares an alias of the loop's variable that functions can see, since the replaced expression
 * may be in one. */
static void name_index(taker *t, const leap_loop_facts *loop)
{
    leap_stmt *stmt = loop->stmt;
    leap_sized_type *type = LEAP_NEW(t->arena, leap_sized_type, 1);
    type->type = loop->index->type;
    const leap_stmt alias = {LEAP_STMT_DECLARE, stmt->span, add_name(t, loop->index->name), type,
                             .value =
                                 leap_tree_variable(t->arena, stmt->span, stmt->name, type->type)};
    stmt->body = leap_tree_block(
        t->arena, (leap_stmt *[]){leap_tree_statement(t->arena, alias), stmt->body}, 2);
}

/* Replaces the computation by the stored value. Returns the declaration that reads that, to go
 * before statement `at` of the block. */
static leap_stmt *replace(taker *t, const leap_taken_value *value, const leap_stmt *block, int at)
{
    const leap_reduced *r = value->reduced;
    leap_stmt *read = leap_reduced_declare(t->arena, r, value->name);
    leap_expr *variable = leap_tree_variable(t->arena, r->span, read->name, read->declared->type);
    if (r->declaration) {
        r->declaration->value = variable;
        for (int i = at + 1; i < block->n_statements; i++)
            remove_assignments(block->statements[i], r->declaration->name);
    } else if (r->loop) {
        name_index(t, r->loop);
        *r->expr = *leap_tree_element(t->arena, variable, r->loop->index);
    } else {
        *r->expr = *variable;
    }
    return read;
}

static void replace_all(taker *t)
{
    leap_stmt **old = &t->own.ast->blocks[LEAP_BLOCK_TRANSFORMED_DATA];
    leap_stmt *block = leap_tree_block(t->arena, NULL, 0);
    for (int i = 0; i <= (*old)->n_statements; i++) {
        leap_stmt *next = i < (*old)->n_statements ? (*old)->statements[i] : NULL;
        for (int k = 0; k < t->plan.n_taken; k++) {
            const leap_reduced *r = t->plan.taken[k].reduced;
            if (r->declaration ? r->declaration == next : r->statement == i)
                LEAP_APPEND(t->arena, block->statements, block->n_statements,
                            replace(t, &t->plan.taken[k], *old, i));
        }
        if (next)
            LEAP_APPEND(t->arena, block->statements, block->n_statements, next);
    }
    *old = block;
    /* Last, since this moves loops. */
    for (int k = 0; k < t->plan.n_taken; k++)
        leap_reduced_insert(t->arena, t->plan.taken[k].reduced);
}

leap_reduction_plan leap_reductions_take(leap_arena *arena, const leap_ast *ast,
                                         const char *const *kept, int n_kept, const leap_ast *fit,
                                         const char *stored)
{
    taker t = {arena, leap_provenance_find(arena, ast, fit), leap_provenance_find(arena, fit, fit),
               .stored = stored};
    leap_set needed = {0};
    for (int i = 0; i < n_kept; i++)
        needed = leap_set_union(arena, needed, leap_provenance_of(&t.own, kept[i])->reduced);
    for (int i = 0; i < t.own.n_reduced; i++)
        if (t.own.reduced[i]->sizes_parameter &&
            leap_set_has(t.own.target.reduced, t.own.reduced[i]))
            needed = leap_set_with(arena, needed, t.own.reduced[i]);
    for (int n_before = -1; n_before < t.pinned.count; t.seen = (leap_set){0}) {
        n_before = t.pinned.count;
        find_pinned(&t, needed);
    }
    decide(&t, needed);
    replace_all(&t);
    t.plan.ast = t.own.ast;
    return t.plan;
}

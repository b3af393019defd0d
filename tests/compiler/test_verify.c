/* The verifier accepts a small IR, and rejects each of many ways to break it with the right words.
 */
#include "compiler/ir/ir.h"
#include "tests/support/check.h"

/* The density: x = memory(3); for i < 3 { value = x[i]; square = value * value; target += square }
 */
typedef struct {
    leap_ir ir;
    leap_builder b; /* at the end of the density */
    leap_node *x, *loop, *value, *square, *addition;
    int damage;
} sample;

static void build(sample *s)
{
    leap_ir *ir = &s->ir;
    leap_builder *b = &s->b;
    *b = (leap_builder){.ir = ir, .block = &ir->setup, .span = {.line = 7}};
    ir->density = leap_ir_add(b, LEAP_OP_ENTRY, LEAP_IR_VOID, 0, NULL);
    *b = leap_builder_inside(ir, ir->density->body);
    ir->target = leap_ir_slot(b, "target", leap_ir_real(ir, 0));
    ir->target->storage = LEAP_STORAGE_TARGET;
    leap_node *three = leap_ir_int(ir, 3);
    s->x = leap_ir_memory(b, LEAP_IR_REAL, "x", 1, &three);
    s->loop = leap_ir_open(b, LEAP_OP_FOR, three);
    s->value = leap_ir_load(b, s->x, &s->loop);
    s->square = leap_ir_binary(b, LEAP_OP_MULTIPLY, s->value, s->value);
    s->addition = leap_ir_write(b, LEAP_OP_ADD_TO, ir->target, NULL, s->square);
    leap_ir_close(b, s->loop);
}

/* break_it applies the damage of number s->damage, and returns what the verifier must then say. */
#define DAMAGE(action, words)    \
    if (s->damage == number++) { \
        (void)(action);          \
        return words;            \
    }

static const char *break_it(sample *s)
{
    leap_ir *ir = &s->ir;
    leap_builder *b = &s->b, inside = leap_builder_inside(ir, s->loop->body);
    leap_node *one = leap_ir_int(ir, 1), *half = leap_ir_real(ir, 0.5);
    int number = 0;
    DAMAGE(leap_ir_remove(s->value), "\"multiply\" for line 7 uses a node that does not dominate")
    DAMAGE(leap_ir_move(&inside, s->value), "does not dominate")
    DAMAGE(leap_ir_move(b, s->addition), "\"add_to\" for line 7 uses a node that does not dominate")
    DAMAGE(leap_ir_load(b, s->x, &s->loop), "does not dominate")
    DAMAGE(s->square->args[1] = NULL, "no node of this IR")
    DAMAGE(s->square->previous = NULL, "is not linked")
    DAMAGE(s->square->parent = b->block, "is not linked")
    DAMAGE(s->loop->body->last = s->square, "is not linked")
    DAMAGE(s->addition->next = s->value, "no id of its own")
    DAMAGE(s->square->replacement = half, "was replaced")
    DAMAGE(s->loop->otherwise = s->loop->body, "wrong number of blocks")
    DAMAGE(s->loop->body->owner = s->x, "belongs to another node")
    DAMAGE(s->square->n_args = 1, "wrong number of arguments")
    DAMAGE(leap_ir_add(b, LEAP_OP_MATH, LEAP_IR_REAL, 1, &half)->function = LEAP_MATH_pow,
           "wrong number of arguments")
    DAMAGE(s->square->args[1] = one, "argument of the wrong type")
    DAMAGE(s->loop->args[0] = half, "argument of the wrong type")
    DAMAGE(s->square->type = LEAP_IR_INT, "result of the wrong type")
    DAMAGE(s->square->args[0] = s->x, "a memory in place of a value")
    DAMAGE(s->addition->args[0] = s->value, "a value in place of a memory")
    DAMAGE(s->addition->args[0] = s->x, "one index for each axis")
    DAMAGE(leap_ir_write(b, LEAP_OP_STORE, s->x, &half, half), "an index that is no int")
    DAMAGE(s->addition->args[1] = one, "another type than its memory's")
    DAMAGE(leap_ir_load(b, ir->target, NULL), "may only be added to")
    DAMAGE(s->x->storage = LEAP_STORAGE_TAPE, "confuses a tape")
    DAMAGE(s->x->fill = one, "no constant of its type")
    DAMAGE(leap_ir_open(b, LEAP_OP_WHILE, s->x), "no scalar slot of type bool")
    DAMAGE(leap_ir_open(&inside, LEAP_OP_FOR, one)->is_row_loop = true, "top of the density")
    DAMAGE(leap_ir_add(b, LEAP_OP_ENTRY, LEAP_IR_VOID, 0, NULL), "top of the setup block")
    return NULL;
}

typedef struct {
    sample sample;
    const char *expected; /* NULL if nothing was broken */
} attempt;

static void build_and_verify(void *context)
{
    attempt *a = context;
    build(&a->sample);
    a->expected = break_it(&a->sample);
    leap_ir_verify(&a->sample.ir, "vandalise");
}

int main(void)
{
    for (int damage = 0;; damage++) {
        leap_arena *arena = leap_arena_create();
        CHECK(arena);
        attempt a = {.sample = {.ir = {.arena = arena}, .damage = damage}};
        leap_error err;
        const leap_status st = leap_arena_run(arena, build_and_verify, &a, &err);
        leap_arena_destroy(arena);
        if (!a.expected) {
            CHECK(st == LEAP_OK && damage > 0);
            return 0;
        }
        CHECK(st == LEAP_FAILED);
        CHECK_CONTAINS(err.message, "after the pass \"vandalise\"");
        CHECK_CONTAINS(err.message, a.expected);
    }
}

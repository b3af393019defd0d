/* Finds the loops that multiply two matrices, however the program wrote them, and computes their
 * sums beforehand with BLAS when the sizes are large. This runs after the row loops are found and
 * leaves them alone, so it never keeps a product from being sharded. */
#include "compiler/analysis/loop_deps.h"
#include "compiler/opt/opt.h"

/* Below this in any size, packing costs more than BLAS saves. */
enum { MIN_SIZE = 24 };
/* The factors are copied for each chain. They may take this many words, and this many more for each
 * element of their product. */
enum { MAX_FIXED_WORDS = 1 << 22, MAX_WORDS_PER_SUM = 4 };

/* for rows: for columns: for terms: sum += left[rows, terms] * right[terms, columns] */
typedef struct {
    leap_node *rows, *columns, *terms;
    leap_node *left, *right, *addition;
    const leap_loop_deps *deps; /* of the loop over rows */
} product;

/* Whether the load reads a matrix that the loops leave alone, at terms and at one other index. */
static bool is_factor(const product *p, const leap_node *load, const leap_node *other)
{
    if (load->op != LEAP_OP_LOAD || load->parent != p->terms->body || load->args[0]->tile ||
        !leap_is_unchanged(p->deps, load->args[0]))
        return false;
    for (int i = 1; i < load->n_args; i++)
        if (load->args[i] != other && load->args[i] != p->terms &&
            leap_ir_within(load->args[i], p->rows))
            return false;
    return true;
}

static bool has_usable_count(const product *p, const leap_node *loop)
{
    const leap_node *count = loop->args[0];
    return !leap_ir_within(count, p->rows) &&
           (count->op != LEAP_OP_CONSTANT || count->integer >= MIN_SIZE);
}

static bool is_loop_body(const leap_block *block)
{
    return block->owner && block->owner->op == LEAP_OP_FOR;
}

static bool match(const leap_ir *ir, product *p, leap_node *addition)
{
    if (addition->op != LEAP_OP_ADD_TO || !is_loop_body(addition->parent))
        return false;
    *p = (product){.addition = addition, .terms = addition->parent->owner};
    if (!is_loop_body(p->terms->parent) || !is_loop_body(p->terms->parent->owner->parent))
        return false;
    p->columns = p->terms->parent->owner;
    p->rows = p->columns->parent->owner;
    for (const leap_node *region = p->rows; region; region = region->parent->owner)
        if (region->is_row_loop)
            return false;
    const leap_node *term = leap_ir_last_arg(addition);
    if (term->op != LEAP_OP_MULTIPLY || term->type != LEAP_IR_REAL)
        return false;
    for (int i = 0; i < addition->n_args - 1; i++)
        if (leap_ir_within(addition->args[i], p->terms))
            return false;
    for (const leap_node *node = p->terms->body->first; node; node = node->next)
        if (node != term->args[0] && node != term->args[1] && node != term && node != addition)
            return false;
    p->deps = leap_find_loop_deps(ir, p->rows);
    const bool is_swapped = !is_factor(p, term->args[0], p->rows);
    p->left = term->args[is_swapped];
    p->right = term->args[!is_swapped];
    return is_factor(p, p->left, p->rows) && is_factor(p, p->right, p->columns) &&
           has_usable_count(p, p->rows) && has_usable_count(p, p->columns) &&
           has_usable_count(p, p->terms);
}

static leap_node *multiply_add(leap_builder *b, leap_node *x, leap_node *y, leap_node *z)
{
    return leap_ir_binary(b, LEAP_OP_ADD, leap_ir_binary(b, LEAP_OP_MULTIPLY, x, y), z);
}

static leap_node *suits_blas(leap_builder *b, leap_node *m, leap_node *n, leap_node *k)
{
    leap_ir *ir = b->ir;
    leap_node *room =
        multiply_add(b, leap_ir_binary(b, LEAP_OP_MULTIPLY, m, n),
                     leap_ir_int(ir, MAX_WORDS_PER_SUM), leap_ir_int(ir, MAX_FIXED_WORDS));
    leap_node *words = leap_ir_binary(b, LEAP_OP_MULTIPLY, leap_ir_binary(b, LEAP_OP_ADD, m, n), k);
    leap_node *suits = leap_ir_binary(b, LEAP_OP_LESS_EQUAL, words, room);
    leap_node *const sizes[] = {m, n, k};
    for (size_t i = 0; i < LEAP_COUNT(sizes); i++)
        suits = leap_ir_binary(
            b, LEAP_OP_AND, suits,
            leap_ir_binary(b, LEAP_OP_LESS_EQUAL, leap_ir_int(ir, MIN_SIZE), sizes[i]));
    return suits;
}

/* Copies a factor into the argument buffer at start: its sizes, then a column for each step of the
 * loop `slow`. */
static void pack(leap_builder *b, leap_node *buffer, leap_node *start, const leap_node *load,
                 const leap_node *slow, const leap_node *fast)
{
    leap_ir_put(b, buffer, start, fast->args[0]);
    leap_ir_put(b, buffer, leap_ir_offset(b, start, 1), slow->args[0]);
    leap_node *column = leap_ir_open(b, LEAP_OP_FOR, slow->args[0]);
    leap_node *first = multiply_add(b, column, fast->args[0], leap_ir_offset(b, start, 2));
    leap_node *row = leap_ir_open(b, LEAP_OP_FOR, fast->args[0]), *index[LEAP_IR_MAX_RANK];
    for (int i = 1; i < load->n_args; i++)
        index[i - 1] = load->args[i] == slow ? column : load->args[i] == fast ? row : load->args[i];
    leap_node *element = leap_ir_load(b, load->args[0], index);
    element->is_speculative = true; /* the loops' guards have not run yet */
    leap_ir_put(b, buffer, leap_ir_binary(b, LEAP_OP_ADD, first, row), element);
    leap_ir_close(b, column);
}

/* Arrays are stored by row and argument buffers by column, so BLAS computes the transpose, right'
 * left'. */
static void replace(leap_ir *ir, const product *p)
{
    leap_builder b = leap_builder_before(ir, p->rows);
    leap_node *m = p->rows->args[0], *n = p->columns->args[0], *k = p->terms->args[0];
    leap_node *zero = leap_ir_int(ir, 0), *is_large = suits_blas(&b, m, n, k);
    leap_node *sums = leap_ir_buffer(
        &b, "product", leap_ir_select(&b, is_large, multiply_add(&b, m, n, zero), zero));
    leap_node *n_left_over = leap_ir_select(&b, is_large, zero, k);

    leap_ir_open(&b, LEAP_OP_IF, is_large);
    leap_node *second = multiply_add(&b, n, k, leap_ir_int(ir, 3));
    leap_node *length = multiply_add(&b, m, k, leap_ir_offset(&b, second, 2));
    leap_node *factors = leap_ir_buffer(&b, "factors", length);
    leap_ir_put(&b, factors, zero, length);
    pack(&b, factors, leap_ir_int(ir, 1), p->right, p->terms, p->columns);
    pack(&b, factors, second, p->left, p->rows, p->terms);
    leap_ir_call(&b, LEAP_ROUTINE_product, "a product of large matrices", sums, factors);

    p->terms->args[0] = n_left_over;
    b = leap_builder_before(ir, p->terms);
    leap_ir_open(&b, LEAP_OP_IF, is_large);
    leap_node *sum =
        leap_ir_load(&b, sums, (leap_node *[]){multiply_add(&b, p->rows, n, p->columns)});
    leap_node *addition = leap_ir_add_like(&b, p->addition, p->addition->args);
    addition->args[addition->n_args - 1] = sum;
}

void leap_use_gemm(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir) {
        product p;
        if (match(ir, &p, node) && !(ir->plan->for_gpu && leap_ir_within(node, ir->density)))
            replace(ir, &p);
    }
}

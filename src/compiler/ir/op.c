/* The tables of operations and of mathematical functions. */
#include "compiler/ir/op.h"

#include <string.h>

#define NONE LEAP_OPERAND_NONE
#define BOOL LEAP_OPERAND_BOOL
#define INT LEAP_OPERAND_INT
#define REAL LEAP_OPERAND_REAL
#define ANY LEAP_OPERAND_ANY
#define SAME LEAP_OPERAND_SAME
#define READ LEAP_OPERAND_READ
#define WRITTEN LEAP_OPERAND_WRITTEN

const leap_op_info leap_op_table[LEAP_N_OPS] = {
    [LEAP_OP_CONSTANT] = {"constant", ANY, {NONE}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_SHARD] = {"shard", INT, {NONE}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_N_SHARDS] = {"n_shards", INT, {NONE}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_ADD] = {"add", SAME, {SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_SUBTRACT] = {"subtract", SAME, {SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_MULTIPLY] = {"multiply", SAME, {SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_DIVIDE] = {"divide", SAME, {SAME, SAME}, .is_pure = true},
    [LEAP_OP_MODULO] = {"modulo", INT, {INT, INT}, .is_pure = true},
    [LEAP_OP_NEGATE] = {"negate", SAME, {SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_LESS] = {"less", BOOL, {SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_LESS_EQUAL] = {"less_equal", BOOL, {SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_EQUAL] = {"equal", BOOL, {SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_AND] = {"and", BOOL, {BOOL, BOOL}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_OR] = {"or", BOOL, {BOOL, BOOL}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_NOT] = {"not", BOOL, {BOOL}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_SELECT] = {"select", SAME, {BOOL, SAME, SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_TO_REAL] = {"to_real", REAL, {ANY}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_TO_INT] = {"to_int", INT, {ANY}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_MATH] = {"math", REAL, {REAL}, .rest = REAL, .is_pure = true},
    [LEAP_OP_DETACH] = {"detach", REAL, {REAL}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_TANGENT] = {"tangent", REAL, {REAL, REAL, REAL}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_VARIABLE] = {"variable", SAME, {SAME}, .is_pure = true, .is_cheap = true},
    [LEAP_OP_RANDOM] = {"random", REAL, {INT, INT}, .is_pure = true},
    [LEAP_OP_MEMORY] = {"memory", ANY, {NONE}, .rest = INT},
    [LEAP_OP_LOAD] = {"load", ANY, {READ}, .rest = INT},
    [LEAP_OP_STORE] = {"store", NONE, {WRITTEN}, .rest = ANY},
    [LEAP_OP_ADD_TO] = {"add_to", NONE, {WRITTEN}, .rest = ANY},
    [LEAP_OP_PUSH] = {"push", NONE, .operands = {WRITTEN, ANY}},
    [LEAP_OP_POP] = {"pop", ANY, .operands = {READ}},
    [LEAP_OP_CALL] = {"call", NONE, {WRITTEN, READ}, .rest = READ},
    [LEAP_OP_HAS_INITIAL] = {"has_initial", BOOL, .operands = {NONE}},
    [LEAP_OP_CHECK] = {"check", NONE, {BOOL}, .rest = ANY},
    [LEAP_OP_PRINT] = {"print", NONE, {NONE}, .rest = ANY},
    [LEAP_OP_DECLARE] = {"declare", ANY, {NONE}, .rest = INT},
    [LEAP_OP_READ] = {"read", NONE, .operands = {WRITTEN, INT}},
    [LEAP_OP_REACH] = {"reach", NONE, .operands = {WRITTEN, INT, INT}},
    [LEAP_OP_LOCATE] = {"locate", INT, .operands = {READ, INT}},
    [LEAP_OP_FETCH] = {"fetch", NONE, .operands = {WRITTEN, READ, INT, INT}},
    [LEAP_OP_REDUCE] = {"reduce", NONE, .operands = {WRITTEN}},
    [LEAP_OP_ROUTE] = {"route", NONE, .operands = {WRITTEN, READ, INT, BOOL}},
    [LEAP_OP_MOVE] = {"move", NONE, {WRITTEN, READ, READ, INT}, .rest = READ},
    [LEAP_OP_PLAN_BORDER] = {"plan_border", NONE, {WRITTEN, READ, INT, INT}, .rest = BOOL},
    [LEAP_OP_EXCHANGE] = {"exchange", NONE, .operands = {WRITTEN, READ, INT}},
    [LEAP_OP_SCAN] = {"scan", NONE, {WRITTEN, INT, INT, INT}, .rest = READ},
    [LEAP_OP_STATS_OPEN] = {"stats_open", NONE, {WRITTEN}, .rest = INT},
    [LEAP_OP_STATS_ADD] = {"stats_add", NONE, .operands = {WRITTEN, READ}},
    [LEAP_OP_STATS_CLOSE] = {"stats_close", NONE, .operands = {WRITTEN, READ}},
    [LEAP_OP_STATS_TAKE] = {"stats_take", NONE, .operands = {WRITTEN, INT}},
    [LEAP_OP_IF] = {"if", NONE, {BOOL}, .n_blocks = 2},
    [LEAP_OP_FOR] = {"for", INT, {INT}, .rest = INT, .n_blocks = 1},
    [LEAP_OP_WHILE] = {"while", NONE, {READ}, .n_blocks = 1},
    [LEAP_OP_ENTRY] = {"entry", NONE, {NONE}, .n_blocks = 1},
};

#define MATH_ROW(name, n_args, cost) {#name, n_args, cost},
static const leap_math_info math_table[LEAP_N_MATHS] = {LEAP_EACH_MATH(MATH_ROW)};

const leap_math_info *leap_math_describe(leap_math function)
{
    return &math_table[function];
}

leap_math leap_math_find(const char *name)
{
    leap_math function = 0;
    while (function < LEAP_N_MATHS && strcmp(math_table[function].name, name) != 0)
        function++;
    return function;
}

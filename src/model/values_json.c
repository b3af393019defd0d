#include "model/values_json.h"

#include <string.h>

#include "io/text/json_print.h"
#include "lang/types.h"

/* One value inside a variable. leaves are the outputs of its members that are not tuples. Their
 * first `depth` axes are those of the arrays around it, where it is number `item`, row-major. */
typedef struct {
    leap_type type;
    const leap_output *leaves;
    int depth;
    int64_t item;
} element;

static void print_element(FILE *stream, const double *values, element at)
{
    const leap_output *leaf = at.leaves;
    if (at.type.kind != LEAP_TYPE_TUPLE) {
        int64_t start = at.item;
        for (int d = at.depth; d < leaf->rank; d++)
            start *= leaf->dims[d];
        leap_json_print_array(stream, values + leaf->offset + start, leaf->rank - at.depth,
                              leaf->dims + at.depth);
        return;
    }
    if (at.type.array_rank > 0) {
        int64_t count = leaf->dims[at.depth];
        at.type.array_rank--;
        fputc('[', stream);
        for (int64_t i = 0; i < count; i++) {
            fputs(i > 0 ? ", " : "", stream);
            print_element(stream, values,
                          (element){at.type, leaf, at.depth + 1, at.item * count + i});
        }
        fputc(']', stream);
        return;
    }
    for (int i = 0; i < at.type.n_members; i++) {
        fprintf(stream, "%s\"%d\": ", i > 0 ? ", " : "{", i + 1);
        print_element(stream, values, (element){at.type.members[i], leaf, at.depth, at.item});
        leaf += leap_count_leaves(at.type.members[i]);
    }
    fputc('}', stream);
}

/* A tuple's outputs are named NAME.1, NAME.2 and so on. */
static bool is_of_variable(const leap_output *output, const char *name)
{
    return strcspn(output->name, ".") == strlen(name) &&
           strncmp(output->name, name, strlen(name)) == 0;
}

void leap_values_print_members(FILE *stream, const leap_program *program,
                               const leap_model_info *info, const double *values,
                               const char *opening, const char *separator)
{
    static const leap_block_kind kinds[] = {
        LEAP_BLOCK_PARAMETERS, LEAP_BLOCK_TRANSFORMED_PARAMETERS, LEAP_BLOCK_GENERATED_QUANTITIES};
    int n_printed = 0;
    for (size_t k = 0; k < LEAP_COUNT(kinds); k++) {
        const leap_stmt *block = leap_program_tree(program)->blocks[kinds[k]];
        for (int i = 0; i < block->n_statements; i++) {
            const leap_stmt *stmt = block->statements[i];
            if (stmt->kind != LEAP_STMT_DECLARE || n_printed == info->n_outputs ||
                !is_of_variable(&info->outputs[n_printed], stmt->name))
                continue;
            fputs(n_printed > 0 ? separator : opening, stream);
            leap_json_print_string(stream, stmt->name);
            fputs(": ", stream);
            print_element(stream, values,
                          (element){stmt->declared->type, info->outputs + n_printed, 0, 0});
            n_printed += leap_count_leaves(stmt->declared->type);
        }
    }
}

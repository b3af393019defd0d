/* The numbering of labels as text, by which other data are numbered alike. */
#include <string.h>

#include "io/data_impl.h"
#include "io/json_parse.h"
#include "io/json_print.h"

void leap_data_print_labels(const leap_data *data, FILE *stream)
{
    const char *separator = "";
    fputc('{', stream);
    for (size_t i = 0; i < data->variables.count; i++) {
        const leap_variable *variable = data->variables.items[i];
        if (!variable->names_labels)
            continue;
        fputs(separator, stream);
        separator = ", ";
        leap_json_print_string(stream, variable->name);
        fputs(": [", stream);
        for (int64_t j = 0; j < variable->labels->count; j++) {
            fputs(j > 0 ? ", " : "", stream);
            leap_json_print_string(stream, variable->labels->items[j]);
        }
        fputc(']', stream);
    }
    fputc('}', stream);
}

typedef struct {
    const char *name;
    bool is_in_list;
    leap_labels *labels;
} search;

static leap_status visit(void *context, const leap_json_token *token, leap_error *err)
{
    search *s = context;
    if (token->kind == LEAP_JSON_KEY)
        s->is_in_list = strcmp(token->text, s->name) == 0;
    else if (s->is_in_list && token->text && leap_labels_add(s->labels, token->text) == 0)
        return LEAP_OUT_OF_MEMORY(err);
    return LEAP_OK;
}

leap_status leap_data_find_known_labels(const leap_data_options *options, const char *name,
                                        leap_labels *labels, leap_error *err)
{
    if (!options->reading.known_labels)
        return LEAP_OK;
    leap_text text = leap_text_of("the fit's labels", options->reading.known_labels);
    return leap_json_parse(&text, visit, &(search){.name = name, .labels = labels}, err);
}

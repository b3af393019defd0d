#include "io/variable/lists.h"

#include <stdlib.h>

#include "io/text/json_parse.h"
#include "io/text/json_print.h"

static leap_status visit(void *context, const leap_json_token *token, leap_error *err)
{
    leap_lists *lists = context;
    const int64_t count = lists->names.count;
    if (token->kind != LEAP_JSON_KEY)
        return count == 0 || !token->text || leap_labels_add(&lists->items[count - 1], token->text)
                   ? LEAP_OK
                   : LEAP_OUT_OF_MEMORY(err);
    leap_labels *items = reallocarray(lists->items, (size_t)count + 1, sizeof *items);
    if (!items)
        return LEAP_OUT_OF_MEMORY(err);
    lists->items = items;
    items[count] = (leap_labels){0};
    return leap_labels_add(&lists->names, token->text) ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

leap_status leap_lists_parse(leap_lists *lists, const char *what, const char *json, leap_error *err)
{
    if (!json)
        return LEAP_OK;
    leap_text text = leap_text_of(what, json);
    return leap_json_parse(&text, visit, lists, err);
}

const leap_labels *leap_lists_find(const leap_lists *lists, const char *name)
{
    const int64_t number = leap_labels_find(&lists->names, name);
    return number > 0 && lists->items[number - 1].count > 0 ? &lists->items[number - 1] : NULL;
}

void leap_lists_clear(leap_lists *lists)
{
    for (int64_t i = 0; i < lists->names.count; i++)
        leap_labels_clear(&lists->items[i]);
    free(lists->items);
    lists->items = NULL;
    leap_labels_clear(&lists->names);
}

void leap_lists_print(FILE *stream, int *count, const char *name, const leap_labels *list)
{
    fputs((*count)++ > 0 ? ", " : "", stream);
    leap_json_print_string(stream, name);
    fputs(": [", stream);
    for (int64_t i = 0; i < list->count; i++) {
        fputs(i > 0 ? ", " : "", stream);
        leap_json_print_string(stream, list->items[i]);
    }
    fputc(']', stream);
}

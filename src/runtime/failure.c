#include "runtime/failure.h"

#include <stdio.h>

#include "lang/lang.h"
#include "runtime/message.h"

void leap_failure_describe(const leap_failure *failure, const leap_ast *ast, leap_error *err)
{
    const leap_site *site = failure->site;
    char message[LEAP_ERROR_BYTES / 2] = "";
    FILE *stream = fmemopen(message, sizeof message - 1, "w");
    if (stream) {
        leap_message_print(stream, site->format, failure->values);
        fclose(stream);
    }
    leap_lang_locate(ast, (leap_span){site->file, site->line, site->column}, message, err);
}

leap_status leap_failure_status(const leap_failure *failure, const leap_ast *ast, leap_error *err)
{
    if (!failure || !failure->site || failure->site->kind == LEAP_FAILURE_REJECT)
        return LEAP_OK;
    leap_failure_describe(failure, ast, err);
    return failure->site->kind == LEAP_FAILURE_DATA ? LEAP_BAD_INPUT : LEAP_FAILED;
}

#include "lang/lang.h"

#include "lang/checker.h"
#include "lang/parser.h"

typedef struct {
    leap_source source;
    leap_source_file file; /* read from its path, if the text is NULL */
    bool is_library;
} request;

static void build_tree(void *context)
{
    request *r = context;
    leap_source *source = &r->source;
    source->ast = LEAP_NEW(source->arena, leap_ast, 1);
    if (r->file.text) {
        if (!r->is_library)
            r->file.text = leap_arena_format(source->arena, "%s", r->file.text);
        LEAP_APPEND(source->arena, source->ast->files, source->ast->n_files, r->file);
    } else {
        leap_source_read(source, r->file.path, NULL);
    }
    leap_parse(source, r->is_library);
    if (!r->is_library)
        leap_check(source);
}

static leap_status run(leap_arena *arena, leap_source_file file, bool is_library, leap_ast **out,
                       leap_error *err)
{
    request r = {.source = {.arena = arena}, .file = file, .is_library = is_library};
    leap_status status = leap_arena_run(arena, build_tree, &r, err);
    *out = status == LEAP_OK ? r.source.ast : NULL;
    return status;
}

leap_status leap_lang_load(leap_arena *arena, const char *name, const char *text, leap_ast **out,
                           leap_error *err)
{
    return run(arena, (leap_source_file){name, text}, false, out, err);
}

leap_status leap_lang_parse_library(leap_arena *arena, const char *name, const char *text,
                                    leap_ast **out, leap_error *err)
{
    return run(arena, (leap_source_file){name, text}, true, out, err);
}

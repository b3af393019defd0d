#include "job/inputs.h"

#include "base/console.h"
#include "jit/declarations.h"
#include "jit/reductions.h"
#include "model/callback.h"

bool leap_inputs_are_given(const leap_data_source *data)
{
    return data->files.count + data->reading.sets.count + data->reading.held.count > 0;
}

const char *leap_inputs_find_stream(const leap_data_source *data)
{
    for (int i = 0; i < data->files.count; i++)
        if (leap_data_is_stream(data->files.paths[i]))
            return data->files.paths[i];
    return NULL;
}

leap_status leap_inputs_open_program(const leap_job_request *request, leap_program **out,
                                     leap_error *err)
{
    leap_status st = request->callback ? leap_callback_declare(request->callback, out, err)
                                       : leap_program_create(request->program_name,
                                                             request->program_text, out, err);
    if (st == LEAP_OK && request->is_generate_only)
        st = leap_program_slice(*out, request->build.keep, request->build.drop, err);
    const leap_fit_inputs *fit = request->fit_reductions;
    return st == LEAP_OK && fit ? leap_program_take_reductions(*out, fit->ast, fit->reductions, err)
                                : st;
}

leap_status leap_inputs_describe(const leap_job_request *request, const leap_program *program,
                                 leap_arena *arena, leap_data_options *out, leap_error *err)
{
    *out = (leap_data_options){
        .paths = request->data->files.paths,
        .n_paths = request->data->files.count,
        .reading = request->data->reading,
        .fit = request->fit_labels,
        .notes = leap_console_is_first() ? leap_messages() : NULL,
    };
    return program ? leap_declarations_list(program, arena, out, err) : LEAP_OK;
}

leap_status leap_inputs_open_data(const leap_job_request *request, const leap_program *program,
                                  leap_data **out, leap_error *err)
{
    *out = NULL;
    leap_data_options described;
    leap_arena *arena = leap_arena_create();
    leap_status st = arena ? leap_inputs_describe(request, program, arena, &described, err)
                           : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = leap_data_create(&described, out, err);
    leap_arena_destroy(arena);
    return st;
}

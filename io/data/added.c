#include "io/data/added.h"

#include "io/data/data_impl.h"
#include "io/formats/json.h"

leap_status leap_data_add_json(leap_data *data, const char *name, const char *source,
                               const char *json, leap_error *err)
{
    leap_text text = leap_text_of(source, json);
    return leap_json_read_whole(&text, name, &data->variables, err);
}

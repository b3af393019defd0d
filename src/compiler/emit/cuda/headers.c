/* Writes out the fixed code of a CUDA file, so that the file stands alone. */
#include <string.h>

#include "compiler/emit/cuda/emit_cuda_impl.h"
#include "embed/embedded.h"

typedef struct {
    FILE *stream;
    bool *is_written; /* for each embedded file */
} header_writer;

static void write_file(const header_writer *a, const char *name, size_t length);

static void write_line(const header_writer *a, const char *line, int length)
{
    static const char include[] = "#include ";
    if (strncmp(line, include, strlen(include)) != 0) {
        fprintf(a->stream, "%.*s\n", length, line);
    } else if (line[strlen(include)] == '<') {
        fprintf(a->stream, "#ifndef __CUDACC_RTC__\n%.*s\n#endif\n", length, line);
    } else {
        const char *name = line + strlen(include) + 1;
        write_file(a, name, strcspn(name, "\""));
    }
}

static void write_file(const header_writer *a, const char *name, size_t length)
{
    for (int i = 0; leap_kernel_files[i].name; i++) {
        const leap_embedded_file *file = &leap_kernel_files[i];
        if (a->is_written[i] || strlen(file->name) != length ||
            strncmp(file->name, name, length) != 0)
            continue;
        a->is_written[i] = true;
        for (const char *line = file->text; *line;) {
            size_t n = strcspn(line, "\n");
            write_line(a, line, (int)n);
            line += n + (line[n] != '\0');
        }
    }
}

void leap_cuda_emit_header(leap_arena *arena, const char *name, FILE *stream)
{
    size_t n_files = 0;
    while (leap_kernel_files[n_files].name)
        n_files++;
    write_file(&(header_writer){stream, LEAP_NEW(arena, bool, n_files)}, name, strlen(name));
}

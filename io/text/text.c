#include "io/text/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

static const char CLASSIC_NETCDF[] =
    "the file is classic netCDF-3; write it as netCDF-4, or convert it with nccopy -k nc4";

static leap_status fail_read(leap_text *text, int code)
{
    if (code == Z_ERRNO)
        return LEAP_FAIL(&text->error, LEAP_BAD_INPUT, "cannot read %s: %s", text->path,
                         strerror(errno));
    if (code == Z_MEM_ERROR)
        return LEAP_OUT_OF_MEMORY(&text->error);
    return LEAP_FAIL(&text->error, LEAP_BAD_INPUT, "%s: the gzip file is %s", text->path,
                     code == Z_BUF_ERROR ? "truncated" : "damaged");
}

static void keep_piece(leap_text *text)
{
    const size_t n_bytes = text->n_kept + text->n_bytes;
    char *longer = n_bytes <= text->most_kept ? realloc(text->kept, n_bytes + 1) : NULL;
    if (longer)
        memcpy(longer + text->n_kept, text->bytes, text->n_bytes + 1);
    else
        free(text->kept);
    text->kept = longer;
    text->n_kept = n_bytes;
}

void leap_text_keep(leap_text *text, size_t most)
{
    text->most_kept = most;
    keep_piece(text);
}

char leap_text_first(const leap_text *text)
{
    return text->bytes[strspn(text->bytes, " \t\r\n")];
}

bool leap_text_advance(leap_text *text)
{
    text->bytes = "";
    text->n_bytes = 0;
    if (text->is_last)
        return false;
    const int n_bytes = gzread(text->file, text->buffer, LEAP_TEXT_PIECE_BYTES);
    int code = Z_OK;
    gzerror(text->file, &code);
    if (code != Z_OK)
        text->status = fail_read(text, code);
    else if (text->progress.update)
        text->status = text->progress.update(text->progress.context, text->path,
                                             gzoffset(text->file), text->file_bytes, &text->error);
    text->is_last = text->status != LEAP_OK || n_bytes < LEAP_TEXT_PIECE_BYTES;
    if (text->status != LEAP_OK)
        return false;
    text->buffer[n_bytes] = '\0';
    text->bytes = text->buffer;
    text->n_bytes = (size_t)n_bytes;
    if (text->kept)
        keep_piece(text);
    return n_bytes > 0;
}

static bool starts_with(const leap_text *text, const char *bytes)
{
    return strncmp(text->bytes, bytes, strlen(bytes)) == 0;
}

static leap_status check_is_text(const leap_text *text, leap_error *err)
{
    static const char *const signatures[][2] = {
        {"\xFF\xFE", "the text is UTF-16; save it as UTF-8"},
        {"\xFE\xFF", "the text is UTF-16; save it as UTF-8"},
        {"\x89HDF", "HDF5 cannot be read from a pipe or through gzip, nor if it is truncated"},
        {"PK\3\4", "the file is a zip archive or a workbook; unpack it, or save it as CSV"},
        {"\xD0\xCF\x11\xE0", "the file is a workbook; save it as CSV"},
        {"BZh9", "the file is compressed with bzip2; unpack it, or use gzip"},
        {"\xFD\x37zXZ", "the file is compressed with xz; unpack it, or use gzip"},
        {"\x28\xB5\x2F\xFD", "the file is compressed with zstd; unpack it, or use gzip"},
        {"PAR1\x15", "the file is Parquet; write it as CSV or HDF5"},
        {"CDF\1", CLASSIC_NETCDF},
        {"CDF\2", CLASSIC_NETCDF},
        {"CDF\5", CLASSIC_NETCDF},
        {"\x0E\x03\x13\x01", "the file is HDF4; convert it to HDF5, as h4toh5 does"},
        {"RDX", "the file is R's binary form; write it with dump() or write.csv()"},
    };
    const bool is_binary = memchr(text->bytes, 0, text->n_bytes < 512 ? text->n_bytes : 512);
    for (size_t i = 0; i < LEAP_COUNT(signatures); i++) {
        const char *signature = signatures[i][0];
        if (starts_with(text, signature) && (is_binary || signature[0] != 'R'))
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s", text->path, signatures[i][1]);
    }
    if (is_binary && text->bytes[0] != '{')
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: the file is neither HDF5 nor UTF-8 text",
                         text->path);
    return LEAP_OK;
}

leap_status leap_text_open(leap_text *text, const char *path, leap_data_progress progress,
                           leap_error *err)
{
    *text = (leap_text){.path = path, .progress = progress, .file = gzopen(path, "rbe")};
    if (!text->file)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    text->buffer = malloc(LEAP_TEXT_PIECE_BYTES + 1);
    if (!text->buffer)
        return LEAP_OUT_OF_MEMORY(err);
    struct stat about;
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode))
        text->file_bytes = about.st_size;
    gzbuffer(text->file, 1 << 17);
    leap_text_advance(text);
    if (starts_with(text, "\xEF\xBB\xBF")) {
        text->bytes += 3;
        text->n_bytes -= 3;
    }
    return text->status == LEAP_OK ? check_is_text(text, err) : text->status;
}

leap_text leap_text_of(const char *path, const char *string)
{
    return (leap_text){.path = path, .bytes = string, .n_bytes = strlen(string), .is_last = true};
}

leap_status leap_text_close(leap_text *text, leap_status status, leap_error *err)
{
    if (text->file)
        gzclose(text->file);
    free(text->buffer);
    if (text->status == LEAP_OK)
        return status;
    *err = text->error;
    return text->status;
}

leap_excerpt leap_text_excerpt(const char *text)
{
    leap_excerpt excerpt;
    int length = (int)strnlen(text, 48);
    while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80) /* within a character */
        length--;
    snprintf(excerpt.text, sizeof excerpt.text, "\"%.*s%s\"", length, text,
             text[length] ? "..." : "");
    for (char *at = excerpt.text; *at; at++) {
        if ((unsigned char)*at < ' ')
            *at = ' ';
    }
    return excerpt;
}

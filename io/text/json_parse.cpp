// RapidJSON finds the tokens and leap_text_number converts the numbers: RapidJSON 1.1's own
// conversion is not always correctly rounded.
extern "C" {
#include "io/text/json_parse.h"
}

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>

namespace
{

// A RapidJSON input stream that knows its line, so that a pipe need not be read twice.
class Input
{
  public:
    using Ch = char;

    explicit Input(leap_text *source)
        : text(source), next(source->bytes), end(next + source->n_bytes)
    {
    }

    Ch Peek() const
    {
        return *next;
    }
    Ch Take()
    {
        Ch taken = *next++;
        if (RAPIDJSON_UNLIKELY(next >= end))
            refill();
        return taken;
    }
    size_t Tell() const
    {
        return buffer_start + static_cast<size_t>(next - text->bytes);
    }
    // RapidJSON needs these declared, and calls them only when it parses in place.
    // clang-format off
    Ch *PutBegin() { return nullptr; }
    size_t PutEnd(Ch *) { return 0; }
    void Put(Ch) {}
    // clang-format on

    bool is_exhausted() const
    {
        return next >= end;
    }
    // Puts the place before the message. offset is on the line that the stream has reached.
    void locate(const char *path, size_t offset, leap_error *err)
    {
        count_lines(next);
        size_t column = std::max(offset, line_start) - line_start + 1;
        leap_error_set(err, "%s:%zu:%zu: %s", path, line, column, err->message);
    }

  private:
    void count_lines(const Ch *stop)
    {
        std::string_view seen(text->bytes, stop - text->bytes);
        for (size_t at = seen.find('\n'); at != seen.npos; at = seen.find('\n', at + 1)) {
            line++;
            line_start = buffer_start + at + 1;
        }
    }
    __attribute__((noinline)) void refill()
    {
        count_lines(end);
        buffer_start += text->n_bytes;
        leap_text_advance(text);
        next = text->bytes;
        end = next + text->n_bytes;
    }

    leap_text *text;
    const Ch *next, *end;
    size_t buffer_start = 0, line = 1, line_start = 0;
};

// NOLINTBEGIN(misc-non-private-member-variables-in-classes): plain state, as in C
struct Handler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
    leap_json_visitor *visit;
    void *context;
    leap_error *err;
    leap_status status = LEAP_OK;
    int depth = 0;
    // NOLINTEND(misc-non-private-member-variables-in-classes)

    bool emit(leap_json_kind kind, double number = 0, const char *text = nullptr)
    {
        const leap_json_token token = {kind, depth, number, text};
        status = visit(context, &token, err);
        return status == LEAP_OK;
    }
    bool open(leap_json_kind kind)
    {
        if (depth == LEAP_JSON_MAX_DEPTH)
            status = LEAP_FAIL(err, LEAP_BAD_INPUT, "nested more than %d deep", depth);
        else if (emit(kind))
            depth++;
        return status == LEAP_OK;
    }
    bool close(leap_json_kind kind)
    {
        depth--;
        return emit(kind);
    }

    bool RawNumber(const char *text, rapidjson::SizeType length, bool)
    {
        double number = 0;
        if (leap_text_number(text, length, &number))
            return emit(LEAP_JSON_NUMBER, number);
        status = LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is not a number", text);
        return false;
    }
    bool String(const char *text, rapidjson::SizeType length, bool)
    {
        size_t plus = text[0] == '+';
        double number = 0;
        auto [stop, error] = std::from_chars(text + plus, text + length, number);
        if (error == std::errc() && stop == text + length && !std::isfinite(number))
            return emit(LEAP_JSON_NUMBER, number, text);
        return emit(LEAP_JSON_STRING, 0, text);
    }
    // clang-format off
    bool Key(const char *text, rapidjson::SizeType, bool) { return emit(LEAP_JSON_KEY, 0, text); }
    bool Null() { return emit(LEAP_JSON_NULL); }
    bool Bool(bool value) { return emit(LEAP_JSON_NUMBER, value); }
    bool StartArray() { return open(LEAP_JSON_LIST); }
    bool EndArray(rapidjson::SizeType) { return close(LEAP_JSON_LIST_END); }
    bool StartObject() { return open(LEAP_JSON_OBJECT); }
    bool EndObject(rapidjson::SizeType) { return close(LEAP_JSON_OBJECT_END); }
    // clang-format on
};

// RapidJSON's words, except where the next character shows a habit from another format.
const char *explain(rapidjson::ParseErrorCode code, const Input &input, int depth)
{
    char next = input.Peek();
    bool wants_item =
        code == rapidjson::kParseErrorValueInvalid || code == rapidjson::kParseErrorObjectMissName;
    if (input.is_exhausted() && depth > 0)
        return "The file ends too early; is it truncated?";
    if (next == '/' || next == '#')
        return "JSON has no comments.";
    if (wants_item && depth == 0)
        return "The file must begin with { or [.";
    if (wants_item && next == '\'')
        return "JSON needs double quotes.";
    if (wants_item && (next == ']' || next == '}'))
        return "A value is missing, or there is a comma too many.";
    if (code == rapidjson::kParseErrorValueInvalid)
        return "Expected a number such as 0.5, -2e3, NaN or Inf, or a list.";
    return rapidjson::GetParseError_En(code);
}

} // namespace

leap_status leap_json_parse(leap_text *text, leap_json_visitor *visit, void *context,
                            leap_error *err)
{
    Input input(text);
    Handler handler{{}, visit, context, err};
    constexpr unsigned flags =
        rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag;
    rapidjson::ParseResult result = rapidjson::Reader().Parse<flags>(input, handler);
    if (!result.IsError() && input.is_exhausted())
        return LEAP_OK;
    // RapidJSON takes a zero byte for the end of the file.
    if (!result.IsError())
        result.Set(rapidjson::kParseErrorDocumentRootNotSingular, input.Tell());

    if (handler.status == LEAP_OK) {
        handler.status = LEAP_FAIL(err, LEAP_BAD_INPUT, "not valid JSON: %s",
                                   explain(result.Code(), input, handler.depth));
    }
    input.locate(text->path, result.Offset(), err);
    return handler.status;
}

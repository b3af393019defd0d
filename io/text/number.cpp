// std::from_chars and std::to_chars are several times as fast as strtod and printf.
extern "C" {
#include "io/text/text.h"
}

#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>

bool leap_text_number(const char *text, size_t length, double *number)
{
    auto [stop, error] = std::from_chars(text, text + length, *number);
    if (error == std::errc::result_out_of_range) {
        // To zero or an infinity, which from_chars does not tell apart.
        locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
        *number = strtod_l(text, nullptr, plain);
        freelocale(plain);
    }
    return error != std::errc::invalid_argument && stop == text + length;
}

size_t leap_text_from_number(double number, char text[LEAP_NUMBER_BYTES])
{
    char *limit = text + LEAP_NUMBER_BYTES;
    const bool is_whole = std::fabs(number) < 1e15 && number == std::trunc(number);
    const char *end = is_whole ? std::to_chars(text, limit, static_cast<int64_t>(number)).ptr
                               : std::to_chars(text, limit, number).ptr;
    return static_cast<size_t>(end - text);
}

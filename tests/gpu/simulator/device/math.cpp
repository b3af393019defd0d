/* The functions of CUDA's maths library that the C library lacks, in extended precision. */
#include <cmath>

namespace
{
long double scaled_erfc(long double x)
{
    if (!(x > 50))
        return expl(x * x) * erfcl(x);
    long double sum = 1, term = 1; /* Abramowitz and Stegun 7.1.23 */
    for (int k = 1; k < 10; k++) {
        term *= (1 - 2 * k) / (2 * x * x);
        sum += term;
    }
    return sum * M_2_SQRTPIl / (2 * x);
}

long double inverse_erfc(long double y)
{
    if (y > 1)
        return -inverse_erfc(2 - y);
    if (!(y > 0))
        return y == 0 ? INFINITY : NAN;
    long double x = sqrtl(-logl(y)); /* Newton's method on log erfc, which is concave */
    for (int i = 0; i < 10; i++)
        x += logl(erfcl(x) / y) * scaled_erfc(x) / M_2_SQRTPIl;
    return x;
}

long double sine_of_half_turns(long double x)
{
    const long double reduced = remainderl(x, 2);
    return sinl(M_PIl * (fabsl(reduced) > 0.5L ? copysignl(1, reduced) - reduced : reduced));
}
} // namespace

extern "C" {
double sinpi(double x) noexcept
{
    return double(sine_of_half_turns(x));
}

double cospi(double x) noexcept
{
    return double(sine_of_half_turns(0.5L - fabsl(remainderl(x, 2))));
}

double erfcx(double x) noexcept
{
    return double(scaled_erfc(x));
}

double erfcinv(double y) noexcept
{
    return double(inverse_erfc(y));
}

double erfinv(double y) noexcept
{
    if (fabs(y) < 1e-9)
        return double(y / M_2_SQRTPIl);
    long double x = inverse_erfc(1.0L - y);
    if (fabs(y) < 0.5) /* restores the digits that 1 - y lost */
        x -= (erfl(x) - y) * expl(x * x) / M_2_SQRTPIl;
    return double(x);
}

double normcdf(double x) noexcept
{
    return double(erfcl(-x * M_SQRT1_2l) / 2);
}

double normcdfinv(double p) noexcept
{
    return double(-M_SQRT2l * inverse_erfc(2.0L * p));
}
}

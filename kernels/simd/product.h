/* Template for every width, and for a GPU: a product of any length, kept for its logarithm. A zero,
 * negative or infinite factor has the effect that its own logarithm would have in a sum. One above
 * DBL_MAX / 1.5 may count as infinite, and a subnormal one is rounded once more. */

typedef struct {
    REAL mantissa, exponent;
} V(product);

LEAP_INLINE V(product) V(empty_product)(void)
{
    const V(product) one = {V(splat)(1.0), V(splat)(0.0)};
    return one;
}

LEAP_INLINE void V(multiply)(V(product) * product, REAL factor)
{
    REAL exponent;
    product->mantissa = V(split)(product->mantissa * factor, &exponent);
    product->exponent += exponent;
}

/* Out of line, as it runs once for many rows. */
LEAP_OUTLINE REAL V(log_of)(V(product) product)
{
    return V(log)(product.mantissa) + product.exponent * LEAP_LOG_2;
}

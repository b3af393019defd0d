/* Polynomial and rational approximations, for scalars and vectors alike.
 * Written by tests/kernels/fit_polynomials.py. Errors are relative, before rounding. */
#ifndef LEAP_KERNELS_MATH_SPECIAL_FITS_H
#define LEAP_KERNELS_MATH_SPECIAL_FITS_H

/* a + b x + ..., by Horner's rule in x^2, which halves the chain of dependent steps. */
#define LEAP_POLYNOMIAL_1(x, a) (a)
#define LEAP_POLYNOMIAL_2(x, a, b) ((a) + (b) * (x))
#define LEAP_POLYNOMIAL_3(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_1(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_4(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_2(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_5(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_3(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_6(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_4(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_7(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_5(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_8(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_6(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_9(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_7(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_10(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_8(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_11(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_9(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_12(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_10(x, __VA_ARGS__))
#define LEAP_POLYNOMIAL_13(x, a, b, ...) \
    ((a) + (b) * (x) + (x) * (x)*LEAP_POLYNOMIAL_11(x, __VA_ARGS__))

#define LEAP_PI 3.141592653589793
#define LEAP_INV_SQRT_PI 0.5641895835477563
#define LEAP_LOG_SQRT_2_PI 0.9189385332046728
#define LEAP_LOG_2 0.6931471805599453
#define LEAP_LOG2_E 1.4426950408889634

/* log 2. The high part times an integer below 2^20 is exact. */
#define LEAP_LOG_2_HIGH (0.6931471806019545)
#define LEAP_LOG_2_LOW (-4.2009150726810846e-11)

/* The zero of digamma(1 + x). */
#define LEAP_DIGAMMA_ZERO_HIGH (0.46163214496836236)
#define LEAP_DIGAMMA_ZERO_LOW (-1.5522348162858677e-17)

/* 2^(i / 8) */
#define LEAP_EIGHTH_POWERS                                                              \
    1.0, 1.0905077326652577, 1.189207115002721, 1.2968395546510096, 1.4142135623730951, \
        1.5422108254079407, 1.681792830507429, 1.8340080864093424

/* (e^x - 1 - x) / x^2, on [-0.3467, 0.3467], to 3e-18. */
#define LEAP_EXP_FIT(x)                                                                        \
    LEAP_POLYNOMIAL_11(x, 0.5, 0.1666666666666667, 0.041666666666666616, 0.008333333333326146, \
                       0.0013888888888918063, 0.00019841269874794, 2.4801587245570743e-05,     \
                       2.755725542129752e-06, 2.7557349711042954e-07, 2.5105212332586958e-08,  \
                       2.0889367359292535e-09)

/* The same, enough for e^x, on [-0.3467, 0.3467], to 2e-16. */
#define LEAP_EXP_QUICK_FIT(x)                                                               \
    LEAP_POLYNOMIAL_10(x, 0.5000000000000001, 0.16666666666666644, 0.04166666666662422,     \
                       0.008333333333356265, 0.0013888888917183212, 0.00019841269784524743, \
                       2.480152132658797e-05, 2.755735560417457e-06, 2.762007985813718e-07, \
                       2.506815533514111e-08)

/* The same, on [-0.0434, 0.0434], to 1e-14. */
#define LEAP_EXP_NARROW_FIT(x)                                                         \
    LEAP_POLYNOMIAL_6(x, 0.5000000000000052, 0.16666666666666147, 0.04166666661717223, \
                      0.008333333340069603, 0.0013889589623878318, 0.00019841528747704712)

/* (2 atanh(s) - 2 s) / s^3 with x = s^2, on [0, 0.0401], to 4e-15. */
#define LEAP_LOG_FIT(x)                                                              \
    LEAP_POLYNOMIAL_7(x, 0.6666666666666694, 0.3999999999933258, 0.2857142883691249, \
                      0.22222182684254488, 0.1818461469779085, 0.1528360495882515,   \
                      0.15119309140276235)

/* exp(x^2) erfc(x), on [0, inf], to 9e-18. */
#define LEAP_ERFCX_NUMERATOR(x)                                                           \
    LEAP_POLYNOMIAL_11(x, 1.0, 2.426353916846963, 2.9084930389169745, 2.2321359392327036, \
                       1.2047746040298584, 0.4760922139228784, 0.13941667897938187,       \
                       0.02993568124103144, 0.004533061483878151, 0.0004410005224138987,  \
                       2.1264886893073476e-05)
#define LEAP_ERFCX_DENOMINATOR(x)                                                         \
    LEAP_POLYNOMIAL_12(x, 1.0, 3.5547330839424784, 5.9195797954227105, 6.109186152471095, \
                       4.352731028607505, 2.2549919895994894, 0.8699904583053201,         \
                       0.25110810516072396, 0.053450440032290804, 0.00805348779882235,    \
                       0.0007816530742038598, 3.7691030662698314e-05)

/* lgamma(1 + x) / (x (x - 1)), on [0, 7], to 3e-17. */
#define LEAP_LGAMMA_NUMERATOR(x)                                                            \
    LEAP_POLYNOMIAL_10(x, 0.5772156649015329, 1.7875860340339111, 2.1807458865364966,       \
                       1.3391818363099264, 0.4403712280888166, 0.07666071991390977,         \
                       0.006593524864541634, 0.00024125467318373086, 2.671243673805667e-06, \
                       1.7245652527743018e-09)
#define LEAP_LGAMMA_DENOMINATOR(x)                                                        \
    LEAP_POLYNOMIAL_10(x, 1.0, 3.5217987420754895, 5.005126779296287, 3.6978108857938525, \
                       1.5290301284246741, 0.35633980744517757, 0.04506493198650043,      \
                       0.0028336904435396154, 7.45968697655358e-05, 5.514844107574126e-07)

/* digamma(1 + x) / (x - its zero), on [0, 8], to 4e-17. */
#define LEAP_DIGAMMA_NUMERATOR(x)                                                    \
    LEAP_POLYNOMIAL_9(x, 1.2503801375034054, 2.060210654322126, 1.2569002999761145,  \
                      0.363776851490244, 0.05273031301444374, 0.0036903663961869314, \
                      0.00010919260195514925, 9.754247769695767e-07, 4.508002791927322e-10)
#define LEAP_DIGAMMA_DENOMINATOR(x)                                                      \
    LEAP_POLYNOMIAL_9(x, 1.0, 2.331214266362228, 1.9969170241875538, 0.8244728808389422, \
                      0.17768124686243705, 0.019985379084901354, 0.0010993327306228647,  \
                      2.523757001501734e-05, 1.6340064641501492e-07)

/* y (lgamma(y) - Stirling's formula) with x = 1 / y^2, on [0, 0.015625], to 7e-18. */
#define LEAP_LGAMMA_REST_FIT(x)                                                              \
    LEAP_POLYNOMIAL_7(x, 0.08333333333333333, -0.0027777777777740985, 0.0007936507898344695, \
                      -0.0005952366068569853, 0.0008414728385606798, -0.0018905393792035673, \
                      0.005069237284959081)

/* y^2 (log y - 1 / 2y - digamma(y)) with x = 1 / y^2, on [0, 0.015625], to 1e-16. */
#define LEAP_DIGAMMA_REST_FIT(x)                                                           \
    LEAP_POLYNOMIAL_7(x, 0.08333333333333333, -0.008333333333280396, 0.003968253913263253, \
                      -0.0041666451796110405, 0.0075717335321402535, -0.02070048104339266, \
                      0.0636746274047678)

/* y^2 (y trigamma(y) - 1 - 1 / 2y) with x = 1 / y^2, on [0, 0.015625], to 8e-16. */
#define LEAP_TRIGAMMA_REST_FIT(x)                                                         \
    LEAP_POLYNOMIAL_7(x, 0.16666666666666655, -0.03333333333252249, 0.023809522965906296, \
                      -0.03333300305527954, 0.07569555078466988, -0.2470392920473407,     \
                      0.8595800574580219)

/* inv_Phi(1/2 + q) / q with x = 9/64 - q^2, on [0, 0.140625], to 1e-19. */
#define LEAP_QUANTILE_CENTRE_NUMERATOR(x)                                                         \
    LEAP_POLYNOMIAL_8(x, 3.0675983476693554, 82.10006624416876, 840.4744467626724,                \
                      4126.64378189361, 9974.438193828973, 10895.274500114796, 4194.130345830478, \
                      254.67946129573704)
#define LEAP_QUANTILE_CENTRE_DENOMINATOR(x)                                               \
    LEAP_POLYNOMIAL_8(x, 1.0, 28.838622007509482, 323.91466552289273, 1791.5521365639838, \
                      5082.959828692291, 6998.1292323090765, 3939.2866255986187, 575.666908461452)

/* -inv_Phi(exp(-(x + 11/8)^2)), on [0, 26], to 7e-19. */
#define LEAP_QUANTILE_TAIL_NUMERATOR(x)                                                       \
    LEAP_POLYNOMIAL_13(x, 1.0322503855271403, 4.844804150464537, 8.9856113934941,             \
                       8.973547800447161, 5.435831690471736, 2.1071724688893836,              \
                       0.5319348135670582, 0.08649981764046208, 0.008716360541559325,         \
                       0.0005083844007954188, 1.5466699826507373e-05, 2.0744011291029198e-07, \
                       8.580444849723838e-10)
#define LEAP_QUANTILE_TAIL_DENOMINATOR(x)                                                   \
    LEAP_POLYNOMIAL_12(x, 1.0, 2.975812059433334, 3.75888464354416, 2.643154576881363,      \
                       1.1395369302505995, 0.311892364245191, 0.054032608634877966,         \
                       0.005715765207002179, 0.0003451564273547328, 1.0738371407421605e-05, \
                       1.4584874837549186e-07, 6.067284312333465e-10)

#endif

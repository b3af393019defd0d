/* The names and signatures of Stan's built-in functions.
 *
 * Signatures are separated by ';', and are written `argument argument > result`.
 *
 *   i r v w m     int, real, vector, row_vector, matrix
 *   z V W M       complex, complex_vector, complex_row_vector, complex_matrix
 *   r2            an array with that many dimensions: array[,] real
 *   r#  r#1       an array with n or n + 1 dimensions, for one n from 0 up in the whole signature
 *   T=rv: T Z     the signature holds for each of the kinds listed as T; Z is T made complex
 *   (m,v)         a tuple
 *   r|v           either
 *   S I R N A     a class: see signature.c
 *   !r            data only
 *   {r v > v}     a user's function, which has these arguments and then those passed on to it
 *   ...           further arguments, which are passed on to the function
 *   &             a tuple, whose members are passed on to the function just before it
 *
 * Where two signatures of a function need equally many promotions, the earlier one is taken. */
#ifndef LEAP_LANG_BUILTINS_H
#define LEAP_LANG_BUILTINS_H

/* Each of the stems with each of the suffixes is a function. Both are separated by spaces. */
typedef struct {
    const char *stems, *suffixes, *signatures;
} leap_builtin_family;

/* The list ends with a family whose stems are NULL. A function may be in several. */
const leap_builtin_family *leap_builtin_families(void);

#endif

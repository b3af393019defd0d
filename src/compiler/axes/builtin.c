/* How built-in functions relate the axes of their arguments and results. One that is not known here
 * gives a meaning to the order of them all. */
#include <ctype.h>
#include <string.h>

#include "compiler/axes/axes_impl.h"
#include "lang/types.h"

/* A pattern has a word for each argument, and after ">" one for the result. A letter is a
 * dimension, and those with one letter share an axis. A capital may be absent, a scalar has none,
 * and the order of "!" has a meaning. The values of "@k" select from the axis k, and "#k" is its
 * size.
 *
 * A triangular factor counts as its product, whose distribution does not depend on the order. */
static const struct {
    const char *names, *pattern;
} RULES[] = {
    {"multiply", "Ij jK>IK"},
    {"transpose", "Ij>jI"},
    {"mdivide_left mdivide_left_spd mdivide_left_tri_low", "ii iK>iK"},
    {"mdivide_right mdivide_right_spd mdivide_right_tri_low", "Ki ii>Ki"},
    {"sum prod min max mean sd variance log_sum_exp norm1 norm2 dot_self", "Ij>"},
    {"quantile", "i P>P"},
    {"dot_product distance squared_distance", "i i>"},
    {"log_mix", "k Nk>"},
    {"rows_dot_product", "iJ iJ>i"},
    {"rows_dot_self", "iJ>i"},
    {"columns_dot_product", "Ij Ij>j"},
    {"columns_dot_self", "Ij>j"},
    {"softmax log_softmax to_vector to_row_vector to_array_1d", "i>i"},
    {"to_matrix to_array_2d", "ij>ij"},
    {"rep_vector rep_row_vector", ". #i>i"},
    {"rep_matrix", ". #i #j>ij"},
    {"rep_matrix", "i #j>ij"},
    {"zeros_array zeros_int_array zeros_vector zeros_row_vector ones_array ones_int_array "
     "ones_vector ones_row_vector uniform_simplex",
     "#i>i"},
    {"one_hot_array one_hot_int_array one_hot_vector one_hot_row_vector", "#i @i>i"},
    {"rank", "i @i>"},
    {"sort_indices_asc sort_indices_desc", "i>!@i"},
    {"sort_asc sort_desc", "i>!"},
    {"identity_matrix", "#i>ii"},
    {"diag_matrix", "i>ii"},
    {"diagonal", "ii>i"},
    {"add_diag quad_form_diag", "ii i>ii"},
    {"diag_pre_multiply", "i ij>ij"},
    {"diag_post_multiply", "ij j>ij"},
    {"quad_form quad_form_sym", "ii iJ>JJ"},
    {"trace_quad_form", "ii iJ>"},
    {"crossprod", "ij>jj"},
    {"tcrossprod multiply_lower_tri_self_transpose", "ij>ii"},
    {"cholesky_decompose chol2inv inverse inverse_spd matrix_exp", "ii>ii"},
    {"determinant log_determinant log_determinant_spd trace", "ii>"},
    {"qr_thin_Q", "i!>i!"},
    {"qr_thin_R", "i!>!!"},
    {"csr_matrix_times_vector", "#! #j w w@j ! j>!"},
    {"col", "ij @j>i"},
    {"row", "ij @i>j"},
    {"gp_dot_prod_cov", "iD .>ii"},
    {"gp_exp_quad_cov gp_exponential_cov gp_matern32_cov gp_matern52_cov", "iD . D>ii"},
    {"gp_exp_quad_cov gp_exponential_cov gp_matern32_cov gp_matern52_cov", "iD jD . D>ij"},
    {"gp_periodic_cov", "iD . . .>ii"},
    {"hmm_marginal", "k! kk k>"},
    {"hmm_hidden_state_prob", "k! kk k>k!"},

    /* Distributions go by their stems. A generator has one argument fewer than its density. */
    {"categorical categorical_logit", "N@k k>"},
    {"categorical categorical_logit", "k>@k"},
    {"categorical_logit_glm", "N@c Nk c kc>"},
    {"ordered_logistic ordered_probit", "n n N!>"},
    {"ordered_logistic ordered_probit", ". !>"},
    {"ordered_logistic_glm", "n Nk k !>"},
    {"bernoulli_logit_glm poisson_log_glm", "n Nk n k>"},
    {"bernoulli_logit_glm", "Nk n k>n"},
    {"normal_id_glm neg_binomial_2_log_glm", "n Nk n k n>"},
    {"binomial_logit_glm", "n n Nk n k>"},
    {"multi_normal multi_normal_cholesky multi_normal_prec", "Nk Nk kk>"},
    {"multi_normal multi_normal_cholesky", "Nk kk>Nk"},
    {"multi_student_t multi_student_t_cholesky", "Nk . Nk kk>"},
    {"multi_student_t multi_student_t_cholesky", ". Nk kk>Nk"},
    {"dirichlet", "Nk Nk>"},
    {"lkj_corr lkj_corr_cholesky", "#k .>kk"},
    {"lkj_corr lkj_corr_cholesky", "kk .>"},
    {"wishart wishart_cholesky inv_wishart inv_wishart_cholesky", "kk . kk>"},
    {"wishart wishart_cholesky inv_wishart inv_wishart_cholesky", ". kk>kk"},
};

static const char ELEMENTWISE[] =
    "abs add subtract multiply divide minus plus elt_multiply elt_divide fma pow sqrt cbrt square "
    "inv inv_sqrt inv_square exp exp2 expm1 log log2 log10 log1p log1m log1p_exp log1m_exp logit "
    "inv_logit log_inv_logit log1m_inv_logit log_inv_logit_diff inv_cloglog log_sum_exp "
    "log_diff_exp Phi Phi_approx inv_Phi std_normal_qf std_normal_log_qf erf erfc inv_erfc lgamma "
    "tgamma digamma trigamma beta lbeta choose lchoose lmultiply gamma_p gamma_q owens_t sin cos "
    "tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh hypot floor ceil round trunc to_int "
    "fmin fmax fdim fmod lambert_w0 lambert_wm1 binary_log_loss";

leap_axis_value leap_axis_broadcast(leap_axis_finder *f, const leap_expr *call,
                                    const leap_axis_value *args)
{
    leap_axis_value result = leap_axis_value_of(f, call->type, call->span, NULL), widest = result;
    leap_axis_order(result.values, call->span, "computes a position on its axis");
    for (int i = 0; i < call->n_args; i++) {
        /* The t of a[t - 1] is a position, and is a quantity only if t - 1 is. */
        const leap_axis_pair operand = {args[i].values, result.values, call->span};
        (result.values ? leap_axis_use_condition : leap_axis_use_number)(args[i], call->span);
        if (operand.values && operand.other)
            LEAP_APPEND(f->arena, f->operands, f->n_operands, operand);
        for (int d = 0; d < args[i].rank && d < widest.rank; d++)
            leap_axis_unify(args[i].dims[d], widest.dims[d]);
        widest = args[i].rank > widest.rank ? args[i] : widest;
        result.rows = result.rows ? result.rows : args[i].rows;
    }
    return result;
}

typedef struct {
    leap_axis_finder *f;
    const leap_expr *call;
    const char *reason; /* for "!" */
    leap_axis_node *letters['z' - 'a' + 1];
} matcher;

/* How many of the word's capitals a value of that rank has; or -1 if it does not fit the word. */
static int count_capitals(const char *word, int rank)
{
    int n_needed = 0, n_capitals = 0;
    for (; isalpha(*word) || *word == '!'; word++)
        *(isupper(*word) ? &n_capitals : &n_needed) += 1;
    if (rank == 0)
        return 0;
    return rank >= n_needed && rank <= n_needed + n_capitals ? rank - n_needed : -1;
}

static const char *next_word(const char *word)
{
    return word + strcspn(word, " >") + 1;
}

static bool fits(const char *pattern, const leap_expr *call, const leap_axis_value *args)
{
    const char *word = pattern, *result = strchr(pattern, '>') + 1;
    for (int i = 0; i < call->n_args; i++, word = next_word(word)) {
        if (word == result || count_capitals(word, args[i].rank) < 0)
            return false;
    }
    return word == result;
}

static leap_axis_node *axis_of(matcher *m, char letter)
{
    if (letter == '!')
        return leap_axis_ordered(m->f, m->call->span, m->reason);
    leap_axis_node **axis = &m->letters[tolower(letter) - 'a'];
    return *axis = *axis ? *axis : leap_axis_new(m->f);
}

/* Unifies a value's dimensions with the letters of its word. A result has only those optional
 * (capital) dimensions that an argument had. */
static void match(matcher *m, const char *word, leap_axis_value value, bool is_result)
{
    const bool has_capitals = count_capitals(word, value.rank) > 0;
    for (int d = 0; isalpha(*word) || *word == '!'; word++) {
        const bool is_absent =
            isupper(*word) && (!has_capitals || (is_result && !m->letters[*word - 'A']));
        if (!is_absent && d < value.rank)
            leap_axis_unify(value.dims[d++], axis_of(m, *word));
    }
    if (*word == '@')
        leap_axis_use_subscript(value, axis_of(m, word[1]));
    else if (*word == '#')
        leap_axis_unify(axis_of(m, word[1]), leap_axis_use_size(m->f, value, m->call->span));
    else
        leap_axis_use_number(value, m->call->span);
}

static leap_axis_value apply_pattern(matcher *m, const char *pattern, const leap_axis_value *args)
{
    const leap_axis_value result = leap_axis_value_of(m->f, m->call->type, m->call->span, NULL);
    for (int i = 0; i < m->call->n_args; i++, pattern = next_word(pattern))
        match(m, pattern, args[i], false);
    match(m, pattern, result, true);
    return result;
}

/* The pattern of a call that its ranks do not tell from another; or NULL. */
static const char *find_pattern_by_type(const leap_expr *call, const char *name)
{
    const leap_type first = call->n_args > 0 ? call->args[0]->type : call->type;
    if (call->type.kind != LEAP_TYPE_MATRIX || call->n_args != 2)
        return NULL;
    if (strcmp(name, "multiply") == 0 && first.kind == LEAP_TYPE_VECTOR)
        return "i j>ij";
    if (strcmp(name, "rep_matrix") == 0 && first.kind == LEAP_TYPE_ROW_VECTOR)
        return "j #i>ij";
    if (strcmp(name, "append_col") == 0)
        return "iA iB>i!";
    return strcmp(name, "append_row") == 0 ? "Aj Bj>!j" : NULL;
}

/* The result holds the elements of the first n_sources arguments, along dimensions of its own. */
static leap_axis_value rearrange(const matcher *m, const leap_axis_value *args, int n_sources,
                                 int n_own)
{
    const leap_span span = m->call->span;
    const leap_axis_value result = leap_axis_value_of(m->f, m->call->type, span, NULL);
    leap_axis_value element = result;
    element.rank -= n_own;
    element.dims += n_own;
    for (int i = 0; i < n_sources; i++) {
        leap_axis_value source = args[i];
        source.dims += source.rank - element.rank;
        source.rank = element.rank;
        leap_axis_merge(element, source, span);
    }
    return result;
}

/* False unless the function only moves the elements of containers. */
static bool move_elements(const matcher *m, const char *name, const leap_axis_value *args,
                          leap_axis_value *result)
{
    const leap_expr *call = m->call;
    if (strcmp(name, "rep_array") == 0) {
        *result = rearrange(m, args, 1, call->n_args - 1);
        for (int i = 1; i < call->n_args; i++)
            leap_axis_unify(leap_axis_use_size(m->f, args[i], call->span), result->dims[i - 1]);
    } else if (leap_name_is_among(name, "to_vector to_row_vector to_array_1d")) {
        *result = rearrange(m, args, 1, 1);
        leap_axis_node flat = {.span = call->span, .n_factors = args->rank, .factors = args->dims};
        if (args->rank == 1) {
            result->dims[0] = args->dims[0];
            result->rows = args->rows;
            return true;
        }
        *result->dims[0] = flat;
        LEAP_APPEND(m->f->arena, m->f->flattened, m->f->n_flattened, result->dims[0]);
    } else if (leap_name_is_among(name, "head tail segment reverse append_array")) {
        *result = rearrange(m, args, strcmp(name, "append_array") == 0 ? 2 : 1, 1);
        leap_axis_order(result->dims[0], call->span, m->reason);
        for (int i = 0; i < call->n_args; i++)
            leap_axis_order(args[i].rank > 0 ? args[i].dims[0] : args[i].values, call->span,
                            m->reason);
    } else {
        return false;
    }
    return true;
}

/* The length of a distribution's name in that of one of its functions; or 0. */
static size_t find_stem(const char *name)
{
    const char *suffix = strrchr(name, '_');
    const bool is_distribution =
        suffix && leap_name_is_among(suffix + 1, "lpdf lupdf lpmf lupmf cdf lcdf lccdf rng");
    return is_distribution && strncmp(name, "laplace", strlen("laplace")) != 0
               ? (size_t)(suffix - name)
               : 0;
}

static void note_outcome(const leap_expr *call, const char *name, const leap_axis_value *args)
{
    if (!strstr(name, "pmf") || !args->values || strstr(name, "categorical"))
        return;
    const bool is_ordinal = strstr(name, "ordered") != NULL;
    leap_axis_facts *facts = &leap_axis_root(args->values)->facts;
    *(is_ordinal ? &facts->is_index : &facts->is_count) = true;
    leap_axis_order(args->values, call->span,
                    is_ordinal ? "uses it as an ordinal outcome" : "uses it as a count");
}

/* Marks data of which every row counts: the outcome of a density, and the terms of a sum. */
static void note_counted(const leap_expr *call, const char *name, const leap_axis_value *args)
{
    if (find_stem(name) > 0 && !strstr(name, "_rng") && args->rows)
        args->rows->is_all_counted = true;
    const bool is_sum =
        leap_name_is_among(name, "sum dot_product multiply") && leap_type_rank(call->type) == 0;
    for (int i = 0; is_sum && i < call->n_args; i++)
        leap_axis_use_terms(args[i], args[i].rank > 0 ? args[i].dims[0] : NULL);
}

static const char *find_pattern(leap_arena *arena, const leap_expr *call, const char *name,
                                const leap_axis_value *args)
{
    const char *pattern = find_pattern_by_type(call, name);
    if (strcmp(name, "multiply") == 0 && (args[0].rank == 0 || args[1].rank == 0))
        return NULL;
    if (find_stem(name) > 0)
        name = leap_arena_format(arena, "%.*s", (int)find_stem(name), name);
    for (size_t i = 0; !pattern && i < LEAP_COUNT(RULES); i++) {
        const bool is_for_size = RULES[i].pattern[0] == '#';
        if (leap_name_is_among(name, RULES[i].names) && fits(RULES[i].pattern, call, args) &&
            (!is_for_size || args[0].values))
            pattern = RULES[i].pattern;
    }
    return pattern;
}

/* False if the function is not known. */
static bool apply_known(matcher *m, const char *name, const leap_axis_value *args,
                        leap_axis_value *result)
{
    const leap_expr *call = m->call;
    if (strcmp(name, "max") == 0 && call->n_args == 1 && args->values) {
        /* The greatest of the labels' numbers is their count, in any order. */
        *result = leap_axis_value_of(m->f, call->type, call->span, m->reason);
        result->counts = args->values;
        return true;
    }
    if (move_elements(m, name, args, result))
        return true;
    if (find_stem(name) > 0)
        note_outcome(call, name, args);
    note_counted(call, name, args);
    const char *pattern = find_pattern(m->f->arena, call, name, args);
    if (pattern) {
        *result = apply_pattern(m, pattern, args);
        result->rows = strcmp(name, "transpose") == 0 ? args->rows : NULL;
        /* Appending gives a position to each row or column. */
        if (strchr(pattern, 'A')) {
            leap_axis_order(axis_of(m, 'a'), call->span, m->reason);
            leap_axis_order(axis_of(m, 'b'), call->span, m->reason);
        }
        return true;
    }
    bool is_elementwise = find_stem(name) > 0;
    for (int i = 0; i < call->n_args; i++)
        is_elementwise = is_elementwise && args[i].rank <= 1;
    if (!is_elementwise && !leap_name_is_among(name, ELEMENTWISE))
        return false;
    *result = leap_axis_broadcast(m->f, call, args);
    result->rows = find_stem(name) > 0 ? NULL : result->rows;
    return true;
}

leap_axis_value leap_axis_apply(leap_axis_finder *f, const leap_expr *call, const char *name,
                                const leap_axis_value *args)
{
    matcher m = {f, call,
                 .reason = leap_arena_format(f->arena, "calls %s, which may go by position",
                                             name ? name : call->name)};
    leap_axis_value result;
    if (name && apply_known(&m, name, args, &result))
        return result;
    for (int i = 0; i < call->n_args; i++)
        leap_axis_order_all(args[i], call->span, m.reason);
    return leap_axis_value_of(f, call->type, call->span, m.reason);
}

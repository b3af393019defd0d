/* The table of Stan's built-in functions, in the notation that builtins.h describes. */
#include "lang/builtins.h"

#define CDFS "_cdf _lcdf _lccdf"
#define CONTINUOUS "_lpdf " CDFS
#define DISCRETE "_lpmf " CDFS
#define BOTH_WAYS "_constrain _jacobian _unconstrain"

#define ONE_PARAMETER "chi_square exponential inv_chi_square rayleigh"
#define TWO_PARAMETERS                                                                         \
    "beta cauchy double_exponential frechet gamma gumbel inv_gamma logistic lognormal normal " \
    "pareto scaled_inv_chi_square uniform von_mises weibull"
#define THREE_PARAMETERS \
    "exp_mod_normal pareto_type_2 skew_double_exponential skew_normal student_t"
#define WISHARTS "wishart wishart_cholesky inv_wishart inv_wishart_cholesky"

#define OLD_ODE "{r r1 r1 !r1 !i1 > r1} r1 r r1 r1 !r1 !i1"
#define OLD_SOLVER "{v v !r1 !i1 > v} v v !r1 !i1"
#define OLD_INTEGRAL "{r r r1 !r1 !i1 > r} r r r1 !r1 !i1"
#define ODE "{r v > v} v r r1"
#define DAE "{r v v > v} v v !r !r1"
#define COVARIANCE "!i {> m} &"
#define LAPLACE_OPTIONS "(v,r,i,i,i,i)"

static const leap_builtin_family families[] = {
    /* Scalars, and containers element by element */
    {"e pi sqrt2 log2 log10 not_a_number positive_infinity negative_infinity machine_precision", "",
     "> r"},
    {"Phi Phi_approx acos acosh asin asinh atan atanh cbrt ceil cos cosh digamma erf erfc exp exp2 "
     "expm1 floor inv inv_Phi inv_cloglog inv_erfc inv_logit inv_sqrt inv_square lambert_w0 "
     "lambert_wm1 lgamma log log10 log1m log1m_exp log1m_inv_logit log1p log1p_exp log2 "
     "log_inv_logit logit round sin sinh sqrt square std_normal_log_qf std_normal_qf tan tanh "
     "tgamma trigamma trunc",
     "", "T=rvwm: T# > T#; i# > r#"},
    {"atan2 beta fdim fmax fmin fmod hypot lbeta lchoose lmultiply log_diff_exp "
     "log_falling_factorial log_inv_logit_diff log_modified_bessel_first_kind "
     "log_rising_factorial log_sum_exp pow",
     "", "T=rvwm: S|T# T# > T#; T=rvwm: T# S > T#; S|i# i# > r#; i# S > r#"},
    {"gamma_p gamma_q owens_t", "", "T=rvwm: r|T# T# > T#; T=rvwm: T# r > T#"},
    {"bessel_first_kind bessel_second_kind modified_bessel_first_kind modified_bessel_second_kind "
     "binary_log_loss lmgamma",
     "", "i|i# r# > r#; i# r > r#; T=vw: i|i#1 T# > T#; i|i#2 m# > m#"},
    {"choose falling_factorial rising_factorial", "", "i|i# i# > i#; i# i > i#"},
    {"ldexp falling_factorial rising_factorial", "",
     "r# i|i# > r#; r i# > r#; T=vw: T# i|i#1 > T#; m# i|i#2 > m#"},
    {"abs", "", "T=rvwm: T#|Z# > T#; i# > i#"},
    {"to_int", "", "!r#|i# > i#"},
    {"fma", "", "T=rvwm: r|T r|T T > T; T=vwm: r|T T r > T; T=vwm: T r r > T"},
    {"step", "", "r > r"},
    {"int_step", "", "S > i"},
    {"is_inf is_nan", "", "r > i"},
    {"hypergeometric_1F0", "", "r r > r"},
    {"hypergeometric_2F1", "", "r r r r > r"},
    {"hypergeometric_3F2 hypergeometric_pFq", "", "v|w|r1 v|w|r1 r > r"},
    {"inc_beta inv_inc_beta log_mix", "", "r r r > r"},
    {"log_mix", "", "v|w|r1 A|r1 > r"},

    /* Complex numbers */
    {"acos acosh asin asinh atan atanh cos cosh exp log log10 proj sin sinh sqrt tan tanh", "",
     "z > z"},
    {"arg norm", "", "z > r"},
    {"polar", "", "r r > z"},
    {"conj", "", "T=zVWM: T# > T#"},
    {"get_real get_imag", "", "T=rvwm: Z# > T#"},
    {"pow", "", "T=zVWM: z|T# T# > T#; T=zVWM: T# z > T#"},
    {"to_complex", "", "> z; r > z; T=rvwm: r|T# T# > Z#; T=rvwm: T# r > Z#"},
    {"fft inv_fft", "", "V > V"},
    {"fft2 inv_fft2", "", "M > M"},

    /* The functions behind the operators */
    {"add subtract elt_multiply elt_divide", "", "T=vwmVWM: T T > T"},
    {"add subtract elt_multiply elt_divide multiply divide", "",
     "T=irz: T T > T; T=vwm: T r > T; T=vwm: r T > T; T=VWM: T z > T; T=VWM: z T > T"},
    {"multiply", "",
     "w v > r; v w > m; m v > v; w m > w; m m > m; W V > z; V W > M; M V > V; W M > W; M M > M"},
    {"plus", "", "T=irzvwm: T > T"},
    {"minus", "", "T=irvwmzVWM: T# > T#"},
    {"modulus logical_and logical_or", "", "i i > i"},
    {"logical_negation", "", "i > i"},
    {"logical_eq logical_neq logical_lt logical_lte logical_gt logical_gte", "", "S S > i"},
    {"logical_eq logical_neq", "", "z r|z > i"},
    {"transpose", "", "v > w; w > v; m > m; V > W; W > V; M > M"},

    /* Sizes and reductions */
    {"size", "", "T=irvwmzVWM: T# > i"},
    {"dims", "", "T=irvwmz: T# > i1; T=VWM: T#1 > i1"},
    {"num_elements", "", "v|w|m|V|W|M > i; T=irvwmzVWM: T#1 > i"},
    {"rows cols", "", "v|w|m|V|W|M > i"},
    {"sum prod min max mean sd variance log_sum_exp", "", "v|w|m|r1 > r"},
    {"sum prod", "", "i1 > i; V|W|M|z1 > z"},
    {"min max", "", "i1 > i; i i > i"},
    {"norm1 norm2", "", "v|w|r1 > r"},
    {"distance squared_distance dot_product", "", "v|w v|w > r"},
    {"squared_distance", "", "r r > r"},
    {"dot_product", "", "r1 r1 > r; V|W V|W > z; z1 z1 > z"},
    {"dot_self", "", "v|w > r; V|W > z"},
    {"columns_dot_product", "", "T=vwm: T T > w; T=VWM: T T > W"},
    {"rows_dot_product", "", "T=vwm: T T > v; T=VWM: T T > V"},
    {"columns_dot_self", "", "v|w|m > w; V|W|M > W"},
    {"rows_dot_self", "", "v|w|m > v; V|W|M > V"},
    {"quantile", "", "!v|w|r1 !r > r; !v|w|r1 !r1 > r1"},
    {"cumulative_sum", "", "T=vwVW: T > T; T=irz: T1 > T1"},
    {"softmax log_softmax", "", "v > v"},
    {"sort_asc sort_desc", "", "T=vw: T > T; T=ir: T1 > T1"},
    {"sort_indices_asc sort_indices_desc", "", "v|w|r1|i1 > i1"},
    {"rank", "", "v|w|r1|i1 i > i"},

    /* Making, cutting and converting containers */
    {"rep_array", "",
     "T=irvwmzVWM: T# i > T#1; T=irvwmzVWM: T# i i > T#2; T=irvwmzVWM: T# i i i > T#3"},
    {"rep_vector", "", "r i > v; z i > V"},
    {"rep_row_vector", "", "r i > w; z i > W"},
    {"rep_matrix", "", "r i i > m; v|w i > m; z i i > M; V|W i > M"},
    {"zeros ones", "_array", "i > r1"},
    {"zeros ones", "_int_array", "i > i1"},
    {"zeros_vector ones_vector uniform_simplex", "", "i > v"},
    {"zeros ones", "_row_vector", "i > w"},
    {"one_hot_array", "", "i i > r1"},
    {"one_hot_int_array", "", "i i > i1"},
    {"one_hot_vector", "", "i i > v"},
    {"one_hot_row_vector", "", "i i > w"},
    {"linspaced_array", "", "!i !r !r > r1"},
    {"linspaced_int_array", "", "!i !i !i > i1"},
    {"linspaced_vector", "", "!i !r !r > v"},
    {"linspaced_row_vector", "", "!i !r !r > w"},
    {"identity_matrix", "", "i > m"},
    {"append_array", "", "T=irvwmzVWM: T#1 T#1 > T#1"},
    {"append_col", "", "m|v m|v > m; r|w w > w; w r > w; M|V M|V > M; z|W W > W; W z > W"},
    {"append_row", "", "m|w m|w > m; r|v v > v; v r > v; M|W M|W > M; z|V V > V; V z > V"},
    {"reverse", "", "T=vwVW: T# > T#; T=irmzM: T#1 > T#1"},
    {"head tail", "", "T=vwVW: T# i > T#; T=irmzM: T#1 i > T#1"},
    {"segment", "", "T=vwVW: T# i i > T#; T=irmzM: T#1 i i > T#1"},
    {"col", "", "m i > v; M i > V"},
    {"row", "", "m i > w; M i > W"},
    {"sub_col", "", "m i i i > v; M i i i > V"},
    {"sub_row", "", "m i i i > w; M i i i > W"},
    {"block", "", "T=mM: T i i i i > T"},
    {"diagonal eigenvalues_sym", "", "m > v; M > V"},
    {"diag_matrix", "", "v > m; V > M"},
    {"add_diag", "", "m r|v|w > m; M z|V|W > M"},
    {"to_vector", "", "v|w|m|r1|i1 > v; V|W|M|z1 > V"},
    {"to_row_vector", "", "v|w|m|r1|i1 > w; V|W|M|z1 > W"},
    {"to_matrix", "",
     "v|w|m|w1|r2|i2 > m; v|w|m|r1|i1 i i > m; v|w|m|r1|i1 i i i > m; "
     "V|W|M|W1|z2 > M; V|W|M|z1 i i > M; V|W|M|z1 i i i > M"},
    {"to_array_1d", "", "v|w|m > r1; V|W|M > z1; T=ir: T#1 > T1"},
    {"to_array_2d", "", "m > r2; M > z2"},

    /* Linear algebra */
    {"chol2inv cholesky_decompose crossprod tcrossprod generalized_inverse inverse inverse_spd "
     "matrix_exp multiply_lower_tri_self_transpose qr_Q qr_R qr_thin_Q qr_thin_R",
     "", "m > m"},
    {"eigenvectors_sym svd_U svd_V symmetrize_from_lower_tri", "", "T=mM: T > T"},
    {"determinant log_determinant log_determinant_spd trace", "", "m > r"},
    {"trace", "", "M > z"},
    {"trace_dot", "", "m m > r"},
    {"trace_quad_form", "", "m m|v > r"},
    {"trace_gen_quad_form", "", "m m m > r"},
    {"quad_form quad_form_sym", "", "m m > m; m v > r"},
    {"quad_form_diag diag_post_multiply", "", "m v|w > m"},
    {"diag_post_multiply", "", "M V|W > M"},
    {"diag_pre_multiply", "", "v|w m > m; V|W M > M"},
    {"mdivide_left mdivide_left_spd mdivide_left_tri_low", "", "T=vm: m T > T"},
    {"mdivide_right mdivide_right_spd mdivide_right_tri_low", "", "T=wm: T m > T"},
    {"mdivide_right", "", "T=WM: T M > T"},
    {"matrix_power", "", "m i > m"},
    {"matrix_exp_multiply", "", "m m > m"},
    {"scale_matrix_exp_multiply", "", "r m m > m"},
    {"eigenvalues", "", "m|M > V"},
    {"eigenvectors complex_schur_decompose_t complex_schur_decompose_u", "", "m|M > M"},
    {"eigendecompose", "", "m|M > (M,V)"},
    {"eigendecompose_sym", "", "m > (m,v); M > (M,V)"},
    {"complex_schur_decompose", "", "m|M > (M,M)"},
    {"singular_values", "", "m|M > v"},
    {"svd", "", "T=mM: T > (T,v,T)"},
    {"qr qr_thin", "", "m > (m,m)"},
    {"csr_extract", "", "m > (v,i1,i1)"},
    {"csr_extract", "_u _v", "m > i1"},
    {"csr_extract_w", "", "m > v"},
    {"csr_matrix_times_vector", "", "i i v i1 i1 v > v"},
    {"csr_to_dense_matrix", "", "i i v i1 i1 > m"},
    {"gp_dot_prod_cov", "", "r1|v1 r > m; T=rv: T1 T1 r > m"},
    {"gp_exp_quad_cov gp_exponential_cov gp_matern32_cov gp_matern52_cov", "",
     "r1|v1 r r > m; v1 r r1 > m; r1 r1 r r > m; v1 v1 r r|r1 > m"},
    {"gp_periodic_cov", "", "r1|v1 r r r > m; T=rv: T1 T1 r r r > m"},

    /* Constraining transforms */
    {"lower_bound upper_bound", BOTH_WAYS, "T=rvwm: T# r|T# > T#"},
    {"lower_upper_bound offset_multiplier", BOTH_WAYS, "T=rvwm: T# r|T# r|T# > T#"},
    {"ordered positive_ordered simplex unit_vector sum_to_zero", BOTH_WAYS, "v# > v#"},
    {"stochastic_column stochastic_row sum_to_zero", BOTH_WAYS, "m# > m#"},
    {"cholesky_factor_corr corr_matrix cov_matrix", "_constrain _jacobian", "v# i > m#"},
    {"cholesky_factor_cov", "_constrain _jacobian", "v# i i > m#"},
    {"cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix", "_unconstrain", "m# > v#"},

    /* Distributions over reals */
    {"std_normal", CONTINUOUS, "R > r"},
    {"std_normal", "_rng", "> r"},
    {ONE_PARAMETER, CONTINUOUS, "R R > r"},
    {ONE_PARAMETER, "_rng", "S > r; N > r1"},
    {TWO_PARAMETERS, CONTINUOUS, "R R R > r"},
    {"loglogistic", "_lpdf _cdf", "R R R > r"},
    {TWO_PARAMETERS " loglogistic", "_rng", "S S > r; N N > r1"},
    {THREE_PARAMETERS, CONTINUOUS, "R R R R > r"},
    {THREE_PARAMETERS, "_rng", "S S S > r; N N N > r1"},
    {"beta_proportion", "_lpdf _lcdf _lccdf", "R R N > r"},
    {"beta_proportion", "_rng", "r S > r; R N > r1"},
    {"normal_id_glm", "_lpdf", "r|v m r|v v r|v > r; v w r|v v r|v > r"},
    {"wiener", "_lpdf", "R R R R R > r; T=rv: T T T T T T > r; T=rv: T T T T T T !r > r"},
    {"wiener", "_lcdf_unnorm _lccdf_unnorm", "T=rv: T T T T T > r; T=rv: T T T T T !r > r"},
    {"wiener", "_lpdf _lcdf_unnorm _lccdf_unnorm",
     "T=rv: T T T T T T T T > r; T=rv: T T T T T T T T !r > r"},

    /* Distributions over ints */
    {"bernoulli poisson yule_simon", DISCRETE, "I R > r"},
    {"bernoulli_logit poisson_log", "_lpmf", "I R > r"},
    {"bernoulli bernoulli_logit poisson poisson_log yule_simon", "_rng", "S > i; N > i1"},
    {"neg_binomial neg_binomial_2", DISCRETE, "I R R > r"},
    {"neg_binomial_2_log", "_lpmf", "I R R > r"},
    {"neg_binomial neg_binomial_2 neg_binomial_2_log", "_rng", "S S > i; N N > i1"},
    {"beta_neg_binomial", DISCRETE, "I R R R > r"},
    {"beta_neg_binomial", "_rng", "S S S > i; N N N > i1"},
    {"binomial", DISCRETE, "I I R > r"},
    {"binomial_logit", "_lpmf", "I I R > r"},
    {"binomial", "_rng", "i S > i; I N > i1"},
    {"beta_binomial", DISCRETE, "I I R R > r"},
    {"beta_binomial", "_rng", "i S S > i; I N N > i1"},
    {"discrete_range", DISCRETE, "I I I > r"},
    {"discrete_range", "_rng", "i i > i; I I > i1"},
    {"hypergeometric", "_lpmf", "i i i i > r"},
    {"hypergeometric", "_rng", "i i i > i"},
    {"categorical categorical_logit", "_lpmf", "I v > r"},
    {"categorical categorical_logit", "_rng", "v > i"},
    {"ordered_logistic", "_lpmf", "i r v > r; i1 v v|v1 > r"},
    {"ordered_probit", "_lpmf", "i r v > r; i1 r|v v|v1 > r"},
    {"ordered_logistic ordered_probit", "_rng", "r v > i"},
    {"multinomial multinomial_logit dirichlet_multinomial", "_lpmf", "i1 v > r"},
    {"multinomial multinomial_logit dirichlet_multinomial", "_rng", "v i > i1"},
    {"bernoulli_logit_glm poisson_log_glm", "_lpmf", "I m r|v v > r; i1 w r|v v > r"},
    {"bernoulli_logit_glm", "_rng", "m|w v v > i1"},
    {"neg_binomial_2_log_glm", "_lpmf", "I m r|v v r > r; i1 w r|v v r > r"},
    {"binomial_logit_glm", "_lpmf",
     "I I m r v > r; i i m v v > r; i1 i1 m|w v v > r; i1 i1 w r v > r"},
    {"categorical_logit_glm", "_lpmf", "I m|w v m > r"},
    {"ordered_logistic_glm", "_lpmf", "I m|w v v > r"},

    /* Distributions over vectors and matrices */
    {"multi_normal multi_normal_cholesky multi_normal_prec", "_lpdf", "A A m > r"},
    {"multi_normal multi_normal_cholesky", "_rng", "v|w m > v; v1|w1 m > v1"},
    {"multi_student_t multi_student_t_cholesky", "_lpdf", "A r A m > r"},
    {"multi_student_t multi_student_t_cholesky", "_rng", "r v|w m > v; r v1|w1 m > v1"},
    {"multi_gp_lpdf multi_gp_cholesky_lpdf hmm_marginal", "", "m m v > r"},
    {"hmm_hidden_state_prob", "", "!m !m !v > m"},
    {"hmm_latent", "_rng", "m m v > i1"},
    {"gaussian_dlm_obs", "_lpdf", "m m m m|v m v m > r"},
    {"dirichlet", "_lpdf", "A A > r"},
    {"dirichlet", "_rng", "v > v"},
    {"lkj_corr lkj_corr_cholesky", "_lpdf", "m r > r"},
    {"lkj_corr lkj_corr_cholesky", "_rng", "i r > m"},
    {"lkj_cov", "_lpdf", "m v v r > r"},
    {WISHARTS, "_lpdf", "m r m > r"},
    {WISHARTS, "_rng", "r m > m"},

    /* Functions of functions */
    {"reduce_sum reduce_sum_static", "", "T=irvwm: {T#1 !i !i > r} T#1 i ... > r"},
    {"map_rect", "", "{v v !r1 !i1 > v} v v1 !r2 !i2 > v"},
    {"ode_rk45 ode_ckrk ode_adams ode_bdf", "", ODE " ... > v1"},
    {"ode_rk45 ode_ckrk ode_adams ode_bdf", "_tol", ODE " !r !r !i ... > v1"},
    {"ode_adjoint_tol_ctl", "", ODE " !r !v !r !v !r !r !i !i !i !i !i ... > v1"},
    {"dae", "", DAE " ... > v1"},
    {"dae_tol", "", DAE " !r !r !i ... > v1"},
    {"solve_newton solve_powell", "", "{v > v} v ... > v"},
    {"solve_newton solve_powell", "_tol", "{v > v} v !r !r !i ... > v"},
    {"integrate_ode", "", OLD_ODE " > r2"},
    {"integrate_ode", "_rk45 _adams _bdf", OLD_ODE " > r2; " OLD_ODE " !r !r !r > r2"},
    {"algebra_solver algebra_solver_newton", "", OLD_SOLVER " > v; " OLD_SOLVER " !r !r !r > v"},
    {"integrate_1d", "", OLD_INTEGRAL " > r; " OLD_INTEGRAL " !r > r"},
    {"generate_laplace_options", "", "i|v > " LAPLACE_OPTIONS},
    {"laplace_marginal", "", "{v > r} & " COVARIANCE " > r"},
    {"laplace_marginal_tol", "", "{v > r} & " COVARIANCE " " LAPLACE_OPTIONS " > r"},
    {"laplace_latent_rng", "", "{v > r} & " COVARIANCE " > v"},
    {"laplace_latent_tol_rng", "", "{v > r} & " COVARIANCE " " LAPLACE_OPTIONS " > v"},
    {"laplace_marginal", "_bernoulli_logit_lpmf _poisson_log_lpmf", "i1 i1 v " COVARIANCE " > r"},
    {"laplace_marginal_tol", "_bernoulli_logit_lpmf _poisson_log_lpmf",
     "i1 i1 v " COVARIANCE " " LAPLACE_OPTIONS " > r"},
    {"laplace_latent", "_bernoulli_logit_rng _poisson_log_rng", "i1 i1 v " COVARIANCE " > v"},
    {"laplace_latent_tol", "_bernoulli_logit_rng _poisson_log_rng",
     "i1 i1 v " COVARIANCE " " LAPLACE_OPTIONS " > v"},
    {"laplace_marginal", "_neg_binomial_2_log_lpmf", "i1 i1 v v " COVARIANCE " > r"},
    {"laplace_marginal_tol", "_neg_binomial_2_log_lpmf",
     "i1 i1 v v " COVARIANCE " " LAPLACE_OPTIONS " > r"},
    {"laplace_latent", "_neg_binomial_2_log_rng", "i1 i1 v v " COVARIANCE " > v"},
    {"laplace_latent_tol", "_neg_binomial_2_log_rng",
     "i1 i1 v v " COVARIANCE " " LAPLACE_OPTIONS " > v"},

    {"target", "", "> r"},
    {0},
};

const leap_builtin_family *leap_builtin_families(void)
{
    return families;
}

/* The operation table: one row for each elementwise operation. Every backend is derived from it. */
#ifndef TSR_SRC_BASE_TABLE_H
#define TSR_SRC_BASE_TABLE_H

/* A float to a whole power up to this size is a product, whose error grows with each factor. */
#define TSR_MOST_FACTORS 6

/* A row is: id, name, arity, kinds, result, and what it computes on integers, on floats and on complex numbers.
 *
 * Operands share one dtype, of one of the given kinds, except that the first operand of `where` is a bool.
 * The result is: SAME as the operands, BOOL, their REAL part's dtype, FLOAT64, or ANY that the caller names.
 *
 * The expressions mean the same in C, CUDA and OpenCL C; scalar/base.h has their vocabulary. The operands are `a` and
 * `b`, after the condition `c` of `where`. Those of `random` and `normal` are an index and a seed. An integer result
 * wraps to its dtype. A bool is an integer that wraps to "not 0", and float16 is computed in float32 and rounded. */
/* clang-format off */
#define TSR_OPERATIONS(X) \
    X(CAST,          astype,        1, TSR_KINDS_ALL,     ANY,  a, a, a) \
    X(NEGATIVE,      negative,      1, TSR_KINDS_NUMBER,  SAME, 0 - (W)a, -a, F(make)(-a.re, -a.im)) \
    X(ABS,           abs,           1, TSR_KINDS_ALL,     REAL, \
      F(below_zero)(a) ? 0 - (W)a : (W)a, M(fabs)(a), F(size)(a)) \
    X(SIGN,          sign,          1, TSR_KINDS_NUMBER,  SAME, \
      (a > 0) - F(below_zero)(a), a != a ? a : (T)((a > 0) - (a < 0)), F(direction)(a)) \
    X(SQRT,          sqrt,          1, TSR_KINDS_INEXACT, SAME, NONE, M(sqrt)(a), F(root)(a)) \
    X(SQUARE,        square,        1, TSR_KINDS_NUMBER,  SAME, (W)a * (W)a, a * a, F(product)(a, a)) \
    X(EXP,           exp,           1, TSR_KINDS_INEXACT, SAME, NONE, M(exp)(a), F(exponential)(a)) \
    X(EXPM1,         expm1,         1, TSR_KINDS_INEXACT, SAME, NONE, M(expm1)(a), F(exponential_less_one)(a)) \
    X(LOG,           log,           1, TSR_KINDS_INEXACT, SAME, NONE, M(log)(a), F(logarithm)(a)) \
    X(LOG1P,         log1p,         1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(log1p)(a), F(logarithm)(F(make)(a.re + 1, a.im))) \
    X(SIN,           sin,           1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(sin)(a), F(over_i)(F(hyperbolic_sine)(F(times_i)(a)))) \
    X(COS,           cos,           1, TSR_KINDS_INEXACT, SAME, NONE, M(cos)(a), F(hyperbolic_cosine)(F(times_i)(a))) \
    X(TAN,           tan,           1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(tan)(a), F(over_i)(F(hyperbolic_tangent)(F(times_i)(a)))) \
    X(TANH,          tanh,          1, TSR_KINDS_INEXACT, SAME, NONE, M(tanh)(a), F(hyperbolic_tangent)(a)) \
    X(SINH,          sinh,          1, TSR_KINDS_INEXACT, SAME, NONE, M(sinh)(a), F(hyperbolic_sine)(a)) \
    X(COSH,          cosh,          1, TSR_KINDS_INEXACT, SAME, NONE, M(cosh)(a), F(hyperbolic_cosine)(a)) \
    X(ARCSIN,        arcsin,        1, TSR_KINDS_INEXACT, SAME, NONE, M(asin)(a), F(inverse_sine)(a)) \
    X(ARCCOS,        arccos,        1, TSR_KINDS_INEXACT, SAME, NONE, M(acos)(a), F(inverse_cosine)(a)) \
    X(ARCTAN,        arctan,        1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(atan)(a), F(swapped)(F(inverse_hyperbolic_tangent)(F(swapped)(a)))) \
    X(ARCSINH,       arcsinh,       1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(asinh)(a), F(swapped)(F(inverse_sine)(F(swapped)(a)))) \
    X(ARCCOSH,       arccosh,       1, TSR_KINDS_INEXACT, SAME, NONE, M(acosh)(a), F(inverse_hyperbolic_cosine)(a)) \
    X(ARCTANH,       arctanh,       1, TSR_KINDS_INEXACT, SAME, NONE, M(atanh)(a), F(inverse_hyperbolic_tangent)(a)) \
    X(EXP2,          exp2,          1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(exp2)(a), F(exponential)(F(scaled)(a, M(log)((R)2)))) \
    X(LOG2,          log2,          1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(log2)(a), F(scaled)(F(logarithm)(a), 1 / M(log)((R)2))) \
    X(LOG10,         log10,         1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(log10)(a), F(scaled)(F(logarithm)(a), 1 / M(log)((R)10))) \
    X(CBRT,          cbrt,          1, TSR_KIND_FLOAT,    SAME, NONE, M(cbrt)(a), NONE) \
    X(ERF,           erf,           1, TSR_KIND_FLOAT,    SAME, NONE, M(erf)(a), NONE) \
    X(ERFC,          erfc,          1, TSR_KIND_FLOAT,    SAME, NONE, M(erfc)(a), NONE) \
    X(TRUNC,         trunc,         1, TSR_KIND_FLOAT,    SAME, NONE, M(trunc)(a), NONE) \
    X(FLOOR,         floor,         1, TSR_KIND_FLOAT,    SAME, NONE, M(floor)(a), NONE) \
    X(CEIL,          ceil,          1, TSR_KIND_FLOAT,    SAME, NONE, M(ceil)(a), NONE) \
    X(RINT,          rint,          1, TSR_KINDS_INEXACT, SAME, \
      NONE, M(rint)(a), F(make)(M(rint)(a.re), M(rint)(a.im))) \
    X(RELU,          relu,          1, TSR_KINDS_NUMBER,  SAME, \
      a > 0 ? a : 0, a <= 0 ? 0 : a, F(before)(a, F(make)(0, 0)) ? F(make)(0, 0) : a) \
    X(ISNAN,         isnan,         1, TSR_KINDS_ALL,     BOOL, 0, a != a, F(has_nan)(a)) \
    X(ISFINITE,      isfinite,      1, TSR_KINDS_ALL,     BOOL, \
      1, M(fabs)(a) < TSR_INFINITY, F(finite_part)(a.re) && F(finite_part)(a.im)) \
    X(ISINF,         isinf,         1, TSR_KINDS_ALL,     BOOL, \
      0, M(fabs)(a) == TSR_INFINITY, F(infinite_part)(a.re) || F(infinite_part)(a.im)) \
    X(SIGNBIT,       signbit,       1, TSR_KIND_FLOAT,    BOOL, 0, M(copysign)((T)1, a) < 0, 0) \
    X(CONJ,          conj,          1, TSR_KINDS_NUMBER,  SAME, a, a, F(make)(a.re, -a.im)) \
    X(REAL,          real,          1, TSR_KINDS_ALL,     REAL, a, a, a.re) \
    X(IMAG,          imag,          1, TSR_KINDS_ALL,     REAL, 0, 0, a.im) \
    X(INVERT,        invert,        1, TSR_KINDS_BITS,    SAME, (W)a ^ (W)F(wrap)(~(W)0), NONE, NONE) \
    X(ADD,           add,           2, TSR_KINDS_ALL,     SAME, (W)a + (W)b, a + b, F(make)(a.re + b.re, a.im + b.im)) \
    X(SUBTRACT,      subtract,      2, TSR_KINDS_NUMBER,  SAME, (W)a - (W)b, a - b, F(make)(a.re - b.re, a.im - b.im)) \
    X(MULTIPLY,      multiply,      2, TSR_KINDS_ALL,     SAME, (W)a * (W)b, a * b, F(product)(a, b)) \
    X(DIVIDE,        divide,        2, TSR_KINDS_INEXACT, SAME, NONE, a / b, F(quotient)(a, b)) \
    X(FLOOR_DIVIDE,  floor_divide,  2, TSR_KINDS_REAL,    SAME, F(quotient)(a, b), F(quotient)(a, b), NONE) \
    X(REMAINDER,     remainder,     2, TSR_KINDS_REAL,    SAME, F(modulo)(a, b), F(modulo)(a, b), NONE) \
    X(POWER,         power,         2, TSR_KINDS_NUMBER,  SAME, F(raised)(a, b), F(raised)(a, b), F(raised)(a, b)) \
    X(ARCTAN2,       arctan2,       2, TSR_KIND_FLOAT,    SAME, NONE, M(atan2)(a, b), NONE) \
    X(HYPOT,         hypot,         2, TSR_KIND_FLOAT,    SAME, NONE, F(length)(a, b), NONE) \
    X(LOGADDEXP,     logaddexp,     2, TSR_KIND_FLOAT,    SAME, \
      NONE, (a > b ? a : b) + M(log1p)(M(exp)(a == b ? (T)0 : -M(fabs)(a - b))), NONE) \
    X(COPYSIGN,      copysign,      2, TSR_KIND_FLOAT,    SAME, NONE, M(copysign)(a, b), NONE) \
    X(NEXTAFTER,     nextafter,     2, TSR_KIND_FLOAT,    SAME, NONE, a == b ? b : M(nextafter)(a, b), NONE) \
    X(LDEXP,         ldexp,         2, TSR_KIND_FLOAT,    SAME, \
      NONE, M(ldexp)(a, (int)M(fmin)(M(fmax)(b, (T)-4096), (T)4096)), NONE) \
    X(FMOD,          fmod,          2, TSR_KINDS_REAL,    SAME, \
      b == 0 || F(is_minus_one)(b) ? 0 : a % b, M(fmod)(a, b), NONE) \
    X(GCD,           gcd,           2, TSR_KINDS_INTEGER, SAME, F(common_divisor)(a, b), NONE, NONE) \
    X(FROM_PARTS,    from_parts,    2, TSR_KIND_COMPLEX,  SAME, NONE, NONE, F(make)(a.re, b.re)) \
    X(FMAX,          fmax,          2, TSR_KINDS_ALL,     SAME, \
      a > b ? a : b, a >= b || b != b ? a : b, F(has_nan)(b) || F(not_after)(b, a) ? a : b) \
    X(FMIN,          fmin,          2, TSR_KINDS_ALL,     SAME, \
      a < b ? a : b, a <= b || b != b ? a : b, F(has_nan)(b) || F(not_after)(a, b) ? a : b) \
    X(MAXIMUM,       maximum,       2, TSR_KINDS_ALL,     SAME, \
      a > b ? a : b, a > b || a != a ? a : b, F(has_nan)(a) || F(not_after)(b, a) ? a : b) \
    X(MINIMUM,       minimum,       2, TSR_KINDS_ALL,     SAME, \
      a < b ? a : b, a < b || a != a ? a : b, F(has_nan)(a) || F(not_after)(a, b) ? a : b) \
    X(BITWISE_AND,   bitwise_and,   2, TSR_KINDS_BITS,    SAME, a & b, NONE, NONE) \
    X(BITWISE_OR,    bitwise_or,    2, TSR_KINDS_BITS,    SAME, a | b, NONE, NONE) \
    X(BITWISE_XOR,   bitwise_xor,   2, TSR_KINDS_BITS,    SAME, a ^ b, NONE, NONE) \
    X(LEFT_SHIFT,    left_shift,    2, TSR_KINDS_INTEGER, SAME, (W)b < 8 * sizeof a ? (W)a << b : 0, NONE, NONE) \
    X(RIGHT_SHIFT,   right_shift,   2, TSR_KINDS_INTEGER, SAME, \
      (W)b < 8 * sizeof a ? (W)(a >> b) : 0 - (W)F(below_zero)(a), NONE, NONE) \
    X(LESS,          less,          2, TSR_KINDS_ALL,     BOOL, a < b, a < b, F(before)(a, b)) \
    X(LESS_EQUAL,    less_equal,    2, TSR_KINDS_ALL,     BOOL, a <= b, a <= b, F(not_after)(a, b)) \
    X(GREATER,       greater,       2, TSR_KINDS_ALL,     BOOL, a > b, a > b, F(before)(b, a)) \
    X(GREATER_EQUAL, greater_equal, 2, TSR_KINDS_ALL,     BOOL, a >= b, a >= b, F(not_after)(b, a)) \
    X(EQUAL,         equal,         2, TSR_KINDS_ALL,     BOOL, a == b, a == b, a.re == b.re && a.im == b.im) \
    X(NOT_EQUAL,     not_equal,     2, TSR_KINDS_ALL,     BOOL, a != b, a != b, a.re != b.re || a.im != b.im) \
    X(RANDOM,        random,        2, TSR_KIND_UNSIGNED, FLOAT64, \
      tsr_philox_uniform((tsr_uint64)a, (tsr_uint64)b), NONE, NONE) \
    X(NORMAL,        normal,        2, TSR_KIND_UNSIGNED, FLOAT64, \
      tsr_philox_normal((tsr_uint64)a, (tsr_uint64)b), NONE, NONE) \
    X(WHERE,         where,         3, TSR_KINDS_ALL,     SAME, c ? a : b, c ? a : b, c ? a : b)
/* clang-format on */

#endif

/* The operation table: one row for each elementwise operation. Every backend is derived from it. */
#ifndef TSR_KERNELS_TABLE_H
#define TSR_KERNELS_TABLE_H

/* Operands share one dtype, of one of the given kinds, except that the first operand of `where` is a bool.
 * The result is: SAME as the operands, BOOL, their REAL part's dtype, FLOAT64, or ANY that the caller names. */
/* clang-format off */
#define TSR_OPERATIONS(X) \
    X(CAST,          astype,        1, TSR_KINDS_ALL,     ANY) \
    X(NEGATIVE,      negative,      1, TSR_KINDS_NUMBER,  SAME) \
    X(ABS,           abs,           1, TSR_KINDS_ALL,     REAL) \
    X(SIGN,          sign,          1, TSR_KINDS_NUMBER,  SAME) \
    X(SQRT,          sqrt,          1, TSR_KINDS_INEXACT, SAME) \
    X(SQUARE,        square,        1, TSR_KINDS_NUMBER,  SAME) \
    X(EXP,           exp,           1, TSR_KINDS_INEXACT, SAME) \
    X(EXPM1,         expm1,         1, TSR_KINDS_INEXACT, SAME) \
    X(LOG,           log,           1, TSR_KINDS_INEXACT, SAME) \
    X(LOG1P,         log1p,         1, TSR_KINDS_INEXACT, SAME) \
    X(SIN,           sin,           1, TSR_KINDS_INEXACT, SAME) \
    X(COS,           cos,           1, TSR_KINDS_INEXACT, SAME) \
    X(TAN,           tan,           1, TSR_KINDS_INEXACT, SAME) \
    X(TANH,          tanh,          1, TSR_KINDS_INEXACT, SAME) \
    X(FLOOR,         floor,         1, TSR_KIND_FLOAT,    SAME) \
    X(CEIL,          ceil,          1, TSR_KIND_FLOAT,    SAME) \
    X(RINT,          rint,          1, TSR_KINDS_INEXACT, SAME) \
    X(RELU,          relu,          1, TSR_KINDS_NUMBER,  SAME) \
    X(ISNAN,         isnan,         1, TSR_KINDS_ALL,     BOOL) \
    X(ISFINITE,      isfinite,      1, TSR_KINDS_ALL,     BOOL) \
    X(CONJ,          conj,          1, TSR_KINDS_NUMBER,  SAME) \
    X(REAL,          real,          1, TSR_KINDS_ALL,     REAL) \
    X(IMAG,          imag,          1, TSR_KINDS_ALL,     REAL) \
    X(INVERT,        invert,        1, TSR_KINDS_BITS,    SAME) \
    X(ADD,           add,           2, TSR_KINDS_ALL,     SAME) \
    X(SUBTRACT,      subtract,      2, TSR_KINDS_NUMBER,  SAME) \
    X(MULTIPLY,      multiply,      2, TSR_KINDS_ALL,     SAME) \
    X(DIVIDE,        divide,        2, TSR_KINDS_INEXACT, SAME) \
    X(FLOOR_DIVIDE,  floor_divide,  2, TSR_KINDS_REAL,    SAME) \
    X(REMAINDER,     remainder,     2, TSR_KINDS_REAL,    SAME) \
    X(POWER,         power,         2, TSR_KINDS_NUMBER,  SAME) \
    X(ARCTAN2,       arctan2,       2, TSR_KIND_FLOAT,    SAME) \
    X(MAXIMUM,       maximum,       2, TSR_KINDS_ALL,     SAME) \
    X(MINIMUM,       minimum,       2, TSR_KINDS_ALL,     SAME) \
    X(BITWISE_AND,   bitwise_and,   2, TSR_KINDS_BITS,    SAME) \
    X(BITWISE_OR,    bitwise_or,    2, TSR_KINDS_BITS,    SAME) \
    X(BITWISE_XOR,   bitwise_xor,   2, TSR_KINDS_BITS,    SAME) \
    X(LEFT_SHIFT,    left_shift,    2, TSR_KINDS_INTEGER, SAME) \
    X(RIGHT_SHIFT,   right_shift,   2, TSR_KINDS_INTEGER, SAME) \
    X(LESS,          less,          2, TSR_KINDS_ALL,     BOOL) \
    X(LESS_EQUAL,    less_equal,    2, TSR_KINDS_ALL,     BOOL) \
    X(GREATER,       greater,       2, TSR_KINDS_ALL,     BOOL) \
    X(GREATER_EQUAL, greater_equal, 2, TSR_KINDS_ALL,     BOOL) \
    X(EQUAL,         equal,         2, TSR_KINDS_ALL,     BOOL) \
    X(NOT_EQUAL,     not_equal,     2, TSR_KINDS_ALL,     BOOL) \
    X(RANDOM,        random,        2, TSR_KIND_UNSIGNED, FLOAT64) /* of an index and a seed */ \
    X(WHERE,         where,         3, TSR_KINDS_ALL,     SAME)
/* clang-format on */

#endif

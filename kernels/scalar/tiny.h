/* Linear algebra on one tiny matrix, by one thread, in C, CUDA and OpenCL C. src/device/linalg.h has the contracts.
 *
 * Whoever includes this defines T as a float or complex dtype, TINY_COMPLEX if it is complex, TINY(name) to make a
 * name of its own, TINY_ORDER as the most rows, TINY_LANES, TINY_FUNCTION, TINY_UNROLL and TSR_GLOBAL. Once the
 * extents are constants, no array here has a run-time index, so that all of them can live in registers. */

#define R TSR_JOIN(T, _part)
#define OP(name) TSR_JOIN(T, _##name)
#define MINUS_PRODUCT(c, a, b) OP(subtract)(c, OP(multiply)(a, b))
#define EACH(i, from, to) TINY_UNROLL for (int i = (from); i < (to); i++) /* NOLINT(bugprone-macro-parentheses) */
#define EPSILON (sizeof(R) == 4 ? (R)0x1p-23F : (R)0x1p-52F)
#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__) || defined(__CUDACC__)
#define ROOT(x) sqrt(x)
#define MAGNITUDE(x) fabs(x)
#else
#define ROOT(x) _Generic((R)0, float : sqrtf, default : sqrt)(x)
#define MAGNITUDE(x) _Generic((R)0, float : fabsf, default : fabs)(x)
#endif
#ifdef TINY_COMPLEX
#define OF_REAL(x) OP(make)(x, 0)
#define SCALED(a, x) OP(make)((a).re * (x), (a).im * (x))
#define OVER(a, x) OP(make)((a).re / (x), (a).im / (x))
#define SQUARED(a) ((a).re * (a).re + (a).im * (a).im)
#define TAXICAB(a) (MAGNITUDE((a).re) + MAGNITUDE((a).im))
#else
#define OF_REAL(x) ((R)(x))
#define SCALED(a, x) ((a) * (x))
#define OVER(a, x) ((a) / (x))
#define SQUARED(a) ((a) * (a))
#define TAXICAB(a) MAGNITUDE(a)
#endif

typedef T TINY(matrix)[TINY_ORDER][TINY_ORDER];

TINY_FUNCTION void TINY(load)(int rows, int columns, TSR_GLOBAL const T *from, TINY(matrix) a)
{
    EACH (i, 0, rows)
        EACH (j, 0, columns) a[i][j] = from[i * columns + j];
}

TINY_FUNCTION void TINY(set_identity)(int n, TINY(matrix) a)
{
    EACH (i, 0, n)
        EACH (j, 0, n) a[i][j] = OF_REAL(i == j ? 1 : 0);
}

TINY_FUNCTION void TINY(exchange_if)(int condition, T *a, T *b)
{
    const T first = *a, second = *b;
    *a = condition ? second : first;
    *b = condition ? first : second;
}

/* LU in place. Row k is exchanged with each later row that has a larger entry, and `exchanges` gets a bit for each.
 * Multipliers stay where they were computed. */
TINY_FUNCTION int TINY(eliminate)(int n, TINY(matrix) a, tsr_uint64 *exchanges)
{
    int fault = 0;
    EACH (k, 0, n) {
        EACH (i, k + 1, n) {
            const int is_larger = TAXICAB(a[i][k]) > TAXICAB(a[k][k]);
            *exchanges |= (tsr_uint64)is_larger << (k * n + i);
            EACH (j, k, n) TINY(exchange_if)(is_larger, &a[k][j], &a[i][j]);
        }
        const int is_zero = TAXICAB(a[k][k]) == 0;
        if (is_zero && !fault) fault = k + 1;
        EACH (i, k + 1, n) {
            if (!is_zero) a[i][k] = OP(divide)(a[i][k], a[k][k]);
            EACH (j, k + 1, n) a[i][j] = MINUS_PRODUCT(a[i][j], a[i][k], a[k][j]);
        }
    }
    return fault;
}

TINY_FUNCTION void TINY(substitute_back)(int n, TINY(matrix) a, T *x)
{
    EACH (step, 0, n) {
        const int k = n - 1 - step;
        x[k] = OP(divide)(x[k], a[k][k]);
        EACH (i, 0, k) x[i] = MINUS_PRODUCT(x[i], a[i][k], x[k]);
    }
}

TINY_FUNCTION int TINY(solve)(int n, int width, TSR_GLOBAL const T *given, TSR_GLOBAL const T *b,
                              TSR_GLOBAL T *solution)
{
    TINY(matrix) a;
    tsr_uint64 exchanges = 0;
    TINY(load)(n, n, given, a);
    const int fault = TINY(eliminate)(n, a, &exchanges);
    for (int side = 0; side < width; side++) {
        T x[TINY_ORDER];
        EACH (i, 0, n) x[i] = b[i * width + side];
        EACH (k, 0, n) {
            EACH (i, k + 1, n) TINY(exchange_if)((int)(exchanges >> (k * n + i) & 1), &x[k], &x[i]);
            EACH (i, k + 1, n) x[i] = MINUS_PRODUCT(x[i], a[i][k], x[k]);
        }
        TINY(substitute_back)(n, a, x);
        EACH (i, 0, n) solution[i * width + side] = x[i];
    }
    return fault;
}

/* A lower triangle is an upper one with both axes reversed. */
TINY_FUNCTION int TINY(substitute)(int n, int width, int is_upper, int has_unit_diagonal, TSR_GLOBAL const T *given,
                                   TSR_GLOBAL const T *b, TSR_GLOBAL T *solution)
{
    TINY(matrix) a;
    int fault = 0;
    EACH (i, 0, n) {
        EACH (j, i, n) a[i][j] = given[is_upper ? i * n + j : n * n - 1 - (i * n + j)];
        if (has_unit_diagonal) a[i][i] = OF_REAL(1);
        if (TAXICAB(a[i][i]) == 0 && !(fault && is_upper)) fault = is_upper ? i + 1 : n - i;
    }
    for (int side = 0; side < width; side++) {
        T x[TINY_ORDER];
        EACH (i, 0, n) x[i] = b[(is_upper ? i : n - 1 - i) * width + side];
        TINY(substitute_back)(n, a, x);
        EACH (i, 0, n) solution[(is_upper ? i : n - 1 - i) * width + side] = x[i];
    }
    return fault;
}

TINY_FUNCTION int TINY(pivots)(int n, TSR_GLOBAL const T *given, TSR_GLOBAL T *pivots)
{
    TINY(matrix) a;
    tsr_uint64 exchanges = 0;
    TINY(load)(n, n, given, a);
    TINY(eliminate)(n, a, &exchanges);
    EACH (k, 0, n) {
        int is_odd = 0;
        EACH (i, k + 1, n) is_odd ^= (int)(exchanges >> (k * n + i) & 1);
        pivots[k] = is_odd ? OP(negative)(a[k][k]) : a[k][k];
    }
    return 0;
}

TINY_FUNCTION int TINY(cholesky)(int n, TSR_GLOBAL const T *given, TSR_GLOBAL T *factor)
{
    TINY(matrix) a;
    int fault = 0;
    TINY(load)(n, n, given, a);
    EACH (k, 0, n) {
        const R pivot = OP(real)(a[k][k]);
        if (!(pivot > 0) && !fault) fault = k + 1;
        const R root = ROOT(pivot);
        a[k][k] = OF_REAL(root);
        EACH (i, k + 1, n) {
            a[i][k] = OVER(a[i][k], root);
            EACH (j, k + 1, i + 1) a[i][j] = MINUS_PRODUCT(a[i][j], a[i][k], OP(conj)(a[j][k]));
        }
    }
    EACH (i, 0, n)
        EACH (j, 0, n) factor[i * n + j] = j <= i ? a[i][j] : OF_REAL(0);
    return fault;
}

/* Take from column j of `b` its reflection in the vector that column k of `a` holds below an implied 1. */
TINY_FUNCTION void TINY(reflect)(int rows, int k, int j, T tau, TINY(matrix) a, TINY(matrix) b)
{
    T dot = b[k][j];
    EACH (i, k + 1, rows) dot = OP(add)(dot, OP(multiply)(OP(conj)(a[i][k]), b[i][j]));
    dot = OP(multiply)(tau, dot);
    b[k][j] = OP(subtract)(b[k][j], dot);
    EACH (i, k + 1, rows) b[i][j] = MINUS_PRODUCT(b[i][j], a[i][k], dot);
}

/* Leave R in the upper triangle of `a`, and set the first `width` columns of `q`. A column is divided by its largest
 * entry before it is squared. */
TINY_FUNCTION void TINY(householder)(int rows, int columns, int width, TINY(matrix) a, TINY(matrix) q)
{
    T taus[TINY_ORDER];
    EACH (k, 0, columns) {
        R largest = 0, squares = 0;
        EACH (i, k, rows)
            if (TAXICAB(a[i][k]) > largest || TAXICAB(a[i][k]) != TAXICAB(a[i][k])) largest = TAXICAB(a[i][k]);
        taus[k] = OF_REAL(0);
        if (largest == 0) continue;
        EACH (i, k, rows) {
            a[i][k] = OVER(a[i][k], largest);
            squares += SQUARED(a[i][k]);
        }
        const R beta = OP(real)(a[k][k]) < 0 ? ROOT(squares) : -ROOT(squares);
        const T head = OP(subtract)(a[k][k], OF_REAL(beta));
        taus[k] = OVER(head, -beta);
        a[k][k] = OF_REAL(beta * largest);
        EACH (i, k + 1, rows) a[i][k] = OP(divide)(a[i][k], head);
        EACH (j, k + 1, columns) TINY(reflect)(rows, k, j, OP(conj)(taus[k]), a, a);
    }
    TINY(set_identity)(rows, q);
    EACH (step, 0, columns)
        EACH (j, columns - 1 - step, width) TINY(reflect)(rows, columns - 1 - step, j, taus[columns - 1 - step], a, q);
}

TINY_FUNCTION int TINY(qr)(int rows, int columns, int width, TSR_GLOBAL const T *given, TSR_GLOBAL T *triangle,
                           TSR_GLOBAL T *basis)
{
    TINY(matrix) a, q;
    TINY(load)(rows, columns, given, a);
    TINY(householder)(rows, columns, width, a, q);
    EACH (i, 0, columns)
        EACH (j, 0, columns) triangle[i * columns + j] = j >= i ? a[i][j] : OF_REAL(0);
    EACH (i, 0, rows)
        EACH (j, 0, width) basis[i * width + j] = q[i][j];
    return 0;
}

typedef struct TINY(rotation) {
    R cosine, shift; /* The first diagonal entry falls by `shift`, and the second rises by it. */
    T sine;
} TINY(rotation);

/* Jacobi's rotation for the Hermitian matrix with the diagonal `first` and `second`, and `coupling` above it. */
TINY_FUNCTION TINY(rotation) TINY(find_rotation)(R first, R second, T coupling)
{
    const R size = OP(abs)(coupling);
    const R cotangent = (second - first) / (2 * size); /* It is that of twice the angle. */
    const R cosecant = ROOT(1 + cotangent * cotangent);
    const R tangent = 1 / (cotangent < 0 ? cotangent - cosecant : cotangent + cosecant);
    TINY(rotation) turn;
    turn.cosine = 1 / ROOT(1 + tangent * tangent);
    turn.shift = tangent * size;
    turn.sine = SCALED(coupling, tangent * turn.cosine / size);
    return turn;
}

TINY_FUNCTION void TINY(rotate_columns)(int n, int p, int q, TINY(rotation) turn, TINY(matrix) a)
{
    EACH (i, 0, n) {
        const T left = a[i][p], right = a[i][q];
        a[i][p] = MINUS_PRODUCT(SCALED(left, turn.cosine), OP(conj)(turn.sine), right);
        a[i][q] = OP(add)(SCALED(right, turn.cosine), OP(multiply)(turn.sine, left));
    }
}

/* Divide a matrix by its largest entry, unless that is 0, and return the divisor. */
TINY_FUNCTION R TINY(normalize)(int n, TINY(matrix) a)
{
    R largest = 0;
    EACH (i, 0, n)
        EACH (j, 0, n) largest = TAXICAB(a[i][j]) > largest ? TAXICAB(a[i][j]) : largest;
    if (largest == 0) return 1;
    EACH (i, 0, n)
        EACH (j, 0, n) a[i][j] = OVER(a[i][j], largest);
    return largest;
}

/* Put the keys in ascending order, and the columns of both matrices with them. */
TINY_FUNCTION void TINY(sort_columns)(int n, R *keys, TINY(matrix) a, TINY(matrix) b)
{
    EACH (p, 0, n)
        EACH (q, p + 1, n) {
            const R first = keys[p], second = keys[q];
            keys[p] = second < first ? second : first;
            keys[q] = second < first ? first : second;
            EACH (i, 0, n) {
                TINY(exchange_if)(second < first, &a[i][p], &a[i][q]);
                TINY(exchange_if)(second < first, &b[i][p], &b[i][q]);
            }
        }
}

TINY_FUNCTION void TINY(store_adjoint)(int n, TINY(matrix) a, TSR_GLOBAL T *to)
{
    EACH (i, 0, n)
        EACH (j, 0, n) to[i * n + j] = OP(conj)(a[j][i]);
}

#define MOST_SWEEPS 40

TINY_FUNCTION int TINY(eigh)(int n, int width, TSR_GLOBAL const T *given, TSR_GLOBAL R *values, TSR_GLOBAL T *vectors)
{
    TINY(matrix) a, v;
    R diagonal[TINY_ORDER];
    EACH (i, 0, n) {
        EACH (j, 0, i) a[j][i] = OP(conj)(a[i][j] = given[i * n + j]);
        a[i][i] = OF_REAL(OP(real)(given[i * n + i]));
    }
    const R scale = TINY(normalize)(n, a);
    EACH (i, 0, n) diagonal[i] = OP(real)(a[i][i]);
    TINY(set_identity)(n, v);
    int rotates = 1;
    for (int sweep = 0; sweep < MOST_SWEEPS && rotates; sweep++) {
        rotates = 0;
        EACH (p, 0, n)
            EACH (q, p + 1, n) {
                if (TAXICAB(a[p][q]) <= EPSILON / 16) continue;
                const TINY(rotation) turn = TINY(find_rotation)(diagonal[p], diagonal[q], a[p][q]);
                rotates = 1;
                diagonal[p] -= turn.shift;
                diagonal[q] += turn.shift;
                TINY(rotate_columns)(n, p, q, turn, a);
                if (width > 0) TINY(rotate_columns)(n, p, q, turn, v);
                a[p][q] = a[q][p] = OF_REAL(0);
                EACH (j, 0, n) {
                    a[p][j] = OP(conj)(a[j][p]);
                    a[q][j] = OP(conj)(a[j][q]);
                }
            }
    }
    TINY(sort_columns)(n, diagonal, a, v);
    EACH (i, 0, n) values[i] = diagonal[i] * scale;
    if (width > 0) TINY(store_adjoint)(n, v, vectors);
    return rotates;
}

TINY_FUNCTION R TINY(column_squares)(int n, int j, TINY(matrix) a)
{
    R squares = 0;
    EACH (i, 0, n) squares += SQUARED(a[i][j]);
    return squares;
}

/* One-sided Jacobi makes the columns orthogonal. Their QR then gives a whole U, even where some of them vanish. */
TINY_FUNCTION int TINY(svd)(int n, int width, TSR_GLOBAL const T *given, TSR_GLOBAL R *values, TSR_GLOBAL T *left,
                            TSR_GLOBAL T *right)
{
    TINY(matrix) a, u, v;
    R keys[TINY_ORDER];
    TINY(load)(n, n, given, a);
    const R scale = TINY(normalize)(n, a);
    const R negligible = EPSILON * EPSILON / 16;
    TINY(set_identity)(n, v);
    int rotates = 1;
    for (int sweep = 0; sweep < MOST_SWEEPS && rotates; sweep++) {
        rotates = 0;
        EACH (p, 0, n)
            EACH (q, p + 1, n) {
                const R first = TINY(column_squares)(n, p, a), second = TINY(column_squares)(n, q, a);
                T dot = OF_REAL(0);
                EACH (i, 0, n) dot = OP(add)(dot, OP(multiply)(OP(conj)(a[i][p]), a[i][q]));
                if (first <= negligible || second <= negligible) continue;
                if (TAXICAB(dot) <= (R)(n + 1) * EPSILON / 2 * ROOT(first * second)) continue;
                const TINY(rotation) turn = TINY(find_rotation)(first, second, dot);
                rotates = 1;
                TINY(rotate_columns)(n, p, q, turn, a);
                if (width > 0) TINY(rotate_columns)(n, p, q, turn, v);
            }
    }
    EACH (j, 0, n) keys[j] = -ROOT(TINY(column_squares)(n, j, a));
    TINY(sort_columns)(n, keys, a, v);
    EACH (j, 0, n) values[j] = -keys[j] * scale;
    if (width == 0) return rotates;
    TINY(householder)(n, n, n, a, u);
    EACH (i, 0, n)
        EACH (j, 0, n) left[i * n + j] = OP(real)(a[j][j]) < 0 ? OP(negative)(u[i][j]) : u[i][j];
    TINY(store_adjoint)(n, v, right);
    return rotates;
}

/* Element i of a system's line lies at i * step + lane * lane_step. */
typedef struct TINY(lines) {
    TSR_GLOBAL T *at;
    tsr_int64 step, lane_step;
} TINY(lines);
#define AT(lines, i) (lines).at[(i) * (lines).step + lane * (lines).lane_step]

/* Solve up to TINY_LANES tridiagonal systems side by side. `near` and `far` are work arrays, which take the two bands
 * above the unit diagonal of the triangular factor. */
TINY_FUNCTION void TINY(tridiagonal)(tsr_int64 length, int lanes, TINY(lines) lower, TINY(lines) diagonal,
                                     TINY(lines) upper, TINY(lines) b, TINY(lines) x, TINY(lines) near, TINY(lines) far,
                                     TSR_GLOBAL tsr_int32 *faults)
{
    T rows[TINY_LANES][3];
    const T zero = OF_REAL(0);
    for (int lane = 0; lane < lanes; lane++) {
        rows[lane][0] = AT(diagonal, 0);
        rows[lane][1] = length > 1 ? AT(upper, 0) : zero;
        rows[lane][2] = AT(b, 0);
        faults[lane] = 0;
    }
    for (tsr_int64 i = 0; i < length; i++)
        for (int lane = 0; lane < lanes; lane++) {
            T pivot[4] = {rows[lane][0], rows[lane][1], zero, rows[lane][2]}, other[4] = {zero, zero, zero, zero};
            if (i + 1 < length) {
                other[0] = AT(lower, i + 1);
                other[1] = AT(diagonal, i + 1);
                other[3] = AT(b, i + 1);
            }
            if (i + 2 < length) other[2] = AT(upper, i + 1);
            if (TAXICAB(other[0]) > TAXICAB(pivot[0])) {
                EACH (j, 0, 4) TINY(exchange_if)(1, &pivot[j], &other[j]);
                pivot[2] = OP(divide)(pivot[2], pivot[0]);
            }
            if (TAXICAB(pivot[0]) == 0 && faults[lane] == 0) faults[lane] = (tsr_int32)(i + 1);
            pivot[1] = OP(divide)(pivot[1], pivot[0]);
            pivot[3] = OP(divide)(pivot[3], pivot[0]);
            EACH (j, 0, 3) rows[lane][j] = MINUS_PRODUCT(other[j + 1], other[0], pivot[j + 1]);
            AT(near, i) = pivot[1];
            AT(far, i) = pivot[2];
            AT(x, i) = pivot[3];
        }
    for (tsr_int64 i = length - 2; i >= 0; i--)
        for (int lane = 0; lane < lanes; lane++) {
            const T rest = i + 2 < length ? MINUS_PRODUCT(AT(x, i), AT(far, i), AT(x, i + 2)) : AT(x, i);
            AT(x, i) = MINUS_PRODUCT(rest, AT(near, i), AT(x, i + 1));
        }
}

/* Do a task on one matrix, and return its fault. Tasks are numbered as in tsr_matrix_task. */
TINY_FUNCTION int TINY(task)(int task, int rows, int columns, int width, int is_upper, int has_unit_diagonal,
                             TSR_GLOBAL const T *a, TSR_GLOBAL const T *b, TSR_GLOBAL char *first, TSR_GLOBAL T *second,
                             TSR_GLOBAL T *third)
{
    switch (task) {
    case 0: return TINY(solve)(rows, width, a, b, (TSR_GLOBAL T *)first);
    case 1: return TINY(substitute)(rows, width, is_upper, has_unit_diagonal, a, b, (TSR_GLOBAL T *)first);
    case 2: return TINY(pivots)(rows, a, (TSR_GLOBAL T *)first);
    case 3: return TINY(cholesky)(rows, a, (TSR_GLOBAL T *)first);
    case 4: return TINY(qr)(rows, columns, width, a, (TSR_GLOBAL T *)first, second);
    case 5: return TINY(eigh)(rows, width, a, (TSR_GLOBAL R *)first, second);
    default: return TINY(svd)(rows, width, a, (TSR_GLOBAL R *)first, second, third);
    }
}

#undef R
#undef OP
#undef MINUS_PRODUCT
#undef EACH
#undef EPSILON
#undef ROOT
#undef MAGNITUDE
#undef OF_REAL
#undef SCALED
#undef OVER
#undef SQUARED
#undef TAXICAB
#undef MOST_SWEEPS
#undef AT

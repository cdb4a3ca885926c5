/* The product loops for vectors of LANES numbers of the type REAL. The file is included once for each such vector, in
 * order of width, with HALF set to the previous LANES. The arguments that are int or bool are constants once inlined.
 */

#if LANES == 1
typedef REAL NAME(vector);
#else
typedef REAL NAME(vector) __attribute__((vector_size(LANES * sizeof(REAL))));
#endif

INLINE NAME(vector) NAME(load)(const REAL *from)
{
    NAME(vector) vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void NAME(put)(REAL *to, NAME(vector) vector)
{
    memcpy(to, &vector, sizeof vector);
}

/* Exchange the two parts of each complex number, and multiply the new real and imaginary parts by these factors. */
INLINE NAME(vector) NAME(cross)(NAME(vector) vector, REAL real, REAL imaginary)
{
#if LANES == 1
    (void)real, (void)imaginary;
    return vector;
#else
    NAME(vector) exchanged = vector, factors = vector;
    UNROLLED (lane, LANES) {
        exchanged[lane] = vector[lane ^ 1];
        factors[lane] = lane % 2 ? imaginary : real;
    }
    return exchanged * factors;
#endif
}

/* A factor with no imaginary part keeps the parts apart, so that an infinity in one does not make the other NaN. */
INLINE NAME(vector) NAME(scale)(NAME(vector) vector, const REAL *factor, bool is_complex)
{
    if (!is_complex || factor[1] == 0) return vector * factor[0];
    return vector * factor[0] + NAME(cross)(vector, -factor[1], factor[1]);
}

INLINE void NAME(store)(const TYPED(factors) * factors, REAL *c, NAME(vector) sum, bool is_complex)
{
    sum = NAME(scale)(sum, factors->alpha, is_complex);
    if (factors->reads_c) sum += NAME(scale)(NAME(load)(c), factors->beta, is_complex);
    NAME(put)(c, sum);
}

/* Multiply `rows` rows of a by `vectors` vectors of b's columns, with the sums in registers. The real and the imaginary
 * parts of a have separate sums, and b's conjugation is left to the end, since a conj(b) = conj(conj(a) b). */
INLINE void NAME(block)(const tsr_matrix_product *p, const TYPED(factors) * factors, const REAL *a, const REAL *b,
                        REAL *c, int rows, int vectors, bool is_complex)
{
    const int parts = is_complex ? 2 : 1;
    NAME(vector) sums[MOST_ROWS][MOST_VECTORS][2];
    UNROLLED (row, rows)
        UNROLLED (at, vectors)
            UNROLLED (part, parts) sums[row][at][part] = (NAME(vector)){0};
    int64_t left = p->inner;
    do {
        UNROLLED (row, rows)
            UNROLLED (part, parts)
                UNROLLED (at, vectors)
                    sums[row][at][part] += a[row * p->a.row_stride * parts + part] * NAME(load)(b + at * LANES);
        a += p->a.column_stride * parts;
        b += p->b.row_stride * parts;
    } while (--left > 0);
    UNROLLED (row, is_complex ? rows : 0)
        UNROLLED (at, vectors) sums[row][at][0] += NAME(cross)(sums[row][at][1], -factors->sign, factors->sign);
    if (factors->is_plain) {
        UNROLLED (row, rows)
            UNROLLED (at, vectors) NAME(put)(c + row * p->c.row_stride * parts + at * LANES, sums[row][at][0]);
        return;
    }
    UNROLLED (row, rows)
        UNROLLED (at, vectors) {
            NAME(vector) sum = sums[row][at][0];
            if (is_complex && p->b.conjugate) sum = NAME(cross)(NAME(cross)(sum, 1, 1), 1, -1);
            NAME(store)(factors, c + row * p->c.row_stride * parts + at * LANES, sum, is_complex);
        }
}

/* Compute `height` rows at a time from `row` on, for as long as they fit, and return the first row that is left. */
INLINE int64_t NAME(blocks)(const tsr_matrix_product *p, const TYPED(factors) * factors, int64_t column, int64_t row,
                            int height, int vectors, bool is_complex)
{
    const int parts = is_complex ? 2 : 1;
    if (height * vectors * parts > SUMS) return row;
    for (; row + height <= p->rows; row += height) {
        const REAL *a = (const REAL *)p->a.data + row * p->a.row_stride * parts;
        const REAL *b = (const REAL *)p->b.data + column * p->b.column_stride * parts;
        REAL *c = (REAL *)p->c.data + (row * p->c.row_stride + column * p->c.column_stride) * parts;
        for (int64_t n = 0; n < p->batch; n++) NAME(block)
        (p, factors, a + n * p->a.batch_stride * parts, b + n * p->b.batch_stride * parts,
         c + n * p->c.batch_stride * parts, height, vectors, is_complex);
    }
    return row;
}

INLINE void NAME(strip)(const tsr_matrix_product *given, int64_t column, int vectors, bool is_complex)
{
    const tsr_matrix_product p = *given;
    const TYPED(factors) factors = TYPED(read_factors)(given, is_complex);
    int64_t row = NAME(blocks)(&p, &factors, column, 0, MOST_ROWS, vectors, is_complex);
    row = NAME(blocks)(&p, &factors, column, row, 4, vectors, is_complex);
    row = NAME(blocks)(&p, &factors, column, row, 3, vectors, is_complex);
    row = NAME(blocks)(&p, &factors, column, row, 2, vectors, is_complex);
    NAME(blocks)(&p, &factors, column, row, 1, vectors, is_complex);
}

STRIP(real_1, 1, false)
STRIP(complex_1, 1, true)
STRIP(real_2, 2, false)
STRIP(complex_2, 2, true)
STRIP(real_4, 4, false)
STRIP(complex_4, 4, true)

/* The total of the lanes of `sums`, and of the products of the last `left` elements, which are fewer than LANES. */
INLINE REAL NAME(total)(NAME(vector) sums, const REAL *a, const REAL *b, int64_t left)
{
#if LANES == 1
    (void)a, (void)b, (void)left;
    return sums;
#else
    HALVED(vector) halves[2];
    memcpy(halves, &sums, sizeof sums);
    HALVED(vector) both = halves[0] + halves[1];
    const int64_t taken = left & HALF;
    if (taken) both += HALVED(load)(a) * HALVED(load)(b);
    return HALVED(total)(both, a + taken, b + taken, left - taken);
#endif
}

INLINE void NAME(dot_block)(const tsr_matrix_product *p, const TYPED(factors) * factors, const REAL *a, const REAL *b,
                            REAL *c, int rows)
{
    const int64_t whole = p->inner - p->inner % LANES;
    NAME(vector) sums[DOT_ROWS];
    UNROLLED (row, rows) sums[row] = (NAME(vector)){0};
    for (int64_t k = 0; k < whole; k += LANES)
        UNROLLED (row, rows) sums[row] += NAME(load)(a + row * p->a.row_stride + k) * NAME(load)(b + k);
    UNROLLED (row, rows) {
        const REAL sum = NAME(total)(sums[row], a + row * p->a.row_stride + whole, b + whole, p->inner - whole);
        SCALAR(store)(factors, c + row * p->c.row_stride, sum, false);
    }
}

__attribute__((unused)) static void NAME(dots)(const tsr_matrix_product *given, int64_t column)
{
    const tsr_matrix_product p = *given;
    const TYPED(factors) factors = TYPED(read_factors)(given, false);
    for (int64_t n = 0; n < p.batch; n++) {
        const REAL *a = (const REAL *)p.a.data + n * p.a.batch_stride;
        const REAL *b = (const REAL *)p.b.data + n * p.b.batch_stride + column * p.b.column_stride;
        REAL *c = (REAL *)p.c.data + n * p.c.batch_stride + column * p.c.column_stride;
        int64_t row = 0;
        for (; row + DOT_ROWS <= p.rows; row += DOT_ROWS)
            NAME(dot_block)(&p, &factors, a + row * p.a.row_stride, b, c + row * p.c.row_stride, DOT_ROWS);
        for (; row < p.rows; row++)
            NAME(dot_block)(&p, &factors, a + row * p.a.row_stride, b, c + row * p.c.row_stride, 1);
    }
}

#undef LANES
#undef HALF

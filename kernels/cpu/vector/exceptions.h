/* Loops whose quick method is wrong for a few elements. Those are exceptions, and take the table's own function. A test
 * after each vector would be slow, so a quick pass over a batch's operands first says whether it can hold one.
 *
 * For each kind of exception, SUSPECT_kind_type(a, b) is negative if an element with these operands may be one, and
 * CONFIRM_kind(a, b, result) says whether it is. Signs of differences are quicker to gather than comparisons. */
#ifndef TSR_KERNELS_CPU_VECTOR_EXCEPTIONS_H
#define TSR_KERNELS_CPU_VECTOR_EXCEPTIONS_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"

/* An integer of the float's size with its bits, so that it is negative if the float is. */
static inline int32_t bits_of_float(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline int64_t bits_of_double(double x)
{
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* A function has one operand, v, or two, vv. */
#define ARGUMENTS_v(a, b) (a)
#define ARGUMENTS_vv(a, b) (a, b)
#define SECOND_v first
#define SECOND_vv second

enum { BATCH = 512 };

/* Define `loop` from `loop_quickly(count, out, a, b)`. The result may replace an operand, so a batch with suspects has
 * the quick results put aside. The search for suspects takes a batch's two halves at once, since one chain of ORs would
 * bound its speed. */
#define WITH_EXCEPTIONS(loop, type, own_function, operands, exceptions)                                                \
    static inline bool loop##_has_suspect(int64_t count, const type *a, const type *b)                                 \
    {                                                                                                                  \
        (void)a, (void)b;                                                                                              \
        const int64_t later = count / 2;                                                                               \
        __typeof__(bits_of_##type(0)) signs = 0;                                                                       \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count - later; i++) signs |=                                   \
            SUSPECT_##exceptions##_##type(a[i], b[i]) | SUSPECT_##exceptions##_##type(a[later + i], b[later + i]);     \
        return signs < 0;                                                                                              \
    }                                                                                                                  \
    static inline int loop##_is_exception(type a, type b, type result)                                                 \
    {                                                                                                                  \
        (void)a, (void)b, (void)result;                                                                                \
        return (SUSPECT_##exceptions##_##type(a, b) < 0) & CONFIRM_##exceptions(a, b, result);                         \
    }                                                                                                                  \
    static inline void loop##_batch(int64_t count, type *out, const type *a, const type *b)                            \
    {                                                                                                                  \
        if (!loop##_has_suspect(count, a, b)) {                                                                        \
            loop##_quickly(count, out, a, b);                                                                          \
            return;                                                                                                    \
        }                                                                                                              \
        type results[BATCH];                                                                                           \
        loop##_quickly(count, results, a, b);                                                                          \
        __typeof__(bits_of_##type(0)) found = 0;                                                                       \
        for (int64_t i = 0; i < count; i++) found += loop##_is_exception(a[i], b[i], results[i]);                      \
        for (int64_t i = 0; found > 0 && i < count; i++)                                                               \
            if (loop##_is_exception(a[i], b[i], results[i]))                                                           \
                results[i] = own_function ARGUMENTS_##operands(a[i], b[i]);                                            \
        memcpy(out, results, (size_t)count * sizeof *out);                                                             \
    }                                                                                                                  \
    static void loop(int64_t count, void *out, const void *first, const void *second, const void *third)               \
    {                                                                                                                  \
        (void)second, (void)third;                                                                                     \
        for (int64_t at = 0; at < count; at += BATCH)                                                                  \
            loop##_batch(tsr_min64(count - at, BATCH), (type *)out + at, (const type *)first + at,                     \
                         (const type *)SECOND_##operands + at);                                                        \
    }

#endif

/* The digits of an exact sum: adding to them, carrying, and rounding. This file is compiled into the library and is
 * also part of the devices' kernel, so it keeps to what C, CUDA and OpenCL C share. */
#ifndef TSR_KERNELS_EXACT_ROUNDING_H
#define TSR_KERNELS_EXACT_ROUNDING_H

#ifndef TSR_KERNEL
#include "kernels/cpu/exact_terms.h"
#include "kernels/exact/accumulator.h"
#include "kernels/scalar/base.h"
#include "kernels/scalar/end.h"
#endif

/* Of the TSR_ACCUMULATOR_DIGITS digits, those outside [low, top] are 0. Carrying and rounding keep that true. */
typedef struct tsr_digits {
    tsr_int64 *digit;
    int low, top;
} tsr_digits;

/* Add value * 2^place. Three digits change, each by less than 2^33. */
TSR_FUNCTION void tsr_digits_add(tsr_int64 *digits, tsr_int64 value, int place)
{
    tsr_int64 *digit = &digits[place / TSR_DIGIT_BITS];
    const int shift = place % TSR_DIGIT_BITS;
    const tsr_int64 above = value >> (TSR_DIGIT_BITS - shift);
    digit[0] += (tsr_uint32)((tsr_uint64)value << shift);
    digit[1] += (tsr_uint32)above;
    digit[2] += above >> TSR_DIGIT_BITS;
}

/* Bring each digit below 2^32 in size, and all but the highest that is not 0 to 0 or more. Returns that one, or -1. */
TSR_FUNCTION int tsr_digits_carry(tsr_digits *sum)
{
    tsr_int64 *digit = sum->digit;
    while (sum->top >= sum->low && digit[sum->top] == 0) sum->top--;
    if (sum->top < sum->low) return -1;
    while (digit[sum->low] == 0) sum->low++;
    if (sum->top < TSR_ACCUMULATOR_DIGITS - 1 && digit[sum->top] != (tsr_int32)digit[sum->top]) sum->top++;
    for (int i = sum->low; i < sum->top; i++) {
        digit[i + 1] += digit[i] >> TSR_DIGIT_BITS;
        digit[i] = (tsr_uint32)digit[i];
    }
    while (sum->top >= sum->low && digit[sum->top] == 0) sum->top--;
    return sum->top < sum->low ? -1 : sum->top;
}

/* The 64 bits from `place` up, of a sum that is carried and not negative. */
TSR_FUNCTION tsr_uint64 tsr_digits_bits_from(const tsr_digits *sum, int place)
{
    tsr_uint64 bits = 0;
    for (int i = place / TSR_DIGIT_BITS; i <= sum->top && i * TSR_DIGIT_BITS < place + 64; i++) {
        const int shift = i * TSR_DIGIT_BITS - place;
        bits |= shift < 0 ? (tsr_uint64)sum->digit[i] >> -shift : (tsr_uint64)sum->digit[i] << shift;
    }
    return bits;
}

TSR_FUNCTION bool tsr_digits_have_bits_below(const tsr_digits *sum, int place)
{
    int i = place / TSR_DIGIT_BITS;
    if (sum->digit[i] & (((tsr_int64)1 << place % TSR_DIGIT_BITS) - 1)) return true;
    while (i > sum->low && sum->digit[i - 1] == 0) i--;
    return i > sum->low;
}

/* One step of a long division. Devices have no wider integers, so a divisor of more than a digit goes bit by bit. */
TSR_FUNCTION tsr_uint64 tsr_digit_divide(tsr_uint64 digit, tsr_uint64 divisor, tsr_uint64 *rest)
{
    const int width = divisor >> TSR_DIGIT_BITS ? 1 : TSR_DIGIT_BITS;
    tsr_uint64 quotient = 0;
    for (int shift = TSR_DIGIT_BITS - width; shift >= 0; shift -= width) {
        const tsr_uint64 dividend = *rest << width | (digit >> shift & (((tsr_uint64)1 << width) - 1));
        const tsr_uint64 times = dividend / divisor;
        quotient |= times << shift;
        *rest = dividend - times * divisor;
    }
    return quotient;
}

/* Divide a sum that is carried and positive, and return the remainder. Digits far below any float's last bit are left
 * as they are, since it matters only whether they are 0. */
TSR_FUNCTION tsr_uint64 tsr_digits_divide(tsr_digits *sum, tsr_uint64 divisor)
{
    const int divided_digits = 5, last = sum->top < divided_digits ? 0 : sum->top + 1 - divided_digits;
    tsr_uint64 rest = 0;
    for (int i = sum->top; i >= last; i--)
        sum->digit[i] = (tsr_int64)tsr_digit_divide((tsr_uint64)sum->digit[i], divisor, &rest);
    if (last < sum->low) sum->low = last;
    while (sum->top > 0 && sum->digit[sum->top] == 0) sum->top--;
    return rest;
}

/* The bits of the float nearest to a sum that is carried and positive, with no upper limit to its exponent. Rounding up
 * may carry into the exponent, which is then right too. */
TSR_FUNCTION tsr_uint64 tsr_digits_round(tsr_digits *sum, tsr_uint64 divisor, tsr_float_format f)
{
    const tsr_uint64 rest = divisor > 1 ? tsr_digits_divide(sum, divisor) : 0;
    bool has_half = 2 * rest >= divisor, has_more = rest != 0 && 2 * rest != divisor;
    int highest = 0;
    for (int step = TSR_DIGIT_BITS / 2; step > 0; step /= 2)
        if ((tsr_uint32)sum->digit[sum->top] >> (highest + step)) highest += step;
    highest += sum->top * TSR_DIGIT_BITS;
    const int last = highest - f.fraction_bits > f.origin ? highest - f.fraction_bits : f.origin;
    if (last > 0) {
        has_more = rest != 0 || tsr_digits_have_bits_below(sum, last - 1);
        has_half = tsr_digits_bits_from(sum, last - 1) & 1;
    }
    const tsr_uint64 bits = ((tsr_uint64)(last - f.origin) << f.fraction_bits) + tsr_digits_bits_from(sum, last);
    return bits + (has_half && (bits & 1 || has_more));
}

/* The bits of the float nearest to sum / divisor, the even one in a tie. It uses the digits up. */
TSR_FUNCTION tsr_uint64 tsr_digits_nearest(tsr_digits *sum, bool has_positive_infinity, bool has_negative_infinity,
                                           tsr_int64 divisor, tsr_float_format f)
{
    const tsr_uint64 sign = (tsr_uint64)1 << (f.bits - 1), infinity = sign - ((tsr_uint64)1 << f.fraction_bits);
    if (has_positive_infinity && has_negative_infinity) return infinity | (tsr_uint64)1 << (f.fraction_bits - 1);
    if (has_positive_infinity || has_negative_infinity) return infinity | (has_negative_infinity ? sign : 0);
    if (tsr_digits_carry(sum) < 0) return 0;
    const bool is_negative = sum->digit[sum->top] < 0;
    if (is_negative) {
        for (int i = sum->low; i <= sum->top; i++) sum->digit[i] = -sum->digit[i];
        tsr_digits_carry(sum);
    }
    const tsr_uint64 bits = tsr_digits_round(sum, (tsr_uint64)divisor, f);
    return (bits < infinity ? bits : infinity) | (is_negative ? sign : 0);
}

#endif

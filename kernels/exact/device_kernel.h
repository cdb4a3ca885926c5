/* The kernel that sums exactly on a device, in CUDA and OpenCL C. It uses only integers. device.c defines the format of
 * the terms before it, and device.h says what a run does.
 *
 * A thread adds the terms that are near the largest it has seen in a window of 128 bits, which stays in registers.
 * Other terms, and the window before it can overflow, go to the thread's own digits. The threads of a team then add up
 * their digits in shared memory. That takes atomic operations, whose order cannot change an integer sum. */
#ifndef TSR_KERNELS_EXACT_DEVICE_KERNEL_H
#define TSR_KERNELS_EXACT_DEVICE_KERNEL_H

enum {
    TSR_BATCH_BYTES = 64,    /* A thread loads this much before it adds any. */
    TSR_WINDOW_HEADROOM = 4, /* A window has this many exponents above that of the term for which it was moved. */
    TSR_WINDOW_TERMS = 1024,
    TSR_HAS_POSITIVE_INFINITY = 1,
    TSR_HAS_NEGATIVE_INFINITY = 2
};

typedef struct tsr_thread_sum {
    tsr_digits digits;
    int infinities;
    int exponent; /* The window takes as many exponents as a term has bits, from this one up. */
    tsr_uint64 low, high;
} tsr_thread_sum;

/* Digits meet in halves, since 32 bits are all that every device can add atomically. */
typedef struct tsr_team_sum {
    int halves[TSR_ACCUMULATOR_DIGITS][2];
    int low, top, infinities;
} tsr_team_sum;

TSR_FUNCTION void tsr_thread_reach(tsr_thread_sum *sum, int low, int top)
{
    if (low < sum->digits.low) sum->digits.low = low;
    if (top > sum->digits.top) sum->digits.top = top;
}

TSR_FUNCTION void tsr_thread_add(tsr_thread_sum *sum, tsr_int64 value, int place)
{
    tsr_digits_add(sum->digits.digit, value, place);
    tsr_thread_reach(sum, place / TSR_DIGIT_BITS, place / TSR_DIGIT_BITS + 2);
}

TSR_FUNCTION void tsr_thread_empty_window(tsr_thread_sum *sum, tsr_float_format f)
{
    if (!(sum->low | sum->high)) return;
    const int place = f.origin + sum->exponent - 1;
    tsr_thread_add(sum, (tsr_int64)sum->low, place);
    tsr_thread_add(sum, (tsr_int64)(sum->high + (sum->low >> 63)), place + 64);
    sum->low = sum->high = 0;
}

TSR_FUNCTION void tsr_thread_clear(tsr_thread_sum *sum)
{
    for (int i = sum->digits.low; i <= sum->digits.top; i++) sum->digits.digit[i] = 0;
    sum->digits.low = TSR_ACCUMULATOR_DIGITS;
    sum->digits.top = -1;
    sum->infinities = 0;
    sum->exponent = 1;
    sum->low = sum->high = 0;
}

TSR_FUNCTION int tsr_exponent_of(tsr_uint64 bits, tsr_float_format f)
{
    return (int)(bits >> f.fraction_bits) & ((1 << (f.bits - 1 - f.fraction_bits)) - 1);
}

/* Add a term of any kind to the digits. */
TSR_FUNCTION void tsr_thread_add_term(tsr_thread_sum *sum, tsr_uint64 bits, tsr_float_format f)
{
    const int exponent = tsr_exponent_of(bits, f);
    const tsr_int64 one = (tsr_int64)1 << f.fraction_bits, fraction = (tsr_int64)bits & (one - 1);
    const tsr_int64 whole = exponent ? fraction | one : fraction;
    const bool is_negative = bits >> (f.bits - 1);
    if (exponent == tsr_exponent_of(~(tsr_uint64)0, f)) {
        if (fraction || !is_negative) sum->infinities |= TSR_HAS_POSITIVE_INFINITY;
        if (fraction || is_negative) sum->infinities |= TSR_HAS_NEGATIVE_INFINITY;
    } else if (whole && !sum->infinities) {
        tsr_thread_add(sum, is_negative ? -whole : whole, f.origin + exponent - (exponent > 0));
    }
}

/* A window never has the exponent of zero and the subnormals, or that of the infinities and NaN. */
TSR_FUNCTION void tsr_thread_raise_window(tsr_thread_sum *sum, int exponent, tsr_float_format f)
{
    if (exponent < sum->exponent + f.bits) return;
    tsr_thread_empty_window(sum, f);
    sum->exponent = min(exponent + 1 + (int)TSR_WINDOW_HEADROOM, tsr_exponent_of(~(tsr_uint64)0, f)) - f.bits;
}

TSR_FUNCTION void tsr_thread_add_to_window(tsr_thread_sum *sum, tsr_int64 value, int shift)
{
    const tsr_uint64 low = (tsr_uint64)value << shift;
    sum->low += low;
    sum->high += (tsr_uint64)(value >> 1 >> (63 - shift)) + (sum->low < low);
}

/* Add an accumulator whose words lie `stride` apart. */
TSR_FUNCTION void tsr_thread_join(tsr_thread_sum *sum, TSR_GLOBAL const tsr_int64 *words, tsr_int64 stride)
{
#pragma unroll 17
    for (int i = 0; i < TSR_ACCUMULATOR_DIGITS; i++) sum->digits.digit[i] += words[i * stride];
    tsr_thread_reach(sum, 0, TSR_ACCUMULATOR_DIGITS - 1);
    if (words[TSR_ACCUMULATOR_DIGITS * stride]) sum->infinities |= TSR_HAS_POSITIVE_INFINITY;
    if (words[(TSR_ACCUMULATOR_DIGITS + 1) * stride]) sum->infinities |= TSR_HAS_NEGATIVE_INFINITY;
}

TSR_FUNCTION void tsr_thread_write(tsr_thread_sum *sum, TSR_GLOBAL tsr_int64 *words, tsr_int64 stride)
{
    tsr_digits_carry(&sum->digits);
#pragma unroll 17
    for (int i = 0; i < TSR_ACCUMULATOR_DIGITS; i++) words[i * stride] = sum->digits.digit[i];
    words[TSR_ACCUMULATOR_DIGITS * stride] = (sum->infinities & TSR_HAS_POSITIVE_INFINITY) != 0;
    words[(TSR_ACCUMULATOR_DIGITS + 1) * stride] = (sum->infinities & TSR_HAS_NEGATIVE_INFINITY) != 0;
}

/* Move a thread's sum to its team's. */
TSR_FUNCTION void tsr_team_add(TSR_IN_SHARED tsr_team_sum *team, tsr_thread_sum *sum)
{
    tsr_digits_carry(&sum->digits);
    for (int i = sum->digits.low; i <= sum->digits.top; i++) {
        TSR_ATOMIC(Add, add)(&team->halves[i][0], (int)(sum->digits.digit[i] & 0xffff));
        TSR_ATOMIC(Add, add)(&team->halves[i][1], (int)(sum->digits.digit[i] >> 16));
    }
    if (sum->digits.low <= sum->digits.top) {
        TSR_ATOMIC(Min, min)(&team->low, sum->digits.low);
        TSR_ATOMIC(Max, max)(&team->top, sum->digits.top);
    }
    if (sum->infinities) TSR_ATOMIC(Or, or)(&team->infinities, sum->infinities);
    tsr_thread_clear(sum);
}

TSR_FUNCTION void tsr_team_clear_range(TSR_IN_SHARED tsr_team_sum *team)
{
    team->low = TSR_ACCUMULATOR_DIGITS;
    team->top = -1;
    team->infinities = 0;
}

/* Move a team's sum to a thread's that is clear. */
TSR_FUNCTION void tsr_team_take(TSR_IN_SHARED tsr_team_sum *team, tsr_thread_sum *sum)
{
    tsr_thread_reach(sum, team->low, team->top);
    sum->infinities = team->infinities;
    for (int i = sum->digits.low; i <= sum->digits.top; i++) {
        sum->digits.digit[i] = team->halves[i][0] + team->halves[i][1] * (tsr_int64)0x10000;
        team->halves[i][0] = team->halves[i][1] = 0;
    }
    tsr_team_clear_range(team);
}

#endif

#define TSR_BATCH_TERMS (TSR_BATCH_BYTES / (int)sizeof(TSR_EXACT_WORD))

/* The terms that fit the window take no branch. Those of a batch of float32 fit in 64 bits together. */
TSR_FUNCTION void TSR_JOIN(TSR_ENTRY, _add_batch)(tsr_thread_sum *sum, const TSR_EXACT_WORD *terms)
{
    const tsr_float_format f = TSR_EXACT_FORMAT;
    const TSR_EXACT_WORD one = (TSR_EXACT_WORD)1 << f.fraction_bits;
    int largest = 0;
#pragma unroll
    for (int i = 0; i < TSR_BATCH_TERMS; i++) largest = max(largest, tsr_exponent_of(terms[i], f));
    tsr_thread_raise_window(sum, largest, f);

    TSR_EXACT_WORD left_out = 0;
    tsr_int64 narrow_sum = 0;
#pragma unroll
    for (int i = 0; i < TSR_BATCH_TERMS; i++) {
        const unsigned shift = tsr_exponent_of(terms[i], f) - sum->exponent;
        const TSR_EXACT_WORD whole = shift < f.bits ? (terms[i] & (one - 1)) | one : 0;
        const TSR_EXACT_WORD value = terms[i] >> (f.bits - 1) ? -whole : whole;
        if (shift >= f.bits) left_out |= terms[i];
        if (f.bits == 32)
            narrow_sum += (tsr_int64)((tsr_uint64)(tsr_int32)value << shift % 32);
        else
            tsr_thread_add_to_window(sum, (tsr_int64)value, shift % 64);
    }
    tsr_thread_add_to_window(sum, narrow_sum, 0);
    if (left_out << 1 == 0) return;

    /* Unrolling this rare loop would take registers from the others. It reads a copy, so that the terms stay in them.
     */
    TSR_EXACT_WORD copy[TSR_BATCH_TERMS];
#pragma unroll
    for (int i = 0; i < TSR_BATCH_TERMS; i++) copy[i] = terms[i];
#pragma unroll 1
    for (int i = 0; i < TSR_BATCH_TERMS; i++)
        if ((unsigned)(tsr_exponent_of(copy[i], f) - sum->exponent) >= f.bits) tsr_thread_add_term(sum, copy[i], f);
}

struct TSR_ENTRY {
    tsr_int64 from, to, sums, count, part_bits, lane_bits, split_bits, groups, joins, divisor;
};

TSR_KERNEL(TSR_EXACT_THREADS) TSR_ENTRY(TSR_GLOBAL char *b0, TSR_GLOBAL char *b1, const struct TSR_ENTRY given)
{
    TSR_SHARED tsr_team_sum teams[TSR_EXACT_TEAMS];
    const tsr_float_format f = TSR_EXACT_FORMAT;
    const int lanes = 1 << given.lane_bits, lane = TSR_THREAD & (lanes - 1), team = TSR_THREAD >> given.lane_bits;
    const int team_count = TSR_EXACT_THREADS >> given.lane_bits, step_bits = given.lane_bits + given.split_bits;
    tsr_int64 digit[TSR_ACCUMULATOR_DIGITS];
    tsr_thread_sum sum = {{digit, 0, TSR_ACCUMULATOR_DIGITS - 1}};
    tsr_thread_clear(&sum);
    if (lanes > 1) {
        for (int i = lane; i < TSR_ACCUMULATOR_DIGITS; i += lanes)
            teams[team].halves[i][0] = teams[team].halves[i][1] = 0;
        if (lane == 0) tsr_team_clear_range(&teams[team]);
    }

    const tsr_int64 shares = given.sums << given.split_bits;
    for (tsr_int64 first = (tsr_int64)TSR_GROUP * team_count; first < shares; first += given.groups * team_count) {
        const tsr_int64 share = first + team, number = share >> given.split_bits;
        const tsr_int64 start = (share - (number << given.split_bits)) * lanes + lane;
        const int count = share < shares ? (int)(((given.count - start - 1) >> step_bits) + 1) : 0;
        if (given.joins) {
            TSR_GLOBAL const tsr_int64 *words = (TSR_GLOBAL const tsr_int64 *)(b0 + given.from) + number * given.count;
            for (int i = 0; i < count; i++)
                tsr_thread_join(&sum, words + start + (i << step_bits), given.sums * given.count);
        } else {
            const tsr_int64 output = number >> given.part_bits, part = number - (output << given.part_bits);
            const tsr_int64 step = (tsr_int64)1 << (step_bits + given.part_bits);
            TSR_GLOBAL const TSR_EXACT_WORD *term = (TSR_GLOBAL const TSR_EXACT_WORD *)(b0 + given.from) +
                                                    ((output * given.count + start) << given.part_bits) + part;
            for (int done = 0; done < count;) {
                TSR_EXACT_WORD loaded[TSR_BATCH_TERMS];
#pragma unroll
                for (int i = 0; i < TSR_BATCH_TERMS; i++, term += step) loaded[i] = i < count - done ? *term : 0;
                TSR_JOIN(TSR_ENTRY, _add_batch)(&sum, loaded);
                done += TSR_BATCH_TERMS;
                if (done % TSR_WINDOW_TERMS == 0 || done >= count) tsr_thread_empty_window(&sum, f);
            }
        }
        TSR_BARRIER();
        if (lanes > 1) tsr_team_add(&teams[team], &sum);
        TSR_BARRIER();
        if (lane == 0 && share < shares) {
            if (lanes > 1) tsr_team_take(&teams[team], &sum);
            if (given.divisor) {
                ((TSR_GLOBAL TSR_EXACT_WORD *)(b1 + given.to))[share] =
                    (TSR_EXACT_WORD)tsr_digits_nearest(&sum.digits, sum.infinities & TSR_HAS_POSITIVE_INFINITY,
                                                       sum.infinities & TSR_HAS_NEGATIVE_INFINITY, given.divisor, f);
            } else {
                const tsr_int64 place = given.split_bits ? share : share * (TSR_ACCUMULATOR_DIGITS + 2);
                tsr_thread_write(&sum, (TSR_GLOBAL tsr_int64 *)(b1 + given.to) + place, given.split_bits ? shares : 1);
            }
        }
        tsr_thread_clear(&sum);
    }
}

#undef TSR_BATCH_TERMS
#undef TSR_EXACT_THREADS
#undef TSR_EXACT_TEAMS
#undef TSR_EXACT_FORMAT
#undef TSR_EXACT_WORD

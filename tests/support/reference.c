#include "tests/support/reference.h"

#include <math.h>

bool test_is_nan(test_value a)
{
    return isnan(creall(a)) || isnan(cimagl(a));
}

bool test_less(test_value a, test_value b)
{
    return creall(a) < creall(b) || (creall(a) == creall(b) && cimagl(a) < cimagl(b));
}

static bool wraps(tsr_dtype dtype)
{
    return test_tolerance(dtype) == 0;
}

test_value test_add(tsr_dtype dtype, test_value a, test_value b)
{
    return wraps(dtype) ? test_wrap(dtype, test_bits(a) + test_bits(b)) : a + b;
}

test_value test_subtract(tsr_dtype dtype, test_value a, test_value b)
{
    return wraps(dtype) ? test_wrap(dtype, test_bits(a) - test_bits(b)) : a - b;
}

test_value test_multiply(tsr_dtype dtype, test_value a, test_value b)
{
    if (wraps(dtype)) return test_wrap(dtype, test_bits(a) * test_bits(b));
    return test_kind(dtype) == 'c' ? a * b : creall(a) * creall(b);
}

test_value test_maximum(tsr_dtype dtype, test_value a, test_value b)
{
    (void)dtype;
    return test_is_nan(a) || test_less(b, a) ? a : b;
}

test_value test_minimum(tsr_dtype dtype, test_value a, test_value b)
{
    (void)dtype;
    return test_is_nan(a) || test_less(a, b) ? a : b;
}

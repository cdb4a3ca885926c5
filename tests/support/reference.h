/* NumPy's arithmetic on single elements, written plainly. Float results are not yet rounded to their dtype. */
#ifndef TSR_TESTS_REFERENCE_H
#define TSR_TESTS_REFERENCE_H

#include "tests/support/array.h"

bool test_is_nan(test_value a);
/* Complex numbers order by their real parts first. NaN is in no order. */
bool test_less(test_value a, test_value b);

test_value test_add(tsr_dtype dtype, test_value a, test_value b);
test_value test_subtract(tsr_dtype dtype, test_value a, test_value b);
test_value test_multiply(tsr_dtype dtype, test_value a, test_value b);
test_value test_maximum(tsr_dtype dtype, test_value a, test_value b);
test_value test_minimum(tsr_dtype dtype, test_value a, test_value b);

#endif

#include "kernels/exact/device.h"

#include "kernels/cpu/exact_terms.h"

/* The text of rounding.h and device_kernel.h, which the build writes. */
#include "scalar_text.h"

void tsr_exact_device_source(tsr_text *text, tsr_dtype dtype, int threads)
{
    const tsr_float_format f = tsr_dtype_real(dtype) == TSR_FLOAT64 ? tsr_binary64 : tsr_binary32;
    tsr_text_add(text,
                 "#ifndef TSR_DIGIT_BITS\n#define TSR_DIGIT_BITS %d\n#define TSR_ACCUMULATOR_DIGITS %d\n"
                 "typedef struct tsr_float_format { int bits, fraction_bits, origin; } tsr_float_format;\n#endif\n",
                 TSR_DIGIT_BITS, TSR_ACCUMULATOR_DIGITS);
    tsr_text_add(text, "#define TSR_EXACT_THREADS %d\n#define TSR_EXACT_TEAMS %d\n", threads,
                 ((threads - 1) >> TSR_EXACT_LEAST_LANE_BITS) + 1);
    tsr_text_add(text, "#define TSR_EXACT_FORMAT {%d, %d, %d}\n#define TSR_EXACT_WORD tsr_uint%d\n", f.bits,
                 f.fraction_bits, f.origin, f.bits);
    tsr_text_add(text, "%s%s", text_rounding, text_device_kernel);
}

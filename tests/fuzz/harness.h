/* What libFuzzer calls, and what replay.c calls without it. */
#ifndef TSR_TESTS_FUZZ_HARNESS_H
#define TSR_TESTS_FUZZ_HARNESS_H

#include <stddef.h>
#include <stdint.h>

/* Aborts if the library misbehaves on this input. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif

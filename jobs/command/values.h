/* The values of options. Each call takes the whole of `text`, and says whether it is valid. */
#ifndef TESSERA_COMMAND_VALUES_H
#define TESSERA_COMMAND_VALUES_H

#include <stdbool.h>
#include <tessera/dtype.h>

/* A whole number from 1 to INT_MAX. */
bool parse_count(const char *text, int *out);
/* A number of bytes above 0, such as 512M, 1.5G or 64KiB. Units are powers of 1024. */
bool parse_size(const char *text, uint64_t *out);
/* As Python writes one: 3, -0x1f, 1_000, 2.5e-3, 1+2j, True, and also inf and nan. Integers must fit 64 bits. */
bool parse_number(const char *text, tsr_number *out);
/* 1 to TSR_MAX_NDIM whole numbers from 0, parted by commas. */
bool parse_parts(const char *text, int *count, int *parts);

#endif

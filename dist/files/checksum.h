/* The checksum of a file: the sum, modulo 2^64, of its little-endian 32-bit words, each times a key that depends on its
 * position. It is linear, so the checksums of any pieces add up to that of the whole. Checkpoints store it, so it can
 * never change. It finds damage, and does not resist an adversary. */
#ifndef TSR_DIST_FILES_CHECKSUM_H
#define TSR_DIST_FILES_CHECKSUM_H

#include <stdint.h>

/* What `bytes` bytes add to the checksum of a file in which they lie at `offset`. */
uint64_t tsr_checksum(int64_t offset, const void *data, int64_t bytes);

#endif

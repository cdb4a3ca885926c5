/* Names for Tessera's files in folders that may also hold the user's. A name is a hash in hexadecimal and then check
 * digits, so no other file has one by chance, not even one that is named by its MD5 or SHA sum. */
#ifndef TSR_KERNELS_JIT_CHECKED_NAME_H
#define TSR_KERNELS_JIT_CHECKED_NAME_H

#include "src/base/hash.h"

enum { TSR_CHECKED_NAME_DIGITS = 48 };

typedef struct tsr_checked_name {
    char text[TSR_CHECKED_NAME_DIGITS + 1];
} tsr_checked_name;

tsr_checked_name tsr_checked_name_of(tsr_hash hash);
/* A name that nothing has yet. False if the system gives no random bytes. */
bool tsr_checked_name_random(tsr_checked_name *out);
/* What follows the checked name that `text` starts with, or NULL if it starts with none. */
const char *tsr_checked_name_skip(const char *text);
/* The hash in the checked name that `text` starts with. */
tsr_hash tsr_checked_name_hash(const char *text);

#endif

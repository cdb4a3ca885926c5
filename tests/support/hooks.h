/* Replacing the functions that one loaded library calls, and no other's. It changes that library's table of imports, so
 * MPI, the tests and the sanitizers keep the real functions, and a replacement can simply call the real one. */
#ifndef TSR_TESTS_HOOKS_H
#define TSR_TESTS_HOOKS_H

typedef void test_function(void);

/* In each loaded library whose file name contains `library`, have calls of `name` go to `replacement`.
 * Returns how many import it. */
int test_hook(const char *library, const char *name, test_function *replacement);

#endif

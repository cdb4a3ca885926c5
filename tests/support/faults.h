/* Failing the library's calls of the system and of its device, and counting what it holds. All of this is local. */
#ifndef TSR_TESTS_FAULTS_H
#define TSR_TESTS_FAULTS_H

#include <stdbool.h>
#include <tessera/context.h>

/* Watch the library and the backends that are loaded by now. */
void test_faults_watch(void);
/* Also fail the calls of this context's device. All such contexts have one kind of device. */
void test_faults_watch_device(tsr_context *ctx);

typedef enum test_fault {
    TEST_FAIL_ONCE,
    TEST_FAIL_FROM_THEN_ON, /* that call, and all later ones of the same function */
    TEST_KILL_AT_FILE_CALL  /* only file calls are counted, and the process gets SIGKILL before that one */
} test_fault;

/* Let `passing` calls go through first. */
void test_faults_arm(test_fault fault, long passing);
/* The name of the call that failed, or NULL if none did. `*calls`, unless it is NULL, gets how many were made. */
const char *test_faults_disarm(long *calls);

/* What the library has taken and not given back, since it was first watched. */
typedef enum test_resource {
    TEST_HEAP_BLOCKS,
    TEST_HEAP_BYTES,
    TEST_MAPPED_BYTES,
    TEST_DESCRIPTORS,
    TEST_COMMUNICATORS,
    TEST_MPI_OBJECTS, /* datatypes, operations and requests */
    TEST_OPENCL_OBJECTS,
    TEST_DEVICE_BUFFERS, /* on a watched device */
    TEST_RESOURCES
} test_resource;

typedef struct test_holdings {
    int64_t of[TEST_RESOURCES];
} test_holdings;

test_holdings test_faults_holdings(void);
/* NULL if the library holds what it did `before`, or else a description of a difference. */
const char *test_faults_leak(const test_holdings *before);

#endif

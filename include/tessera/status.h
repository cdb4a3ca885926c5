/* Statuses, error messages, the version, and the convention for options. */
#ifndef TESSERA_STATUS_H
#define TESSERA_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

/** What a call returns. Later releases may add values. */
typedef enum tsr_status {
    TSR_OK = 0,
    TSR_ERR_ARGUMENT = 1,      /**< A NULL pointer, or a value out of range. */
    TSR_ERR_SHAPE = 2,         /**< Shapes or axes that do not fit together. */
    TSR_ERR_DTYPE = 3,         /**< Dtypes that differ, or that the operation does not take. */
    TSR_ERR_MEMORY = 4,        /**< Out of memory, or over the memory limit. */
    TSR_ERR_UNINITIALIZED = 5, /**< A read of a shared tensor that has no current copy. */
    TSR_ERR_DEVICE = 6,        /**< A device is missing or has failed. */
    TSR_ERR_MPI = 7,           /**< MPI is not running or has failed. */
    TSR_ERR_FILE = 8,          /**< A file cannot be read, understood or written. */
    TSR_ERR_PROGRAM = 9,       /**< Program text is at fault. */
    TSR_ERR_NAME = 10,         /**< A plan has no such name. */
    TSR_ERR_MISMATCH = 11,     /**< Ranks passed different arguments to a collective call. */
    TSR_ERR_UNSUPPORTED = 12,  /**< This build or device cannot do it. */
    TSR_ERR_STATE = 13,        /**< The call is not allowed now, such as a fetch while a plan is being recorded. */
    TSR_ERR_LINALG = 14        /**< A matrix is singular or indefinite, or an iteration on it does not converge. */
} tsr_status;

/** The message of this thread's last failed call. It is valid until the thread's next call. Local. */
const char *tsr_error_message(void);

/** The library's version, such as "0.1.0". Local. */
const char *tsr_version(void);

/* Options are structures that can grow. The first member, `size`, holds the structure's sizeof, and zero is the
 * default of every other member. A NULL pointer stands for all defaults. In C, this macro makes one in place:
 *
 *     tsr_context_create(comm, TSR_OPTIONS(tsr_context_options, .threads = 2), &ctx);
 */
#define TSR_OPTIONS(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})

#ifdef __cplusplus
}
#endif
#endif

/* The values that NumPy's functions take and give. */
#ifndef TSR_SRC_ARRAY_OBJECT_H
#define TSR_SRC_ARRAY_OBJECT_H

#include "src/array/runner.h"

enum {
    TSR_MAX_NESTING = 200,  /* It bounds tuples and lists, and expressions in program text. */
    TSR_MAX_ITEMS = 1 << 20 /* It bounds the items of a tuple or list, at all levels together. */
};

/* Python's integers, as far as they are held. Arithmetic that leaves this range is refused. */
__extension__ typedef __int128 tsr_integer;

typedef struct tsr_array_buffer tsr_array_buffer;
typedef struct tsr_function tsr_function;
typedef struct tsr_mutable tsr_mutable;
typedef struct tsr_tracer tsr_tracer;

typedef enum tsr_object_kind {
    TSR_OBJECT_UNSET,
    TSR_OBJECT_NONE,
    TSR_OBJECT_ELLIPSIS,
    TSR_OBJECT_STRING,
    TSR_OBJECT_DTYPE,
    TSR_OBJECT_FUNCTION,
    TSR_OBJECT_NUMBER, /* It is a Python number or a NumPy scalar, whose value the host knows. */
    TSR_OBJECT_TENSOR,
    TSR_OBJECT_TUPLE,
    TSR_OBJECT_LIST,
    TSR_OBJECT_SLICE,     /* Its three items are the start, the stop and the step. */
    TSR_OBJECT_GENERATOR, /* It draws random numbers. */
    /* Only program text has these three. Its interpreter gives the items of the first two their meaning. */
    TSR_OBJECT_DEFINED,
    TSR_OBJECT_ITERATOR,
    TSR_OBJECT_SHARED_LIST
} tsr_object_kind;

/* An object is passed by value. What it points to lasts until the tracer's scratch arena is reset, also across a flush.
 */
typedef struct tsr_object {
    tsr_object_kind kind;
    tsr_dtype dtype; /* A Python number has bool, int64, float64 or complex128, whatever its value. */
    union {
        int count; /* It counts items, or the bytes of a string that does not last and that a variable must copy. */
        /* This is a hint of how fast a number, or a tensor's shape, changes from step to step of the open loops. Two
         * numbers with the same pace keep their distance. */
        unsigned pace;
    };
    bool weak : 1;   /* It has a Python type, and so yields to the other operand's dtype. */
    bool scalar : 1; /* It is a number, or a tensor that stands for one. It never changes, so `+=` rebinds. */
    bool read_only : 1;
    bool is_temporary : 1; /* NumPy's array would own its memory and have no name, so an operator may reuse it. */
    bool is_vast : 1;      /* It is a Python integer that tsr_integer cannot hold; see tsr_object_vast(). */
    uint8_t origin;        /* The front end may use this tag, which stays with a number or a sequence. */
    /* A number, a tensor's shape or an item may change with the steps of loops up to this depth. The outermost is 1. */
    uint8_t loop_depth;
    uint8_t fields; /* It is the tsr_fields of a tuple whose items have names, or 0. */
    union {
        tsr_integer integer; /* A bool is held here too. */
        struct {
            double real, imag;
        };
        const char *text;
        const tsr_function *function;
        tsr_mutable *mutable;
        struct {
            const struct tsr_object *items;
            int weight, depth; /* There are `weight` items in all, at `depth` levels. */
        };
        struct {
            tsr_array_buffer *buffer;
            const tsr_view *view;
        };
    };
} tsr_object;

static inline bool tsr_is_kind(tsr_dtype dtype, int kinds)
{
    return (tsr_dtype_kind(dtype) & kinds) != 0;
}

static inline bool tsr_is_comparison(int op)
{
    return op >= TSR_OP_LESS && op <= TSR_OP_NOT_EQUAL;
}

static inline bool tsr_is_sequence(const tsr_object *object)
{
    return object->kind == TSR_OBJECT_TUPLE || object->kind == TSR_OBJECT_LIST;
}

static inline bool tsr_has_items(const tsr_object *object)
{
    return tsr_is_sequence(object) || object->kind == TSR_OBJECT_SLICE || object->kind == TSR_OBJECT_DEFINED ||
           object->kind == TSR_OBJECT_ITERATOR;
}

static inline bool tsr_is_mutable(const tsr_object *object)
{
    return object->kind == TSR_OBJECT_GENERATOR || object->kind == TSR_OBJECT_SHARED_LIST;
}

static inline bool tsr_is_numeric(const tsr_object *object)
{
    return object->kind == TSR_OBJECT_NUMBER || object->kind == TSR_OBJECT_TENSOR;
}

/* Whether an optional argument is there, and is not None. */
static inline bool tsr_is_given(const tsr_object *object)
{
    return object && object->kind != TSR_OBJECT_NONE;
}

/* Python numbers. The macro gives the members that all of them set, for an initializer. */
#define TSR_PYTHON_NUMBER(type) .kind = TSR_OBJECT_NUMBER, .dtype = (type), .weak = true, .scalar = true
tsr_object tsr_object_bool(bool value);
tsr_object tsr_object_int(tsr_integer value);
/* An integer beyond tsr_integer, from the nearest float, which may be infinite. Its `integer` only has the right sign,
 * and fits no dtype. */
tsr_object tsr_object_vast(double nearest);
tsr_object tsr_object_float(double value);
tsr_object tsr_object_complex(double real, double imag);
tsr_object tsr_object_python(tsr_number number);
#define TSR_NONE ((tsr_object){.kind = TSR_OBJECT_NONE})
#define TSR_STRING(literal) ((tsr_object){.kind = TSR_OBJECT_STRING, .text = (literal)})
#define TSR_DTYPE(type) ((tsr_object){.kind = TSR_OBJECT_DTYPE, .dtype = (type)})
/* The count and the array of the objects listed, as two arguments. */
#define TSR_OBJECTS(...) (int)(sizeof((tsr_object[]){__VA_ARGS__}) / sizeof(tsr_object)), ((tsr_object[]){__VA_ARGS__})
/* A NumPy scalar. */
tsr_object tsr_object_scalar(tsr_dtype dtype, const void *element);

/* The value of a number. An integer beyond 64 bits becomes a float. */
tsr_number tsr_object_number(const tsr_object *number);
double tsr_object_real(const tsr_object *number);
double tsr_object_imag(const tsr_object *number);
/* Whether an integer dtype holds `value`. */
bool tsr_integer_fits(tsr_integer value, tsr_dtype dtype);
tsr_label tsr_integer_text(tsr_integer value);

/* The shape of a tensor, or () for any other object. */
const tsr_shape *tsr_object_shape(const tsr_object *numeric);
/* For messages, such as "a tuple" or "a tensor of int8 with shape (2, 3)". */
tsr_label tsr_object_describe(const tsr_object *object);

#endif

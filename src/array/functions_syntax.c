/* What Python writes as syntax, as functions for the front ends that have none. */
#include "src/array/function.h"

static tsr_object call_getitem(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_index_get(tracer, arguments->at[0], arguments->at[1]);
}

static tsr_object call_setitem(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_index_set(tracer, arguments->at[0], arguments->at[1], arguments->at[2]);
    return (tsr_object){.kind = TSR_OBJECT_NONE};
}

/* One argument is the stop. */
static tsr_object call_slice(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object parts[3] = {{.kind = TSR_OBJECT_NONE}, {.kind = TSR_OBJECT_NONE}, {.kind = TSR_OBJECT_NONE}};
    for (int i = 0; i < 3; i++)
        if (arguments->at[i]) parts[i == 0 && !arguments->at[1] ? 1 : i] = *arguments->at[i];
    return tsr_sequence_make(tracer, TSR_OBJECT_SLICE, 3, parts);
}

/* The variant is the result's kind. A tuple is the one that the parameter "*" has made. */
static tsr_object call_literal(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    (void)tracer;
    return arguments->at[0] ? *arguments->at[0] : (tsr_object){.kind = (tsr_object_kind)arguments->variant};
}

static const tsr_function syntax_functions[] = {
    {"getitem", TSR_FORM_SYNTAX, TSR_SENDS_NOTHING, call_getitem, 0, 2, {"a", "index"}},
    {"setitem", TSR_FORM_SYNTAX, TSR_SENDS_UNALIGNED, call_setitem, 0, 3, {"a", "index", "value"}},
    {"slice", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_slice, 0, 1, {"start", "stop", "step"}},
    {"s_", TSR_FORM_SUBSCRIPT, TSR_SENDS_NOTHING, call_literal, 0, 1, {"index"}},
    {"tuple", TSR_FORM_SYNTAX, TSR_SENDS_NOTHING, call_literal, TSR_OBJECT_TUPLE, 0, {"*"}},
    {"None", TSR_FORM_SYNTAX, TSR_SENDS_NOTHING, call_literal, TSR_OBJECT_NONE, 0, {0}},
    {"Ellipsis", TSR_FORM_SYNTAX, TSR_SENDS_NOTHING, call_literal, TSR_OBJECT_ELLIPSIS, 0, {0}},
    {0},
};
TSR_REGISTER_FUNCTIONS(syntax_functions);

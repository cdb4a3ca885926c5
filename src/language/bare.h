/* Names such as `max`, which without `np.` in front could be Python's built-ins or NumPy's functions. */
#ifndef TSR_SRC_LANGUAGE_BARE_H
#define TSR_SRC_LANGUAGE_BARE_H

#include "src/language/machine.h"

/* As tsr_builtin_find(), but the object for one of these names is weak, as Python's own numbers and types are. */
tsr_object tsr_bare_find(const char *name);
/* Whether `callee` is such an object. */
bool tsr_is_bare(const tsr_object *callee);
/* As tsr_function_call(), with Python's meaning or NumPy's. A call whose meaning is in doubt is refused. */
tsr_object tsr_bare_call(tsr_program *program, const tsr_object *callee, const tsr_call_site *site, int count,
                         const tsr_object *given);

#endif

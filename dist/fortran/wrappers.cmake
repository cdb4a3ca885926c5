# Writes the Fortran function of a C call from its prototype, by rules that say how each kind of parameter looks in
# Fortran. docs/fortran.md gives the same rules to users.

set(rules "")
set(parts DUMMIES DECLARE BEFORE PASS AFTER)

# tessera_rule(PARAMETERS [DUMMIES names] DECLARE lines... [BEFORE lines...] PASS arguments [AFTER lines...])
#
# PARAMETERS is a regular expression for one or more C parameters, in which * is C's. Its first group is the NAME in
# the other texts, and is the dummy argument unless DUMMIES is given. A function whose text has KIND is written for
# each kind of integer, and one with DTYPE for each element type. One whose text has `found` may refuse its arguments.
function(tessera_rule parameters)
  cmake_parse_arguments(PARSE_ARGV 1 rule "" "DUMMIES;PASS" "DECLARE;BEFORE;AFTER")
  if(NOT rule_DUMMIES)
    set(rule_DUMMIES NAME)
  endif()
  list(LENGTH rules index)
  string(REPLACE "*" "\\*" pattern "${parameters}")
  set(rules ${rules} "^${pattern}, " PARENT_SCOPE)
  foreach(part IN LISTS parts)
    set(rule_${index}_${part} "${rule_${part}}" PARENT_SCOPE)
  endforeach()
endfunction()

# These parameters need no conversion. An int may be an axis or a flag, so it has a rule only by name.
foreach(type IN LISTS handles)
  tessera_rule("const tsr_${type} *(${word})" DECLARE "type(tsr_${type}), intent(in) :: NAME" PASS NAME)
  tessera_rule("tsr_${type} *(${word})" DECLARE "type(tsr_${type}), intent(in) :: NAME" PASS NAME)
  tessera_rule("tsr_${type} **(${word})" DECLARE "type(tsr_${type}), intent(inout) :: NAME" PASS NAME)
endforeach()
tessera_rule("tsr_array (${word})" DECLARE "type(tsr_array), intent(in) :: NAME" PASS NAME)
tessera_rule("tsr_dtype dtype, void *(value)" DECLARE "\${type_DTYPE}, intent(inout), target :: value"
             PASS "TSR_DTYPE, c_loc(value)")
tessera_rule("tsr_dtype (${word})" DECLARE "integer, intent(in) :: NAME" PASS NAME)
tessera_rule("tsr_dtype *(${word})" DECLARE "integer, intent(inout) :: NAME" PASS NAME)
tessera_rule("int (index)" DECLARE "integer, intent(in) :: NAME" PASS NAME)
tessera_rule("tsr_accumulation (${word})" DECLARE "integer, intent(in) :: NAME" PASS NAME)
tessera_rule("tsr_norm (${word})" DECLARE "integer, intent(in) :: NAME" PASS NAME)
tessera_rule("tsr_fold_operation (${word})" DECLARE "integer, intent(in) :: NAME" PASS NAME)

# Fortran counts from 1, and flattens in another order. calls.cmake gives parameters the types `ordinal` and `reversed`.
tessera_rule("ordinal (${word})" DECLARE "integer, intent(in) :: NAME" PASS "NAME - 1")
tessera_rule("reversed (${word})" DECLARE "type(tsr_tensor), intent(in) :: NAME" "type(tsr_tensor) :: NAME_view"
             BEFORE "call reverse(NAME, NAME_view, found)" PASS NAME_view AFTER "call tsr_tensor_release(NAME_view)")

set(from0 "type(c_axes) :: from0")
set(from1 "type(c_index_options) :: options")
set(count_from1 "options = c_index_options(c_sizeof(options), 1)")
tessera_rule("int (axis), const tsr_tensor *indices, const tsr_index_options *options" DUMMIES "axis, indices"
             DECLARE "integer, intent(in) :: axis" "type(tsr_tensor), intent(in) :: indices" ${from0} ${from1}
             BEFORE "call read_axes([axis], tsr_tensor_ndim(a), from0, found)" ${count_from1}
             PASS "from0%axis(1), indices, options")
tessera_rule("tsr_scatter_operation (operation), const tsr_index_options *options"
             DECLARE "integer, intent(in) :: NAME" ${from1} BEFORE ${count_from1} PASS "NAME, options")
tessera_rule("int (axis), int64_t index" DUMMIES "axis, index"
             DECLARE "integer, intent(in) :: axis" "integer(KIND), intent(in) :: index" ${from0}
             BEFORE "call read_axes([axis], tsr_tensor_ndim(a), from0, found)"
                    "call check_index(int(index, int64), found)"
             PASS "from0%axis(1), index - merge(1_int64, 0_int64, index > 0)")
tessera_rule("int (axis), tsr_tensor **out" DUMMIES "axis, out"
             DECLARE "integer, intent(in) :: axis" "type(tsr_tensor), intent(inout) :: out" ${from0}
             BEFORE "call read_axes([axis], tsr_tensor_ndim(a) + 1, from0, found)" PASS "from0%axis(1), out")
tessera_rule("int (axis)" DECLARE "integer, intent(in) :: axis" ${from0}
             BEFORE "call read_axes([axis], tsr_tensor_ndim(out), from0, found)" PASS "from0%axis(1)")
tessera_rule("int (axis)1, int axis2" DUMMIES "axis1, axis2" DECLARE "integer, intent(in) :: axis1, axis2" ${from0}
             BEFORE "call read_axes([axis1, axis2], tsr_tensor_ndim(a), from0, found)"
             PASS "from0%axis(1), from0%axis(2)")
tessera_rule("tsr_axes (axes), tsr_tensor **out" DUMMIES "out, axes"
             DECLARE "type(tsr_tensor), intent(inout) :: out" "integer, intent(in), optional :: axes(:)" ${from0}
             BEFORE "call read_axes(axes, tsr_tensor_ndim(a), from0, found)" PASS "from0, out")
tessera_rule("tsr_axes (axes)" DECLARE "integer, intent(in), optional :: axes(:)" ${from0}
             BEFORE "call read_axes(axes, tsr_tensor_ndim(a), from0, found)" PASS from0)
set(optional_batch ", optional")
foreach(role contracted batch)
  tessera_rule("tsr_axes (a|b)_${role}" DUMMIES NAME_${role}
               DECLARE "integer, intent(in)${optional_${role}} :: NAME_${role}(:)" "type(c_axes) :: NAME_${role}_from0"
               BEFORE "call read_axes(NAME_${role}, tsr_tensor_ndim(NAME), NAME_${role}_from0, found)"
               PASS NAME_${role}_from0)
endforeach()

tessera_rule("u?int64_t (${word})" DECLARE "integer(KIND), intent(in) :: NAME" PASS "int(NAME, int64)")
tessera_rule("const char *(${word}), size_t length" DECLARE "character(*), intent(in) :: NAME"
             PASS "c_string(NAME), len_trim(NAME, c_size_t)")
tessera_rule("const char *(${word})" DECLARE "character(*), intent(in) :: NAME" PASS "c_string(NAME)")
tessera_rule("int (right)" DECLARE "logical, intent(in), optional :: NAME" PASS "flag(NAME)")
tessera_rule("int (endpoint)" DECLARE "logical, intent(in) :: NAME" PASS "flag(NAME)")
tessera_rule("int *(exists|more)" DECLARE "logical, intent(out) :: NAME" "integer(c_int) :: NAME_flag"
             BEFORE "NAME_flag = 0" PASS NAME_flag AFTER "NAME = NAME_flag /= 0")

tessera_rule("int ndim, const int64_t *(shape)" DECLARE "integer(KIND), intent(in) :: shape(:)"
             PASS "size(shape), int(shape, int64)")
tessera_rule("const int64_t *(before|after)"
             DECLARE "integer(KIND), intent(in) :: NAME(:)" "integer(int64) :: NAME_widths(TSR_MAX_NDIM)"
             BEFORE "call read_KIND('NAME', NAME, tsr_tensor_ndim(a), NAME_widths, found)" PASS NAME_widths)
tessera_rule("int *ndim, int64_t *(shape)"
             DECLARE "integer(int64), allocatable, intent(inout) :: shape(:)"
                     "integer(int64) :: extents(TSR_MAX_NDIM)" "integer(c_int) :: ndim"
             PASS "ndim, extents" AFTER "if (status == TSR_OK) shape = extents(:ndim)")
tessera_rule("int count, const tsr_array *(${word})" DECLARE "type(tsr_array), intent(in) :: NAME(:)"
             PASS "size(NAME), NAME")
tessera_rule("int count, const tsr_tensor *const *(${word})" DECLARE "type(tsr_tensor), intent(in) :: NAME(:)"
             PASS "size(NAME), NAME")

set(strings "character(*), intent(in) :: NAMEs(:)" "type(c_ptr) :: addresses(size(NAMEs))"
            "character(kind=c_char), target :: letters(len(NAMEs) + 1, size(NAMEs))")
tessera_rule("int count, const char *const *(${word})s, const tsr_tensor *const *tensors" DUMMIES "NAMEs, tensors"
             DECLARE ${strings} "type(tsr_tensor), intent(in) :: tensors(:)"
             BEFORE "call to_c_strings(NAMEs, letters, addresses)"
                    "if (size(NAMEs) /= size(tensors)) &"
                    "    call complain(found, TSR_ERR_ARGUMENT, 'give one NAME for each tensor')"
             PASS "size(NAMEs), addresses, tensors")
tessera_rule("int count, const char *const *(${word})s" DUMMIES NAMEs DECLARE ${strings}
             BEFORE "call to_c_strings(NAMEs, letters, addresses)" PASS "size(NAMEs), addresses")

tessera_rule("tsr_number (initial), const tsr_fold_options *options" DUMMIES "initial, axes, keepdims, dtype"
             DECLARE "class(*), intent(in) :: initial" "integer, intent(in), optional :: axes(:), dtype"
                     "logical, intent(in), optional :: keepdims" "type(c_fold_options) :: options"
                     "type(c_number) :: number"
             BEFORE "call read_fold_options(options, found, a, axes, keepdims, dtype)"
                    "call read_number(initial, number, found)" PASS "number, options")
tessera_rule("tsr_number (${word})" DECLARE "class(*), intent(in) :: NAME" "type(c_number) :: NAME_number"
             BEFORE "call read_number(NAME, NAME_number, found)" PASS NAME_number)
tessera_rule("const tsr_fold_options *(options)" DUMMIES "axes, keepdims, dtype, initial, ddof"
             DECLARE "integer, intent(in), optional :: axes(:), dtype" "logical, intent(in), optional :: keepdims"
                     "class(*), intent(in), optional :: initial, ddof" "type(c_fold_options) :: options"
             BEFORE "call read_fold_options(options, found, a, axes, keepdims, dtype, initial, ddof)" PASS options)
tessera_rule("const tsr_sort_options *(options)" DUMMIES descending
             DECLARE "logical, intent(in), optional :: descending" "type(c_sort_options) :: options"
             BEFORE "options = c_sort_options(c_sizeof(options), flag(descending))" PASS options)
tessera_rule("const tsr_linalg_options *(options)" DUMMIES "upper, unit_diagonal, adjoint, rtol, oversamples, iterations, seed"
             DECLARE "logical, intent(in), optional :: upper, unit_diagonal, adjoint" "type(c_linalg_options) :: options"
                     "class(*), intent(in), optional :: rtol, oversamples, iterations, seed"
             BEFORE "options%size = c_sizeof(options)" "options%upper = flag(upper)" "options%adjoint = flag(adjoint)"
                    "options%unit_diagonal = flag(unit_diagonal)" "call read_number(rtol, options%rtol, found)"
                    "call read_number(oversamples, options%oversamples, found)"
                    "call read_number(iterations, options%iterations, found)" "call read_number(seed, options%seed, found)"
             PASS options)
tessera_rule("const tsr_contract_options *(options)" DUMMIES "alpha, beta, conjugate_a, conjugate_b, dtype"
             DECLARE "class(*), intent(in), optional :: alpha, beta" "integer, intent(in), optional :: dtype"
                     "logical, intent(in), optional :: conjugate_a, conjugate_b" "type(c_contract_options) :: options"
             BEFORE "call read_contract_options(options, found, alpha, beta, conjugate_a, conjugate_b, dtype)"
             PASS options)

# Sets the lists DUMMIES, DECLARE, BEFORE, PASS and AFTER from the first rules that match the call's parameters.
macro(tessera_apply_rules call)
  foreach(part IN LISTS parts)
    set(${part} "")
  endforeach()
  list(TRANSFORM parameters_${call} APPEND ", " OUTPUT_VARIABLE rest)
  string(CONCAT rest ${rest})
  while(rest)
    set(index 0)
    foreach(pattern IN LISTS rules)
      if(rest MATCHES "${pattern}(.*)$")
        break()
      endif()
      math(EXPR index "${index} + 1")
    endforeach()
    if(NOT DEFINED rule_${index}_PASS)
      message(FATAL_ERROR "tsr_${call} needs a rule or a template: no rule matches the start of ${rest}")
    endif()
    set(rest "${CMAKE_MATCH_2}")
    foreach(part IN LISTS parts)
      string(REPLACE NAME ${CMAKE_MATCH_1} texts "${rule_${index}_${part}}")
      list(APPEND ${part} ${texts})
    endforeach()
  endwhile()
endmacro()

# The context in which the ranks of a collective call meet a refusal: the call's own, or that of its tensors.
function(tessera_peers result dummies declarations)
  tessera_find_all(tensors "type\\(tsr_tensor\\), intent\\(in\\) :: (${word})" "${declarations}")
  list(JOIN tensors ", " tensors)
  set(${result} "context_of([${tensors}])" PARENT_SCOPE)
  if("ctx" IN_LIST dummies)
    set(${result} ctx PARENT_SCOPE)
  endif()
endfunction()

# Sets wrapper_CALL to the text of the call's function, or of one for each kind or element type.
function(tessera_wrap call)
  tessera_apply_rules(${call})
  list(JOIN PASS ", &\n        " arguments)
  set(value "c_${call}(${arguments})")
  if(result_${call} STREQUAL tsr_status)
    set(result "integer :: status")
  elseif(result_${call} STREQUAL char*)
    set(result "character(:), allocatable :: text")
    set(value "string_at(${value})")
  elseif(result_${call} STREQUAL tsr_device_info*)
    set(result "type(tsr_device_info) :: info")
    set(value "device_at(${value})")
  elseif(result_${call} STREQUAL int AND call MATCHES _is_)
    set(result "logical :: answer")
    set(value "${value} /= 0")
  else()
    set(result "${fortran_${result_${call}}} :: answer")
  endif()
  string(REGEX MATCH "${word}$" variable "${result}")

  set(statement "${variable} = ${value}")
  if(BEFORE MATCHES found)
    list(APPEND DECLARE "type(fault) :: found")
  endif()
  if(BEFORE MATCHES found AND variable STREQUAL status) # A call that has no status is left for C to refuse.
    tessera_peers(peers "${DUMMIES}" "${DECLARE}")
    if(call IN_LIST local_calls)
      set(peers "tsr_context()")
    endif()
    list(APPEND BEFORE "status = verdict(found, 'tsr_${call}', ${peers})")
    string(PREPEND statement "if (status == TSR_OK) ")
  endif()
  list(JOIN DUMMIES ", &\n        " dummies)
  string(JOIN "\n    " body "(${dummies}) result(${variable})" ${result} ${DECLARE} ${BEFORE} ${statement} ${AFTER})

  set(text "function tsr_${call}${body}\nend function\n")
  if(body MATCHES "KIND|DTYPE")
    set(loop ${CMAKE_MATCH_0})
    string(REPLACE ${loop} "\${${loop}}" specific "function tsr_${call}__${loop}${body}\nend function\n")
    string(TOLOWER ${loop}s values)
    tessera_repeat(text "${specific}" "${loop}=\${${values}}")
  endif()
  set(wrapper_${call} "${text}" PARENT_SCOPE)
endfunction()

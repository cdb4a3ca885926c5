# How each C call reaches Fortran. A call that is in no list here needs a procedure in a template, which calls
# c_CALL. That is so where the arguments differ more than the rules of wrappers.cmake can say.

# Programs call these C functions themselves.
set(pure_calls context_rank context_ranks context_threads device_list_count tensor_context tensor_dtype tensor_ndim)
set(direct_calls ${pure_calls} ${calls_in_ops}
    array_from_tensor array_keep array_release array_evaluate array_to_tensor
    checkpoint_step checkpoint_count
    context_device context_queue context_counter context_reset_counters sync survey_create dtype_size
    device_upload device_download device_counter device_reset_counters
    halo_exchange halo_begin halo_end
    plan_begin plan_end plan_run plan_rehearse plan_optimize plan_address
    shared_dtype shared_ndim shared_count shared_read shared_write shared_read_write shared_dealloc
    tensor_create_in tensor_create_like tensor_layout tensor_local
    tensor_changed tensor_with_ghosts tensor_allow_ghost_writes tensor_redistribute)
list(REMOVE_ITEM direct_calls clip)

# The rules of wrappers.cmake convert the arguments of these. A local call refuses them without the other ranks.
set(local_calls plan_set tensor_constant tensor_select tensor_expand_dims tensor_transpose tensor_diagonal)
set(wrapped_calls ${local_calls}
    array_number array_text array_keyword array_call array_inspect array_item
    checkpoint_save checkpoint_exists checkpoint_open checkpoint_name checkpoint_load checkpoint_load_into
    error_message version dtype_name survey_mpi_library survey_mpi_is_cuda_aware
    device_open device_describe device_list_get
    file_inspect file_save_all file_check_writable file_check_all_writable file_is_same
    fill arange linspace eye random reshape concatenate stack pad
    sum prod max min mean var std any all fold dot_general matmul vdot einsum
    plan_parse plan_temporary plan_bind plan_swap plan_keep plan_get plan_step plan_run_steps
    accumulate sort searchsorted gather scatter ${calls_in_linalg}
    shared_create shared_reshape shared_is_current
    tensor_load tensor_load_in tensor_save tensor_broadcast_to tensor_item)

# These dummy arguments have other names than C's parameters.
list(TRANSFORM parameters_tensor_create_like REPLACE like tensor)
set(parameters_device_upload "tsr_device *device" "void *to" "void *from" "uint64_t bytes")
set(parameters_device_download ${parameters_device_upload})

# An array or a string that may be NULL is passed as an address.
foreach(call layout_from_blocks tensor_adopt tensor_load_into)
  list(TRANSFORM parameters_${call} REPLACE "int64_t (\\*(shape|offset|start))" "void \\1")
endforeach()
list(TRANSFORM parameters_device_list_create REPLACE char void)

set(public_calls ${calls})
list(REMOVE_ITEM public_calls ${calls_in_bindings})
list(REMOVE_ITEM calls context_create context_explain context_print_ranks) # bindings.c has calls in their place.
foreach(call IN LISTS calls)
  if(call IN_LIST pure_calls)
    tessera_declare_call(interface_${call} ${call} tsr_${call} "pure ")
  elseif(call IN_LIST direct_calls)
    tessera_declare_call(interface_${call} ${call} tsr_${call} "")
  else()
    tessera_declare_call(interface_${call} ${call} c_${call} "")
  endif()
endforeach()

# These parameters have a meaning in Fortran that their C types do not show.
list(TRANSFORM parameters_checkpoint_name REPLACE "int index" "ordinal index")
list(TRANSFORM parameters_arange REPLACE ".*tsr_tensor \\*" "reversed ")
list(TRANSFORM parameters_reshape REPLACE ".*tsr_tensor \\*" "reversed ")
list(TRANSFORM parameters_vdot REPLACE "const tsr_tensor \\*" "reversed ")
foreach(call IN LISTS wrapped_calls)
  tessera_wrap(${call})
endforeach()

# Fortran's tsr_tensordot takes batch axes too.
string(REPLACE tsr_dot_general tsr_tensordot wrapper_tensordot "${wrapper_dot_general}")
list(APPEND wrapped_calls tensordot)

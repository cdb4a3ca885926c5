! halo.h.
module tessera_halo
    use tessera_support
    implicit none

contains

    integer function tsr_halo_create(tensors, out, ghosts, ghosts_after, periodic, corners, on_host) result(status)
        type(tsr_tensor), intent(in) :: tensors(:)
        type(tsr_halo), intent(inout) :: out
        integer, intent(in), optional :: ghosts(:), ghosts_after(:)
        logical, intent(in), optional :: periodic(:), corners, on_host
        type(c_halo_options) :: options
        type(fault) :: found
        integer :: ndim, i
        ndim = maxval([0, (tsr_tensor_ndim(tensors(i)), i=1, size(tensors))])
        options%size = c_sizeof(options)
        options%corners = flag(corners)
        options%on_host = flag(on_host)
        call read_widths(ghosts, ghosts_after, ndim, options%before, options%after, found)
        if (present(periodic)) then
            call check_count("periodic", size(periodic), ndim, found)
            if (found%status == TSR_OK) options%periodic(:ndim) = merge(1, 0, periodic)
        end if
        status = verdict(found, "tsr_halo_create", context_of(tensors))
        if (status == TSR_OK) status = c_halo_create(size(tensors), tensors, options, out)
    end function
end module

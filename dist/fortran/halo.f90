! halo.h.
module tessera_halo
    use tessera_support
    implicit none
    private
    public :: tsr_halo_create, tsr_halo_exchange, tsr_halo_begin, tsr_halo_end

    type, bind(c) :: c_halo_options
        integer(c_size_t) :: size = 0
        integer(c_int64_t), dimension(TSR_MAX_NDIM) :: before = 0, after = 0
        integer(c_int) :: periodic(TSR_MAX_NDIM) = 0, corners = 0, on_host = 0
    end type

    interface
        integer(c_int) function c_create(count, tensors, options, out) bind(c, name="tsr_halo_create")
            import
            integer(c_int), value :: count
            type(tsr_tensor) :: tensors(*)
            type(c_halo_options) :: options
            type(tsr_halo) :: out
        end function

        integer(c_int) function tsr_halo_exchange(halo, mode) bind(c)
            import
            type(tsr_halo), value :: halo
            integer(c_int), value :: mode
        end function

        integer(c_int) function tsr_halo_begin(halo, mode) bind(c)
            import
            type(tsr_halo), value :: halo
            integer(c_int), value :: mode
        end function

        integer(c_int) function tsr_halo_end(halo) bind(c)
            import
            type(tsr_halo), value :: halo
        end function
    end interface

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
        if (status == TSR_OK) status = c_create(size(tensors), tensors, options, out)
    end function
end module

! The whole API, and the only module that a program should use. docs/fortran.md says how it differs from C's.
module tessera
    use tessera_types
    use tessera_context
    use tessera_device
    use tessera_tensor
    use tessera_arrays
    use tessera_view
    use tessera_halo
    use tessera_elementwise
    use tessera_fold
    use tessera_plan
    use tessera_lazy
    use tessera_file
    implicit none
end module

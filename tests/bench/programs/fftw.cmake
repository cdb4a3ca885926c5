find_library(TESSERA_FFTW_MPI fftw3_mpi)
find_library(TESSERA_FFTW fftw3)
set(wanted ${TESSERA_FFTW_MPI})
set(libraries ${TESSERA_FFTW_MPI} ${TESSERA_FFTW})

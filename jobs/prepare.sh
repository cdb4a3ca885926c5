# shellcheck shell=bash
# Packages and building, for jobs/run, tests/run and .ci/run, which source this file.
#   TESSERA_BUILD       the build folder; the default is build/
#   TESSERA_NO_INSTALL  if set, missing packages are named and never installed

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${TESSERA_BUILD:-$root/build}
cores=$(env -u OMP_NUM_THREADS nproc)

python_has() {
    python3 -c "import $1" || /usr/bin/python3 -c "import $1"
}

has_header() {
    echo "#include <$1>" | "${CC:-cc}" -E -
}

# Whether what a Debian package gives is here, from that package or from anywhere else, such as a cluster's modules.
has_package() {
    case $1 in
    build-essential) command -v "${CC:-cc}" && command -v make ;;
    openmpi-bin) command -v mpirun ;;
    libopenmpi-dev) command -v mpicc && echo '#include <mpi.h>' | mpicc -x c -E - ;;
    libhwloc-dev) pkg-config hwloc ;;
    libopenblas-dev) pkg-config openblas ;;
    libcmocka-dev) pkg-config cmocka ;;
    libhdf5-dev) pkg-config hdf5 || command -v h5cc || command -v h5pcc ;;
    libfftw3-dev) pkg-config fftw3 fftw3f ;;
    libfftw3-mpi-dev) ls /usr/include/fftw3-mpi.h ;;
    libnetcdf-dev) pkg-config netcdf ;;
    hdf5-plugin-lzf) ls /usr/lib/*/hdf5/*/plugins/liblzf_filter.so ;;
    liblzf1) ls /usr/lib/*/liblzf.so.1 ;;
    libscalapack-openmpi-dev) pkg-config scalapack-openmpi || pkg-config scalapack ;;
    libomp-dev) echo '#include <omp.h>' | clang -fopenmp -E - ;;
    libhwy-dev) pkg-config libhwy-contrib ;;
    libsleef-dev) has_header sleef.h ;;
    ocl-icd-opencl-dev) has_header CL/cl.h && pkg-config OpenCL ;;
    pocl-opencl-icd) ls /etc/OpenCL/vendors/*pocl*.icd ;;
    mpich) command -v mpirun.mpich ;;
    libmpich-dev) echo '#include <mpi.h>' | mpicc.mpich -E - ;;
    dpkg-dev) command -v dpkg-shlibdeps ;;
    slurmctld | slurmd) PATH=$PATH:/usr/sbin command -v "$1" ;;
    slurm-client) command -v sbatch ;;
    iproute2) PATH=$PATH:/usr/sbin command -v ip ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    python3-dev) ls "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ;;
    python3-netcdf4) python_has netCDF4 ;;
    python3-*) python_has "${1#python3-}" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

missing_packages() {
    local package
    for package; do has_package "$package" || echo "$package"; done
}

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    [[ -z ${TESSERA_NO_INSTALL:-} ]] && command -v apt-get >/dev/null || return 1
    if ((EUID != 0)); then
        sudo -n true 2>/dev/null || return 1
        apt=(sudo -n "${apt[@]}")
    fi
    echo "Installing missing packages: $*"
    "${apt[@]}" update || true # one unreachable source need not stop the rest
    "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# provide 'REQUIRED...' 'OPTIONAL...': what the build needs, and these. Exits if a required one stays missing.
provide() {
    local required optional missing
    read -ra required <<<"build-essential cmake pkg-config openmpi-bin libopenmpi-dev libhwloc-dev libopenblas-dev $1"
    read -ra optional <<<"libsleef-dev libhwy-dev libhdf5-dev libnetcdf-dev libfftw3-dev ocl-icd-opencl-dev $2"
    optional+=(libscalapack-openmpi-dev)
    mapfile -t missing < <(missing_packages "${required[@]}" "${optional[@]}")
    ((${#missing[@]})) || return 0
    install_packages "${missing[@]}" || true

    mapfile -t missing < <(missing_packages "${optional[@]}")
    ((${#missing[@]} == 0)) || echo "Going on without these optional packages: ${missing[*]}"
    mapfile -t missing < <(missing_packages "${required[@]}")
    ((${#missing[@]})) || return 0
    echo "Packages are missing. On Debian or Ubuntu: sudo apt-get install ${missing[*]}" >&2
    exit 1
}

# configure [CMAKE_OPTION...]
configure() {
    cmake -S "$root" -B "$build" "$@"
}

# compile TARGET..., quietly unless it fails.
compile() {
    echo "Building in $build"
    cmake --build "$build" --parallel "$cores" --target "$@" >"$build/build.log" 2>&1 && return
    tail -n 60 "$build/build.log" >&2
    return 1
}

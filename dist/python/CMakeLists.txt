# What pip builds: the library, against this machine's MPI, and the extension. The wheel holds the library and its
# modules in tessera/lib, where they find each other as they do in an installed tree.
cmake_minimum_required(VERSION 3.20)
project(TesseraPython LANGUAGES C)

set(TESSERA_INSTALL OFF CACHE BOOL "")
set(TESSERA_WITH_PYTHON ON CACHE BOOL "")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/lib $ORIGIN/..)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
add_subdirectory(../.. library EXCLUDE_FROM_ALL)

# A wheel cannot hold links, so the library has the one name that it is loaded by.
set_target_properties(tessera PROPERTIES VERSION 0)
get_property(modules GLOBAL PROPERTY TESSERA_BACKENDS)
add_custom_target(wheel ALL DEPENDS tessera_python tessera_compile ${modules})
install(TARGETS tessera_python DESTINATION tessera COMPONENT python)
install(TARGETS tessera LIBRARY DESTINATION tessera/lib COMPONENT python NAMELINK_SKIP)
install(TARGETS tessera_compile ${modules} DESTINATION tessera/lib/tessera COMPONENT python)

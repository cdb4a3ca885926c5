# The Python package. A build of the whole project puts it in build/python, for the tests; pip builds it through
# ../CMakeLists.txt.
option(TESSERA_WITH_PYTHON "Build the Python package, if there is a Python with headers" ${standalone})
if(TESSERA_WITH_PYTHON)
  find_program(Python_EXECUTABLE python3)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT TESSERA_WITH_PYTHON OR NOT Python_FOUND)
  tessera_report(Python OFF "it needs TESSERA_WITH_PYTHON, and Python 3.10 or later with its headers")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
Python_add_library(tessera_python MODULE WITH_SOABI ${sources})
target_link_libraries(tessera_python PRIVATE tessera tessera_internal)
# Python's tables of slots hold functions as `void *`.
target_compile_options(tessera_python PRIVATE -Wno-pedantic)
# A call on one element passes through several files. Clang would need a linker's plugin to optimize across them.
set(across_files $<$<C_COMPILER_ID:GNU>:-flto=auto>)
target_compile_options(tessera_python PRIVATE -fno-plt ${recording_options} ${across_files})
target_link_options(tessera_python PRIVATE ${across_files})
set(package ${PROJECT_BINARY_DIR}/python/tessera)
set_target_properties(tessera_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                                C_VISIBILITY_PRESET hidden)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS ../tessera/*.py ../tessera/*.pyi)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
set_property(GLOBAL PROPERTY TESSERA_PYTHON ${Python_EXECUTABLE})
tessera_report(Python ON "${Python_VERSION}")

# The commands see the public API only.
add_library(tessera_launch OBJECT launch.c)
target_include_directories(tessera_launch PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tessera_launch PUBLIC _GNU_SOURCE)
target_link_libraries(tessera_launch PUBLIC MPI::MPI_C)

file(GLOB sources CONFIGURE_DEPENDS command/*.c)
add_executable(tessera_command ${sources})
set_target_properties(tessera_command PROPERTIES OUTPUT_NAME tessera)
target_link_libraries(tessera_command PRIVATE tessera tessera_launch)
add_executable(Tessera::command ALIAS tessera_command)
set(commands tessera_command)

if(standalone) # the name is one that a project around this one may well use
  add_executable(heat3d heat3d.c)
  target_link_libraries(heat3d PRIVATE tessera tessera_launch m)
  list(APPEND commands heat3d)
endif()
set_property(GLOBAL PROPERTY TESSERA_COMMANDS ${commands})

get_property(backends GLOBAL PROPERTY TESSERA_BACKENDS)
foreach(command IN LISTS commands)
  add_dependencies(${command} tessera ${backends})
endforeach()

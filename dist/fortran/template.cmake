# Fortran 2008 has no generic programming, so a file NAME.f90.in may repeat lines for each type, kind or name:
#
#     !for T=${dtypes} N=1,2
#     ${type_${T}} :: x_${T}_${N}(${colons_${N}})
#     !end
#
# The lines appear once for each combination, with CMake's variables replaced. Blocks do not nest.
#
# A function that is named tsr_NAME__SUFFIX becomes a specific procedure of the generic tsr_NAME.

function(tessera_repeat result body loops)
  list(POP_FRONT loops loop)
  if(NOT loop)
    string(CONFIGURE "${body}" text)
  else()
    string(REGEX MATCH "^([A-Z]+)=(.+)$" loop "${loop}")
    set(variable ${CMAKE_MATCH_1})
    string(CONFIGURE "${CMAKE_MATCH_2}" values)
    string(REPLACE "," ";" values "${values}")
    set(text "")
    foreach(${variable} IN LISTS values)
      tessera_repeat(one "${body}" "${loops}")
      string(APPEND text "${one}")
    endforeach()
  endif()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(tessera_expand template output)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
  file(READ ${template} rest)
  set(expanded "")
  while(rest MATCHES " *!for ([^\n]+)\n(.*)$")
    string(FIND "${rest}" "${CMAKE_MATCH_0}" start)
    string(SUBSTRING "${rest}" 0 ${start} before)
    string(REPLACE " " ";" loops "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    string(REGEX MATCH " *!end\n(.*)$" tail "${rest}")
    string(FIND "${rest}" "${tail}" end)
    string(SUBSTRING "${rest}" 0 ${end} body)
    set(rest "${CMAKE_MATCH_1}")
    tessera_repeat(repeated "${body}" "${loops}")
    string(APPEND expanded "${before}${repeated}")
  endwhile()
  string(APPEND expanded "${rest}")
  tessera_find_all(specifics "function (tsr_${word}__${word})" "${expanded}")
  list(TRANSFORM specifics REPLACE "(.+)__.+" "    interface \\1\n        module procedure \\0\n    end interface\n")
  string(CONCAT generics ${specifics})
  string(REPLACE "\ncontains\n" "\n${generics}contains\n" expanded "${expanded}")
  file(CONFIGURE OUTPUT ${output} CONTENT "${expanded}" @ONLY)
endfunction()

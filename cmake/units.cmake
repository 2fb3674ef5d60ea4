# Most of a compiler's time goes on the libraries' headers, and so does most of clang-tidy's. So a
# folder's sources are one translation unit, and private names must be distinct within a folder.
set(OCTAVO_UNITS ${PROJECT_BINARY_DIR}/units CACHE PATH
  "For generated sources. Builds that share this folder share what ccache has compiled")

# Sets `variable` to a unit for each folder that the patterns match files of, less those that match
# the expression EXCEPT. That of src/text is text.cc.
function(folder_units variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCEPT "")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_UNPARSED_ARGUMENTS})
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  set(names "")
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    list(APPEND names ${name})
    string(APPEND text_${name} "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES names)
  foreach(name ${names})
    file(CONFIGURE OUTPUT ${OCTAVO_UNITS}/${name}.cc CONTENT "@text_${name}@" @ONLY)
  endforeach()
  list(TRANSFORM names REPLACE ".+" "${OCTAVO_UNITS}/\\0.cc")
  set(${variable} ${names} PARENT_SCOPE)
endfunction()

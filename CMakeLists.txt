cmake_minimum_required(VERSION 3.25)
file(STRINGS python/octavo/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(octavo VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(OCTAVO_TESTS "Build the tests" ON)
option(OCTAVO_FUZZ "Build the fuzzer, and only that part of the library which it needs" OFF)
option(OCTAVO_JEMALLOC "Link the program with jemalloc; src/cli/allocator.cc says why" ON)
set(OCTAVO_DEPS ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup.sh unpacked the wheels")

find_program(OCTAVO_CCACHE ccache)  # With it, the wheel reuses what `make` has compiled.
if(OCTAVO_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${OCTAVO_CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/units.cmake)

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)

if(OCTAVO_FUZZ)
  folder_units(library_sources src/base/*.cc src/text/*.cc src/table/*.cc src/data/*.cc
    src/hub/*.cc src/graph/*.cc src/batch/*.cc src/models/*.cc
    src/tasks/answers.cc src/tasks/entities.cc src/tasks/labels.cc
    src/run/checkpoint.cc src/run/run_state.cc)
else()
  folder_units(library_sources src/*/*.cc EXCEPT "/(cli|kernels)/[^/]+$")

  # Each kernel includes itself once for each instruction set, so it is a unit alone. They rely on
  # their fixed-size loops being unrolled, in every kind of build.
  file(GLOB kernel_sources CONFIGURE_DEPENDS src/kernels/*.cc)
  set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS -O3)
endif()

add_library(octavo_library STATIC ${library_sources} ${kernel_sources})
target_include_directories(octavo_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_include_directories(octavo_library SYSTEM PRIVATE
  ${cpu_plugin}/include ${ffi_headers} ${mpi_INCLUDE_DIRS})
target_compile_definitions(octavo_library
  PUBLIC $<BUILD_INTERFACE:OCTAVO_VERSION="${PROJECT_VERSION}">
         $<BUILD_INTERFACE:HWY_DISABLED_TARGETS=HWY_SSSE3>)
target_compile_features(octavo_library PUBLIC cxx_std_20)
target_link_libraries(octavo_library
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::utf8proc Threads::Threads
          LibArchive::LibArchive ZLIB::ZLIB hwy::hwy ${CMAKE_DL_LIBS})

# The names of emoji and of HTML's entities, for BERTweet.
set(tweet_tables ${OCTAVO_UNITS}/tweet_tables.inc)
add_custom_command(OUTPUT ${tweet_tables}
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/scripts/tweet_tables.py
          ${OCTAVO_EMOJI_LIST} ${tweet_tables}
  DEPENDS scripts/tweet_tables.py ${OCTAVO_EMOJI_LIST})
set_source_files_properties(${OCTAVO_UNITS}/text.cc PROPERTIES
  OBJECT_DEPENDS ${tweet_tables} INCLUDE_DIRECTORIES ${OCTAVO_UNITS})

# The GPU's kernels go into the program as text, which it compiles where it runs.
file(GLOB cuda_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/cuda/*)
set(cuda_sources "")
foreach(name ${cuda_files} graph/dropout_hash.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${name})
  file(READ src/${name} text)
  string(APPEND cuda_sources "{\"${name}\", R\"source(${text})source\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${OCTAVO_UNITS}/cuda_sources.inc CONTENT "@cuda_sources@" @ONLY)

# The PJRT and FFI headers give struct members the names of their types, which GCC 12 refuses.
set_source_files_properties(${OCTAVO_UNITS}/runtime.cc PROPERTIES
  COMPILE_OPTIONS -fpermissive INCLUDE_DIRECTORIES ${OCTAVO_UNITS})

# All of the program but main.
folder_units(program_sources src/cli/*.cc EXCEPT "/(main|allocator)\\.cc$")
add_library(octavo_cli STATIC ${program_sources})
target_link_libraries(octavo_cli PUBLIC octavo_library PRIVATE $<BUILD_INTERFACE:CLI11::CLI11> yaml-cpp)

# What a program links, ours or a user's.
add_library(octavo_program STATIC src/cli/allocator.cc)
target_link_libraries(octavo_program PUBLIC octavo_cli)
if(OCTAVO_JEMALLOC)
  target_link_libraries(octavo_program PUBLIC PkgConfig::jemalloc)
  target_link_options(octavo_program INTERFACE LINKER:--undefined=malloc_conf)
endif()

add_executable(octavo src/cli/main.cc)
target_link_libraries(octavo PRIVATE octavo_program)

# The program looks for the CPU plugin and its Python helpers beside itself.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
file(CREATE_LINK ${cpu_plugin}/xla_cpu_pjrt.so ${PROJECT_BINARY_DIR}/plugins/xla_cpu_pjrt.so
     COPY_ON_ERROR)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/octavo/helpers ${PROJECT_BINARY_DIR}/helpers SYMBOLIC)

include(cmake/install.cmake)

if(OCTAVO_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(host_bench EXCLUDE_FROM_ALL bench/host.cc bench/own_memory.cc)
  target_link_libraries(host_bench PRIVATE octavo_cli CLI11::CLI11)

  # For clang-tidy. `make check-install` builds them as a user does.
  foreach(example own_head own_loop own_service)
    add_executable(${example} EXCLUDE_FROM_ALL examples/library/${example}.cc)
    target_include_directories(${example} PRIVATE src/cli)
    target_link_libraries(${example} PRIVATE octavo_program)
  endforeach()
endif()

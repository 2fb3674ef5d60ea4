cmake_minimum_required(VERSION 3.25)
project(octavo VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(OCTAVO_TESTS "Build the tests" ON)
option(OCTAVO_FUZZ "Build the fuzzer, and only that part of the library which it needs" OFF)
option(OCTAVO_JEMALLOC "Link the program with jemalloc; src/cli/allocator.cc says why" ON)
set(OCTAVO_DEPS ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup.sh unpacked the wheels")
set(cpu_plugin ${OCTAVO_DEPS}/xla-cpu-pjrt/xla_plugins/xla_cpu_pjrt)
if(NOT EXISTS ${cpu_plugin})
  message(FATAL_ERROR "The CPU plugin is not in ${OCTAVO_DEPS}. Run scripts/setup.sh build.")
endif()

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
find_package(Python3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-32>=10.40)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED libxxhash>=0.8)  # Its header alone.
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_file(OCTAVO_EMOJI_LIST emoji-test.txt PATHS /usr/share/unicode/emoji REQUIRED)

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.cc)
list(REMOVE_ITEM library_sources ${program_sources})
if(OCTAVO_FUZZ)
  file(GLOB library_sources CONFIGURE_DEPENDS src/base/*.cc src/data/*.cc src/text/*.cc
    src/hub/pickle.cc src/hub/*tensor*.cc src/hub/torch_file.cc src/hub/zip.cc
    src/train/checkpoint.cc src/train/run_state.cc)
endif()

add_library(octavo_library STATIC ${library_sources})
target_include_directories(octavo_library PUBLIC src)
target_include_directories(octavo_library SYSTEM PRIVATE
  ${cpu_plugin}/include ${OCTAVO_DEPS}/jaxlib/jaxlib/include)
target_compile_definitions(octavo_library
  PUBLIC OCTAVO_VERSION="${PROJECT_VERSION}" HWY_DISABLED_TARGETS=HWY_SSSE3)
target_link_libraries(octavo_library
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::utf8proc Threads::Threads
          PkgConfig::zstd ZLIB::ZLIB hwy::hwy ${CMAKE_DL_LIBS})

# The names of emoji and of HTML's entities, for BERTweet.
set(tweet_tables ${PROJECT_BINARY_DIR}/tweet_tables.inc)
add_custom_command(OUTPUT ${tweet_tables}
  COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/tweet_tables.py
          ${OCTAVO_EMOJI_LIST} ${tweet_tables}
  DEPENDS scripts/tweet_tables.py ${OCTAVO_EMOJI_LIST})
set_source_files_properties(src/text/tweets.cc PROPERTIES
  OBJECT_DEPENDS ${tweet_tables} INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})

# The kernels rely on their fixed-size loops being unrolled, in every kind of build.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/kernels/*.cc)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS -O3)

# The PJRT and FFI headers give struct members the names of their types, which GCC 12 refuses.
file(GLOB runtime_sources CONFIGURE_DEPENDS src/runtime/*.cc)
set_source_files_properties(${runtime_sources} PROPERTIES COMPILE_OPTIONS -fpermissive)

# A test and a benchmark take the program's flags too.
list(FILTER program_sources EXCLUDE REGEX "/flags\\.cc$")
add_library(octavo_flags STATIC src/cli/flags.cc)
target_link_libraries(octavo_flags PUBLIC octavo_library CLI11::CLI11)

add_executable(octavo ${program_sources})
target_link_libraries(octavo PRIVATE octavo_flags)
if(OCTAVO_JEMALLOC)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(octavo PRIVATE PkgConfig::jemalloc)
endif()

# The program looks for the CPU plugin beside itself.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
file(CREATE_LINK ${cpu_plugin}/xla_cpu_pjrt.so ${PROJECT_BINARY_DIR}/plugins/xla_cpu_pjrt.so
     COPY_ON_ERROR)

if(OCTAVO_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(host_bench bench/host.cc bench/own_memory.cc)
  target_link_libraries(host_bench PRIVATE octavo_flags)
endif()

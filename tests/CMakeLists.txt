find_package(GTest REQUIRED)

# The CPU plugin, made to behave as a TPU does. plugin/fake.h describes it.
folder_units(plugin_sources plugin/*.cc)
add_library(fake_tpu MODULE ${plugin_sources})
set_target_properties(fake_tpu PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
target_include_directories(fake_tpu SYSTEM PRIVATE ${cpu_plugin}/include ${ffi_headers})
target_compile_options(fake_tpu PRIVATE -fpermissive)
target_compile_definitions(fake_tpu PRIVATE OCTAVO_CPU_PLUGIN="${cpu_plugin}/xla_cpu_pjrt.so")
target_link_libraries(fake_tpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# NVIDIA's two libraries, under their own names, for a test to put on LD_LIBRARY_PATH.
add_library(emulator MODULE emulator/libraries.cc)
set_target_properties(emulator PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/emulator/libnvrtc.so.13 SYMBOLIC)
target_compile_definitions(emulator PRIVATE
  OCTAVO_EMULATED_INSTRUCTIONS="${CMAKE_CURRENT_SOURCE_DIR}/emulator/instructions.cuh")
target_link_libraries(emulator PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(fake_tpu emulator)

folder_units(unit_sources unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE octavo_library hwy::hwy GTest::gmock GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE
  OCTAVO_LIBTPU="${OCTAVO_DEPS}/libtpu-0.0.17/libtpu/libtpu.so")
add_dependencies(unit_tests fake_tpu)

# A process for each test, since a plugin reads its environment once.
include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST)

add_executable(parity_probe parity/probe.cc)
target_link_libraries(parity_probe PRIVATE octavo_cli CLI11::CLI11)
target_compile_options(parity_probe PRIVATE -O0)  # It builds sooner, and only passes arrays on.

# Every preset describes these, for clang-tidy. Only `fuzz` can link them.
folder_units(fuzz_sources fuzz/*.cc)
add_executable(fuzzer EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzzer PRIVATE octavo_library)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

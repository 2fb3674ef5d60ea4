# The wheel takes the program alone, into its package. It has the helpers, and pip the plugin.
install(TARGETS octavo DESTINATION octavo COMPONENT wheel EXCLUDE_FROM_ALL)

# `cmake --install` gives the program, the library and its CMake package.
set(home lib/octavo)
install(TARGETS octavo DESTINATION ${home})
install(FILES ${cpu_plugin}/xla_cpu_pjrt.so DESTINATION ${home}/plugins)
install(DIRECTORY python/octavo/helpers DESTINATION ${home} FILES_MATCHING PATTERN *.py
        PATTERN __pycache__ EXCLUDE)
install(CODE "
  file(MAKE_DIRECTORY \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin)
  file(CREATE_LINK ../${home}/octavo \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/octavo SYMBOLIC)")

# octavo.h and what it includes. Their names must last, so the list stays short.
install(FILES src/cli/octavo.h DESTINATION include/octavo)
foreach(header
    base/array base/error base/events base/event_types base/file base/json base/lists
    base/scores base/strings
    graph/dropout graph/fused graph/ops graph/tensor runtime/device_options
    table/read_options data/roles models/custom models/layers models/weights
    job/options job/recipe_options job/declaration predict/loaded_model train/training cli/program)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES src/${header}.h DESTINATION include/octavo/${folder})
endforeach()

set_target_properties(octavo_program PROPERTIES EXPORT_NAME octavo)
target_compile_definitions(octavo_program INTERFACE
  $<INSTALL_INTERFACE:OCTAVO_HOME="$<INSTALL_PREFIX>/${home}">)
install(TARGETS octavo_program octavo_cli octavo_library EXPORT octavo
        ARCHIVE DESTINATION ${home} INCLUDES DESTINATION include/octavo)
install(EXPORT octavo NAMESPACE octavo:: FILE octavo-targets.cmake DESTINATION lib/cmake/octavo)

include(CMakePackageConfigHelpers)
configure_file(cmake/octavo-config.cmake.in package/octavo-config.cmake @ONLY)
write_basic_package_version_file(package/octavo-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION lib/cmake/octavo)

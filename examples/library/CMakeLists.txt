cmake_minimum_required(VERSION 3.25)
project(octavo_examples LANGUAGES CXX)

find_package(octavo REQUIRED)

add_executable(own_head own_head.cc)
target_link_libraries(own_head PRIVATE octavo::octavo)

add_executable(own_loop own_loop.cc)
target_link_libraries(own_loop PRIVATE octavo::octavo)

add_executable(own_service own_service.cc)
target_link_libraries(own_service PRIVATE octavo::octavo)

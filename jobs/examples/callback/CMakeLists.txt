cmake_minimum_required(VERSION 3.20)
project(callback LANGUAGES C)

find_package(leapshard 0.1 REQUIRED)
add_executable(callback callback.c)
target_link_libraries(callback PRIVATE leapshard::leapshard m)

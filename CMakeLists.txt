cmake_minimum_required(VERSION 3.18)
project(tokenloom LANGUAGES CXX)

set(TOKENLOOM_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS kernel/*.cpp)
nanobind_add_module(_kernel FREE_THREADED NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_kernel PRIVATE kernel)
target_link_libraries(_kernel PRIVATE Threads::Threads)
# Unigram scores must round exactly as separate operations do.
target_compile_options(_kernel PRIVATE -Wall -Wextra -ffp-contract=off)

# Only this file may use AVX2: it is entered after the processor has been asked.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set_source_files_properties(kernel/simd/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mbmi;-mbmi2;-mpopcnt")
  target_compile_definitions(_kernel PRIVATE TOKENLOOM_AVX2)
endif()

if(TOKENLOOM_SANITIZE)
  target_compile_options(_kernel PRIVATE
    -fsanitize=${TOKENLOOM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1 -O1)
  target_link_options(_kernel PRIVATE -fsanitize=${TOKENLOOM_SANITIZE})
endif()

install(TARGETS _kernel LIBRARY DESTINATION tokenloom)

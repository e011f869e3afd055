# A user's project. It takes ckw from the git URL CKW_URL, from the folder CKW_FOLDER, or as it is installed.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

if(CKW_URL)
  include(FetchContent)
  FetchContent_Declare(ckw GIT_REPOSITORY "${CKW_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(ckw)
  # This only shortens the test.
  target_precompile_headers(ckw PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/precompiled.h")
  target_precompile_headers(ckw_runtime PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/precompiled.h")
elseif(CKW_FOLDER)
  add_subdirectory("${CKW_FOLDER}" ckw)
else()
  find_package(ckw 0.1 REQUIRED COMPONENTS runtime cli)
endif()

add_executable(from_cpp from_cpp.cpp)
target_link_libraries(from_cpp PRIVATE ckw::runtime)
if(TARGET ckw::onnx_session)
  target_link_libraries(from_cpp PRIVATE ckw::onnx_session)
endif()

add_executable(generator generator.cpp)
target_link_libraries(generator PRIVATE ckw::ckw)
ckw_add_kernels(scaling TARGET opencl-gpu GENERATOR generator ARGS 3)
ckw_add_kernels(linear TARGET opencl-cpu GRAPH linear.json ARGS --dim batch=2)

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE linear scaling)

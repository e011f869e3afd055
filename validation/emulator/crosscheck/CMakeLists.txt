set(CKW_CUTLASS_INCLUDE "" CACHE PATH "CUTLASS's include folder, to check the emulator against CuTe")
set(CKW_TRITON_PYTHON "" CACHE FILEPATH "A Python that has Triton, to check the emulator against its PTX")

add_library(ckw_crosscheck OBJECT triton_test.cpp)
target_include_directories(ckw_crosscheck PRIVATE ..)
target_link_libraries(ckw_crosscheck PRIVATE GTest::gtest)
target_compile_options(ckw_crosscheck PRIVATE -O0)

if(CKW_CUTLASS_INCLUDE)
  target_sources(ckw_crosscheck PRIVATE cute_test.cpp)
  target_include_directories(ckw_crosscheck SYSTEM PRIVATE "${CKW_CUTLASS_INCLUDE}" ${CUDAToolkit_INCLUDE_DIRS}
                                                           "${CUDAToolkit_INCLUDE_DIRS}/cccl")
else()
  target_sources(ckw_crosscheck PRIVATE no_cute_test.cpp)
endif()

set(descriptors "")
if(CKW_TRITON_PYTHON)
  set(descriptors "${CMAKE_CURRENT_BINARY_DIR}/triton_descriptors.txt")
  add_custom_command(
    OUTPUT "${descriptors}"
    COMMAND "${CKW_TRITON_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/triton_descriptors.py" > "${descriptors}"
    DEPENDS triton_descriptors.py)
  target_sources(ckw_crosscheck PRIVATE "${descriptors}")
endif()
target_compile_definitions(ckw_crosscheck PRIVATE CKW_TRITON_DESCRIPTORS="${descriptors}")

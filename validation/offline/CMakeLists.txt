enable_language(C)
find_program(CKW_JSONSCHEMA jsonschema HINTS /usr/bin REQUIRED)

file(GLOB offline_sources CONFIGURE_DEPENDS *.cpp)
add_executable(ckw_offline_tests ${offline_sources})
target_include_directories(ckw_offline_tests PRIVATE ..)
target_link_libraries(ckw_offline_tests PRIVATE ckw::runtime fmt::fmt GTest::gmock GTest::gtest_main)

# It is C, like the programs that the tests link it to, so the rules of clang-tidy do not apply.
find_package(OpenCL REQUIRED)
add_library(ckw_small_device OBJECT drivers/small_device.c)
set_target_properties(ckw_small_device PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(ckw_small_device PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_link_libraries(ckw_offline_tests PRIVATE ckw_small_device)

target_compile_options(ckw_offline_tests PRIVATE -O0)
add_dependencies(ckw_offline_tests ckw_cli)

set(nvcc "")
set(cuda_include "")
if(TARGET ckw_emulator)
  add_dependencies(ckw_offline_tests ckw_emulator)
  set(nvcc "${CUDAToolkit_NVCC_EXECUTABLE}")
  list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include)
endif()
target_compile_definitions(
  ckw_offline_tests
  PRIVATE CKW_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CKW_COMMAND="$<TARGET_FILE:ckw_cli>" CKW_CC="${CMAKE_C_COMPILER}"
          CKW_JSONSCHEMA="${CKW_JSONSCHEMA}" CKW_NVCC="${nvcc}" CKW_CUDA_INCLUDE="${cuda_include}"
          CKW_EMULATOR_PATH="${emulator_path}" CKW_HAS_ONNX=$<TARGET_EXISTS:ckw::onnx>)

add_gtest_process(offline 2 ckw_offline_tests)
set_tests_properties(offline PROPERTIES ENVIRONMENT CKW_CACHE_DIR=off)

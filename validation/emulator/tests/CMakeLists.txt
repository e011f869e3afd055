file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
set(kernel_texts "")
foreach(kernel IN LISTS kernels)
  cmake_path(GET kernel STEM name)
  file(READ "${kernel}" text)
  string(APPEND kernel_texts "{\"${name}\", R\"cuda(${text})cuda\"},\n")
endforeach()
configure_file(kernel_texts.h.in kernel_texts.h @ONLY)

# Optimising test bodies takes longer than running them.
add_compile_options(-O0)

add_library(ckw_probe_kernels STATIC gpu.cpp probes.cpp basic_probes.cpp matrix_probes.cpp tma_probes.cpp)
target_include_directories(ckw_probe_kernels PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(ckw_probe_kernels SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(ckw_probe_kernels PUBLIC fmt::fmt ${CMAKE_DL_LIBS} PRIVATE Boost::headers)

add_executable(ckw_probes probes_main.cpp)
target_link_libraries(ckw_probes PRIVATE ckw_probe_kernels)

add_executable(ckw_emulator_tests probe_test.cpp fault_test.cpp driver_test.cpp)
target_link_libraries(ckw_emulator_tests PRIVATE ckw_probe_kernels ckw_crosscheck ckw_emulator GTest::gmock
                                                 GTest::gtest_main)
target_compile_definitions(
  ckw_emulator_tests PRIVATE CKW_EMULATOR_PATH="$<TARGET_FILE:ckw_emulator>"
                             CKW_NVRTC_PATH="$<TARGET_FILE:CUDA::nvrtc>"
                             CKW_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

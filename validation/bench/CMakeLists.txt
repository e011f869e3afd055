find_package(benchmark REQUIRED)
find_package(CLBlast REQUIRED)
find_package(OpenBLAS REQUIRED)
find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
include(../opencv.cmake)

file(GLOB bench_sources CONFIGURE_DEPENDS *.cpp sweep/*.cpp)
add_executable(ckw_bench ${bench_sources})
target_include_directories(ckw_bench PRIVATE ..)
target_include_directories(ckw_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_compile_definitions(ckw_bench PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(ckw_bench PRIVATE ckw::runtime fmt::fmt benchmark::benchmark clblast ${OpenBLAS_LIBRARIES}
                                        OpenCL::OpenCL Threads::Threads ckw_onednn opencv::imgproc)

add_executable(ckw_gemm_to_cubin peers/gemm_to_cubin.cpp)
target_link_libraries(ckw_gemm_to_cubin PRIVATE ckw::runtime fmt::fmt)

add_executable(ckw_tuning_bench tuning/main.cpp tuning/problems.cpp contest.cpp)
target_include_directories(ckw_tuning_bench PRIVATE .. "${PROJECT_SOURCE_DIR}/ckw/src")
target_link_libraries(ckw_tuning_bench PRIVATE ckw::runtime fmt::fmt)

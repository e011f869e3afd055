find_package(benchmark REQUIRED)
find_package(CLBlast REQUIRED)
find_package(nlohmann_json REQUIRED)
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
                                        OpenCL::OpenCL Threads::Threads ckw_onednn opencv::imgproc
                                        nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# The sweep runs the command.
target_compile_definitions(ckw_bench PRIVATE CKW_COMMAND="${PROJECT_BINARY_DIR}/bin/ckw")
if(TARGET ckw_cli)
  add_dependencies(ckw_bench ckw_cli)
endif()
# These only set up and report, and optimising them would take longer than they run.
set_source_files_properties(main.cpp sweep/interfaces.cpp sweep/products.cpp sweep/report.cpp sweep/roofline.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ckw_gemm_to_cubin peers/gemm_to_cubin.cpp)
target_link_libraries(ckw_gemm_to_cubin PRIVATE ckw::runtime fmt::fmt)

add_executable(ckw_tuning_bench tuning/main.cpp tuning/problems.cpp contest.cpp)
target_include_directories(ckw_tuning_bench PRIVATE .. "${PROJECT_SOURCE_DIR}/ckw/src")
target_link_libraries(ckw_tuning_bench PRIVATE ckw::runtime fmt::fmt)

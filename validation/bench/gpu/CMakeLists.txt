find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# It links no peer, so that it can be carried to another machine. peers/torch_gpu.py times those.
add_executable(ckw_gpu_bench main.cpp cases.cpp forms.cpp ../checks.cpp)
target_include_directories(ckw_gpu_bench PRIVATE ../..)
target_link_libraries(ckw_gpu_bench PRIVATE ckw::runtime fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json
                                            ${CMAKE_DL_LIBS})
add_dependencies(ckw_gpu_bench ckw_emulator)
# Optimising the parser of arguments takes long and gains nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_test(NAME gpu_bench_on_emulator COMMAND ckw_gpu_bench --emulator $<TARGET_FILE:ckw_emulator> --device cuda:2
                                            --target cuda-sm90a)
set_tests_properties(gpu_bench_on_emulator PROPERTIES TIMEOUT 300)

find_path(CKW_ONNX_NODE_TESTS test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data/node REQUIRED)

add_library(ckw_onnx_case OBJECT case.cpp)
target_include_directories(ckw_onnx_case PUBLIC .)
target_link_libraries(ckw_onnx_case PUBLIC ckw::onnx_session fmt::fmt)

add_executable(ckw_onnx_cases cases_main.cpp)
target_link_libraries(ckw_onnx_cases PRIVATE ckw_onnx_case)

# What `./dev models` drives.
add_executable(ckw_onnx_worker worker.cpp)
target_link_libraries(ckw_onnx_worker PRIVATE ckw::onnx_session fmt::fmt)

add_executable(ckw_onnx_tests cases_test.cpp model_test.cpp)
target_link_libraries(ckw_onnx_tests PRIVATE ckw_onnx_case ckw_test_support GTest::gmock onnx)
target_compile_definitions(ckw_onnx_tests PRIVATE CKW_ONNX_NODE_TESTS="${CKW_ONNX_NODE_TESTS}"
                                                  CKW_ONNX_OWN_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases"
                                                  CKW_ONNX_MANUAL="${PROJECT_SOURCE_DIR}/docs/onnx.md")
if(TARGET ckw_emulator)
  add_dependencies(ckw_onnx_tests ckw_emulator)
endif()
foreach(target IN ITEMS ckw_onnx_case ckw_onnx_cases ckw_onnx_tests ckw_onnx_worker)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
add_gtest_process(onnx 2 ckw_onnx_tests)

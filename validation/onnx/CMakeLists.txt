find_path(CKW_ONNX_NODE_TESTS test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data/node REQUIRED)

add_library(ckw_onnx_case OBJECT case.cpp)
target_include_directories(ckw_onnx_case PUBLIC .)
target_link_libraries(ckw_onnx_case PUBLIC ckw::onnx_session fmt::fmt)

add_executable(ckw_onnx_cases cases_main.cpp)
target_link_libraries(ckw_onnx_cases PRIVATE ckw_onnx_case)

# What `./dev models` drives.
add_executable(ckw_onnx_worker worker.cpp)
target_link_libraries(ckw_onnx_worker PRIVATE ckw::onnx_session fmt::fmt)

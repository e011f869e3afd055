# The readers of outside input, as functions for libFuzzer and for a short seeded test.
add_compile_options(-O0)

add_library(ckw_parsers STATIC parsers.cpp seeds.cpp mutate_text.cpp onnx_inputs.cpp)
target_include_directories(ckw_parsers PUBLIC .. "${PROJECT_SOURCE_DIR}/ckw/src")
target_compile_definitions(ckw_parsers PRIVATE CKW_ONNX_NODE_TESTS="${CKW_ONNX_NODE_TESTS}")
target_link_libraries(ckw_parsers PUBLIC ckw::onnx ckw::runtime fmt::fmt onnx_proto)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(ckw_parser_tests ${test_sources})
target_link_libraries(ckw_parser_tests PRIVATE ckw_parsers GTest::gtest_main)
add_gtest_process(parsers 1 ckw_parser_tests)

add_executable(ckw_parser_seeds seeds_main.cpp)
target_link_libraries(ckw_parser_seeds PRIVATE ckw_parsers)

# Every build compiles the entry points, and the preset `sanitize` links them.
add_library(ckw_parser_entry_points OBJECT libfuzzer.cpp)
target_link_libraries(ckw_parser_entry_points PUBLIC ckw_parsers)
if(CKW_LIBFUZZER)
  add_executable(ckw_fuzz_parser)
  target_link_libraries(ckw_fuzz_parser PRIVATE ckw_parser_entry_points)
  target_link_options(ckw_fuzz_parser PRIVATE -fsanitize=fuzzer)
endif()

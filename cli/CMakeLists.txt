find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER cli_sources EXCLUDE REGEX "onnx\\.cpp$")
add_executable(ckw_cli ${cli_sources})
add_executable(ckw::cli ALIAS ckw_cli)
set_target_properties(ckw_cli PROPERTIES OUTPUT_NAME ckw)
target_link_libraries(ckw_cli PRIVATE ckw::runtime fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimising the parser of arguments and the printer of JSON takes long and gains nothing.
set_source_files_properties(main.cpp timings.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS CKW_VERSION="${PROJECT_VERSION}")

if(TARGET ckw::onnx)
  target_sources(ckw_cli PRIVATE onnx.cpp)
  target_link_libraries(ckw_cli PRIVATE ckw::onnx)
else()
  target_sources(ckw_cli PRIVATE no_onnx.cpp)
endif()

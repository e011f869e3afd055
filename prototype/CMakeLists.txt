# The importer needs no device. Both libraries see ckw's public headers alone.
file(GLOB importer_sources CONFIGURE_DEPENDS src/*.cpp src/file/*.cpp src/operators/*.cpp)
list(FILTER importer_sources EXCLUDE REGEX "/session\\.cpp$")
add_library(ckw_onnx ${importer_sources})
add_library(ckw::onnx ALIAS ckw_onnx)
target_include_directories(ckw_onnx PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(ckw_onnx PUBLIC ckw::ckw PRIVATE fmt::fmt onnx_proto)

add_library(ckw_onnx_session src/session.cpp)
add_library(ckw::onnx_session ALIAS ckw_onnx_session)
target_link_libraries(ckw_onnx_session PUBLIC ckw::onnx ckw::runtime PRIVATE fmt::fmt)

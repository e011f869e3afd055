find_package(GTest REQUIRED)

if(CKW_HAS_CUDA AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/emulator/CMakeLists.txt")
  add_subdirectory(emulator)
endif()

# Tests that need no device. They may include the library's private headers.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(ckw_unit ${unit_sources})
target_include_directories(ckw_unit PRIVATE "${PROJECT_SOURCE_DIR}/ckw/src" .)
target_link_libraries(ckw_unit PRIVATE ckw::ckw fmt::fmt GTest::gmock GTest::gtest_main)
# Optimising test bodies takes longer than running them.
target_compile_options(ckw_unit PRIVATE -O0)
add_test(NAME unit COMMAND ckw_unit)

# Random programs and their interpreter, for the suite and for longer runs.
file(GLOB fuzzer_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER fuzzer_sources EXCLUDE REGEX /main.cpp$)
add_library(ckw_fuzzer ${fuzzer_sources})
target_include_directories(ckw_fuzzer PUBLIC "${PROJECT_SOURCE_DIR}/ckw/src")
target_link_libraries(ckw_fuzzer PUBLIC ckw_test_support)

add_executable(ckw_fuzz main.cpp)
target_link_libraries(ckw_fuzz PRIVATE ckw_fuzzer)
target_compile_definitions(ckw_fuzz PRIVATE CKW_TEST_OUTPUT="${PROJECT_BINARY_DIR}")
if(TARGET ckw_emulator)
  add_dependencies(ckw_fuzz ckw_emulator)
endif()

# Only the interpreter runs long enough to be worth optimising.
target_compile_options(ckw_fuzzer PRIVATE -O0)
target_compile_options(ckw_fuzz PRIVATE -O0)
set_source_files_properties(accesses.cpp arguments.cpp element.cpp interpreter.cpp memory.cpp operations.cpp
                            tiles.cpp totals.cpp PROPERTIES COMPILE_OPTIONS -O1)

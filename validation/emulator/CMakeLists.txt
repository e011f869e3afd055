find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
find_program(CKW_ADDR2LINE addr2line REQUIRED)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(no_function_hooks [["--param=tsan-instrument-func-entry-exit=0"]])
else()
  set(no_function_hooks [["-fno-sanitize-thread-func-entry-exit"]])
endif()
file(READ shim.h shim)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shim.h)
configure_file(src/build_paths.h.in build_paths.h @ONLY)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(ckw_emulator SHARED ${sources})
target_include_directories(ckw_emulator PUBLIC . PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(ckw_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(ckw_emulator PRIVATE Boost::context fmt::fmt ${CMAKE_DL_LIBS})
# It is optimised in every build type, as the suite spends its time here. Sanitizers cannot follow its fibers.
# Call chains are read from frame pointers, so a hook's frame must outlive the calls it makes.
target_compile_options(ckw_emulator PRIVATE -O2 -fno-sanitize=all -fno-omit-frame-pointer
                                            -fno-optimize-sibling-calls -fno-semantic-interposition)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")
target_link_options(ckw_emulator PRIVATE -fno-sanitize=all "LINKER:--version-script=${exports}")
set_target_properties(ckw_emulator PROPERTIES LINK_DEPENDS "${exports}")
set_source_files_properties(src/matrix.cpp src/clock.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_subdirectory(crosscheck)
add_subdirectory(tests)

find_package(GTest REQUIRED)
include(opencv.cmake)
find_package(Threads REQUIRED)

set(emulator_path "")
if(CKW_HAS_CUDA AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/emulator/CMakeLists.txt")
  add_subdirectory(emulator)
  add_subdirectory(bench/gpu)
  set(emulator_path "$<TARGET_FILE:ckw_emulator>")
endif()

# Arrays, comparisons and the fixture that runs a test on every device.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(ckw_test_support ${support_sources})
# Some programs bring their own main. Inlined into its callers, operator delete would look mismatched to GCC.
set_source_files_properties(support/main.cpp support/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(ckw_test_support PUBLIC .)
target_link_libraries(ckw_test_support PUBLIC ckw::runtime fmt::fmt GTest::gtest Threads::Threads)
target_compile_definitions(ckw_test_support PRIVATE CKW_TEST_OUTPUT="${PROJECT_BINARY_DIR}"
                                                    CKW_EMULATOR_PATH="${emulator_path}")
target_compile_definitions(ckw_test_support PUBLIC CKW_HAS_OPENCL=$<BOOL:${CKW_OPENCL}>
                                                   CKW_HAS_CUDA=$<BOOL:${CKW_HAS_CUDA}>)

add_subdirectory(fuzz)

# Tests that need no device. They may include the library's private headers.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(ckw_unit ${unit_sources})
target_include_directories(ckw_unit PRIVATE "${PROJECT_SOURCE_DIR}/ckw/src" .)
target_compile_definitions(ckw_unit PRIVATE CKW_GOLDEN_DIR="${CMAKE_CURRENT_SOURCE_DIR}/golden")
target_link_libraries(ckw_unit PRIVATE ckw::ckw fmt::fmt GTest::gmock GTest::gtest_main)

# A real German locale, whichever locales the system has generated.
find_program(CKW_LOCALEDEF localedef REQUIRED)
set(locales "${CMAKE_CURRENT_BINARY_DIR}/locales")
file(MAKE_DIRECTORY "${locales}")
add_custom_command(TARGET ckw_unit POST_BUILD COMMAND "${CKW_LOCALEDEF}" -i de_DE -f ISO-8859-1 "${locales}/de_DE" VERBATIM)
target_compile_definitions(ckw_unit PRIVATE CKW_LOCALE_DIR="${locales}")

# Tests that run on every device.
file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.cpp)
add_executable(ckw_suite ${suite_sources})
target_include_directories(ckw_suite PRIVATE "${PROJECT_SOURCE_DIR}/ckw/src")
target_link_libraries(ckw_suite PRIVATE ckw_fuzzer ckw_onednn GTest::gmock opencv::imgproc)
if(CKW_OPENCL)
  find_package(OpenCL REQUIRED)
  target_link_libraries(ckw_suite PRIVATE OpenCL::OpenCL)
endif()
if(TARGET ckw_emulator)
  add_dependencies(ckw_suite ckw_emulator)
endif()

# Optimising test bodies takes longer than running them.
target_compile_options(ckw_unit PRIVATE -O0)
target_compile_options(ckw_suite PRIVATE -O0)

# ctest runs one process for each device, dearest first. Each leaves its counts in results/ for `./dev test`.
function(add_gtest_process name cost)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1 "--gtest_output=xml:${PROJECT_BINARY_DIR}/results/${name}.xml")
  set_tests_properties(${name} PROPERTIES COST ${cost} TIMEOUT 1500)
endfunction()

add_gtest_process(unit 1 ckw_unit)
add_test(NAME compile_errors
         COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DINCLUDE=${PROJECT_SOURCE_DIR}/ckw/include"
                 -P "${CMAKE_CURRENT_SOURCE_DIR}/misuse/check.cmake")
if(TARGET ckw_emulator)
  add_gtest_process(emulator 1 ckw_emulator_tests)
endif()
foreach(device IN ITEMS emu_sm90a emu_sm80 emu_sm75 pocl_gpu pocl_cpu intel_gpu intel_cpu)
  add_gtest_process(${device} 3 ckw_suite "--gtest_filter=*/${device}")
endforeach()
add_gtest_process(gpus_and_no_device 1 ckw_suite "--gtest_filter=-*/pocl_*:*/intel_*:*/emu_*")

if(CKW_OPENCL)
  find_program(CKW_OCLGRIND oclgrind REQUIRED)
  # Oclgrind 21.10 misreads what the optimiser makes of vectors: widened booleans, and lanes left undefined.
  foreach(device IN ITEMS oclgrind_gpu oclgrind_cpu)
    add_gtest_process(${device} 2 "${CKW_OCLGRIND}" --data-races --uninitialized --local-mem-size 262144
                      --build-options -cl-opt-disable
                      $<TARGET_FILE:ckw_suite> "--gtest_filter=*/${device}")
  endforeach()
endif()

add_subdirectory(manual)

add_subdirectory(graph)

# Measures the errors that docs/semantics.md states.
add_executable(ckw_accuracy accuracy/main.cpp)
target_link_libraries(ckw_accuracy PRIVATE ckw_test_support)

if(TARGET ckw::onnx)
  add_subdirectory(onnx)
  add_subdirectory(parsers)
endif()

if(CKW_OPENCL AND TARGET ckw::cli)
  add_subdirectory(offline)
  if(CKW_INSTALL)
    add_subdirectory(package)
  endif()
endif()

find_program(CKW_CLANG NAMES clang++-19 clang++ REQUIRED)

foreach(way IN ITEMS installed fetched)
  add_test(NAME package_${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check.sh" ${way} "${PROJECT_BINARY_DIR}")
  set_tests_properties(
    package_${way} PROPERTIES TIMEOUT 1500 ENVIRONMENT
                              "CKW_CACHE_DIR=off;CLANG=${CKW_CLANG};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
endforeach()
# It builds the library again, on all the cores that ctest has.
set_tests_properties(package_fetched PROPERTIES RUN_SERIAL ON)

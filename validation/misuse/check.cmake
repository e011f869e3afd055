# Compiles does_not_compile.cpp with none of its marked lines, and then with each alone.
cmake_minimum_required(VERSION 3.22)
file(READ "${CMAKE_CURRENT_LIST_DIR}/does_not_compile.cpp" text)
set(source "${CMAKE_CURRENT_BINARY_DIR}/one_mistake.cpp")

# Keeps the line that ends with `mark`, and sets `status` and `output`.
function(compile_with mark)
  string(REPLACE "${mark}\n" "\n" kept "${text}")
  string(REGEX REPLACE "[^\n]*// says: [^\n]*" "" kept "${kept}")
  file(WRITE "${source}" "${kept}")
  execute_process(COMMAND "${COMPILER}" -std=c++20 -fsyntax-only -w "-I${INCLUDE}" "${source}"
                  RESULT_VARIABLE status ERROR_VARIABLE output)
  set(status "${status}" PARENT_SCOPE)
  set(output "${output}" PARENT_SCOPE)
endfunction()

compile_with("")
if(NOT status EQUAL 0)
  message(FATAL_ERROR "It does not compile without its mistakes:\n${output}")
endif()

string(REGEX MATCHALL "// says: [^\n]*" marks "${text}")
foreach(mark IN LISTS marks)
  compile_with("${mark}")
  string(REPLACE "// says: " "" expected "${mark}")
  # Only the first error counts: it is the one that a user reads.
  string(REGEX MATCH "error: [^\n]*" first "${output}")
  string(FIND "${first}" "${expected}" place)
  if(place EQUAL -1)
    message(SEND_ERROR "The first error does not say \"${expected}\":\n${output}")
  endif()
endforeach()

# Holds the manual to the code, and the code to the manual's table of layers. The checks also run cmark-gfm and
# ctags-universal.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(check IN ITEMS Layers Links Quotes Reference)
  string(TOLOWER ${check} name)
  add_test(NAME manual_${name} COMMAND Python3::Interpreter -B -m unittest manual_test.${check}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()

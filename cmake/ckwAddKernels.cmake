# ckw_add_kernels(<name> TARGET <ckw target> GRAPH <file> [ARGS <options of `ckw generate`>...])
# ckw_add_kernels(<name> TARGET <ckw target> GENERATOR <executable target> [ARGS <arguments>...])
#
# Generates a folder at build time, and makes its launcher the static C library <name>, whose header is <name>.h.
# A generator is run as `generator FOLDER NAME TARGET ARGS...`. The library's property CKW_FOLDER is the folder.
function(ckw_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "TARGET;GRAPH;GENERATOR" "ARGS")
  if(given_UNPARSED_ARGUMENTS OR NOT given_TARGET OR (given_GRAPH AND given_GENERATOR)
     OR NOT (given_GRAPH OR given_GENERATOR))
    message(FATAL_ERROR "ckw_add_kernels(${name}) takes TARGET, one of GRAPH and GENERATOR, and maybe ARGS.")
  endif()
  if(NOT name MATCHES "^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$" OR name MATCHES "^ckw(_|$)")
    message(FATAL_ERROR "ckw_add_kernels(${name}): the name must be a C identifier that does not start with ckw_.")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "ckw_add_kernels(${name}): a launcher is C, so add C to the project's LANGUAGES.")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}_generated")
  if(given_GRAPH)
    if(NOT TARGET ckw::cli)
      message(FATAL_ERROR "ckw_add_kernels(${name}): GRAPH needs the ckw command, which this ckw was built without.")
    endif()
    cmake_path(ABSOLUTE_PATH given_GRAPH NORMALIZE)
    set(how COMMAND ckw::cli generate "${given_GRAPH}" --quiet --target "${given_TARGET}" --name "${name}"
                    --output "${folder}" --depfile "${folder}.d" ${given_ARGS}
            DEPENDS ckw::cli "${given_GRAPH}" DEPFILE "${folder}.d")
  else()
    set(how COMMAND ${given_GENERATOR} "${folder}" "${name}" "${given_TARGET}" ${given_ARGS}
            DEPENDS ${given_GENERATOR})
  endif()
  # The manifest says which files are ckw's own. It is not an output, so that cleaning leaves it with them.
  add_custom_command(OUTPUT "${folder}/${name}.c" "${folder}/${name}.h" ${how}
                     COMMENT "Generating the kernels ${name}" VERBATIM)

  add_library(${name} STATIC "${folder}/${name}.c")
  target_compile_features(${name} PRIVATE c_std_99)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  set_target_properties(${name} PROPERTIES CKW_FOLDER "${folder}" POSITION_INDEPENDENT_CODE ON)
  if(given_TARGET MATCHES "^cuda")
    find_package(CUDAToolkit 12 REQUIRED)
    target_link_libraries(${name} PUBLIC CUDA::cuda_driver PRIVATE CUDA::nvrtc)
  else()
    find_package(OpenCL REQUIRED)
    target_link_libraries(${name} PUBLIC OpenCL::OpenCL)
  endif()
endfunction()

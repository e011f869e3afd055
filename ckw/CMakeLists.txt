file(GLOB generator_sources CONFIGURE_DEPENDS
     src/core/*.cpp src/ir/*.cpp src/lower/*.cpp src/lower/gpu/*.cpp src/print/*.cpp src/writer/*.cpp src/ops/*.cpp
     src/graph/*.cpp src/offline/*.cpp)

# The fixed parts of generated C launchers are kept as files, and compiled in as text.
file(GLOB launcher_files CONFIGURE_DEPENDS src/offline/launcher/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${launcher_files})
set(launcher_texts "")
foreach(file IN LISTS launcher_files)
  cmake_path(GET file FILENAME name)
  file(READ "${file}" text)
  string(APPEND launcher_texts "{\"${name}\", R\"text(${text})text\"},\n")
endforeach()
configure_file(src/offline/launcher_texts.cpp.in launcher_texts.cpp @ONLY)

find_package(nlohmann_json REQUIRED)
add_library(ckw ${generator_sources} "${CMAKE_CURRENT_BINARY_DIR}/launcher_texts.cpp")
add_library(ckw::ckw ALIAS ckw)
target_compile_features(ckw PUBLIC cxx_std_20)
target_include_directories(ckw PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(ckw PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

find_package(Threads REQUIRED)
find_path(CKW_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_package(SQLite3 3.25 REQUIRED)
find_path(CKW_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
file(GLOB runtime_sources CONFIGURE_DEPENDS src/runtime/*.cpp src/runtime/cache/*.cpp src/runtime/tuner/*.cpp)
list(FILTER runtime_sources EXCLUDE REGEX "/no_[a-z]+\\.cpp$")
add_library(ckw_runtime ${runtime_sources})
add_library(ckw::runtime ALIAS ckw_runtime)
target_include_directories(ckw_runtime PRIVATE src)
target_include_directories(ckw_runtime SYSTEM PRIVATE "${CKW_DLPACK_INCLUDE_DIR}" "${CKW_XXHASH_INCLUDE_DIR}")
target_link_libraries(ckw_runtime PUBLIC ckw PRIVATE fmt::fmt Threads::Threads SQLite::SQLite3
                                        $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(CKW_OPENCL)
  find_package(OpenCL REQUIRED)
  file(GLOB opencl_sources CONFIGURE_DEPENDS src/runtime/opencl/*.cpp)
  target_sources(ckw_runtime PRIVATE ${opencl_sources})
  target_link_libraries(ckw_runtime PRIVATE OpenCL::OpenCL)
else()
  target_sources(ckw_runtime PRIVATE src/runtime/no_opencl.cpp)
endif()

if(CKW_HAS_CUDA)
  # Only the toolkit's headers: the driver and NVRTC are loaded at run time.
  file(GLOB cuda_sources CONFIGURE_DEPENDS src/runtime/cuda/*.cpp)
  target_sources(ckw_runtime PRIVATE ${cuda_sources})
  target_include_directories(ckw_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(ckw_runtime PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(ckw_runtime PRIVATE src/runtime/no_cuda.cpp)
endif()

# OpenCV's imgproc module. Debian ships its CMake package only with all the other modules.
find_path(CKW_OPENCV_INCLUDE opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(CKW_OPENCV_CORE opencv_core REQUIRED)
find_library(CKW_OPENCV_IMGPROC opencv_imgproc REQUIRED)
if(NOT TARGET opencv::imgproc)
  add_library(opencv::imgproc INTERFACE IMPORTED)
  target_include_directories(opencv::imgproc INTERFACE "${CKW_OPENCV_INCLUDE}")
  target_link_libraries(opencv::imgproc INTERFACE "${CKW_OPENCV_IMGPROC}" "${CKW_OPENCV_CORE}")
endif()

# Other libraries, behind light headers, for the tests and the benchmarks alike.
find_package(dnnl REQUIRED)

add_library(ckw_onednn STATIC onednn.cpp onednn_layers.cpp)
target_include_directories(ckw_onednn PUBLIC ..)
target_link_libraries(ckw_onednn PUBLIC ckw::ckw PRIVATE DNNL::dnnl)

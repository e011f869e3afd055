file(GLOB generator_sources CONFIGURE_DEPENDS
     src/core/*.cpp src/ir/*.cpp src/lower/*.cpp src/print/*.cpp src/writer/*.cpp src/ops/*.cpp)
add_library(ckw ${generator_sources})
add_library(ckw::ckw ALIAS ckw)
target_compile_features(ckw PUBLIC cxx_std_20)
target_include_directories(ckw PUBLIC include PRIVATE src)
target_link_libraries(ckw PRIVATE fmt::fmt)

// The stand-in for NVRTC.

#include <nvrtc.h>

#include <algorithm>
#include <cstring>

#include "module.h"

struct _nvrtcProgram {  // NOLINT(readability-identifier-naming)
  std::string source;
  std::string log;
  std::string image;
};

namespace {

// Options that change nothing here. Multiplies and adds are never fused, and maths is never less exact.
bool is_harmless(std::string_view option) {
  constexpr std::array known = {"--std=",  "--ptxas-options=", "--no-cache",
                                "--fmad=", "--use_fast_math",  "--generate-line-info"};
  return std::ranges::any_of(known, [&](const char* start) { return option.starts_with(start); });
}

// Sizes include the terminating zero, by which cuModuleLoadData finds the end of an image.
nvrtcResult get_size(nvrtcProgram program, std::string _nvrtcProgram::* text, size_t* size) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (size == nullptr) return NVRTC_ERROR_INVALID_INPUT;
  *size = (program->*text).size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult get_text(nvrtcProgram program, std::string _nvrtcProgram::* text, char* to) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (to == nullptr) return NVRTC_ERROR_INVALID_INPUT;
  std::memcpy(to, (program->*text).c_str(), (program->*text).size() + 1);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
    case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
    case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
    case NVRTC_ERROR_INVALID_INPUT: return "NVRTC_ERROR_INVALID_INPUT";
    case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_ERROR_INVALID_PROGRAM: return "NVRTC_ERROR_INVALID_PROGRAM";
    default: return "NVRTC_ERROR unknown";
  }
}

// No real NVRTC has version 0, so a cache never takes the emulator's images for real ones.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  if (major == nullptr || minor == nullptr) return NVRTC_ERROR_INVALID_INPUT;
  *major = 0;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int headers,
                               const char* const* /*header_texts*/, const char* const* /*header_names*/) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (source == nullptr || headers != 0) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram{.source = source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  if (program == nullptr || *program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  delete std::exchange(*program, nullptr);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  std::optional<emu::Architecture> architecture = emu::Architecture{.capability = 75};
  for (const std::string_view option : std::span(options, count)) {
    const bool names_target = option.starts_with("--gpu-architecture=") || option.starts_with("-arch=");
    if (names_target) architecture = emu::parse_architecture(option.substr(option.find('=') + 1));
    if (names_target ? !architecture : !is_harmless(option)) {
      program->log = fmt::format("the emulator does not take the option {}", option);
      return NVRTC_ERROR_INVALID_OPTION;
    }
  }
  try {
    program->image = emu::make_image(program->source, *architecture);
    return NVRTC_SUCCESS;
  } catch (const std::exception& error) {
    program->log = error.what();
    return NVRTC_ERROR_COMPILATION;
  }
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return get_size(program, &_nvrtcProgram::log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return get_text(program, &_nvrtcProgram::log, log);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return get_size(program, &_nvrtcProgram::image, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return get_text(program, &_nvrtcProgram::image, image);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

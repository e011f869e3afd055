#include "module.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <charconv>

#include "compiler.h"
#include "rewrite.h"

namespace emu {
namespace {

constexpr std::string_view image_mark = "ckw emulator image for ";

Range extent_of(void* library) {
  link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  Range extent{.begin = map->l_addr};
  const auto measure = [](dl_phdr_info* info, size_t, void* data) {
    auto& range = *static_cast<Range*>(data);
    if (info->dlpi_addr != range.begin) return 0;
    for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      range.size = std::max(range.size, segment.p_vaddr + segment.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(measure, &extent);
  return extent;
}

std::string_view line_of(std::string_view text, int line) {
  for (int i = 1; i < line; ++i) text.remove_prefix(text.find('\n') + 1);
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, std::min<size_t>(text.find('\n'), 160));
}

}  // namespace

std::optional<Architecture> parse_architecture(std::string_view name) {
  if (!name.starts_with("sm_")) return {};
  Architecture architecture{.specific = name.ends_with('a')};
  const char* end = name.data() + name.size() - (architecture.specific ? 1 : 0);
  if (std::from_chars(name.data() + 3, end, architecture.capability).ptr != end) return {};
  if (architecture.capability < (architecture.specific ? 90 : 75)) return {};
  return architecture;
}

std::string make_image(std::string_view cuda, Architecture architecture) {
  compile(rewrite(cuda, architecture).text);
  return fmt::format("{}sm_{}{}\n{}", image_mark, architecture.capability, architecture.specific ? "a" : "",
                     cuda);
}

Module::Module(const char* image, const Device& device) : device_(device), library_(nullptr, dlclose) {
  std::string_view text = image;
  if (!text.starts_with(image_mark)) fail(CUDA_ERROR_INVALID_IMAGE, "the image is not the emulator's");
  text.remove_prefix(image_mark.size());
  const std::string_view name = text.substr(0, text.find('\n'));
  const std::optional<Architecture> architecture = parse_architecture(name);
  if (!architecture || architecture->capability / 10 != device.capability / 10 ||
      architecture->capability > device.capability) {
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "code for {} does not run on {}", name, device.name);
  }
  cuda_ = text.substr(name.size() + 1);
  HostSource host = rewrite(cuda_, *architecture);
  statements_ = std::move(host.statements);
  path_ = compile(host.text);
  library_.reset(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library_) fail(CUDA_ERROR_INVALID_IMAGE, "{}", dlerror());
  extent_ = extent_of(library_.get());
}

Function& Module::function(const std::string& name) {
  const auto* entry =
      static_cast<const Entry*>(dlsym(library_.get(), (std::string(entry_prefix) + name).c_str()));
  if (entry == nullptr) fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel {}", name);
  if (entry->parameter_bytes > max_parameter_bytes) {
    fail(CUDA_ERROR_INVALID_IMAGE, "{} has {} bytes of parameters", name, entry->parameter_bytes);
  }
  return functions_.try_emplace(name, Function{.module = this, .name = name, .entry = entry}).first->second;
}

bool Module::owns(const Function* function) const {
  return std::ranges::any_of(functions_, [&](const auto& named) { return &named.second == function; });
}

std::string Module::describe(std::span<const uint32_t> calls) const {
  std::string text;
  int last = 0;
  for (const int line : kernel_lines(path_, calls)) {
    if (line == 0 || line == last) continue;
    text += fmt::format("\n    {} line {}: {}", last == 0 ? "at" : "from", line, line_of(cuda_, line));
    last = line;
  }
  return text;
}

}  // namespace emu

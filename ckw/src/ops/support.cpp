#include "ckw/ops/support.h"

namespace ckw::ops {

std::optional<std::string> why_unsupported(const Target& target,
                                           const std::function<void(KernelWriter&)>& write) {
  try {
    KernelWriter w("trial", target);
    write(w);
    w.finish();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    return error.what();
  }
  return std::nullopt;
}

}  // namespace ckw::ops

// Stands in for onnx.cpp in a build without ONNX.
#include "model.h"

namespace ckw::cli {

void load_onnx(const Options& options, Model&) {
  refuse("{}: this ckw was built without ONNX. Install libonnx-dev and libprotobuf-dev, and build it again.",
         options.file);
}

}  // namespace ckw::cli

// Reorders of a convolutional network's activations and weights. Bytes read and bytes written both count.
#include <fmt/ranges.h>

#include <cstring>
#include <memory>
#include <stdexcept>

#include "bench/common.h"
#include "bench/groups.h"
#include "ckw/ckw.h"
#include "peers/onednn.h"

namespace ckw::bench {
namespace {

struct Job {
  std::vector<std::int64_t> dims;
  std::string from;
  std::string to;
  DType from_type = f32;
  DType to_type = f32;
};

/// Aligned to pages, as oneDNN's own memory is.
std::shared_ptr<HostTensor::Lock> host_memory(const TensorDesc& desc) {
  return std::make_shared<HostTensor::Lock>(HostTensor(desc).lock());
}

Contest reorder_contest(const Device& device, const Job& job) {
  const TensorView x = device.tensor(Layout(job.from).desc(job.from_type, job.dims));
  const TensorView y = device.tensor(Layout(job.to).desc(job.to_type, job.dims));
  const peers::OneDnnReorder::Side from{job.from_type, Layout(job.from).generic().tag()};
  const peers::OneDnnReorder peer(job.dims, from, {job.to_type, Layout(job.to).generic().tag()});

  std::vector<float> values = random_floats(x.desc.elements(), 1);
  for (float& value : values) value *= 200;
  const auto source = host_memory(x.desc);
  peers::OneDnnReorder(job.dims, {f32, Layout(from.tag).letters()}, from)
      .run(std::as_bytes(std::span(values)), source->bytes());
  x.buffer.write(source->bytes());
  y.buffer.write(std::vector(y.buffer.size(), std::byte{0xFF}));

  const Program program =
      device.build(ops::reorder(device.target(), TensorSpec::exactly(x.desc), TensorSpec::exactly(y.desc)));
  const auto run_ckw = [=] {
    program.launch({x, y});
    device.finish();
  };
  const auto destination = host_memory(y.desc);
  const auto run_peer = [=] { peer.run(source->bytes(), destination->bytes()); };
  const auto check = [=] {
    run_peer();
    std::vector<std::byte> bytes(y.buffer.size());
    y.buffer.read(bytes);
    if (std::memcmp(bytes.data(), destination->bytes().data(), bytes.size()) != 0) {
      throw std::runtime_error("ckw's bytes differ from oneDNN's");
    }
  };
  return {{{"ckw", run_ckw, check}, onednn_contender(run_peer, check)},
          static_cast<double>(x.buffer.size() + y.buffer.size())};
}

}  // namespace

Group reorder_group() {
  const std::vector<Job> jobs{
      {{32, 64, 56, 56}, "nchw", "nhwc"},
      {{32, 64, 56, 56}, "nhwc", "nchw"},
      {{32, 64, 56, 56}, "nchw", "nChw16c"},
      {{32, 64, 56, 56}, "nChw16c", "nchw"},
      {{32, 256, 14, 14}, "nchw", "nChw8c"},
      {{32, 256, 14, 14}, "nhwc", "nChw16c"},
      {{32, 2048, 7, 7}, "nChw8c", "nChw16c"},
      {{32, 2048, 7, 7}, "nChw16c", "nchw"},
      {{1, 256, 56, 56}, "nchw", "nChw8c"},
      {{31, 67, 27, 27}, "nchw", "nChw16c"},
      {{31, 67, 27, 27}, "nChw16c", "nhwc"},
      {{16, 3, 224, 224}, "nchw", "nChw8c"},
      {{16, 3, 224, 224}, "nchw", "nhwc"},
      {{16, 3, 224, 224}, "nhwc", "nchw", u8, f32},
      {{32, 64, 56, 56}, "nchw", "nhwc", f32, i8},
      {{32, 64, 56, 56}, "nhwc", "nChw16c", i8, i8},
      {{512, 512, 3, 3}, "oihw", "OIhw16i16o"},
      {{512, 512, 3, 3}, "hwio", "OIhw8i8o"},
      {{512, 512, 3, 3}, "oihw", "OIhw4i16o4i", f32, i8},
      {{2048, 1024, 1, 1}, "oihw", "OIhw8i16o2i"},
      {{4096, 4096}, "ab", "ba"},
  };
  Group group{"reorder", Unit::gigabytes, {}};
  for (const Job& job : jobs) {
    const bool plain = job.from_type == f32 && job.to_type == f32;
    const std::string types =
        plain ? "" : fmt::format(" {}>{}", to_string(job.from_type), to_string(job.to_type));
    group.cases.push_back({fmt::format("{}>{} {}{}", job.from, job.to, fmt::join(job.dims, "x"), types),
                           [job](const Device& device) { return reorder_contest(device, job); }});
  }
  return group;
}

}  // namespace ckw::bench

#include "peers/onednn_layers.h"

#include <dnnl.hpp>

namespace ckw::peers {
namespace {

using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;

Desc row_major(const dnnl::memory::dims& dims) {
  constexpr std::array tags{Tag::a, Tag::ab, Tag::abc, Tag::abcd, Tag::abcde};
  return {dims, f32, tags.at(dims.size() - 1)};
}

class Layer {
 public:
  [[nodiscard]] const dnnl::engine& engine() const { return engine_; }

  void input(int role, const Desc& desc, const float* values) {
    dnnl::memory plain(row_major(desc.dims()), engine_, const_cast<float*>(values));
    dnnl::memory& memory = arguments_[role] = dnnl::memory(desc, engine_);
    dnnl::reorder(plain, memory).execute(stream_, plain, memory);
    stream_.wait();
  }

  OneDnnJob job(const dnnl::primitive& primitive, int role, const Desc& desc) {
    arguments_[role] = dnnl::memory(desc, engine_);
    const auto run = [*this, primitive]() mutable {
      primitive.execute(stream_, arguments_);
      stream_.wait();
    };
    const auto result = [*this, role, plain_desc = row_major(desc.dims())]() mutable {
      std::vector<float> values(plain_desc.get_size() / sizeof(float));
      dnnl::memory plain(plain_desc, engine_, values.data());
      dnnl::reorder(arguments_[role], plain).execute(stream_, arguments_[role], plain);
      stream_.wait();
      return values;
    };
    return {run, result};
  }

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::unordered_map<int, dnnl::memory> arguments_;
};

}  // namespace

OneDnnJob onednn_convolution(const ConvLayer& layer, int result,
                             const std::array<std::vector<float>, 3>& operands) {
  std::array<dnnl::memory::dims, 3> dims = layer.dims();
  if (layer.groups > 1) {
    dims[1][0] /= layer.groups;
    dims[1].insert(dims[1].begin(), layer.groups);
  }
  const Desc x(dims[0], f32, Tag::any), weights(dims[1], f32, Tag::any), y(dims[2], f32, Tag::any);
  const dnnl::memory::dims strides(2, layer.stride), before(2, layer.window / 2);
  const dnnl::memory::dims after(
      2,
      std::max<std::int64_t>(((dims[2][2] - 1) * layer.stride) + layer.window - layer.size - before[0], 0));
  constexpr auto algorithm = dnnl::algorithm::convolution_auto;
  Layer job;
  const auto purpose = result == 2 ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training;
  const dnnl::convolution_forward::primitive_desc forward(
      {purpose, algorithm, x, weights, y, strides, before, after}, job.engine());
  if (result == 2) {
    job.input(DNNL_ARG_SRC, forward.src_desc(), operands[0].data());
    job.input(DNNL_ARG_WEIGHTS, forward.weights_desc(), operands[1].data());
    return job.job(dnnl::convolution_forward(forward), DNNL_ARG_DST, forward.dst_desc());
  }
  if (result == 0) {
    const dnnl::convolution_backward_data::primitive_desc pass(
        {algorithm, x, weights, y, strides, before, after}, job.engine(), forward);
    job.input(DNNL_ARG_WEIGHTS, pass.weights_desc(), operands[1].data());
    job.input(DNNL_ARG_DIFF_DST, pass.diff_dst_desc(), operands[2].data());
    return job.job(dnnl::convolution_backward_data(pass), DNNL_ARG_DIFF_SRC, pass.diff_src_desc());
  }
  const dnnl::convolution_backward_weights::primitive_desc pass(
      {algorithm, x, weights, y, strides, before, after}, job.engine(), forward);
  job.input(DNNL_ARG_SRC, pass.src_desc(), operands[0].data());
  job.input(DNNL_ARG_DIFF_DST, pass.diff_dst_desc(), operands[2].data());
  return job.job(dnnl::convolution_backward_weights(pass), DNNL_ARG_DIFF_WEIGHTS, pass.diff_weights_desc());
}

OneDnnJob onednn_rows(RowLayer kind, std::int64_t rows, std::int64_t columns, const std::vector<float>& x) {
  constexpr auto inference = dnnl::prop_kind::forward_inference;
  const Desc matrix = row_major({rows, columns});
  Layer job;
  job.input(DNNL_ARG_SRC, matrix, x.data());
  if (kind == RowLayer::softmax)
    return job.job(dnnl::softmax_forward({{inference, matrix, 1}, job.engine()}), DNNL_ARG_DST, matrix);
  if (kind == RowLayer::log_softmax)
    return job.job(dnnl::logsoftmax_forward({{inference, matrix, 1}, job.engine()}), DNNL_ARG_DST, matrix);
  job.input(DNNL_ARG_SCALE_SHIFT, row_major({2, columns}), x.data());
  const dnnl::layer_normalization_forward::desc norm(inference, matrix, 1e-5F,
                                                     dnnl::normalization_flags::use_scale_shift);
  return job.job(dnnl::layer_normalization_forward({norm, job.engine()}), DNNL_ARG_DST, matrix);
}

}  // namespace ckw::peers

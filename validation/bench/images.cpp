// Resize, crop, normalise and reformat as one kernel over a ragged batch, beside the same steps in OpenCV.
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <memory>
#include <opencv2/imgproc.hpp>
#include <random>
#include <thread>

#include "bench/common.h"
#include "bench/groups.h"
#include "ckw/ops/images.h"

namespace ckw::bench {
namespace {

constexpr int resized = 256;
constexpr int side = 224;
constexpr int margin = (resized - side) / 2;
constexpr std::array<float, 3> means{123.675F, 116.28F, 103.53F};
constexpr std::array<float, 3> deviations{58.395F, 57.12F, 57.375F};
/// One and a half steps of a byte: OpenCV rounds the resized image, with weights of 11 bits.
constexpr double pixel_tolerance = 1.5 / 57;

Kernel preprocess(const Target& target) {
  KernelWriter w("preprocess", target);
  const Batch images = w.input_batch("images", {u8, {"h", "w", 3}});
  const Tensor y = w.output("y", {f32, {"n", 3, side, side}});
  const auto per_channel = [&](const std::array<float, 3>& values) {
    return [&](const ops::Position&) { return w.constant(f32, {3}, {values.begin(), values.end()}); };
  };
  const Tile t = w.grid_samples(images);
  const Tensor x = images[t];
  ops::preprocess(w, {x.dim(0), x.dim(1), 3},
                  {.resize = ops::ImageSize{resized, resized},
                   .crop = ops::Window{margin, margin, side, side},
                   .normalise = ops::Normalisation{per_channel(means), per_channel(deviations)},
                   .order = ops::PixelOrder::planar},
                  ops::from(w, x), [&](const ops::Position& at, const Tile& pixels) {
                    w.store(y, {t, at[0], at[1], at[2]}, pixels);
                  });
  return w.finish();
}

/// The images are dealt to one pinned thread a core, which is faster than OpenCV's own threads within each
/// step.
class OpenCvSteps {
 public:
  OpenCvSteps(std::vector<cv::Mat> images, int cores)
      : images_(std::move(images)),
        scratch_(cores),
        result_(static_cast<int>(images_.size()) * 3 * side, side, CV_32F) {
    cv::setNumThreads(0);
  }

  void run() {
    std::atomic<int> next = 0;
    std::vector<std::jthread> workers;
    workers.reserve(scratch_.size());
    for (std::size_t core = 0; core < scratch_.size(); ++core) {
      workers.emplace_back([&, core] {
        const cpu_set_t own = only_core(core);
        sched_setaffinity(0, sizeof(own), &own);
        for (int t = next++; t < std::ssize(images_); t = next++) process(t, scratch_[core]);
      });
    }
  }

  [[nodiscard]] float operator[](std::int64_t flat) const { return result_.ptr<float>()[flat]; }

 private:
  struct Scratch {
    cv::Mat small;
    std::array<cv::Mat, 3> channels;
  };

  /// Splitting the bytes first lets one pass convert and normalise straight into the result.
  void process(int t, Scratch& scratch) const {
    cv::resize(images_[t], scratch.small, {resized, resized}, 0, 0, cv::INTER_LINEAR);
    cv::split(scratch.small(cv::Rect(margin, margin, side, side)), scratch.channels.data());
    for (int c = 0; c < 3; ++c) {
      const int first = ((3 * t) + c) * side;
      scratch.channels.at(c).convertTo(result_.rowRange(first, first + side), CV_32F, 1 / deviations.at(c),
                                       -means.at(c) / deviations.at(c));
    }
  }

  std::vector<cv::Mat> images_;
  std::vector<Scratch> scratch_;
  cv::Mat result_;
};

Contest image_contest(const Device& device, int count, int least, int most) {
  std::mt19937 random(most);
  const auto any_side = [&] { return least + static_cast<int>(random() % (most - least)); };
  std::vector<cv::Mat> images;
  std::vector<TensorDesc> samples;
  for (int t = 0; t < count; ++t) {
    const int height = any_side();
    cv::randu(images.emplace_back(height, any_side(), CV_8UC3), 0, 256);
    samples.emplace_back(u8, std::vector<std::int64_t>{height, images.back().cols, 3});
  }
  const TensorBatch batch = TensorBatch::allocate(device, samples);
  for (int t = 0; t < count; ++t) batch.at(t).upload(std::span(images[t].data, images[t].total() * 3));
  const TensorView y = blank(device, {count, 3, side, side});
  const auto steps = std::make_shared<OpenCvSteps>(images, device.target().compute_units);
  steps->run();

  const auto launch = [=, program = device.build(preprocess(device.target()))] {
    program.launch({batch, y});
    device.finish();
  };
  const auto agree = [=] {
    check_close(y.download<float>(), [&](std::int64_t i) { return (*steps)[i]; }, pixel_tolerance);
  };
  return {{{"ckw", launch, agree}, {"OpenCV", [=] { steps->run(); }, agree}}, static_cast<double>(count)};
}

}  // namespace

Group images_group() {
  Group group{"images", Unit::microseconds, {}};
  for (const auto& [count, least, most] :
       {std::array{16, 300, 600}, {64, 300, 600}, {16, 120, 250}, {16, 700, 1400}}) {
    group.cases.push_back({fmt::format("{} of {}..{} px", count, least, most),
                           [count = count, least = least, most = most](const Device& device) {
                             return image_contest(device, count, least, most);
                           }});
  }
  return group;
}

}  // namespace ckw::bench

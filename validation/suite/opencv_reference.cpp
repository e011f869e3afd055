#include "suite/opencv_reference.h"

#include <cstring>
#include <opencv2/imgproc.hpp>

namespace ckw::test::opencv {
namespace {

cv::Mat matrix_of(const Array& image) {
  const Dims dims = image.dims();
  const int channels = dims.size() == 3 ? static_cast<int>(dims[2]) : 1;
  cv::Mat matrix(static_cast<int>(dims[0]), static_cast<int>(dims[1]),
                 CV_MAKETYPE(image.dtype() == u8 ? CV_8U : CV_32F, channels));
  std::memcpy(matrix.data, image.placed({}).bytes().data(), matrix.total() * matrix.elemSize());
  return matrix;
}

Array array_of(const cv::Mat& matrix, const Dims& dims) {
  Array array(matrix.depth() == CV_8U ? u8 : f32, dims);
  std::memcpy(array.bytes().data(), matrix.clone().data, matrix.total() * matrix.elemSize());
  return array;
}

Array array_of(const cv::Mat& matrix) {
  return array_of(matrix, {matrix.rows, matrix.cols, matrix.channels()});
}

int code_of(Border border) {
  switch (border) {
    case Border::replicate: return cv::BORDER_REPLICATE;
    case Border::reflect: return cv::BORDER_REFLECT;
    case Border::wrap: return cv::BORDER_WRAP;
    case Border::reflect101: return cv::BORDER_REFLECT_101;
    default: return cv::BORDER_CONSTANT;
  }
}

int code_of(ops::Interpolation interpolation) {
  switch (interpolation) {
    case ops::Interpolation::nearest: return cv::INTER_NEAREST;
    case ops::Interpolation::linear: return cv::INTER_LINEAR;
    case ops::Interpolation::cubic: return cv::INTER_CUBIC;
    default: return cv::INTER_AREA;
  }
}

}  // namespace

Array bordered(const Array& image, int margin, Border border, double fill) {
  cv::Mat result;
  cv::copyMakeBorder(matrix_of(image), result, margin, margin, margin, margin, code_of(border),
                     cv::Scalar::all(fill));
  return array_of(result);
}

Array remapped(const Array& image, const Array& ys, const Array& xs, ops::Interpolation interpolation,
               Border border, double fill) {
  cv::Mat result;
  cv::remap(matrix_of(image), result, matrix_of(xs), matrix_of(ys), code_of(interpolation), code_of(border),
            cv::Scalar::all(fill));
  return array_of(result);
}

Array resized(const Array& image, int height, int width, ops::Interpolation interpolation) {
  // Plain INTER_NEAREST lines up the corners of pixels, not their centres.
  const int code =
      interpolation == ops::Interpolation::nearest ? cv::INTER_NEAREST_EXACT : code_of(interpolation);
  cv::Mat result;
  cv::resize(matrix_of(image), result, {width, height}, 0, 0, code);
  return array_of(result);
}

Array cropped(const Array& image, int top, int left, int height, int width) {
  return array_of(matrix_of(image)(cv::Rect(left, top, width, height)));
}

Array normalised(const Array& image, const Array& mean, const Array& deviation) {
  std::vector<cv::Mat> channels;
  cv::split(matrix_of(image), channels);
  for (int c = 0; c < std::ssize(channels); ++c) {
    channels[c].convertTo(channels[c], CV_32F, 1 / deviation[c], -mean[c] / deviation[c]);
  }
  cv::Mat result;
  cv::merge(channels, result);
  return array_of(result);
}

Array bgr_to_rgb(const Array& image) {
  cv::Mat result;
  cv::cvtColor(matrix_of(image), result, cv::COLOR_BGR2RGB);
  return array_of(result);
}

Array planes(const Array& image) {
  std::vector<cv::Mat> channels;
  cv::split(matrix_of(image), channels);
  cv::Mat result;
  cv::vconcat(channels, result);
  return array_of(result, {std::ssize(channels), channels[0].rows, channels[0].cols});
}

}  // namespace ckw::test::opencv

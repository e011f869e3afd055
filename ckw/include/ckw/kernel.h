// A finished kernel, as plain data: all that is needed to build it, check a launch and launch it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ckw/dtype.h"
#include "ckw/host_expr.h"
#include "ckw/target.h"
#include "ckw/tensor_spec.h"

namespace ckw {

/// What the caller passes at launch, in the order in which the writer declared them.
struct Parameter {
  enum class Kind : std::uint8_t { input, output, inout, scalar };

  std::string name;
  Kind kind = Kind::input;
  /// For a scalar, only the dtype counts.
  TensorSpec spec{};
  /// For a written tensor: the inputs that may be the very same view. All other overlap is refused.
  std::vector<int> may_alias{};
  /// Whether it is a ragged batch of tensors of this spec. Host expressions then read one sample at a time,
  /// and the count as its scalar.
  bool batch = false;
};

/// A tiled TMA descriptor, which the host encodes at launch. Axes are innermost first, as the driver has
/// them. Its base is the tensor's first element, and elements outside `dims` read as zero.
struct TensorMap {
  std::vector<HostExpr> dims{};
  /// In bytes, for each axis but the first.
  std::vector<HostExpr> strides{};
  std::vector<int> box{};
  /// 0, 32, 64 or 128.
  int swizzle_bytes = 0;

  friend bool operator==(const TensorMap&, const TensorMap&) = default;
};

/// An argument of the entry point.
struct Argument {
  enum class Kind : std::uint8_t {
    buffer,      ///< The start of the buffer that holds `parameter`.
    scalar,      ///< The value of `parameter`, as `dtype`. A boolean is one byte.
    component,   ///< `value`: as the source's index type.
    tensor_map,  ///< `map`, over `parameter`: 128 bytes.
    /// The table of the batch `parameter`. A row is int64s: the bytes from the batch's `buffer` argument to
    /// the sample's first element, then the sample's offset, dims and strides.
    samples,
    /// For `Kernel::per_sample`, an int32 for each sample: the number of its first group.
    first_groups,
  };

  std::string name;
  Kind kind = Kind::buffer;
  DType dtype = idx;
  int parameter = 0;
  HostExpr value{};
  TensorMap map{};
};

struct Assumption {
  /// As in "a.dim(1) is a multiple of 4".
  std::string text;
  HostExpr holds;
};

/// What the generator made of a kernel.
struct Report {
  /// One load, store or atomic on a tensor.
  struct Access {
    std::string tensor;
    bool writes = false;
    /// Elements that one instruction moves, away from the edges.
    int vector_width = 1;
    /// Whether any bounds test or tail loop was printed for it.
    bool masked = false;
  };

  std::vector<Access> accesses;
  /// How each `dot` is computed: "cpu", "fma", "mma" or "wgmma".
  std::vector<std::string> dots;
  int barriers = 0;
  /// Round trips through shared memory that move a tile between threads, and those of them inside a loop.
  int conversions = 0;
  int conversions_in_loops = 0;
  /// Bytes of tiles that each thread declares.
  std::int64_t private_bytes = 0;
  /// Why a slower path was taken, one sentence each.
  std::vector<std::string> slow_paths;
};

[[nodiscard]] std::string to_string(const Report& report);

struct Kernel {
  std::string entry;
  Target target;
  std::string source;
  /// What `idx` is in `source`: i64 on a CPU, where that is faster, or if constant components need it; else
  /// i32.
  DType index_type = i32;
  /// The same kernel with 64-bit indices, if `source` has 32-bit ones and a launch can need more.
  std::string wide_source;
  /// For clBuildProgram or NVRTC, apart from the CUDA architecture.
  std::vector<std::string> build_options;

  std::vector<Parameter> parameters;
  std::vector<Argument> arguments;

  /// The launch has one dimension: `groups` work-groups of `threads` each. With no groups there is no launch.
  HostExpr groups;
  /// Whether `groups` counts those of one sample, and the launch has their sum.
  bool per_sample = false;
  int threads = 1;
  /// CUDA takes this much dynamic shared memory at launch; OpenCL source declares its own.
  std::int64_t shared_bytes = 0;

  /// All that must hold beyond the parameters' types and ranks and the rule on overlap.
  std::vector<Assumption> assumptions;
  /// Values that, like every tensor's dims and byte offsets, must be within `max_narrow_index` in magnitude
  /// for `source` to be used.
  std::vector<HostExpr> index_bounds;
  /// Roughly, the bits of its arguments that the assumptions settle. Stricter ones give more.
  double specialisation = 0;
  Report report;

  [[nodiscard]] const std::string& source_for(bool wide) const {
    return wide && index_type == i32 ? wide_source : source;
  }
};

/// Leaves room below 2^31 for a tile that hangs over the end of a tensor.
inline constexpr std::int64_t max_narrow_index = (std::int64_t{1} << 31) - (std::int64_t{1} << 25);

}  // namespace ckw

// What is known of one problem on one device, and its forms as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ckw/error.h"
#include "ckw/runtime/device.h"
#include "ckw/search_space.h"

namespace ckw::backend {

/// What a result holds for.
struct TuningKey {
  std::string problem;
  std::string device;
  std::string driver;
  std::string target;

  [[nodiscard]] static TuningKey of(const std::string& problem, const Device& device, const Target& target);
  [[nodiscard]] std::string id() const;
};

struct TuningRecord {
  TuningKey key;
  /// Of the space, the initial kernel and the arguments' shapes. Trials under another one say nothing.
  std::string fingerprint{};
  Config config{};
  double seconds = 0;
  double initial_seconds = 0;
  /// The values of each config that has been tried, in the order of the settings' names.
  std::vector<std::vector<int>> tried{};
};

/// One line with its own checksum, which `find_records` recognises among any other bytes.
[[nodiscard]] std::string to_line(const TuningRecord& record);
[[nodiscard]] std::vector<TuningRecord> find_records(std::string_view bytes);

/// The exported form.
[[nodiscard]] std::string to_document(const std::vector<TuningRecord>& records);
[[nodiscard]] std::vector<TuningRecord> parse_document(std::string_view text, Where where);

}  // namespace ckw::backend

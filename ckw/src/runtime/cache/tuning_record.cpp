#include "runtime/cache/tuning_record.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ckw/number.h"
#include "core/fail.h"
#include "runtime/backend.h"
#include "runtime/cache/digest.h"

namespace ckw::backend {
namespace {

using Json = nlohmann::json;

constexpr std::string_view format_name = "ckw-tuning";
constexpr int format_version = 1;
constexpr std::string_view line_start = "ckw-tuned ";
constexpr std::size_t checksum_length = 32;
constexpr std::int64_t max_document_values = 8'000'000;

/// A driver's name for a device need not be UTF-8.
std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json as_json(const TuningRecord& record) {
  return {{"problem", record.key.problem},
          {"device", record.key.device},
          {"driver", record.key.driver},
          {"target", record.key.target},
          {"fingerprint", record.fingerprint},
          {"config", record.config},
          {"seconds", record.seconds},
          {"initial_seconds", record.initial_seconds},
          {"tried", record.tried}};
}

/// nlohmann would cast any number, even one that does not fit.
int as_int(const Json& json) {
  const auto real = json.get<double>();
  if (!json.is_number_integer() || !Number(real).fits(i32))
    fail(Where::current(), "the tuning results have {} in place of an integer of 32 bits", real);
  return json.get<int>();
}

TuningRecord as_record(const Json& json) {
  TuningRecord record;
  json.at("problem").get_to(record.key.problem);
  json.at("device").get_to(record.key.device);
  json.at("driver").get_to(record.key.driver);
  json.at("target").get_to(record.key.target);
  json.at("fingerprint").get_to(record.fingerprint);
  for (const auto& [name, value] : json.at("config").get_ref<const Json::object_t&>())
    record.config[name] = as_int(value);
  json.at("seconds").get_to(record.seconds);
  json.at("initial_seconds").get_to(record.initial_seconds);
  for (const Json& values : json.at("tried").get_ref<const Json::array_t&>()) {
    std::ranges::transform(values.get_ref<const Json::array_t&>(),
                           std::back_inserter(record.tried.emplace_back()), as_int);
  }
  return record;
}

}  // namespace

TuningKey TuningKey::of(const std::string& problem, const Device& device, const Target& target) {
  return {
      .problem = problem,
      .device = device.info().name,
      .driver = device.backend().compiler,
      .target = fmt::format("{}, {} units, {} threads, subgroups of {}, {} shared bytes, vectors of {} bytes",
                            target.name, target.compute_units, target.max_threads, target.subgroup_size,
                            target.max_shared_bytes, target.vector_bytes)};
}

std::string TuningKey::id() const { return digest({dump(Json::array({problem, device, driver, target}))}); }

std::string to_line(const TuningRecord& record) {
  const std::string text = dump(as_json(record));
  return fmt::format("{}{}{}\n", line_start, digest({text}), text);
}

std::vector<TuningRecord> find_records(std::string_view bytes) {
  std::vector<TuningRecord> records;
  for (std::size_t start = bytes.find(line_start); start != std::string_view::npos;
       start = bytes.find(line_start)) {
    bytes.remove_prefix(start + line_start.size());
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    if (line.size() < checksum_length) continue;
    const std::string_view text = line.substr(checksum_length);
    if (line.starts_with(digest({text}))) records.push_back(as_record(Json::parse(text)));
  }
  return records;
}

std::string to_document(const std::vector<TuningRecord>& records) {
  // A result a line, so that files compare well.
  std::string results;
  for (const TuningRecord& record : records)
    results += (results.empty() ? "\n" : ",\n") + dump(as_json(record));
  return fmt::format("{{\"format\": \"{}\", \"version\": {}, \"results\": [{}\n]}}\n", format_name,
                     format_version, results);
}

std::vector<TuningRecord> parse_document(std::string_view text, Where where) {
  // Each value but the outermost follows one of these.
  const auto opens_value = [](char c) { return c == '[' || c == '{' || c == ','; };
  if (std::ranges::count_if(text, opens_value) > max_document_values)
    fail(where, "the tuning results are past the limit of {} values", max_document_values);
  try {
    const Json json = Json::parse(text);
    if (!json.is_object() || json.value("format", "") != format_name)
      fail(where, R"(this is not a file of tuning results: its "format" is not "{}")", format_name);
    if (const int version = as_int(json.at("version")); version != format_version)
      fail(where, "the tuning results have version {}, but this ckw reads version {}", version,
           format_version);
    std::vector<TuningRecord> records;
    for (const Json& result : json.at("results").get_ref<const Json::array_t&>()) {
      const TuningRecord& record = records.emplace_back(as_record(result));
      if (record.seconds < 0) fail(where, "the tuning result for {} has a negative time", record.key.problem);
    }
    return records;
  } catch (const Json::exception& error) {
    fail(where, "the tuning results cannot be read: {}", error.what());
  }
}

}  // namespace ckw::backend

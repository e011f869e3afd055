// Probes of ldmatrix, stmatrix, mma.sync and wgmma.

#include <fmt/core.h>

#include <algorithm>

#include "probes.h"

namespace probes {
namespace {

// "%4, %5, %6" and the like; `pattern` has one {}.
std::string list(int first, int count, const std::string& pattern = "%{}") {
  std::string text;
  for (int i = first; i < first + count; ++i)
    text += (i == first ? "" : ", ") + fmt::format(fmt::runtime(pattern), i);
  return text;
}

Probe move_matrix(bool is_load, int count, bool transposed) {
  const std::string name = fmt::format("{}matrix", is_load ? "ld" : "st");
  const std::string ptx =
      fmt::format("{}.sync.aligned.m8n8.x{}{}.shared.b16 {};", name, count, transposed ? ".trans" : "",
                  is_load ? "{" + list(0, count) + "}, [%4]" : "[%4], {" + list(0, count) + "}");
  const Bytes input = noise(1024);
  Bytes expected = input;
  for (int element = 0; element < count * 64; ++element) {
    const int matrix = element / 64;
    const int row = element / 8 % 8;
    const int column = element % 8;
    // Four lanes hold a row, or with .trans a column.
    const int held = transposed ? column * 8 + row : row * 8 + column;
    const int in_memory = (matrix * 8 + row) * 5 % 32 * 16 + column * 2;
    const int in_register = 512 + held / 2 * 16 + matrix * 4 + held % 2 * 2;
    std::copy_n(&input[is_load ? in_memory : in_register], 2, &expected[is_load ? in_register : in_memory]);
  }
  return {fmt::format("{}_x{}{}", name, count, transposed ? "_trans" : ""),
          {.source = kernel_text("move_matrix", {{"$PTX", ptx}}),
           .capability = is_load ? 75 : 90,
           .shared_bytes = 512,
           .buffers = {input, Bytes(1024)}},
          expected};
}

template <typename Offset>
void place(Bytes& memory, const Operand& operand, const Element& element, Offset offset) {
  for (int i = 0; i < std::ssize(operand.values); ++i) {
    std::ranges::copy(element.encode(operand.values[i]),
                      &memory.at(offset(i / operand.depth, i % operand.depth)));
  }
}

Probe mma(int capability, int m, int k, const Element& a_type, const Element& b_type) {
  const Operand a(m, k, 3);
  const Operand b(8, k, 4);
  Bytes input(768);
  place(input, a, a_type, [&](int row, int column) { return row * 32 + column * a_type.bytes; });
  place(input, b, b_type, [&](int row, int column) { return 512 + row * 32 + column * b_type.bytes; });
  std::vector<int> sums = product(a, a_type, b, b_type);
  sums.resize(128);
  for (int i = 0; i < 128; ++i) sums[i] += i;

  const bool integer = a_type.bytes == 1;
  const int b_registers = k * a_type.bytes / 16;
  const std::string ptx =
      fmt::format("mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{4}.{2} {{{5}}}, {{{6}}}, {{{7}}}, {{{5}}};",
                  m, k, integer ? "s32" : "f32", a_type.name, b_type.name, list(0, m / 4),
                  list(4, m / 8 * b_registers), list(8, b_registers));
  const Changes changes = {
      {"$PTX", ptx}, {"$TYPE", integer ? "int" : "float"}, {"$CONSTRAINT", integer ? "r" : "f"}};
  return {fmt::format("mma_m{}n8k{}_{}_{}", m, k, a_type.name, b_type.name),
          {.source = kernel_text("mma", changes),
           .capability = capability,
           .shared_bytes = 768,
           .buffers = {input, Bytes(512)}},
          encode_sums(sums, a_type)};
}

struct WgmmaForm {
  Element element;
  int n;
  int swizzle;  // 16 is none.
  bool mn_major = false;
  bool a_in_registers = false;
  bool keeps_d = true;
};

// Lays an operand out in one of the manual's canonical layouts, and returns its descriptor.
uint64_t place_canonically(Bytes& memory, int start, const Operand& operand, const WgmmaForm& form) {
  const int width = form.swizzle;
  const int t = 16 / form.element.bytes;
  // K-major: ((8,m),(T,2)):((T,SBO),(1,LBO)), or with a swizzle of w chunks ((8,m),(T,2)):((wT,SBO),(1,T)).
  // MN-major: ((T,1,m),(8,k)):((1,T,SBO),(T,LBO)), or ((T,w,m),(8,k)):((1,T,LBO),(wT,SBO)).
  const int lbo = width == 16 ? 128 : 16 * width;
  const int sbo = width == 16 ? 384 : 8 * width;
  if (!form.mn_major && width > 32) start += 32;  // The second step of K in a wider tile.
  place(memory, operand, form.element, [&](int mn, int k) {
    int offset =
        mn % 8 * width + mn / 8 * sbo + k % t * form.element.bytes + k / t * (width == 16 ? lbo : 16);
    if (form.mn_major && width == 16) offset = mn % t * 2 + mn / t * sbo + k % 8 * 16 + k / 8 * lbo;
    if (form.mn_major && width != 16)
      offset = mn * 2 % width + mn * 2 / width * lbo + k % 8 * width + k / 8 * sbo;
    return swizzle(start + offset, width);
  });
  const uint64_t mode = std::map<int, uint64_t>{{16, 0}, {128, 1}, {64, 2}, {32, 3}}.at(width);
  return start / 16 | lbo / 16 << 16 | static_cast<uint64_t>(sbo / 16) << 32 | mode << 62;
}

std::string wgmma_source(const WgmmaForm& form) {
  const Element& element = form.element;
  const bool integer = element.bytes == 1;
  const int outputs = form.n / 2;
  std::string tail = integer ? "" : ", 1, -1";
  if (element.bytes == 2)
    tail += fmt::format(fmt::runtime(form.a_in_registers ? ", {0:d}" : ", {0:d}, {0:d}"), form.mn_major);
  const std::string ptx = fmt::format(
      "{{ .reg .pred p; setp.ne.b32 p, %{0}, 0; wgmma.mma_async.sync.aligned.m64n{1}k{2}.{3}.{4}.{4} "
      "{{{5}}}, {6}, %{7}, p{8}; }}",
      outputs + 2, form.n, 32 / element.bytes, integer ? "s32" : "f32", element.name, list(0, outputs),
      form.a_in_registers ? "{" + list(outputs + 3, 4) + "}" : list(outputs, 1), outputs + 1, tail);
  return kernel_text("wgmma", {{"$PTX", ptx},
                               {"$N", std::to_string(form.n)},
                               {"$TYPE", integer ? "int" : "float"},
                               {"$OUTPUTS", list(0, outputs, integer ? "\"+r\"(d[{}])" : "\"+f\"(d[{}])")}});
}

Probe wgmma(const WgmmaForm& form) {
  const Element& element = form.element;
  const Operand a(64, 32 / element.bytes, 5);
  const Operand b(form.n, a.depth, 6);
  Bytes memory(16384);
  std::vector<uint64_t> header = {0, place_canonically(memory, 8192, b, form), form.keeps_d ? 1U : 0U, 0};
  if (form.a_in_registers) {
    std::ranges::copy(a.encode(element), memory.begin());
  } else {
    header[0] = place_canonically(memory, 0, a, form);
  }
  Bytes input = to_bytes(header);
  input.insert(input.end(), memory.begin(), memory.end());

  std::vector<int> sums = product(a, element, b, element);
  for (int& sum : sums) sum = (element.bytes == 1 ? sum : -sum) + (form.keeps_d ? 3 : 0);
  return {fmt::format("wgmma_{}_n{}_{}_major_swizzle{}{}", element.name, form.n, form.mn_major ? "mn" : "k",
                      form.swizzle == 16 ? 0 : form.swizzle, form.a_in_registers ? "_registers" : ""),
          {.source = wgmma_source(form),
           .capability = 90,
           .threads = 128,
           .shared_bytes = 16384,
           .buffers = {input, Bytes(4 * sums.size())}},
          encode_sums(sums, element)};
}

}  // namespace

void add_matrix_probes(std::vector<Probe>& probes) {
  for (const bool is_load : {true, false}) {
    for (const int count : {1, 2, 4}) {
      for (const bool transposed : {false, true}) probes.push_back(move_matrix(is_load, count, transposed));
    }
  }
  const Element f16{"f16", 2};
  const Element bf16{"bf16", 2};
  const Element tf32{"tf32", 4};
  const Element s8{"s8", 1};
  const Element u8{"u8", 1};
  probes.insert(probes.end(),
                {mma(75, 16, 8, f16, f16), mma(80, 16, 16, f16, f16), mma(80, 16, 16, bf16, bf16),
                 mma(80, 16, 8, tf32, tf32), mma(75, 8, 16, s8, s8), mma(75, 8, 16, u8, s8),
                 mma(80, 16, 32, s8, s8), mma(80, 16, 32, s8, u8)});
  for (const int width : {16, 32, 64, 128}) {
    probes.push_back(wgmma({.element = f16, .n = 24, .swizzle = width}));
    probes.push_back(wgmma({.element = bf16, .n = 128, .swizzle = width, .mn_major = true}));
  }
  probes.insert(probes.end(),
                {wgmma({.element = bf16, .n = 256, .swizzle = 32, .a_in_registers = true}),
                 wgmma({.element = f16, .n = 80, .swizzle = 32, .mn_major = true, .a_in_registers = true}),
                 wgmma({.element = tf32, .n = 16, .swizzle = 128}),
                 wgmma({.element = tf32, .n = 8, .swizzle = 16, .a_in_registers = true}),
                 wgmma({.element = s8, .n = 32, .swizzle = 64, .keeps_d = false}),
                 wgmma({.element = u8, .n = 8, .swizzle = 128, .a_in_registers = true})});
}

}  // namespace probes

// Runs the graph in a file through the runtime.
#include <ckw/offline.h>
#include <ckw/runtime/executable.h>

#include <cmath>

int main(int, char** arguments) {
  const ckw::Device device = ckw::Device::open();
  const ckw::graph::Executable linear = ckw::graph::compile(ckw::offline::read_graph(arguments[1]), device);
  const std::vector<float> y =
      linear({device.tensor(ckw::f32, {1, 3}, std::vector{1, 2, 3})})[0].download<float>();
  return std::abs(y[0] - 14) < 1e-5 && std::abs(y[1]) < 1e-5 ? 0 : 1;
}

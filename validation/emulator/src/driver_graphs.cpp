// The driver's functions for capturing a stream's launches in a graph, and launching that.

#include "driver.h"

namespace emu {

void Capture::record(const LaunchRequest& request, CUfunction function) {
  graph.launches.push_back({function, request.blocks, request.threads, request.shared_bytes, {}});
  const Entry& entry = *request.function.entry;
  for (int i = 0; i < entry.parameters; ++i) {
    const auto* bytes = static_cast<const std::byte*>(request.arguments[i]);
    graph.launches.back().arguments.emplace_back(bytes, bytes + entry.parameter_sizes[i]);
  }
}

void Driver::check_no_capture(const char* what) {
  if (!context().capture) return;
  context().capture->invalidated = true;
  fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "{} is not permitted while a stream is captured", what);
}

}  // namespace emu

using emu::Driver;
using emu::find_handle;
using emu::guarded;
using emu::out;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return guarded([&](Driver& driver) {
    driver.check_stream(stream);
    emu::require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "only CU_STREAM_CAPTURE_MODE_GLOBAL is emulated");
    if (stream == nullptr)
      emu::fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
    driver.check_no_capture("another capture");
    driver.context().capture = emu::Capture{stream};
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return guarded([&](Driver& driver) {
    CUctx_st& context = driver.context();
    emu::require(context.capture && context.capture->stream == stream, "the stream is not being captured");
    const emu::Capture capture = *std::exchange(context.capture, std::nullopt);
    out(graph) = nullptr;
    if (capture.invalidated)
      emu::fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "a call during the capture was refused");
    *graph = &context.graphs.emplace_back(capture.graph);
  });
}

CUresult cuGraphInstantiate(CUgraphExec* instance, CUgraph graph, unsigned long long flags) {
  return guarded([&](Driver& driver) {
    emu::require(flags == 0, "no flag is emulated");
    CUctx_st& context = driver.context();
    out(instance) =
        &context.instances.emplace_back(CUgraphExec_st{*find_handle(context.graphs, graph, "graph")});
  });
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  CUgraph_st graph;
  CUresult result = guarded([&](Driver& driver) {
    graph.launches = find_handle(driver.context().instances, instance, "graph")->launches;
  });
  for (CUgraph_st::Launch& launch : graph.launches) {
    std::vector<void*> arguments;
    arguments.reserve(launch.arguments.size());
    for (std::vector<std::byte>& argument : launch.arguments) arguments.push_back(argument.data());
    result = cuLaunchKernel(launch.function, launch.blocks, 1, 1, launch.threads, 1, 1, launch.shared_bytes,
                            stream, arguments.data(), nullptr);
    if (result != CUDA_SUCCESS) break;
  }
  return result;
}

CUresult cuGraphDestroy(CUgraph graph) {
  return guarded([&](Driver& driver) {
    auto& graphs = driver.context().graphs;
    graphs.erase(find_handle(graphs, graph, "graph"));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  return guarded([&](Driver& driver) {
    auto& instances = driver.context().instances;
    instances.erase(find_handle(instances, instance, "graph"));
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

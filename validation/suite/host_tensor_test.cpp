// Owning tensors, their locks, and DLPack.
#include "ckw/runtime/host_tensor.h"

#include <dlpack/dlpack.h>

#include <thread>

#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using Storage = HostTensor::Storage;

class HostTensors : public OnDevice {
 protected:
  static bool can_map() { return GetParam().kind != Rig::Kind::oclgrind; }
  static constexpr const char* why_not =
      "Oclgrind can take a buffer that was never uploaded for uninitialised";

  /// Doubles a matrix of any strides in place.
  Program doubler() {
    KernelWriter w("double_all", target());
    const Tensor x = w.inout("x", TensorSpec::any(f32, 2));
    const Operands at{w.grid_index(x.dim(0)), w.grid(x.dim(1), 8)};
    w.store(x, at, w.load(x, at) * 2);
    return build(w.finish());
  }
};
INSTANTIATE_TEST_SUITE_P(, HostTensors, every_device(), device_name);

/// Another library's 2 x 3 matrix of 1 to 6.
struct Producer {
  Producer() {
    managed.dl_tensor = {.data = values.data(),
                         .device = {kDLCPU, 0},
                         .ndim = 2,
                         .dtype = {kDLFloat, 32, 1},
                         .shape = shape.data()};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; };
  }

  std::vector<float> values{1, 2, 3, 4, 5, 6};
  Dims shape{2, 3};
  DLManagedTensor managed{.dl_tensor = {.device = {kDLCPU, 0}}};
  int deleted = 0;
};

std::vector<float> read(const HostTensor& tensor) {
  const HostTensor::Lock lock = tensor.lock();
  return {lock.elements<float>().begin(), lock.elements<float>().end()};
}

TEST_P(HostTensors, LocksTakeTurnsWithTheDevice) {
  const Program program = doubler();
  for (const Storage storage : {Storage::device, Storage::mapped}) {
    if (storage == Storage::mapped && !can_map()) GTEST_SKIP() << why_not;
    const HostTensor tensor(device(), {TensorDesc(f32, {2, 2}), storage});
    EXPECT_EQ(tensor.properties().storage, storage);
    {
      const HostTensor::Lock lock = tensor.lock();
      lock.elements<float>()[1] = 3;
      EXPECT_FALSE(tensor.try_lock());
      EXPECT_TRUE(refuses([&] { program.launch({tensor.view()}); }, "x is locked"));
      EXPECT_TRUE(refuses([&] { (void)tensor.view().download<float>(); }, "is locked"));
      EXPECT_TRUE(refuses([&] { (void)to_dlpack(tensor.view()); }, "is locked"));
    }
    for (int i = 0; i < 10; ++i) program.launch({tensor.view()});
    EXPECT_EQ(tensor.try_lock().value().elements<float>()[1], 3072);
    EXPECT_EQ(read(tensor), (std::vector<float>{0, 3072, 0, 0}));
  }
}

TEST_P(HostTensors, AdoptedViewsOfOneBufferLockApart) {
  const TensorView whole = device().tensor(f32, {2, 2}, std::vector<float>{1, 2, 3, 4});
  HostTensor::Lock top = HostTensor::adopt(whole.slice(0, 0, 1)).lock();
  HostTensor::Lock bottom = HostTensor::adopt(whole.slice(0, 1, 2)).lock();
  top.elements<float>()[0] = 10;
  bottom.elements<float>()[3] = 40;
  top.unlock();
  bottom.unlock();
  EXPECT_EQ(whole.download<float>(), (std::vector<float>{10, 2, 3, 40}));
  EXPECT_TRUE(
      refuses([&] { (void)HostTensor::adopt({whole.buffer, TensorDesc(f32, {5})}); }, "outside its buffer"));
}

TEST_P(HostTensors, KernelsWriteAProducersHostMemory) {
  if (!can_map()) GTEST_SKIP() << why_not;
  Producer producer;
  {
    std::optional<TensorView> view;
    {
      const HostTensor tensor = from_dlpack(device(), &producer.managed);
      view = tensor.view();
      doubler().launch({*view});
      const HostTensor::Lock lock = tensor.lock();
      EXPECT_EQ(lock.elements<float>().data(), producer.values.data());
      EXPECT_EQ(producer.values, (std::vector<float>{2, 4, 6, 8, 10, 12}));
    }
    EXPECT_EQ(producer.deleted, 0);
  }
  EXPECT_EQ(producer.deleted, 1);
}

TEST_P(HostTensors, DeviceMemoryGoesOutAndComesBackUncopied) {
  const TensorView matrix = device().tensor(f32, {2, 3}, std::vector<float>{1, 2, 3, 4, 5, 6});
  DLManagedTensor* exported = to_dlpack(matrix.flip(0).slice(1, 1, 3));
  const DLTensor& tensor = exported->dl_tensor;
  EXPECT_EQ((Dims{tensor.shape[0], tensor.shape[1], tensor.strides[0], tensor.strides[1]}),
            (Dims{2, 2, -3, 1}));
  if (target().language == Language::cuda) {
    EXPECT_EQ("cuda:" + std::to_string(tensor.device.device_id), device().info().id);
    EXPECT_EQ(reinterpret_cast<std::uint64_t>(tensor.data), cuda::address_of(matrix.buffer) + 16);
  } else {
    EXPECT_EQ(tensor.data, opencl::memory_of(matrix.buffer));
    EXPECT_EQ(tensor.byte_offset, 16U);
  }
  EXPECT_TRUE(refuses([&] { (void)from_dlpack(exported); }, "is not host memory"));
  doubler().launch({from_dlpack(device(), exported).view()});
  EXPECT_EQ(matrix.download<float>(), (std::vector<float>{1, 4, 6, 4, 10, 12}));

  Producer foreign;
  foreign.managed.dl_tensor.device = {kDLCUDA, 99};
  EXPECT_TRUE(refuses([&] { (void)from_dlpack(device(), &foreign.managed); }, "on device 99 of type 2"));
  EXPECT_EQ(foreign.deleted, 0);
}

TEST(HostStorage, LockIsExclusiveBetweenThreads) {
  const HostTensor counter(TensorDesc(i32, {1}));
  const auto count = [&] {
    for (int i = 0; i < 200; ++i) {
      const HostTensor::Lock lock = counter.lock();
      const int before = lock.elements<int>()[0];
      std::this_thread::yield();
      lock.elements<int>()[0] = before + 1;
    }
  };
  std::thread other(count);
  count();
  other.join();

  HostTensor::Lock lock = counter.lock();
  EXPECT_EQ(lock.elements<int>()[0], 400);
  EXPECT_TRUE(refuses([&] { (void)lock.elements<float>(); }, "are not f32"));
  lock.unlock();
  EXPECT_TRUE(refuses([&] { (void)lock.bytes(); }, "has ended"));
  EXPECT_TRUE(refuses([&] { (void)counter.view(); }, "host storage"));
}

TEST(HostStorage, DlpackKeepsStridesAndTheDeleter) {
  Producer producer;
  Dims strides{-3, 1};
  producer.managed.dl_tensor.strides = strides.data();
  producer.managed.dl_tensor.byte_offset = 12;
  DLManagedTensor* exported = nullptr;
  {
    const HostTensor tensor = from_dlpack(&producer.managed);
    EXPECT_EQ(tensor.desc(), TensorDesc(f32, {2, 3}).flip(0));
    exported = to_dlpack(tensor);
  }
  EXPECT_EQ(exported->dl_tensor.data, &producer.values[3]);
  EXPECT_EQ(exported->dl_tensor.strides[0], -3);
  EXPECT_EQ(producer.deleted, 0);
  exported->deleter(exported);
  EXPECT_EQ(producer.deleted, 1);

  Producer pixels;
  pixels.shape = {2, 1};
  pixels.managed.dl_tensor.dtype.lanes = 3;
  EXPECT_EQ(from_dlpack(&pixels.managed).desc(), TensorDesc(f32, {2, 1, 3}));
}

TEST(HostStorage, DlpackHasEightBitFloatsAndNoDataWhenEmpty) {
  for (const auto& [code, dtype] : {std::pair<std::uint8_t, DType>(10, f8e4m3), {12, f8e5m2}}) {
    Producer producer;
    producer.managed.dl_tensor.dtype = {.code = code, .bits = 8, .lanes = 1};
    producer.managed.dl_tensor.shape[0] = 0;
    const HostTensor tensor = from_dlpack(&producer.managed);
    EXPECT_EQ(tensor.desc().dtype(), dtype);
    DLManagedTensor* const exported = to_dlpack(tensor);
    EXPECT_EQ(exported->dl_tensor.dtype.code, code);
    EXPECT_EQ(exported->dl_tensor.data, nullptr);
    exported->deleter(exported);
  }
}

TEST(HostStorage, DlpackRefusesWithoutTakingOver) {
  const auto refused = [](const std::function<void(DLTensor&)>& spoil, std::string_view text) {
    Producer producer;
    spoil(producer.managed.dl_tensor);
    EXPECT_TRUE(refuses([&] { (void)from_dlpack(&producer.managed); }, text));
    EXPECT_EQ(producer.deleted, 0);
  };
  refused([](DLTensor& t) { t.dtype.code = kDLComplex; }, "type code 5 with 32 bits");
  refused([](DLTensor& t) { t.ndim = 16; }, "not 16");
  refused([](DLTensor& t) { t.shape[0] = -1; }, "negative");
  refused([](DLTensor& t) { t.shape[0] = std::int64_t{1} << 62; }, "overflows");
  refused([](DLTensor& t) { t.data = nullptr; }, "no data");
  refused([](DLTensor& t) { t.data = static_cast<char*>(t.data) + 1; }, "not aligned");
  EXPECT_TRUE(refuses([] { (void)from_dlpack(nullptr); }, "is null"));
  EXPECT_TRUE(refuses([] { (void)to_dlpack(HostTensor(Layout("A4a").desc(f32, {3}))); }, "has no blocks"));
}

}  // namespace
}  // namespace ckw::test

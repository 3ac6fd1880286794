#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <algorithm>
#include <deque>

#include "support/harness.hpp"
#include "support/kernels.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

/// The calls that have no benchmark of their own on one whole GPU, at one size.
class Corner {
 public:
  Corner(Bench& bench, GpuContext& gpus, Index n)
      : bench_(bench),
        gpus_(gpus),
        device_(gpus.current()),
        n_(n),
        host_(randomValues<float>(n)),
        split_(gpus.split(n)),
        x_(split_),
        y_(split_),
        px_(x_.part(device_, {0, n})),
        py_(y_.part(device_, {0, n})) {
    x_.scatter(host_);
  }

  void runs() {
    const auto body = [&](Device& device, Range mine) {
      launchLight(mine.size(), px_ + mine.begin, py_ + mine.begin, device.stream());
    };
    const Action launch = [&] { body(device_, {0, n_}), wait(); };
    Balancer balancer(n_);
    compare("run", [&] { gpus_.run(split_, body); }, launch);
    compare("parallelFor", [&] { gpus_.parallelFor(n_, body); }, launch);
    std::array<cudaEvent_t, 2> marks{};
    for (cudaEvent_t& mark : marks) check(cudaEventCreate(&mark));
    compare(
        "Balancer::run", [&] { balancer.run(body); },
        [&] {
          float milliseconds = 0;
          check(cudaEventRecord(marks[0], device_.stream()));
          body(device_, {0, n_});
          check(cudaEventRecord(marks[1], device_.stream()));
          wait();
          check(cudaEventElapsedTime(&milliseconds, marks[0], marks[1]));
        });
    for (cudaEvent_t mark : marks) check(cudaEventDestroy(mark));
    verify(y_.toVector().back() == 2 * host_.back() + 1, "a run");
    const auto term = [&](Device& /*device*/, Range mine) { return plainDot(mine); };
    compare("sum", [&] { keep(gpus_.sum(split_, term)); }, [&] { keep(plainDot({0, n_})); });
  }

  void arrays() {
    std::vector<float> back(n_);
    const Action up = [&] {
      check(cudaMemcpy(px_, host_.data(), bytes(), cudaMemcpyHostToDevice));
      check(cudaStreamSynchronize(nullptr));
    };
    const Action down = [&] { check(cudaMemcpy(back.data(), px_, bytes(), cudaMemcpyDeviceToHost)); };
    compare("scatter", [&] { x_.scatter(host_); }, up);
    compare("gather", [&] { x_.gather(back); }, down);
    ReplicatedArray<float> copies(n_);
    compare("broadcast", [&] { copies.broadcast(host_); }, up);
    compare("sumTo the host", [&] { copies.sumTo(back); }, down);
    verify(back == host_, "a sum of one copy");
    compare(
        "make and end an array", [&] { keep(SpreadArray<float>(split_).size()), wait(); },
        [&] {
          void* memory = nullptr;
          check(cudaMalloc(&memory, bytes()));
          check(cudaMemset(memory, 0, bytes()));
          check(cudaFree(memory));
        });
  }

  void vectors() {
    cublasHandle_t handle = device_.cublas();
    const float half = 0.5F;
    float result = 0;
    compare("dot", [&] { keep(dot(x_, x_).value()); }, [&] { keep(plainDot({0, n_})); });
    compare(
        "norm", [&] { keep(norm(x_).value()); }, [&] { check(cublasSnrm2_64(handle, n_, px_, 1, &result)); });
    verify(std::abs(norm(x_).value() - result) <= 1e-4 * result, "a norm");
    compare(
        "axpby", [&] { axpby(half, x_, half, y_), wait(); },
        [&] {
          check(cublasSscal_64(handle, n_, &half, py_, 1));
          check(cublasSaxpy_64(handle, n_, &half, px_, 1, py_, 1));
          wait();
        });
    compare(
        "multiplyElements", [&] { multiplyElements(x_, x_, y_), wait(); },
        [&] {
          check(cublasSdgmm_64(handle, CUBLAS_SIDE_LEFT, n_, 1, px_, n_, px_, 1, py_, n_));
          wait();
        });
  }

  /// A matrix of about n elements.
  void dense() {
    const auto side = static_cast<Index>(std::sqrt(n_));
    DenseMatrix<float> matrix(side, side, host_.data(), side);
    const SpreadArray<float> in(matrix.columnSplit());
    SpreadArray<float> out(matrix.rowSplit());
    const float one = 1;
    const float zero = 0;
    compare(
        "a dense product of spread vectors", [&] { matrix.multiply(1, in, 0, out), wait(); },
        [&] {
          check(cublasSgemv_64(device_.cublas(), CUBLAS_OP_N, side, side, &one, px_, side, px_, 1, &zero, py_,
                               1));
          wait();
        });
  }

 private:
  std::size_t bytes() const { return n_ * sizeof(float); }
  void wait() const { check(cudaStreamSynchronize(device_.stream())); }

  float plainDot(Range items) const {
    float result = 0;
    check(cublasSdot_64(device_.cublas(), items.size(), px_ + items.begin, 1, px_ + items.begin, 1, &result));
    return result;
  }

  void compare(const std::string& what, const Action& ours, const Action& peer) const {
    const auto samples = timeInTurns(n_ > 1 << 20 ? 3 : 201, {peer, ours});
    bench_.add({what + ", " + bytesText(bytes()), "us", samples[1] * 1e6, "plain CUDA", samples[0] * 1e6});
  }

  Bench& bench_;
  GpuContext& gpus_;
  Device& device_;
  const Index n_;
  const std::vector<float> host_;
  const Split split_;
  SpreadArray<float> x_, y_;
  float* const px_;
  float* const py_;
};

/// The time for each should not depend on how many there are.
void measureMany(Bench& bench, Device& device, int count) {
  const auto add = [&](const std::string& what, const Action& action) {
    bench.add(
        {"each of " + std::to_string(count) + " " + what, "us", timeInTurns(3, {action})[0] * (1e6 / count)});
  };
  add("live buffers", [&] {
    std::deque<DeviceBuffer<char>> buffers;
    for (int i = 0; i < count; ++i) buffers.emplace_back(device, 1000 + i % 777);
  });
  add("live PerDevice objects", [&] {
    const std::vector<PerDevice<int>> objects(count);
    for (const PerDevice<int>& object : objects) keep(object[device]);
  });
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({});
  Device& device = gpus.fastest();
  gpus.setActiveGPUs({device.id()});
  device.makeCurrent();
  for (const Index n : {1, 100'003, 500'000'009}) {
    Corner corner(bench, gpus, n);
    corner.runs();
    corner.arrays();
    corner.vectors();
    corner.dense();
  }
  for (const int count : {100, 100'000}) measureMany(bench, device, count);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What do tiny, odd and huge inputs cost on one GPU, beside plain CUDA?",
                     measure);
}

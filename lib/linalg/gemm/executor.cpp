// A step is issued to its stream once all its dependencies have been issued to theirs. One thread drives
// all devices, and never blocks; see CopyQueue.

#include "linalg/gemm/executor.hpp"

#include <algorithm>
#include <deque>

#include "copy/copy_queue.hpp"
#include "copy/copy_streams.hpp"
#include "copy/route.hpp"
#include "device/handle_scope.hpp"
#include "linalg/blas.hpp"

namespace gpuctx::detail {
namespace {

using gemm_plan::Step;
using gemm_plan::Stream;
using gemm_plan::View;

/// One device's memory and streams.
struct DeviceResources {
  DeviceResources(const DeviceMemory& allocation, std::array<std::size_t, 2> bytes)
      : device(allocation.device()),
        handles(device),
        memory(allocation),
        streams(streamsOf(device)),
        uploads(device, Direction::upload, stream(Stream::upload), bytes[0]),
        downloads(device, Direction::download, stream(Stream::download), bytes[1]) {
    const Event allocated = stream(Stream::compute).record();
    for (const Stream writer : {Stream::upload, Stream::peerCopy}) stream(writer).wait(allocated);
  }

  static std::array<StreamRef, 4> streamsOf(Device& device) {
    const CopyStreams& copies = CopyStreams::of(device);
    return {copies.upload, copies.peer, StreamRef::mainOf(device), copies.download};
  }
  StreamRef stream(Stream which) const { return streams[static_cast<std::size_t>(which)]; }

  Device& device;
  const HandleScope handles;
  const DeviceMemory& memory;
  const std::array<StreamRef, 4> streams;
  CopyQueue uploads;
  CopyQueue downloads;
  /// For each stream, the steps that have not been issued, in reverse order.
  std::array<std::vector<std::size_t>, 4> pending;
};

class Executor {
 public:
  Executor(const GemmArguments& arguments, const std::array<MatrixArgument, 3>& matrices,
           const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory)
      : arguments_(arguments),
        blas_(Blas::of(arguments.type)),
        matrices_(matrices),
        steps_(schedule.steps),
        states_(steps_.size()) {
    std::vector<std::array<std::size_t, 2>> bytes(memory.size());
    for (const Step& step : steps_) {
      if (step.stream == Stream::upload || step.stream == Stream::download)
        bytes[step.device][step.stream == Stream::download] +=
            step.rows.size() * step.columns.size() * blas_.bytes;
      for (const std::size_t earlier : step.dependencies) ++states_[earlier].dependents;
    }
    for (std::size_t i = 0; i < memory.size(); ++i) {
      const DeviceGuard guard(memory[i].device());
      devices_.emplace_back(memory[i], bytes[i]);
    }
    for (std::size_t i = steps_.size(); i-- > 0;)
      devices_[steps_[i].device].pending[static_cast<std::size_t>(steps_[i].stream)].push_back(i);
  }
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  ~Executor() {
    if (isComplete_) return;
    for (const DeviceResources& resources : devices_) {
      for (const StreamRef& stream : resources.streams) ignoringErrors([&] { stream.synchronize(); });
    }
  }

  void run() {
    const auto hasDownloaded = [](const DeviceResources& resources) {
      return resources.downloads.isFlushed();
    };
    const auto isDone = [&] {
      return issued_ == steps_.size() && std::ranges::all_of(devices_, hasDownloaded);
    };
    DeviceState::of(devices_.front().device).gpu.node.hostThreads.poll(isDone, [&] {
      bool advanced = false;
      for (DeviceResources& resources : devices_) advanced = advance(resources) || advanced;
      return advanced;
    });
    // Every other step precedes a download.
    for (const DeviceResources& resources : devices_) resources.stream(Stream::download).synchronize();
    isComplete_ = true;
  }

 private:
  struct StepState {
    bool isIssued = false;
    std::size_t dependents = 0;
    std::unique_ptr<Event> completion;  ///< kept until its last dependent has been issued
  };

  bool advance(DeviceResources& resources) {
    const DeviceGuard guard(resources.device);
    bool issued = false;
    const auto isIssued = [&](std::size_t step) { return states_[step].isIssued; };
    for (std::vector<std::size_t>& stream : resources.pending) {
      for (; !stream.empty() && std::ranges::all_of(steps_[stream.back()].dependencies, isIssued);
           stream.pop_back()) {
        issue(stream.back());
        issued = true;
      }
    }
    const bool uploaded = resources.uploads.advance();
    return resources.downloads.advance() || uploaded || issued;
  }

  void issue(std::size_t index) {
    const Step& step = steps_[index];
    DeviceResources& resources = devices_[step.device];
    if (step.stream == Stream::upload || step.stream == Stream::download) {
      const Direction direction = step.stream == Stream::upload ? Direction::upload : Direction::download;
      CopyQueue& queue = step.stream == Stream::upload ? resources.uploads : resources.downloads;
      if (!step.dependencies.empty()) queue.then([this, index] { waitForDependencies(index); });
      const MatrixArgument& matrix = matrices_[static_cast<std::size_t>(step.matrix)];
      queue.push(matrix.copy(direction, step.rows, step.columns, resources.device,
                             address(resources, step.view), step.view.ld));
      return queue.then([this, index] { markIssued(index); });
    }
    waitForDependencies(index);
    step.stream == Stream::peerCopy ? copyFromPeer(step, resources) : compute(step, resources);
    markIssued(index);
  }

  StreamRef streamOf(std::size_t index) const {
    return devices_[steps_[index].device].stream(steps_[index].stream);
  }

  void waitForDependencies(std::size_t index) {
    for (const std::size_t earlier : steps_[index].dependencies) {
      StepState& state = states_[earlier];
      streamOf(index).wait(*state.completion);
      if (--state.dependents == 0) state.completion.reset();
    }
  }

  void markIssued(std::size_t index) {
    if (states_[index].dependents > 0) states_[index].completion = std::make_unique<Event>(streamOf(index));
    states_[index].isIssued = true;
    ++issued_;
  }

  std::byte* address(const DeviceResources& resources, View view) const {
    return resources.memory.data() + view.offset * blas_.bytes;
  }

  void copyFromPeer(const Step& step, const DeviceResources& resources) const {
    const auto tile = [&](const DeviceResources& owner, View view) {
      return MemoryRef::ownedBy(owner.device, address(owner, view), view.ld * blas_.bytes);
    };
    const Copy copy(tile(resources, step.view), tile(devices_[step.sourceDevice], step.source),
                    step.rows.size() * blas_.bytes, step.columns.size());
    enqueueCopy(copy, resources.device, resources.stream(Stream::peerCopy));
  }

  void compute(const Step& step, const DeviceResources& resources) const {
    const Blas::Value factor =
        blas_.encode(std::array<Number, 3>{0, 1, arguments_.beta}[static_cast<std::size_t>(step.factor)]);
    std::byte* c = address(resources, step.view);
    if (step.isAddition()) {
      return blas_.geam(resources.device.cublas(), step.rows.size(), step.columns.size(), blas_.encode(1),
                        {c, step.view.ld}, factor, {address(resources, step.addend), step.addend.ld}, c,
                        step.view.ld);
    }
    blas_.gemm(resources.device.cublas(), step.rows.size(), step.columns.size(), step.depth,
               blas_.encode(arguments_.alpha), {address(resources, step.a), step.a.ld, arguments_.transA},
               {address(resources, step.b), step.b.ld, arguments_.transB}, factor, c, step.view.ld);
  }

  const GemmArguments& arguments_;
  const Blas& blas_;
  const std::array<MatrixArgument, 3>& matrices_;
  const std::vector<Step>& steps_;
  std::vector<StepState> states_;
  std::deque<DeviceResources> devices_;
  std::size_t issued_ = 0;
  bool isComplete_ = false;
};

}  // namespace

void runGemm(const GemmArguments& arguments, const std::array<MatrixArgument, 3>& matrices,
             const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory) {
  Executor(arguments, matrices, schedule, memory).run();
}

}  // namespace gpuctx::detail

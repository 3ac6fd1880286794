// The hologram of a point cloud, on all GPUs. Rows differ in cost, so parallelFor assigns them
// to the GPUs in chunks.
// usage: hologram [PICTURE.pgm [POINTS]]

#include <gpuctx/gpuctx.hpp>

#include <cstdlib>

#include "hologram.hpp"

using namespace hologram;

int main(int argc, char** argv) {
  const int count = argc > 2 ? static_cast<int>(std::strtol(argv[2], nullptr, 10)) : 7500;
  if (count < 1) {
    std::cerr << "usage: hologram [PICTURE.pgm [POINTS]], where POINTS is a positive number\n";
    return 2;
  }
  auto& gpus = gpuctx::GpuContext::instance();
  if (gpus.deviceCount() == 0) {
    std::cerr << "No GPU: " << gpus.whyNoDevices() << '\n';
    return 1;
  }
  const std::vector<Point> cloud = knot(count);
  gpuctx::ReplicatedArray<Point> points(count);
  points.broadcast(cloud);
  const gpuctx::PinnedBuffer<double2> field(gpuctx::Index{width} * height);  // every GPU can write to it

  std::cout << gpus.parallelFor(
      height, {.score = gpuctx::Score::fp64}, [&](gpuctx::Device& device, gpuctx::Range rows) {
        render<<<dim3(rows.size(), width / 128), 128, 0, device.stream()>>>(
            points.on(device), count, static_cast<int>(rows.begin), &field[rows.begin * width]);
      });
  return finish(cloud, field.data(), argc > 1 ? argv[1] : "hologram.pgm");
}

// The hologram of a point cloud, on the GPUs of all ranks. It is computed several times, like the frames of
// a video, so that a Balancer can learn what the rows cost.
// usage: mpirun hologram_ranks [PICTURE.pgm]

#include <gpuctx/mpi.hpp>

#include "hologram.hpp"

using namespace hologram;

namespace {

int draw(const gpuctx::mpi::Cluster& cluster, const char* path) {
  constexpr int count = 7500;
  const bool first = cluster.rank() == 0;
  const std::vector<Point> cloud = knot(first ? count : 0);
  gpuctx::ReplicatedArray<Point> points(count);
  cluster.broadcast(0, cloud, points);

  gpuctx::mpi::Balancer balancer(cluster, height, {.score = gpuctx::Score::fp64});
  gpuctx::SpreadArray<double2> field(balancer.split(), {.perItem = width});
  for (int frame = 0; frame < 3; ++frame) {
    balancer.run([&](gpuctx::Device& device, gpuctx::Range rows) {
      render<<<dim3(rows.size(), width / 128), 128, 0, device.stream()>>>(
          points.on(device), count, static_cast<int>(rows.begin), field.part(device, rows));
    });
    rebalance(balancer, field);
  }

  std::vector<double2> whole(first ? width * height : 0);
  cluster.gather(0, field, whole);
  return first ? finish(cloud, whole.data(), path) : 0;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = draw(gpuctx::mpi::Cluster(MPI_COMM_WORLD), argc > 1 ? argv[1] : "hologram.pgm");
  MPI_Finalize();
  return status;
}

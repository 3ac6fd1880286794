// A dot product on the GPUs of all ranks.
// usage: mpirun dot_ranks

#include <gpuctx/mpi.hpp>

#include <cublas_v2.h>
#include <iostream>

int main(int argc, char** argv) {
  using namespace gpuctx;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const mpi::Cluster cluster(MPI_COMM_WORLD);    // assigns the GPUs to the ranks
  const Split split = cluster.split(1'000'000);  // this rank's shares

  SpreadArray<double> x(split);
  x.scatter(std::vector(x.size(), 0.5));
  const double dot = cluster.sum(split, [&](Device& device, Range mine) {
    const double* part = x.part(device, mine);
    double result = 0;
    check(cublasDdot_64(device.cublas(), mine.size(), part, 1, part, 1, &result));
    return result;
  });

  std::cout << "rank " << cluster.rank() << ": " << split << "; x.x = " << dot << '\n';
  MPI_Finalize();
  return dot == 250'000 ? 0 : 1;
}

// Compiled for one GPU, without PTX.

namespace gallery {

static __global__ void onlyMachineCode() {}

void launchMachineCode() { onlyMachineCode<<<1, 1>>>(); }

}  // namespace gallery

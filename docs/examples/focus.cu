// A focus stack: one field, propagated to many distances by the angular spectrum method and gathered in host
// memory. The field is a Gaussian beam, so the result can be checked against a formula.

#include <gpuctx/gpuctx.hpp>

#include <cufft.h>
#include <cmath>
#include <complex>
#include <iostream>
#include <numbers>
#include <vector>

using namespace gpuctx;
using Complex = std::complex<float>;

namespace {

constexpr int side = 2048;
constexpr int pixels = side * side;
constexpr int planes = 64;
constexpr double pi = std::numbers::pi;
constexpr double pitch = 4e-6;  // all lengths are in metres
constexpr double wavelength = 532e-9;
constexpr double waist = 150e-6;
constexpr double spacing = 5e-3;

/// Computes the spectrum at distance z. It omits the phase of the plane wave, and includes the scale factor
/// of the inverse transform.
__global__ void propagate(const cufftComplex* spectrum, double z, cufftComplex* result) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= pixels) return;
  const auto sine = [](int index) {
    return wavelength * (index < side / 2 ? index : index - side) / (side * pitch);
  };
  const double x = sine(i % side);
  const double y = sine(i / side);
  double re = 0;
  double im = 0;
  sincospi(2 * z / wavelength * (sqrt(1 - x * x - y * y) - 1), &im, &re);
  result[i] = cuCmulf(spectrum[i], {static_cast<float>(re / pixels), static_cast<float>(im / pixels)});
}

class Fft {
 public:
  explicit Fft(Device& device) {
    check(cufftPlan2d(&plan_, side, side, CUFFT_C2C), "planning the FFT");
    check(cufftSetStream(plan_, device.stream()));
  }
  Fft(const Fft&) = delete;
  Fft& operator=(const Fft&) = delete;
  ~Fft() { cufftDestroy(plan_); }

  void transform(cufftComplex* data, int direction) const {
    check(cufftExecC2C(plan_, data, data, direction));
  }

 private:
  cufftHandle plan_ = 0;
};

cufftComplex* native(Complex* values) { return reinterpret_cast<cufftComplex*>(values); }

std::complex<double> beam(int pixel, double z) {
  const int x = pixel % side - side / 2;
  const int y = pixel / side - side / 2;
  const std::complex<double> spread(1, z * wavelength / (pi * waist * waist));
  return std::exp(-(x * x + y * y) * pitch * pitch / (waist * waist * spread)) / spread;
}

}  // namespace

int main() {
  std::vector<Complex> field(pixels);
  for (int i = 0; i < pixels; ++i) field[i] = beam(i, 0);

  const PerDevice<Fft> fft;
  ReplicatedArray<Complex> spectrum(pixels);
  spectrum.broadcast(field);
  GpuContext::instance().forEachActive(
      [&](Device& device) { fft[device].transform(native(spectrum.on(device)), CUFFT_FORWARD); });

  std::vector<Complex> stack(Index{planes} * pixels);
  std::cout << streamThrough(
      planes, std::tuple{output(stack, pixels)}, [&](Device& device, Range chunk, Complex* plane) {
        const auto [blocks, threads] = device.launchSize(pixels);
        for (Index i = chunk.begin; i < chunk.end; ++i, plane += pixels) {
          propagate<<<blocks, threads, 0, device.stream()>>>(native(spectrum.on(device)),
                                                             static_cast<double>(i) * spacing, native(plane));
          fft[device].transform(native(plane), CUFFT_INVERSE);
        }
      });

  // The formula uses the paraxial approximation, whose error is about (wavelength / (pi waist))^2.
  double squaredError = 0;
  double squaredSize = 0;
  for (Index i = 0; i < std::ssize(stack); i += 101) {
    const Index plane = i / pixels;
    const std::complex<double> exact =
        beam(static_cast<int>(i % pixels), static_cast<double>(plane) * spacing);
    squaredError += std::norm(std::complex<double>(stack[i]) - exact);
    squaredSize += std::norm(exact);
  }
  const double error = std::sqrt(squaredError / squaredSize);
  std::cout << "relative error " << error << '\n';
  return error < 1e-5 ? 0 : 1;
}

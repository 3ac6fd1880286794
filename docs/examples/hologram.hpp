#pragma once

// The code that both hologram programs use: the kernel, a check on the host, and the output of the picture.
//
// A point contributes to a pixel only inside the cone that the pixel pitch can sample, so rows differ in
// cost. Each pixel is summed by one thread, so there is nothing to add up across GPUs.

#include <cuda_runtime.h>
#include <cmath>
#include <fstream>
#include <iostream>
#include <numbers>
#include <string_view>
#include <vector>

namespace hologram {

constexpr int width = 1920;
constexpr int height = 1080;
constexpr double pitch = 4.3e-6;
constexpr double wavelength = 532e-9;
constexpr double pi = std::numbers::pi;

struct Point {
  double x, y, z, amplitude;
};

/// Computes one row per blockIdx.x, starting at `firstRow`. `rows` points to the output for `firstRow`.
static __global__ void render(const Point* points, int count, int firstRow, double2* rows) {
  const int column = static_cast<int>(blockIdx.y * blockDim.x + threadIdx.x);
  const int row = firstRow + static_cast<int>(blockIdx.x);
  constexpr double t = wavelength / (2 * pitch);
  constexpr double slopeSquared = t * t / (1 - t * t);
  double2 sum{0, 0};
  for (int j = 0; j < count; ++j) {
    const Point p = points[j];
    const double dx = (column - width / 2.0) * pitch - p.x;
    const double dy = (row - height / 2.0) * pitch - p.y;
    if (dx * dx >= slopeSquared * (dy * dy + p.z * p.z) || dy * dy >= slopeSquared * (dx * dx + p.z * p.z))
      continue;
    const double squared = dx * dx + dy * dy + p.z * p.z;
    double sine = 0;
    double cosine = 0;
    sincospi(sqrt(squared) * (2 / wavelength), &sine, &cosine);
    const double size = p.amplitude * p.z / (wavelength * squared);
    sum.x += size * sine;
    sum.y -= size * cosine;
  }
  rows[blockIdx.x * width + column] = sum;
}

/// Returns points on a trefoil knot, placed off centre.
inline std::vector<Point> knot(int count) {
  std::vector<Point> cloud(count);
  for (int j = 0; j < count; ++j) {
    const double a = 2 * pi * j / count;
    cloud[j] = {1.3e-3 * (std::sin(a) + 2 * std::sin(2 * a)),
                1.3e-3 * (std::cos(a) - 2 * std::cos(2 * a)) + 5e-3, 0.1 + 2e-3 * std::sin(3 * a), 1};
  }
  return cloud;
}

/// Compares every 4999th pixel with a direct evaluation of the formula in long double.
inline double relativeError(const std::vector<Point>& cloud, const double2* field) {
  const long double t = wavelength / (2.0L * pitch);
  const long double slope = t / std::sqrt(1 - t * t);
  long double error = 0;
  long double norm = 0;
  for (int pixel = 0; pixel < width * height; pixel += 4999) {
    const int row = pixel / width;
    long double re = 0;
    long double im = 0;
    for (const Point& p : cloud) {
      const long double dx = (pixel % width - width / 2.0L) * pitch - p.x;
      const long double dy = (row - height / 2.0L) * pitch - p.y;
      const long double z = p.z;
      if (std::abs(dx) >= slope * std::hypot(dy, z) || std::abs(dy) >= slope * std::hypot(dx, z)) continue;
      const long double r = std::sqrt(dx * dx + dy * dy + z * z);
      const long double phase = 2 * std::numbers::pi_v<long double> * std::fmod(r / wavelength, 1.0L);
      re += p.amplitude * z / (wavelength * r * r) * std::sin(phase);
      im -= p.amplitude * z / (wavelength * r * r) * std::cos(phase);
    }
    error += std::pow(field[pixel].x - re, 2) + std::pow(field[pixel].y - im, 2);
    norm += re * re + im * im;
  }
  return static_cast<double>(std::sqrt(error / norm));
}

/// Writes the amplitude as a PGM image, in which twice the mean amplitude is white.
inline bool writePicture(const char* path, const double2* field) {
  double mean = 0;
  for (int i = 0; i < width * height; ++i) mean += std::hypot(field[i].x, field[i].y) / (width * height);
  std::ofstream out(path, std::ios::binary);
  out << "P5 " << width << ' ' << height << " 255\n";
  for (int i = 0; i < width * height; ++i) {
    out.put(
        static_cast<char>(static_cast<int>(std::fmin(255, 128 * std::hypot(field[i].x, field[i].y) / mean))));
  }
  return out.flush().good();
}

/// Checks the field and writes the picture; returns the exit status.
inline int finish(const std::vector<Point>& cloud, const double2* field, const char* path) {
  const double error = relativeError(cloud, field);
  const std::string_view bytes(reinterpret_cast<const char*>(field), sizeof(double2) * width * height);
  const bool written = writePicture(path, field);
  std::cout << "relative error against the host: " << error
            << "\nhash of the field: " << std::hash<std::string_view>()(bytes) << '\n'
            << (written ? "wrote " : "could not write ") << path << '\n';
  return written && error < 1e-8 ? 0 : 1;
}

}  // namespace hologram

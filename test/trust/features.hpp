#pragma once

#include <functional>
#include <string>
#include <vector>

namespace gpuctx::test {

/// A small use of one feature on the active devices. It keeps nothing, and returns true if it succeeds.
struct Feature {
  std::string name;
  std::function<bool()> isRight;
};

std::vector<Feature> features();

}  // namespace gpuctx::test

#include <gpuctx/split.hpp>

#include <sstream>

#include "support/errors.hpp"

using namespace gpuctx;

TEST_CASE("a split knows the owner of each item") {
  const Split split({{3, {10, 14}}, {0, {14, 14}}, {1, {14, 20}}});
  CHECK(split.size() == 3);
  CHECK(split.range() == Range{10, 20});
  CHECK(split[2] == Share{1, {14, 20}});
  CHECK(split.owner(10) == 3);
  CHECK(split.owner(13) == 3);
  CHECK(split.owner(14) == 1);
  CHECK(split.rangeOf(1) == Range{14, 20});
  CHECK(split.rangeOf(7).empty());
  CHECK_REJECTED("item 20 requested, but the split covers [10, 20)", split.owner(20));
  CHECK_REJECTED("item 9", split.owner(9));
  CHECK_REJECTED("share 3 requested", split[3]);
}

TEST_CASE("a split prints on one line") {
  std::ostringstream out;
  out << Split({{0, {0, 6}}, {2, {6, 9}}});
  CHECK(out.str() == "GPU 0: [0, 6), GPU 2: [6, 9)");
}

TEST_CASE("a split with a gap, a backward range or a device twice is rejected") {
  CHECK_REJECTED("ends at 4", Split({{0, {0, 4}}, {1, {5, 9}}}));
  CHECK_REJECTED("[4, 2)", Split({{0, {4, 2}}}));
  CHECK_REJECTED("GPU 1 has two shares", Split({{1, {0, 1}}, {0, {1, 2}}, {1, {2, 3}}}));
  CHECK_REJECTED("GPU -1", Split({{-1, {0, 1}}}));
}

#include "byte_set.hpp"

#include <algorithm>
#include <bit>

namespace gpuctx::sim {

void ByteSet::mark(Page& page, std::uintptr_t base, std::uintptr_t begin, std::uintptr_t end) {
  end = std::min(end, base + pageBytes);
  for (begin = std::max(begin, base); begin < end;) {
    const std::size_t count = std::min(end - begin, 64 - begin % 64);
    page[begin % pageBytes / 64] |= ~std::uint64_t{0} >> (64 - count) << begin % 64;
    begin += count;
  }
}

void ByteSet::add(std::uintptr_t begin, std::uintptr_t end) {
  begin_ = std::min(begin_, begin);
  end_ = std::max(end_, end);
  for (std::uintptr_t base = begin - begin % pageBytes; base < end; base += pageBytes)
    mark(pages_[base], base, begin, end);
}

void ByteSet::add(const ByteSet& other) {
  begin_ = std::min(begin_, other.begin_);
  end_ = std::max(end_, other.end_);
  for (const auto& [base, page] : other.pages_) {
    Page& own = pages_[base];
    for (std::size_t i = 0; i < own.size(); ++i) own[i] |= page[i];
  }
}

Region ByteSet::bounds() const {
  return {std::bit_cast<const void*>(begin_), pages_.empty() ? 0 : end_ - begin_};
}

void ByteSet::findCommon(const Page& a, const Page& b, std::uintptr_t base,
                         std::optional<std::uintptr_t>& lowest) {
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] & b[i])
      lowest = std::min(lowest.value_or(UINTPTR_MAX), base + 64 * i + std::countr_zero(a[i] & b[i]));
  }
}

std::optional<std::uintptr_t> ByteSet::firstCommon(const ByteSet& other) const {
  const bool isSmaller = pages_.size() < other.pages_.size();
  const auto& larger = isSmaller ? other.pages_ : pages_;
  std::optional<std::uintptr_t> lowest;
  for (const auto& [base, page] : isSmaller ? pages_ : other.pages_) {
    if (const auto found = larger.find(base); found != larger.end())
      findCommon(page, found->second, base, lowest);
  }
  return lowest;
}

std::optional<std::uintptr_t> ByteSet::firstCommon(const Region& region) const {
  std::optional<std::uintptr_t> lowest;
  for (const auto& [base, page] : pages_) {
    if (base + pageBytes <= region.begin || base >= region.begin + region.extent()) continue;
    Page rows{};
    for (std::size_t row = base > region.begin ? (base - region.begin) / region.pitch : 0; row < region.rows;
         ++row) {
      const std::uintptr_t begin = region.begin + row * region.pitch;
      if (begin >= base + pageBytes) break;
      mark(rows, base, begin, begin + region.width);
    }
    findCommon(page, rows, base, lowest);
  }
  return lowest;
}

}  // namespace gpuctx::sim

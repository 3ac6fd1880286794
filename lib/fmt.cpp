// The parts of fmt that its own library would hold. They are compiled once and linked statically, so that an
// installed gpuctx does not need libfmt.so.

#include <fmt/format-inl.h>

template std::locale fmt::locale_ref::get<std::locale>() const;

namespace fmt::detail {
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);
}  // namespace fmt::detail

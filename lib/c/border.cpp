#include "c/border.hpp"

#include <array>

namespace gpuctx::detail {
namespace {

/// It has no destructor, so calls still work while a thread or the process ends.
struct LastFailure {
  std::array<char, 2048> message;
  int code;
  std::uint64_t count;
};
constinit thread_local LastFailure last{};

gpuctxStatus record(gpuctxStatus status, std::string_view message, int code) {
  last.message[message.copy(last.message.data(), last.message.size() - 1)] = '\0';
  last.code = code;
  ++last.count;
  return status;
}

}  // namespace

gpuctxStatus recordFailure() noexcept {
  try {
    throw;
  } catch (const BodyFailure& error) {
    return record(GPUCTX_BODY_FAILED, error.what(), error.status());
  } catch (const Error& error) {
    return record(error.fatal()         ? GPUCTX_FATAL
                  : error.status() != 0 ? GPUCTX_CUDA_FAILED
                                        : GPUCTX_REJECTED,
                  error.what(), error.status());
  } catch (const std::exception& error) {
    return record(GPUCTX_HOST_FAILED, error.what(), 0);
  } catch (...) {
    return record(GPUCTX_HOST_FAILED, "an exception of an unknown type", 0);
  }
}

std::uint64_t failuresSoFar() { return last.count; }

}  // namespace gpuctx::detail

const char* gpuctxLastError() { return gpuctx::detail::last.message.data(); }
int gpuctxLastErrorCode() { return gpuctx::detail::last.code; }

gpuctxStatus gpuctxReject(const char* message) {
  using namespace gpuctx::detail;
  return statusOf([&] { reject("{}", &required(message, "message")); });
}

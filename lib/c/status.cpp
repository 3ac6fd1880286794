#include "c/status.hpp"

#include <array>

namespace gpuctx::detail {
namespace {

/// It is trivially destructible, so that the C interface still works while a thread or the process exits.
struct LastFailure {
  std::array<char, 2048> message;
  int code;
  gpuctxErrorKind kind;
  gpuctxLibrary library;
  std::uint64_t count;
};
constinit thread_local LastFailure last{};

using Kind = Error::Kind;
using Library = Error::Library;
static_assert(GPUCTX_OTHER_KIND == static_cast<int>(Kind::other));
static_assert(GPUCTX_IN_OTHER == static_cast<int>(Library::other));

gpuctxStatus record(gpuctxStatus status, std::string_view message, Kind kind,
                    Library library = Library::gpuctx, int code = 0) {
  last.message[message.copy(last.message.data(), last.message.size() - 1)] = '\0';
  last.code = code;
  last.kind = static_cast<gpuctxErrorKind>(kind);
  last.library = static_cast<gpuctxLibrary>(library);
  ++last.count;
  return status;
}

gpuctxStatus statusFor(const Error& error) {
  if (dynamic_cast<const BodyFailure*>(&error)) return GPUCTX_BODY_FAILED;
  if (error.fatal()) return GPUCTX_FATAL;
  if (error.kind() == Kind::hostResources) return GPUCTX_HOST_FAILED;
  return error.library() == Library::gpuctx ? GPUCTX_REJECTED : GPUCTX_CUDA_FAILED;
}

}  // namespace

gpuctxStatus recordFailure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(statusFor(error), error.what(), error.kind(), error.library(), error.status());
  } catch (const std::bad_alloc& error) {
    return record(GPUCTX_HOST_FAILED, error.what(), Kind::hostResources);
  } catch (const std::exception& error) {
    return record(GPUCTX_HOST_FAILED, error.what(), Kind::other);
  } catch (...) {
    return record(GPUCTX_HOST_FAILED, "an exception of an unknown type", Kind::other);
  }
}

std::uint64_t failureCount() { return last.count; }

}  // namespace gpuctx::detail

const char* gpuctxLastError() { return gpuctx::detail::last.message.data(); }
int gpuctxLastErrorCode() { return gpuctx::detail::last.code; }
gpuctxErrorKind gpuctxLastErrorKind() { return gpuctx::detail::last.kind; }
gpuctxLibrary gpuctxLastErrorLibrary() { return gpuctx::detail::last.library; }

gpuctxStatus gpuctxReject(const char* message) {
  using namespace gpuctx::detail;
  return statusOf([&] { throwInvalid("{}", &required(message, "message")); });
}

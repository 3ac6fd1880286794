#pragma once

#include <gpuctx/body.hpp>
#include <gpuctx/check.hpp>

#include <cuda_runtime_api.h>
#include <type_traits>

namespace gpuctx::detail {

/// Calls the user's code. If that returns a status, it is passed to `check`; any other result is discarded.
template <class F, class... Arguments>
void callChecked(F&& code, Arguments&&... arguments) {
  if constexpr (std::is_enum_v<std::decay_t<decltype(code(arguments...))>>) {
    check(code(arguments...), "the call whose status a body returned");
  } else {
    code(arguments...);
  }
}

// Note [Whose last error]
// A failed launch only sets the last error of the CUDA runtime that launched it, which may be a static copy
// inside the user's program. The two functions that read the last error are therefore named in this header,
// so that they bind to the user's runtime.

/// A type-erased, non-owning reference to a Body.
struct BodyRef {
  template <Body F>
  explicit BodyRef(const F& body)
      : object(&body),
        call([](const void* self, Device& device, Range range) {
          (*static_cast<const F*>(self))(device, range);
        }),
        peekAtLastError([] { return cudaPeekAtLastError(); }),
        takeLastError([] { return cudaGetLastError(); }) {}

  const void* object;
  void (*call)(const void*, Device&, Range);
  cudaError_t (*peekAtLastError)();
  cudaError_t (*takeLastError)();
};

}  // namespace gpuctx::detail

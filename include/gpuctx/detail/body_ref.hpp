#pragma once

#include <gpuctx/body.hpp>
#include <gpuctx/check.hpp>

#include <cuda_runtime_api.h>
#include <type_traits>

namespace gpuctx::detail {

/// Calls the user's code. A status that it returns is checked, and anything else dropped.
template <class F, class... Arguments>
void callChecked(F&& code, Arguments&&... arguments) {
  if constexpr (std::is_enum_v<std::decay_t<decltype(code(arguments...))>>) {
    check(code(arguments...), "the call whose status a body returned");
  } else {
    code(arguments...);
  }
}

// Note [Whose last error]
// A bad launch only sets the last error of the runtime that launched it, and that may be a static copy inside
// the user's program. So the two functions that read it are named here, where the user's code binds them.

/// A borrowed Body without its type.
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

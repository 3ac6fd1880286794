#pragma once

namespace gpuctx {

/// What bounds a job, and so which peak figure ranks the devices for it.
enum class Score {
  fp32,       ///< FLOP/s in single precision, without tensor cores
  fp64,       ///< FLOP/s in double precision, without tensor cores
  bandwidth,  ///< bytes/s of device memory
};

}  // namespace gpuctx

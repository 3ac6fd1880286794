#pragma once

namespace gpuctx {

/// The peak rate by which devices are compared. Choose the one that limits your job.
enum class Score {
  fp32,       ///< FLOP/s in single precision, without tensor cores.
  fp64,       ///< FLOP/s in double precision, without tensor cores.
  bandwidth,  ///< Device memory bandwidth in bytes/s.
};

}  // namespace gpuctx

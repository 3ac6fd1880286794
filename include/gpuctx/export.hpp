#pragma once

/// Marks what libgpuctx exports. It also keeps these types one and the same across plug-ins that are built
/// with hidden visibility.
#define GPUCTX_API __attribute__((visibility("default")))

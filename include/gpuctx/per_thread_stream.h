/** @file
 * Tells gpuctx that the program uses CUDA's per-thread default stream. This header is C99. */

#ifndef GPUCTX_PER_THREAD_STREAM_H
#define GPUCTX_PER_THREAD_STREAM_H

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-*) */

/** Makes gpuctx order its calls and bodies with the calling thread's per-thread default stream as well,
 * for the rest of the process. It makes no CUDA call.
 *
 * This is called automatically if any source file that includes a gpuctx header is compiled with
 * `--default-stream per-thread`. Only other programs, such as those in Fortran, need to call it. */
__attribute__((visibility("default"))) void gpuctxUsePerThreadStreams(void);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
__attribute__((constructor(101))) static void gpuctxAnnouncePerThreadStreams(void) {
  gpuctxUsePerThreadStreams();
}
#endif

/* NOLINTEND(modernize-*) */
#ifdef __cplusplus
}
#endif

#endif

/* gpuctx for C99, and for any language that can call C. It needs no CUDA header.
 *
 * Each call does what its C++ twin of the same name does, under the same rules for threads and bodies. A
 * device is named by its id. A call that fails writes none of its results, unless it says so. A null pointer
 * is refused, unless the call gives it a meaning. */

#ifndef GPUCTX_H
#define GPUCTX_H

#include <gpuctx/per_thread_stream.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-*) */

struct cudaDeviceProp;
struct CUctx_st;        /* a pointer to it is a CUcontext */
struct CUstream_st;     /* a cudaStream_t */
struct cublasContext;   /* a cublasHandle_t */
struct cusparseContext; /* a cusparseHandle_t */

/* Errors */

typedef enum {
  GPUCTX_SUCCESS = 0,
  GPUCTX_REJECTED = 1,    /* a caller's mistake, or no usable GPU */
  GPUCTX_CUDA_FAILED = 2, /* CUDA or one of its libraries failed; the process can go on */
  GPUCTX_FATAL = 3,       /* CUDA is lost to this process, which must restart */
  GPUCTX_BODY_FAILED = 4, /* a body did not return 0 */
  GPUCTX_HOST_FAILED = 5  /* the host ran out of memory or threads */
} gpuctxStatus;

typedef enum {
  GPUCTX_BAD_ARGUMENT = 0,
  GPUCTX_OUT_OF_MEMORY = 1, /* on a GPU, or pinned */
  GPUCTX_NO_DEVICE = 2,
  GPUCTX_HOST_RESOURCES = 3, /* the host's memory or threads */
  GPUCTX_FATAL_KIND = 4,
  GPUCTX_OTHER_KIND = 5
} gpuctxErrorKind;

/* Numbered as gpuctx::Error::Library is. A body's own code is of another library. */
typedef enum {
  GPUCTX_IN_GPUCTX = 0,
  GPUCTX_IN_CUDA = 1,
  GPUCTX_IN_CUBLAS = 2,
  GPUCTX_IN_CUSPARSE = 3,
  GPUCTX_IN_OTHER = 9
} gpuctxLibrary;

/* The message of this thread's last failure, good until its next one; "" before the first. */
const char* gpuctxLastError(void);
/* That failure's status in the numbering of CUDA or its library, or what the body returned; else 0. */
int gpuctxLastErrorCode(void);
/* Its kind, and whose call failed. */
gpuctxErrorKind gpuctxLastErrorKind(void);
gpuctxLibrary gpuctxLastErrorLibrary(void);
/* For a binding's own checks: records a failure with this message, and returns GPUCTX_REJECTED. */
gpuctxStatus gpuctxReject(const char* message);

/* Devices */

typedef enum {
  GPUCTX_FP32 = 0,
  GPUCTX_FP64 = 1,
  GPUCTX_BANDWIDTH = 2
} gpuctxScore;

/* 0 devices, and success, with no driver or no GPU. gpuctxDeviceName(0, ...) then fails with the reason. */
gpuctxStatus gpuctxDeviceCount(int* count);
/* These three point at what lives as long as the process. */
gpuctxStatus gpuctxDeviceName(int device, const char** name);
gpuctxStatus gpuctxDeviceUuid(int device, const char** uuid);
gpuctxStatus gpuctxDeviceProperties(int device, const struct cudaDeviceProp** properties);
gpuctxStatus gpuctxDeviceOrdinal(int device, int* ordinal);
gpuctxStatus gpuctxDeviceScore(int device, int score, double* peak);
gpuctxStatus gpuctxDeviceMemory(int device, size_t* freeBytes, size_t* totalBytes);

/* The most used properties, for languages that cannot read CUDA's headers. */
typedef struct {
  int major;
  int minor; /* compute capability */
  int sms;
  int cores;
  int warpSize;
  int maxThreadsPerBlock;
  size_t sharedBytesPerBlock;
  size_t totalBytes;
  double clockHz;
} gpuctxLimits;
gpuctxStatus gpuctxDeviceLimits(int device, gpuctxLimits* limits);

gpuctxStatus gpuctxStream(int device, struct CUstream_st** stream);
gpuctxStatus gpuctxCublas(int device, struct cublasContext** handle);
gpuctxStatus gpuctxCusparse(int device, struct cusparseContext** handle);
gpuctxStatus gpuctxCudaContext(int device, struct CUctx_st** context);

gpuctxStatus gpuctxCurrent(int* device);
gpuctxStatus gpuctxMakeCurrent(int device);

/* Makes a device current until gpuctxRestore is given the same guard, once, on the same thread. */
typedef struct {
  void* opaque[3];
} gpuctxGuard;
gpuctxStatus gpuctxActivate(int device, gpuctxGuard* guard);
gpuctxStatus gpuctxRestore(gpuctxGuard* guard);

/* Order the device's main stream after, or before, another. A null one is its GPU's default stream. */
gpuctxStatus gpuctxOrderAfter(int device, struct CUstream_st* other);
gpuctxStatus gpuctxOrderBefore(int device, struct CUstream_st* other);
gpuctxStatus gpuctxDeviceSynchronize(int device);
gpuctxStatus gpuctxDeviceRelease(int device);

/* The context */

gpuctxStatus gpuctxSetActiveGPUs(const int* ids, int count);
/* The first `count` usable devices. */
gpuctxStatus gpuctxSetActiveCount(int count);
/* "all", "0,2", "0-3", or UUIDs. */
gpuctxStatus gpuctxSetActiveList(const char* list);
/* Room for gpuctxDeviceCount entries is always enough, here and in gpuctxSplit. */
gpuctxStatus gpuctxActiveGPUs(int* ids, int room, int* count);

gpuctxStatus gpuctxWarmUp(void);
gpuctxStatus gpuctxSynchronize(void);
gpuctxStatus gpuctxShutdown(void);

/* Splitting and running */

/* A device has the items begin, ..., end - 1. */
typedef struct {
  int device;
  int64_t begin;
  int64_t end;
} gpuctxShare;

/* In both kinds of options, 0 or a null pointer means the default. So do null options. */
typedef struct {
  const double* weights;
  const int64_t* capacities;
  int deviceCount;     /* the length of those two */
  int score;           /* a gpuctxScore */
  const double* costs; /* n of them */
  int64_t granularity;
  size_t bytesPerItem;
} gpuctxSplitOptions;

typedef struct {
  int64_t granularity;
  int64_t maxChunk;
  int score;
} gpuctxLoopOptions;

gpuctxStatus gpuctxSplit(int64_t n, const gpuctxSplitOptions* options, gpuctxShare* shares, int room,
                         int* count);

/* Returns 0, or a code of its own to fail the run. `data` is passed on as it is, and may be null. */
typedef int (*gpuctxBody)(int device, int64_t begin, int64_t end, void* data);

gpuctxStatus gpuctxRun(const gpuctxShare* shares, int count, gpuctxBody body, void* data);
gpuctxStatus gpuctxParallelFor(int64_t n, const gpuctxLoopOptions* options, gpuctxBody body, void* data);

/* Data and products */

gpuctxStatus gpuctxCopyBytes(void* to, const void* from, size_t bytes);

gpuctxStatus gpuctxSgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, float alpha,
                         const float* a, int64_t lda, const float* b, int64_t ldb, float beta, float* c,
                         int64_t ldc);
gpuctxStatus gpuctxDgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, double alpha,
                         const double* a, int64_t lda, const double* b, int64_t ldb, double beta, double* c,
                         int64_t ldc);
/* As in CBLAS, complex numbers go by pointer, each a pair of floats or of doubles. */
gpuctxStatus gpuctxCgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, const void* alpha,
                         const void* a, int64_t lda, const void* b, int64_t ldb, const void* beta, void* c,
                         int64_t ldc);
gpuctxStatus gpuctxZgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, const void* alpha,
                         const void* a, int64_t lda, const void* b, int64_t ldb, const void* beta, void* c,
                         int64_t ldc);

/* Not for direct use. A bad launch only sets the last error of the runtime that launched it, which under
 * plain nvcc is a copy inside the program. So in C the two calls that run bodies pass on the program's own
 * cudaPeekAtLastError and cudaGetLastError, which are null if it has none. */

typedef int (*gpuctxErrorReader)(void);
gpuctxStatus gpuctxRunIn(gpuctxErrorReader peek, gpuctxErrorReader take, const gpuctxShare* shares, int count,
                         gpuctxBody body, void* data);
gpuctxStatus gpuctxParallelForIn(gpuctxErrorReader peek, gpuctxErrorReader take, int64_t n,
                                 const gpuctxLoopOptions* options, gpuctxBody body, void* data);
#ifndef __CUDA_ARCH__
static int gpuctxOwnPeek(void) __attribute__((weakref("cudaPeekAtLastError"), unused));
static int gpuctxOwnTake(void) __attribute__((weakref("cudaGetLastError"), unused));
#define gpuctxRun(...) gpuctxRunIn(gpuctxOwnPeek, gpuctxOwnTake, __VA_ARGS__)
#define gpuctxParallelFor(...) gpuctxParallelForIn(gpuctxOwnPeek, gpuctxOwnTake, __VA_ARGS__)
#endif

/* NOLINTEND(modernize-*) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

/** @file
 * The C99 interface to gpuctx, for C and any language that can call C. It needs no CUDA header.
 *
 * Each function behaves like the C++ function of the same name, with the same rules for threads, locking
 * and bodies. Devices are identified by their ids. A function that fails does not write its output
 * arguments. A null pointer is an error unless the function gives it a meaning. */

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

/* Pointers to the last four are CUcontext, cudaStream_t, cublasHandle_t and cusparseHandle_t. */
struct cudaDeviceProp;
struct CUctx_st;
struct CUstream_st;
struct cublasContext;
struct cusparseContext;

/* Errors */

/** The result of a call. After a failure, gpuctxLastError() has the message. */
typedef enum {
  GPUCTX_SUCCESS = 0,     /**< The call succeeded. */
  GPUCTX_REJECTED = 1,    /**< The call was invalid, or there is no usable GPU. */
  GPUCTX_CUDA_FAILED = 2, /**< CUDA or one of its libraries failed. The process can continue. */
  GPUCTX_FATAL = 3,       /**< This process cannot use CUDA again and must restart. */
  GPUCTX_BODY_FAILED = 4, /**< A body returned a value other than 0. */
  GPUCTX_HOST_FAILED = 5  /**< The host ran out of memory or threads. */
} gpuctxStatus;

/** The category of a failure, with the same numbers as gpuctx::Error::Kind. */
typedef enum {
  GPUCTX_BAD_ARGUMENT = 0,   /**< An argument is invalid, or the call is not allowed here. */
  GPUCTX_OUT_OF_MEMORY = 1,  /**< An allocation of device memory or pinned memory failed. */
  GPUCTX_NO_DEVICE = 2,      /**< No GPU is usable, or the requested one is not. */
  GPUCTX_HOST_RESOURCES = 3, /**< The host ran out of memory or threads. */
  GPUCTX_FATAL_KIND = 4,     /**< This process cannot use CUDA again and must restart. */
  GPUCTX_OTHER_KIND = 5      /**< Any other failure. The process can continue. */
} gpuctxErrorKind;

/** The library that gpuctxLastErrorCode() comes from, with the same numbers as gpuctx::Error::Library. */
typedef enum {
  GPUCTX_IN_GPUCTX = 0,   /**< gpuctx detected the error itself, and the code is 0. */
  GPUCTX_IN_CUDA = 1,     /**< The code is a cudaError_t or a CUresult. */
  GPUCTX_IN_CUBLAS = 2,   /**< The code is a cublasStatus_t. */
  GPUCTX_IN_CUSPARSE = 3, /**< The code is a cusparseStatus_t. */
  GPUCTX_IN_OTHER = 9     /**< The code is from elsewhere, such as the return value of a body. */
} gpuctxLibrary;

/** Returns the message of this thread's last failure, or "" if there was none. The text is valid until the
 * thread's next failure. */
const char* gpuctxLastError(void);
/** Returns the status code of the library call that failed, or the body's return value, or otherwise 0. */
int gpuctxLastErrorCode(void);
/** Returns the category of this thread's last failure. */
gpuctxErrorKind gpuctxLastErrorKind(void);
/** Returns the library in which this thread's last failure occurred. */
gpuctxLibrary gpuctxLastErrorLibrary(void);
/** Records a failure with a copy of this message and returns GPUCTX_REJECTED. A language binding can use
 * it to report the results of its own checks. */
gpuctxStatus gpuctxReject(const char* message);

/* Devices */

/** The peak rate by which devices are compared. Choose the one that limits your job. */
typedef enum {
  GPUCTX_FP32 = 0,     /**< FLOP/s in single precision, without tensor cores. */
  GPUCTX_FP64 = 1,     /**< FLOP/s in double precision, without tensor cores. */
  GPUCTX_BANDWIDTH = 2 /**< Device memory bandwidth in bytes/s. */
} gpuctxScore;

/** Gets the number of devices. With no driver or no GPU it succeeds with a count of 0, and
 * gpuctxDeviceName(0, ...) then fails with the reason. */
gpuctxStatus gpuctxDeviceCount(int* count);
/** Gets the product name of the GPU. The string is valid until the process exits. */
gpuctxStatus gpuctxDeviceName(int device, const char** name);
/** Gets the UUID as nvidia-smi prints it. The string is valid until the process exits. */
gpuctxStatus gpuctxDeviceUuid(int device, const char** uuid);
/** Gets the cached result of cudaGetDeviceProperties, which is valid until the process exits. */
gpuctxStatus gpuctxDeviceProperties(int device, const struct cudaDeviceProp** properties);
/** Gets the number that cudaSetDevice takes for the GPU. Slices of one GPU have the same ordinal. */
gpuctxStatus gpuctxDeviceOrdinal(int device, int* ordinal);
/** Gets a peak rate in FLOP/s or bytes/s. `score` is a gpuctxScore. */
gpuctxStatus gpuctxDeviceScore(int device, int score, double* peak);
/** Gets the free and total memory of the GPU. Starts the device. */
gpuctxStatus gpuctxDeviceMemory(int device, size_t* freeBytes, size_t* totalBytes);

/** The most commonly used properties, for languages that cannot read CUDA's headers. */
typedef struct {
  int major;                  /**< The major number of the compute capability. */
  int minor;                  /**< The minor number of the compute capability. */
  int sms;                    /**< The number of SMs; for a slice, only its own. */
  int cores;                  /**< The number of FP32 cores in all those SMs. */
  int warpSize;               /**< The number of threads in a warp. */
  int maxThreadsPerBlock;     /**< The largest block size that can be launched. */
  size_t sharedBytesPerBlock; /**< The shared memory that a block can use without opting in to more. */
  size_t totalBytes;          /**< The size of the GPU's global memory. */
  double clockHz;             /**< The peak SM clock rate. */
} gpuctxLimits;
/** Gets those properties without starting the device. */
gpuctxStatus gpuctxDeviceLimits(int device, gpuctxLimits* limits);

/** Gets the device's main stream, which is created on first use and is valid until the device is released.
 * Only one thread at a time may use it and its handles. */
gpuctxStatus gpuctxStream(int device, struct CUstream_st** stream);
/** Gets the cuBLAS handle that is bound to the main stream, under the same rules. */
gpuctxStatus gpuctxCublas(int device, struct cublasContext** handle);
/** Gets the cuSPARSE handle that is bound to the main stream, under the same rules. */
gpuctxStatus gpuctxCusparse(int device, struct cusparseContext** handle);
/** Gets the primary context of the GPU, for use with the driver API. Starts the device. */
gpuctxStatus gpuctxCudaContext(int device, struct CUctx_st** context);

/** Gets the device that is current on this thread, whether it was set by gpuctx or by cudaSetDevice. */
gpuctxStatus gpuctxCurrent(int* device);
/** Makes the device current on this thread and leaves it current, like cudaSetDevice. */
gpuctxStatus gpuctxMakeCurrent(int device);

/** Storage in which gpuctxActivate saves the thread's previous context. */
typedef struct {
  void* opaque[3]; /**< For use by gpuctx only. */
} gpuctxGuard;
/** Makes the device current on this thread until the guard is passed to gpuctxRestore. */
gpuctxStatus gpuctxActivate(int device, gpuctxGuard* guard);
/** Restores the context that was current before gpuctxActivate. Call it once per guard, on the same
 * thread. */
gpuctxStatus gpuctxRestore(gpuctxGuard* guard);

/** Makes the main stream wait for the work already enqueued on a stream of any GPU. A null stream means
 * the default stream of the device's GPU. Does not block the host. */
gpuctxStatus gpuctxOrderAfter(int device, struct CUstream_st* other);
/** The reverse: makes the other stream wait for the work already enqueued on the main stream. */
gpuctxStatus gpuctxOrderBefore(int device, struct CUstream_st* other);
/** Blocks until the work on the device's streams and on the default stream has finished. */
gpuctxStatus gpuctxDeviceSynchronize(int device);
/** Waits for the device, then destroys its streams and handles. The CUDA context and your own allocations
 * are kept, and the device starts again on its next use. */
gpuctxStatus gpuctxDeviceRelease(int device);

/* The context */

/** Selects the devices with these ids, in this order, for later splits and loops. */
gpuctxStatus gpuctxSetActiveGPUs(const int* ids, int count);
/** Selects the first `count` usable devices. */
gpuctxStatus gpuctxSetActiveCount(int count);
/** Selects devices from text: "all", or ids, ranges and UUIDs separated by commas, such as "0,2" or "0-3". */
gpuctxStatus gpuctxSetActiveList(const char* list);
/** Gets the ids of the active devices and their number. `maxCount` is the length of `ids`; the number of
 * devices is always enough. */
gpuctxStatus gpuctxActiveGPUs(int* ids, int maxCount, int* count);

/** Starts the active devices and creates their streams, handles and worker threads, so that no later call
 * pays for that. */
gpuctxStatus gpuctxWarmUp(void);
/** Blocks until all work on every started GPU has finished. Locks all devices. */
gpuctxStatus gpuctxSynchronize(void);
/** Releases every device and joins the worker threads. gpuctx remains usable. Locks all devices. */
gpuctxStatus gpuctxShutdown(void);

/* Splitting and running */

/** The items that are assigned to one device. */
typedef struct {
  int device;    /**< The id of the device. */
  int64_t begin; /**< The first item, counted from 0. */
  int64_t end;   /**< One past the last item. */
} gpuctxShare;

/** How gpuctxSplit sizes the shares. A field that is 0 or null has its default. */
typedef struct {
  const double* weights;     /**< Relative speeds, one per active device; by default the scores. */
  const int64_t* capacities; /**< The maximum number of items for each active device. */
  int deviceCount;           /**< The length of `weights` and `capacities`. */
  int score;                 /**< The gpuctxScore to use if there are no weights. */
  const double* costs;       /**< The relative cost of each of the n items. */
  int64_t granularity;       /**< Every boundary between shares is a multiple of this, or is n. */
  size_t bytesPerItem;       /**< If not 0, each share must fit in its device's free memory. */
} gpuctxSplitOptions;

/** How gpuctxParallelFor sizes the chunks. A field that is 0 has its default. */
typedef struct {
  int64_t granularity; /**< Every chunk begins at a multiple of this. */
  int64_t maxChunk;    /**< The maximum number of items in a chunk. */
  int score;           /**< The gpuctxScore that sizes the first chunks, before there are timings. */
} gpuctxLoopOptions;

/** Divides [0, n) into one share per active device, and gets the number of shares. `options` may be null.
 * `maxCount` is the length of `shares`; the number of devices is always enough. */
gpuctxStatus gpuctxSplit(int64_t n, const gpuctxSplitOptions* options, gpuctxShare* shares, int maxCount,
                         int* count);

/** The work for the items begin, ..., end - 1 on one device, which is current during the call. Several
 * threads call it concurrently. It returns 0, or any other code to fail the run. `data` is passed through
 * unchanged and may be null. */
typedef int (*gpuctxBody)(int device, int64_t begin, int64_t end, void* data);

/** Calls the body once for each non-empty share, concurrently, and blocks until the GPU work has finished. */
gpuctxStatus gpuctxRun(const gpuctxShare* shares, int count, gpuctxBody body, void* data);
/** Distributes [0, n) over the active devices in chunks that are sized from their measured rates, and
 * blocks until the GPU work has finished. `options` may be null. */
gpuctxStatus gpuctxParallelFor(int64_t n, const gpuctxLoopOptions* options, gpuctxBody body, void* data);

/* Copies and matrix products */

/** Copies between any two kinds of host or device memory, and blocks until the copy is complete. */
gpuctxStatus gpuctxCopyBytes(void* to, const void* from, size_t bytes);

/** Computes C = alpha op(A) op(B) + beta C on the active devices, and blocks until C is complete. The
 * arguments are those of BLAS SGEMM, and the matrices are column-major and in host memory. */
gpuctxStatus gpuctxSgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, float alpha,
                         const float* a, int64_t lda, const float* b, int64_t ldb, float beta, float* c,
                         int64_t ldc);
/** Like gpuctxSgemm, in double precision. */
gpuctxStatus gpuctxDgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, double alpha,
                         const double* a, int64_t lda, const double* b, int64_t ldb, double beta, double* c,
                         int64_t ldc);
/** Like gpuctxSgemm, for complex numbers that are pairs of floats. As in CBLAS, alpha and beta are passed
 * by pointer. */
gpuctxStatus gpuctxCgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, const void* alpha,
                         const void* a, int64_t lda, const void* b, int64_t ldb, const void* beta, void* c,
                         int64_t ldc);
/** Like gpuctxCgemm, for complex numbers that are pairs of doubles. */
gpuctxStatus gpuctxZgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, const void* alpha,
                         const void* a, int64_t lda, const void* b, int64_t ldb, const void* beta, void* c,
                         int64_t ldc);

/* The rest of this header is not for direct use. A failed launch only sets the last error of the CUDA
 * runtime that launched it, and by default nvcc links a static copy of the runtime into the program. The
 * two functions that run bodies are therefore also macros, which pass on the program's own
 * cudaPeekAtLastError and cudaGetLastError. */

/** The type of cudaPeekAtLastError and cudaGetLastError. */
typedef int (*gpuctxErrorReader)(void);
/** Implements gpuctxRun. If `peek` or `take` is null, it reads the last error of gpuctx's own runtime. */
gpuctxStatus gpuctxRunIn(gpuctxErrorReader peek, gpuctxErrorReader take, const gpuctxShare* shares, int count,
                         gpuctxBody body, void* data);
/** Implements gpuctxParallelFor in the same way. */
gpuctxStatus gpuctxParallelForIn(gpuctxErrorReader peek, gpuctxErrorReader take, int64_t n,
                                 const gpuctxLoopOptions* options, gpuctxBody body, void* data);
#ifndef __CUDA_ARCH__
/** The program's cudaPeekAtLastError, or null if it has no CUDA runtime. */
static int gpuctxOwnPeek(void) __attribute__((weakref("cudaPeekAtLastError"), unused));
/** The program's cudaGetLastError, or null if it has no CUDA runtime. */
static int gpuctxOwnTake(void) __attribute__((weakref("cudaGetLastError"), unused));
/** Makes gpuctxRun() detect failed launches in the program's own CUDA runtime. */
#define gpuctxRun(...) gpuctxRunIn(gpuctxOwnPeek, gpuctxOwnTake, __VA_ARGS__)
/** Makes gpuctxParallelFor() detect failed launches in the program's own CUDA runtime. */
#define gpuctxParallelFor(...) gpuctxParallelForIn(gpuctxOwnPeek, gpuctxOwnTake, __VA_ARGS__)
#endif

/* NOLINTEND(modernize-*) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

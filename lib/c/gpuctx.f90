!> gpuctx for Fortran 2018, built on the C interface. Compile this file with your program.
!>
!> Items count from 1, and a range is first:last with both ends included; it is empty if last < first. Devices
!> count from 0, as in CUDA. Messages come from the C interface, where first:last is [first - 1, last).
!>
!> As with ALLOCATE, a failure sets stat if it is present, and otherwise stops the program with the message.
module gpuctx
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: gpuctx_device_count, gpuctx_device_name, gpuctx_device_uuid, gpuctx_device_ordinal
  public :: gpuctx_device_score, gpuctx_device_memory, gpuctx_device_limits, gpuctx_stream, gpuctx_cublas
  public :: gpuctx_cusparse, gpuctx_cuda_context, gpuctx_current, gpuctx_make_current, gpuctx_activate
  public :: gpuctx_restore, gpuctx_order_after, gpuctx_order_before, gpuctx_device_synchronize
  public :: gpuctx_device_release, gpuctx_active_gpus, gpuctx_warm_up, gpuctx_synchronize, gpuctx_shutdown
  public :: gpuctx_run, gpuctx_copy_bytes, gpuctx_sgemm, gpuctx_dgemm, gpuctx_cgemm, gpuctx_zgemm
  public :: gpuctx_set_active_gpus, gpuctx_split, gpuctx_parallel_for, gpuctx_last_error
  public :: gpuctx_last_error_code, gpuctx_last_error_kind, gpuctx_last_error_library, gpuctx_body
  public :: gpuctx_use_per_thread_streams

  integer, parameter, public :: gpuctx_index = c_int64_t
  integer, parameter, public :: gpuctx_success = 0, gpuctx_rejected = 1, gpuctx_cuda_failed = 2, &
                                gpuctx_fatal = 3, gpuctx_body_failed = 4, gpuctx_host_failed = 5
  integer, parameter, public :: gpuctx_bad_argument = 0, gpuctx_out_of_memory = 1, gpuctx_no_device = 2, &
                                gpuctx_host_resources = 3, gpuctx_fatal_kind = 4, gpuctx_other_kind = 5
  integer, parameter, public :: gpuctx_in_gpuctx = 0, gpuctx_in_cuda = 1, gpuctx_in_cublas = 2, &
                                gpuctx_in_cusparse = 3, gpuctx_in_other = 9
  integer, parameter, public :: gpuctx_fp32 = 0, gpuctx_fp64 = 1, gpuctx_bandwidth = 2

  type, public :: gpuctx_share
    integer :: device
    integer(gpuctx_index) :: first, last
  end type

  type, bind(c), public :: gpuctx_limits
    integer(c_int) :: major, minor, sms, cores, warp_size, max_threads_per_block
    integer(c_size_t) :: shared_bytes_per_block, total_bytes
    real(c_double) :: clock_hz
  end type

  type, bind(c), public :: gpuctx_guard
    private
    type(c_ptr) :: opaque(3) = c_null_ptr
  end type

  abstract interface
    !> Several threads call it at once, so declare it RECURSIVE. Set stat, which is 0 on entry, to fail the run.
    subroutine gpuctx_body(device, first, last, stat)
      import
      integer, intent(in) :: device
      integer(gpuctx_index), intent(in) :: first, last
      integer, intent(inout) :: stat
    end subroutine
  end interface

  !> Takes a count, an array of ids, or a list such as '0,2-3'.
  interface gpuctx_set_active_gpus
    module procedure set_active_count, set_active_ids, set_active_list
  end interface
  !> In these two, n is a default integer or a gpuctx_index. A failed split returns an empty array of shares.
  interface gpuctx_split
    module procedure split_int32, split_int64
  end interface
  interface gpuctx_parallel_for
    module procedure parallel_for_int32, parallel_for_int64
  end interface

  ! The C interface. A failed call does not write its outputs, so those that are read afterwards are INTENT(INOUT).

  integer, parameter :: max_devices = 1024

  type, bind(c) :: c_share
    integer(c_int) :: device
    integer(c_int64_t) :: begin, end
  end type

  type, bind(c) :: c_split_options
    type(c_ptr) :: weights = c_null_ptr, capacities = c_null_ptr
    integer(c_int) :: device_count = 0, score = 0
    type(c_ptr) :: costs = c_null_ptr
    integer(c_int64_t) :: granularity = 0
    integer(c_size_t) :: bytes_per_item = 0
  end type

  type, bind(c) :: c_loop_options
    integer(c_int64_t) :: granularity = 0, max_chunk = 0
    integer(c_int) :: score = 0
  end type

  type :: body_holder
    procedure(gpuctx_body), pointer, nopass :: body
  end type

  abstract interface
    integer(c_int) function c_no_arguments() bind(c)
      import
    end function
    integer(c_int) function c_takes_integer(device) bind(c)
      import
      integer(c_int), value :: device
    end function
    integer(c_int) function c_takes_string(text) bind(c)
      import
      character(c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_gets_integer(output) bind(c)
      import
      integer(c_int), intent(out) :: output
    end function
    integer(c_int) function c_gets_pointer(device, output) bind(c)
      import
      integer(c_int), value :: device
      type(c_ptr), intent(inout) :: output
    end function
    integer(c_int) function c_takes_stream(device, stream) bind(c)
      import
      integer(c_int), value :: device
      type(c_ptr), value :: stream
    end function
  end interface

  !> These return the code, the kind and the library of this thread's last failure, as in C.
  procedure(c_no_arguments), bind(c, name='gpuctxLastErrorCode') :: gpuctx_last_error_code
  procedure(c_no_arguments), bind(c, name='gpuctxLastErrorKind') :: gpuctx_last_error_kind
  procedure(c_no_arguments), bind(c, name='gpuctxLastErrorLibrary') :: gpuctx_last_error_library

  ! A failed launch only sets the last error of the program's own CUDA runtime, which may be linked statically.
  procedure(c_no_arguments), bind(c, name='cudaPeekAtLastError') :: cudaPeekAtLastError
  procedure(c_no_arguments), bind(c, name='cudaGetLastError') :: cudaGetLastError
  procedure(c_no_arguments), bind(c, name='gpuctxWarmUp') :: gpuctxWarmUp
  procedure(c_no_arguments), bind(c, name='gpuctxSynchronize') :: gpuctxSynchronize
  procedure(c_no_arguments), bind(c, name='gpuctxShutdown') :: gpuctxShutdown
  procedure(c_takes_integer), bind(c, name='gpuctxMakeCurrent') :: gpuctxMakeCurrent
  procedure(c_takes_integer), bind(c, name='gpuctxDeviceSynchronize') :: gpuctxDeviceSynchronize
  procedure(c_takes_integer), bind(c, name='gpuctxDeviceRelease') :: gpuctxDeviceRelease
  procedure(c_takes_integer), bind(c, name='gpuctxSetActiveCount') :: gpuctxSetActiveCount
  procedure(c_takes_string), bind(c, name='gpuctxSetActiveList') :: gpuctxSetActiveList
  procedure(c_takes_string), bind(c, name='gpuctxReject') :: gpuctxReject
  procedure(c_gets_integer), bind(c, name='gpuctxDeviceCount') :: gpuctxDeviceCount
  procedure(c_gets_integer), bind(c, name='gpuctxCurrent') :: gpuctxCurrent
  procedure(c_gets_pointer), bind(c, name='gpuctxDeviceName') :: gpuctxDeviceName
  procedure(c_gets_pointer), bind(c, name='gpuctxDeviceUuid') :: gpuctxDeviceUuid
  procedure(c_gets_pointer), bind(c, name='gpuctxStream') :: gpuctxStream
  procedure(c_gets_pointer), bind(c, name='gpuctxCublas') :: gpuctxCublas
  procedure(c_gets_pointer), bind(c, name='gpuctxCusparse') :: gpuctxCusparse
  procedure(c_gets_pointer), bind(c, name='gpuctxCudaContext') :: gpuctxCudaContext
  procedure(c_takes_stream), bind(c, name='gpuctxOrderAfter') :: gpuctxOrderAfter
  procedure(c_takes_stream), bind(c, name='gpuctxOrderBefore') :: gpuctxOrderBefore

  interface
    !> Call it first in a program that uses CUDA's per-thread default stream.
    subroutine gpuctx_use_per_thread_streams() bind(c, name='gpuctxUsePerThreadStreams')
    end subroutine
    type(c_ptr) function gpuctxLastError() bind(c, name='gpuctxLastError')
      import
    end function
    integer(c_size_t) function strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) function gpuctxDeviceOrdinal(device, ordinal) bind(c, name='gpuctxDeviceOrdinal')
      import
      integer(c_int), value :: device
      integer(c_int), intent(out) :: ordinal
    end function
    integer(c_int) function gpuctxDeviceScore(device, score, peak) bind(c, name='gpuctxDeviceScore')
      import
      integer(c_int), value :: device, score
      real(c_double), intent(out) :: peak
    end function
    integer(c_int) function gpuctxDeviceMemory(device, free_bytes, total_bytes) &
        bind(c, name='gpuctxDeviceMemory')
      import
      integer(c_int), value :: device
      integer(c_size_t), intent(out) :: free_bytes, total_bytes
    end function
    integer(c_int) function gpuctxDeviceLimits(device, limits) bind(c, name='gpuctxDeviceLimits')
      import
      integer(c_int), value :: device
      type(gpuctx_limits), intent(out) :: limits
    end function
    integer(c_int) function gpuctxActivate(device, guard) bind(c, name='gpuctxActivate')
      import
      integer(c_int), value :: device
      type(gpuctx_guard), intent(out) :: guard
    end function
    integer(c_int) function gpuctxRestore(guard) bind(c, name='gpuctxRestore')
      import
      type(gpuctx_guard), intent(inout) :: guard
    end function
    integer(c_int) function gpuctxSetActiveGPUs(ids, count) bind(c, name='gpuctxSetActiveGPUs')
      import
      integer(c_int), intent(in) :: ids(*)
      integer(c_int), value :: count
    end function
    integer(c_int) function gpuctxActiveGPUs(ids, max_count, count) bind(c, name='gpuctxActiveGPUs')
      import
      integer(c_int), intent(inout) :: ids(*), count
      integer(c_int), value :: max_count
    end function
    integer(c_int) function gpuctxSplit(n, options, shares, max_count, count) bind(c, name='gpuctxSplit')
      import
      integer(c_int64_t), value :: n
      type(c_split_options), intent(in) :: options
      type(c_share), intent(out) :: shares(*)
      integer(c_int), value :: max_count
      integer(c_int), intent(inout) :: count
    end function
    integer(c_int) function gpuctxRunIn(peek, take, shares, count, body, data) bind(c, name='gpuctxRunIn')
      import
      type(c_share), intent(in) :: shares(*)
      integer(c_int), value :: count
      type(c_funptr), value :: peek, take, body
      type(c_ptr), value :: data
    end function
    integer(c_int) function gpuctxParallelForIn(peek, take, n, options, body, data) &
        bind(c, name='gpuctxParallelForIn')
      import
      integer(c_int64_t), value :: n
      type(c_loop_options), intent(in) :: options
      type(c_funptr), value :: peek, take, body
      type(c_ptr), value :: data
    end function
    integer(c_int) function gpuctxCopyBytes(to, from, bytes) bind(c, name='gpuctxCopyBytes')
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function gpuctxSgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name='gpuctxSgemm')
      import
      integer(c_signed_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_float), value :: alpha, beta
      real(c_float), intent(in) :: a(*), b(*)
      real(c_float), intent(inout) :: c(*)
    end function
    integer(c_int) function gpuctxDgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name='gpuctxDgemm')
      import
      integer(c_signed_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*), b(*)
      real(c_double), intent(inout) :: c(*)
    end function
    integer(c_int) function gpuctxCgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name='gpuctxCgemm')
      import
      integer(c_signed_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      complex(c_float_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_float_complex), intent(inout) :: c(*)
    end function
    integer(c_int) function gpuctxZgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name='gpuctxZgemm')
      import
      integer(c_signed_char), value :: transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      complex(c_double_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_double_complex), intent(inout) :: c(*)
    end function
  end interface

contains

  !> Gets the message of this thread's last failure.
  recursive subroutine gpuctx_last_error(message)
    character(:), allocatable, intent(out) :: message
    call from_c_string(gpuctxLastError(), message)
  end subroutine

  !> The ids are 0 to count - 1.
  recursive subroutine gpuctx_device_count(count, stat)
    integer, intent(out) :: count
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceCount(count), stat)
  end subroutine

  recursive subroutine gpuctx_device_name(device, name, stat)
    integer, intent(in) :: device
    character(:), allocatable, intent(out) :: name
    integer, intent(out), optional :: stat
    type(c_ptr) :: found
    found = c_null_ptr
    call check(gpuctxDeviceName(device, found), stat)
    call from_c_string(found, name)
  end subroutine

  recursive subroutine gpuctx_device_uuid(device, uuid, stat)
    integer, intent(in) :: device
    character(:), allocatable, intent(out) :: uuid
    integer, intent(out), optional :: stat
    type(c_ptr) :: found
    found = c_null_ptr
    call check(gpuctxDeviceUuid(device, found), stat)
    call from_c_string(found, uuid)
  end subroutine

  recursive subroutine gpuctx_device_ordinal(device, ordinal, stat)
    integer, intent(in) :: device
    integer, intent(out) :: ordinal
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceOrdinal(device, ordinal), stat)
  end subroutine

  recursive subroutine gpuctx_device_score(device, score, peak, stat)
    integer, intent(in) :: device, score
    real(c_double), intent(out) :: peak
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceScore(device, score, peak), stat)
  end subroutine

  recursive subroutine gpuctx_device_memory(device, free_bytes, total_bytes, stat)
    integer, intent(in) :: device
    integer(c_size_t), intent(out) :: free_bytes, total_bytes
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceMemory(device, free_bytes, total_bytes), stat)
  end subroutine

  recursive subroutine gpuctx_device_limits(device, limits, stat)
    integer, intent(in) :: device
    type(gpuctx_limits), intent(out) :: limits
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceLimits(device, limits), stat)
  end subroutine

  recursive subroutine gpuctx_stream(device, stream, stat)
    integer, intent(in) :: device
    type(c_ptr), intent(out) :: stream
    integer, intent(out), optional :: stat
    call check(gpuctxStream(device, stream), stat)
  end subroutine

  recursive subroutine gpuctx_cublas(device, handle, stat)
    integer, intent(in) :: device
    type(c_ptr), intent(out) :: handle
    integer, intent(out), optional :: stat
    call check(gpuctxCublas(device, handle), stat)
  end subroutine

  recursive subroutine gpuctx_cusparse(device, handle, stat)
    integer, intent(in) :: device
    type(c_ptr), intent(out) :: handle
    integer, intent(out), optional :: stat
    call check(gpuctxCusparse(device, handle), stat)
  end subroutine

  recursive subroutine gpuctx_cuda_context(device, context, stat)
    integer, intent(in) :: device
    type(c_ptr), intent(out) :: context
    integer, intent(out), optional :: stat
    call check(gpuctxCudaContext(device, context), stat)
  end subroutine

  recursive subroutine gpuctx_current(device, stat)
    integer, intent(out) :: device
    integer, intent(out), optional :: stat
    call check(gpuctxCurrent(device), stat)
  end subroutine

  recursive subroutine gpuctx_make_current(device, stat)
    integer, intent(in) :: device
    integer, intent(out), optional :: stat
    call check(gpuctxMakeCurrent(device), stat)
  end subroutine

  recursive subroutine gpuctx_activate(device, guard, stat)
    integer, intent(in) :: device
    type(gpuctx_guard), intent(out) :: guard
    integer, intent(out), optional :: stat
    call check(gpuctxActivate(device, guard), stat)
  end subroutine

  recursive subroutine gpuctx_restore(guard, stat)
    type(gpuctx_guard), intent(inout) :: guard
    integer, intent(out), optional :: stat
    call check(gpuctxRestore(guard), stat)
  end subroutine

  recursive subroutine gpuctx_order_after(device, stream, stat)
    integer, intent(in) :: device
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: stat
    call check(gpuctxOrderAfter(device, stream), stat)
  end subroutine

  recursive subroutine gpuctx_order_before(device, stream, stat)
    integer, intent(in) :: device
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: stat
    call check(gpuctxOrderBefore(device, stream), stat)
  end subroutine

  recursive subroutine gpuctx_device_synchronize(device, stat)
    integer, intent(in) :: device
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceSynchronize(device), stat)
  end subroutine

  recursive subroutine gpuctx_device_release(device, stat)
    integer, intent(in) :: device
    integer, intent(out), optional :: stat
    call check(gpuctxDeviceRelease(device), stat)
  end subroutine

  recursive subroutine set_active_ids(ids, stat)
    integer, intent(in) :: ids(:)
    integer, intent(out), optional :: stat
    call check(gpuctxSetActiveGPUs(ids, size(ids)), stat)
  end subroutine

  recursive subroutine set_active_count(count, stat)
    integer, intent(in) :: count
    integer, intent(out), optional :: stat
    call check(gpuctxSetActiveCount(count), stat)
  end subroutine

  recursive subroutine set_active_list(list, stat)
    character(*), intent(in) :: list
    integer, intent(out), optional :: stat
    call check(gpuctxSetActiveList(list // c_null_char), stat)
  end subroutine

  recursive subroutine gpuctx_active_gpus(ids, stat)
    integer, allocatable, intent(out) :: ids(:)
    integer, intent(out), optional :: stat
    integer(c_int) :: found(max_devices), count
    count = 0
    call check(gpuctxActiveGPUs(found, max_devices, count), stat)
    ids = found(:count)
  end subroutine

  recursive subroutine gpuctx_warm_up(stat)
    integer, intent(out), optional :: stat
    call check(gpuctxWarmUp(), stat)
  end subroutine

  recursive subroutine gpuctx_synchronize(stat)
    integer, intent(out), optional :: stat
    call check(gpuctxSynchronize(), stat)
  end subroutine

  recursive subroutine gpuctx_shutdown(stat)
    integer, intent(out), optional :: stat
    call check(gpuctxShutdown(), stat)
  end subroutine

  recursive subroutine split_int64(n, shares, weights, granularity, costs, capacities, score, bytes_per_item, stat)
    integer(gpuctx_index), intent(in) :: n
    type(gpuctx_share), allocatable, intent(out) :: shares(:)
    real(c_double), intent(in), optional, contiguous, target :: weights(:), costs(:)
    integer(gpuctx_index), intent(in), optional, contiguous, target :: capacities(:)
    integer, intent(in), optional :: granularity, score, bytes_per_item
    integer, intent(out), optional :: stat
    type(c_split_options) :: options
    type(c_share) :: found(max_devices)
    integer(c_int) :: count, status, i
    status = gpuctx_success
    count = 0
    if (present(weights)) then
      options%device_count = size(weights)
      if (size(weights) > 0) options%weights = c_loc(weights)
    end if
    if (present(capacities)) then
      if (present(weights) .and. options%device_count /= size(capacities)) &
        status = gpuctxReject('weights and capacities differ in size' // c_null_char)
      options%device_count = size(capacities)
      if (size(capacities) > 0) options%capacities = c_loc(capacities)
    end if
    if (present(costs)) then
      if (size(costs, kind=gpuctx_index) /= n) status = gpuctxReject('costs must have n elements' // c_null_char)
      if (size(costs, kind=gpuctx_index) > 0) options%costs = c_loc(costs)
    end if
    if (present(granularity)) options%granularity = granularity
    if (present(score)) options%score = score
    if (present(bytes_per_item)) options%bytes_per_item = bytes_per_item
    if (status == gpuctx_success) status = gpuctxSplit(n, options, found, max_devices, count)
    call check(status, stat)
    shares = [(gpuctx_share(found(i)%device, found(i)%begin + 1, found(i)%end), i=1, count)]
  end subroutine

  recursive subroutine split_int32(n, shares, weights, granularity, costs, capacities, score, bytes_per_item, stat)
    integer(c_int32_t), intent(in) :: n
    type(gpuctx_share), allocatable, intent(out) :: shares(:)
    real(c_double), intent(in), optional, contiguous :: weights(:), costs(:)
    integer(gpuctx_index), intent(in), optional, contiguous :: capacities(:)
    integer, intent(in), optional :: granularity, score, bytes_per_item
    integer, intent(out), optional :: stat
    call split_int64(to_int64(n), shares, weights, granularity, costs, capacities, score, bytes_per_item, stat)
  end subroutine

  recursive subroutine gpuctx_run(shares, body, stat)
    type(gpuctx_share), intent(in) :: shares(:)
    procedure(gpuctx_body) :: body
    integer, intent(out), optional :: stat
    type(c_share) :: given(max(1, size(shares))) ! an empty array could be passed as a null pointer
    type(body_holder), target :: holder
    integer :: i
    do i = 1, size(shares)
      given(i) = c_share(shares(i)%device, shares(i)%first - 1, shares(i)%last)
    end do
    holder%body => body
    call check(gpuctxRunIn(c_funloc(cudaPeekAtLastError), c_funloc(cudaGetLastError), given, size(shares), &
                           c_funloc(call_body), c_loc(holder)), stat)
  end subroutine

  recursive subroutine parallel_for_int64(n, body, granularity, max_chunk, score, stat)
    integer(gpuctx_index), intent(in) :: n
    procedure(gpuctx_body) :: body
    integer, intent(in), optional :: granularity, max_chunk, score
    integer, intent(out), optional :: stat
    type(c_loop_options) :: options
    type(body_holder), target :: holder
    if (present(granularity)) options%granularity = granularity
    if (present(max_chunk)) options%max_chunk = max_chunk
    if (present(score)) options%score = score
    holder%body => body
    call check(gpuctxParallelForIn(c_funloc(cudaPeekAtLastError), c_funloc(cudaGetLastError), n, options, &
                                   c_funloc(call_body), c_loc(holder)), stat)
  end subroutine

  recursive subroutine parallel_for_int32(n, body, granularity, max_chunk, score, stat)
    integer(c_int32_t), intent(in) :: n
    procedure(gpuctx_body) :: body
    integer, intent(in), optional :: granularity, max_chunk, score
    integer, intent(out), optional :: stat
    call parallel_for_int64(to_int64(n), body, granularity, max_chunk, score, stat)
  end subroutine

  !> Copies between any two kinds of memory. Use c_loc to get the address of a host array.
  recursive subroutine gpuctx_copy_bytes(to, from, bytes, stat)
    type(c_ptr), intent(in) :: to, from
    integer(c_size_t), intent(in) :: bytes
    integer, intent(out), optional :: stat
    call check(gpuctxCopyBytes(to, from, bytes), stat)
  end subroutine

  !> These four have the arguments of the BLAS routines of the same names.
  recursive subroutine gpuctx_sgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stat)
    character, intent(in) :: transa, transb
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    real(c_float), intent(in) :: alpha, a(lda, *), b(ldb, *), beta
    real(c_float), intent(inout) :: c(ldc, *)
    integer, intent(out), optional :: stat
    call check(gpuctxSgemm(char_code(transa), char_code(transb), to_int64(m), to_int64(n), to_int64(k), &
                           alpha, a, to_int64(lda), b, to_int64(ldb), beta, c, to_int64(ldc)), stat)
  end subroutine

  recursive subroutine gpuctx_dgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stat)
    character, intent(in) :: transa, transb
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    real(c_double), intent(in) :: alpha, a(lda, *), b(ldb, *), beta
    real(c_double), intent(inout) :: c(ldc, *)
    integer, intent(out), optional :: stat
    call check(gpuctxDgemm(char_code(transa), char_code(transb), to_int64(m), to_int64(n), to_int64(k), &
                           alpha, a, to_int64(lda), b, to_int64(ldb), beta, c, to_int64(ldc)), stat)
  end subroutine

  recursive subroutine gpuctx_cgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stat)
    character, intent(in) :: transa, transb
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    complex(c_float_complex), intent(in) :: alpha, a(lda, *), b(ldb, *), beta
    complex(c_float_complex), intent(inout) :: c(ldc, *)
    integer, intent(out), optional :: stat
    call check(gpuctxCgemm(char_code(transa), char_code(transb), to_int64(m), to_int64(n), to_int64(k), &
                           alpha, a, to_int64(lda), b, to_int64(ldb), beta, c, to_int64(ldc)), stat)
  end subroutine

  recursive subroutine gpuctx_zgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stat)
    character, intent(in) :: transa, transb
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    complex(c_double_complex), intent(in) :: alpha, a(lda, *), b(ldb, *), beta
    complex(c_double_complex), intent(inout) :: c(ldc, *)
    integer, intent(out), optional :: stat
    call check(gpuctxZgemm(char_code(transa), char_code(transb), to_int64(m), to_int64(n), to_int64(k), &
                           alpha, a, to_int64(lda), b, to_int64(ldb), beta, c, to_int64(ldc)), stat)
  end subroutine

  ! Passes the status to stat if that is present, and otherwise stops the program on a failure.
  recursive subroutine check(status, stat)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(:), allocatable :: message
    if (present(stat)) then
      stat = status
    else if (status /= gpuctx_success) then
      call gpuctx_last_error(message)
      write (error_unit, '(2a)') 'gpuctx: ', message
      flush (error_unit)
      error stop 1
    end if
  end subroutine

  recursive integer(c_int) function call_body(device, begin, end, data) bind(c, name='') result(stat)
    integer(c_int), value :: device
    integer(c_int64_t), value :: begin, end
    type(c_ptr), value :: data
    type(body_holder), pointer :: holder
    call c_f_pointer(data, holder)
    stat = 0
    call holder%body(device, begin + 1, end, stat)
  end function

  ! This is a subroutine because gfortran keeps the length of a function's result in a static variable.
  recursive subroutine from_c_string(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(c_char), pointer :: characters(:)
    text = ''
    if (.not. c_associated(address)) return
    call c_f_pointer(address, characters, [strlen(address)])
    text = transfer(characters, repeat(' ', size(characters)))
  end subroutine

  ! gfortran 12 miscompiles passing a dummy CHARACTER by value, so its character code is passed instead.
  pure recursive integer(c_signed_char) function char_code(given)
    character, intent(in) :: given
    char_code = transfer(given, char_code)
  end function

  pure recursive integer(c_int64_t) function to_int64(n)
    integer, intent(in) :: n
    to_int64 = n
  end function

end module

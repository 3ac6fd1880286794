! The Fortran module, on any number of devices.
module bodies
  use gpuctx
  implicit none
  integer, parameter :: n = 1003
  integer :: owners(n)
contains
  recursive subroutine record_owners(device, first, last, stat)
    integer, intent(in) :: device
    integer(gpuctx_index), intent(in) :: first, last
    integer, intent(inout) :: stat
    integer :: current
    call gpuctx_current(current, stat)
    if (current /= device .or. mod(first - 1, 4_gpuctx_index) /= 0) stat = 99
    owners(first:last) = owners(first:last) + device + 1
  end subroutine

  recursive subroutine fail_last(device, first, last, stat)
    integer, intent(in) :: device
    integer(gpuctx_index), intent(in) :: first, last
    integer, intent(inout) :: stat
    if (device >= 0 .and. first <= n .and. last == n) stat = 7
  end subroutine
end module

program module_test
  use, intrinsic :: iso_c_binding
  use bodies
  implicit none
  integer :: count, stat, i
  integer, allocatable :: ids(:)
  type(gpuctx_share), allocatable :: shares(:)
  type(gpuctx_limits) :: limits
  type(gpuctx_guard) :: guard
  type(c_ptr) :: stream, handle
  character(:), allocatable :: text
  character(20) :: padded
  real(c_double) :: peak, d(2, 2)
  real(c_float) :: s(1, 1)
  complex(c_float_complex) :: c(1, 1)
  complex(c_double_complex) :: z(1, 1)
  integer(c_size_t) :: free_bytes, total_bytes
  integer, target :: from, to

  call gpuctx_device_count(count)
  call gpuctx_device_uuid(count - 1, text)
  call expect(len(text) == 40 .and. text(1:4) == 'GPU-', 'a UUID has 40 characters')
  call gpuctx_device_name(count, text, stat)
  call expect(stat == gpuctx_rejected .and. text == '', 'devices count from 0')
  call gpuctx_device_limits(0, limits)
  call gpuctx_device_score(0, gpuctx_fp32, peak)
  call expect(limits%warp_size == 32 .and. abs(2 * limits%cores * limits%clock_hz / peak - 1) < 1d-6, 'limits')
  call gpuctx_device_memory(0, free_bytes, total_bytes)
  call expect(free_bytes < total_bytes .and. total_bytes == limits%total_bytes, 'memory')

  call gpuctx_activate(count - 1, guard)
  call gpuctx_current(i)
  call gpuctx_stream(i, stream)
  call gpuctx_cusparse(i, handle)
  call gpuctx_order_after(0, stream)
  call gpuctx_restore(guard)
  call expect(i == count - 1 .and. c_associated(stream) .and. c_associated(handle), 'a guard and handles')

  call gpuctx_set_active_gpus([count - 1])
  call gpuctx_active_gpus(ids)
  call expect(size(ids) == 1 .and. ids(1) == count - 1, 'an array selects ids')
  call gpuctx_set_active_gpus(1)
  call gpuctx_active_gpus(ids)
  call expect(size(ids) == 1 .and. ids(1) == 0, 'a number selects a count')
  padded = 'all'
  call gpuctx_set_active_gpus(padded)

  call gpuctx_split(n, shares, granularity=4)
  call expect(size(shares) == count .and. shares(1)%first == 1 .and. shares(count)%last == n, 'items are 1 to n')
  owners = 0
  call gpuctx_run(shares, record_owners)
  do i = 1, count
    call expect(all(owners(shares(i)%first:shares(i)%last) == shares(i)%device + 1), 'each item is run once')
  end do
  owners = 0
  call gpuctx_parallel_for(n, record_owners, granularity=4, max_chunk=40)
  call expect(all(owners >= 1 .and. owners <= count), 'a loop covers all items')

  call gpuctx_run(shares, fail_last, stat)
  call gpuctx_last_error(text)
  i = gpuctx_last_error_code()
  call expect(stat == gpuctx_body_failed .and. i == 7 .and. index(text, 'returned 7') > 0, 'a body fails')

  call gpuctx_split(2_gpuctx_index**40, shares, weights=[1d0, (0d0, i=2, count)])
  call expect(shares(1)%last == 2_gpuctx_index**40 .and. all(shares(2:)%last < shares(2:)%first), 'empty shares')
  call gpuctx_split(n, shares, costs=[1d0, 2d0], stat=stat)
  call expect(stat == gpuctx_rejected .and. size(shares) == 0, 'too few costs are rejected')
  call gpuctx_split(-1, shares, stat=stat)
  call expect(stat == gpuctx_rejected .and. size(shares) == 0, 'a split that C rejects has no shares')
  call expect(gpuctx_last_error_kind() == gpuctx_bad_argument, 'the kind of an error')
  call expect(gpuctx_last_error_library() == gpuctx_in_gpuctx, 'the library of an error')
  call gpuctx_run(shares, fail_last, stat)
  call expect(stat == gpuctx_success, 'a run with no shares succeeds')
  call gpuctx_device_name(-1, text, stat)
  call expect(stat == gpuctx_rejected .and. len(text) == 0, 'an invalid device has an empty name')
  call gpuctx_split(n, shares, weights=[real(c_double) ::], stat=stat)
  call expect(stat == gpuctx_success, 'empty weights select the scores')

  from = 5
  call gpuctx_copy_bytes(c_loc(to), c_loc(from), c_sizeof(from))
  call expect(to == 5, 'a copy')
  d = 1
  call gpuctx_dgemm('N', 'T', 1, 2, 1, 2d0, [3d0], 1, [4d0, 5d0], 2, 1d0, d, 2)
  call expect(all(nint(d) == reshape([25, 1, 31, 1], [2, 2])), 'dgemm')
  call gpuctx_sgemm('N', 'N', 1, 1, 1, 2.0, [3.0], 1, [4.0], 1, 0.0, s, 1)
  call gpuctx_cgemm('C', 'N', 1, 1, 1, (0.0, 2.0), [(0.0, 3.0)], 1, [(4.0, 0.0)], 1, (0.0, 0.0), c, 1)
  call gpuctx_zgemm('C', 'N', 1, 1, 1, (0d0, 2d0), [(0d0, 3d0)], 1, [(4d0, 0d0)], 1, (0d0, 0d0), z, 1)
  call expect(abs(s(1, 1) - 24) + abs(c(1, 1) - 24) + abs(z(1, 1) - 24) < 1e-6, 'sgemm, cgemm and zgemm')
  call gpuctx_shutdown()

contains
  subroutine expect(holds, description)
    logical, intent(in) :: holds
    character(*), intent(in) :: description
    if (.not. holds) error stop 'FAILED: ' // description
  end subroutine
end program

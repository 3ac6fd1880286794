! The calls that bench/bindings.cpp times, made from Fortran.
module calls
  use, intrinsic :: iso_c_binding
  use gpuctx
  implicit none
contains
  recursive subroutine nothing(device, first, last, stat)
    integer, intent(in) :: device
    integer(gpuctx_index), intent(in) :: first, last
    integer, intent(inout) :: stat
    if (device < 0 .or. last < first) stat = 1
  end subroutine

  !> `which` counts the calls from 0, in the order of that file.
  subroutine call_from_fortran(which, times) bind(c, name='callFromFortran')
    integer(c_int), value :: which
    integer(c_long), value :: times
    integer(c_long) :: i
    integer :: number
    integer, allocatable :: ids(:)
    type(c_ptr) :: handle
    type(gpuctx_guard) :: guard
    type(gpuctx_share), allocatable :: shares(:)
    real(c_double), target :: a(1, 1), c(1, 1)
    a = 1
    do i = 1, times
      select case (which)
      case (0); call gpuctx_device_count(number)
      case (1); call gpuctx_device_score(0, gpuctx_fp64, c(1, 1))
      case (2); call gpuctx_cublas(0, handle)
      case (3); call gpuctx_current(number)
      case (4); call gpuctx_activate(0, guard); call gpuctx_restore(guard)
      case (5); call gpuctx_set_active_gpus('all')
      case (6); call gpuctx_active_gpus(ids)
      case (7); call gpuctx_split(1000000, shares)
      case (8); call gpuctx_run([gpuctx_share(0, 1, 0)], nothing)
      case (9); call gpuctx_run([gpuctx_share(0, 1, 1)], nothing)
      case (10); call gpuctx_parallel_for(0, nothing)
      case (11); call gpuctx_copy_bytes(c_loc(c), c_loc(a), c_sizeof(a))
      case (12); call gpuctx_dgemm('N', 'N', 0, 1, 1, 1d0, a, 1, a, 1, 0d0, c, 1)
      end select
    end do
  end subroutine
end module

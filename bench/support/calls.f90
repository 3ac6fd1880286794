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
    type(c_ptr) :: handle
    type(gpuctx_guard) :: guard
    type(gpuctx_share), allocatable :: shares(:)
    do i = 1, times
      select case (which)
      case (0); call gpuctx_cublas(0, handle)
      case (1); call gpuctx_activate(0, guard); call gpuctx_restore(guard)
      case (2); call gpuctx_split(1000000, shares)
      case (3); call gpuctx_run([gpuctx_share(0, 1, 1)], nothing)
      end select
    end do
  end subroutine
end module

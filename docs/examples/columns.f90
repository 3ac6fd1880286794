! A matrix product on all GPUs, and then the sum of each of its columns, in Fortran.
module column_sums
  use, intrinsic :: iso_c_binding
  use gpuctx
  implicit none
  integer, parameter :: n = 300
  real(c_double), target :: c(n, n)
  real(c_double) :: sums(n)

  interface
    integer(c_int) function cudaMalloc(address, bytes) bind(c, name='cudaMalloc')
      import
      type(c_ptr), intent(out) :: address
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function cudaFree(address) bind(c, name='cudaFree')
      import
      type(c_ptr), value :: address
    end function
    integer(c_int) function cublasDasum(handle, count, x, stride, total) bind(c, name='cublasDasum_v2')
      import
      type(c_ptr), value :: handle, x
      integer(c_int), value :: count, stride
      real(c_double), intent(out) :: total
    end function
  end interface

contains

  ! Runs once per GPU, concurrently, with that GPU current.
  recursive subroutine add_up(device, first, last, stat)
    integer, intent(in) :: device
    integer(gpuctx_index), intent(in) :: first, last
    integer, intent(inout) :: stat
    type(c_ptr) :: cublas, column
    integer(gpuctx_index) :: j
    call gpuctx_cublas(device, cublas)
    stat = cudaMalloc(column, c_sizeof(sums))
    do j = first, last
      if (stat == 0) call gpuctx_copy_bytes(column, c_loc(c(1, j)), c_sizeof(sums), stat)
      if (stat == 0) stat = cublasDasum(cublas, n, column, 1, sums(j))
    end do
    if (stat == 0) stat = cudaFree(column)
  end subroutine
end module

program columns
  use column_sums
  implicit none
  real(c_double), allocatable :: a(:, :)
  type(gpuctx_share), allocatable :: shares(:)
  integer :: i

  allocate (a(n, n))
  call random_number(a)
  call gpuctx_dgemm('N', 'T', n, n, n, 1d0, a, n, a, n, 0d0, c, n)

  call gpuctx_split(n, shares)
  call gpuctx_run(shares, add_up)
  do i = 1, size(shares)
    print '(a, i0, a, i0, a, i0)', 'GPU ', shares(i)%device, ': columns ', shares(i)%first, ' to ', shares(i)%last
  end do
  if (.not. all(abs(sums / sum(matmul(a, transpose(a)), dim=1) - 1) < 1d-12)) error stop 'wrong sums'
end program

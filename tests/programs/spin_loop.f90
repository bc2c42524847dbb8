! On two ranks: a loop that only spins, with its first try written out. A file makes that try fail.
program spin_loop
  use mpi_f08
  implicit none
  integer :: rank, value
  logical :: flag
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) then
    call MPI_Irecv(value, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, request)
    call MPI_Test(request, flag, MPI_STATUS_IGNORE)
    do while (.not. flag)
      open (10, file='go')
      call MPI_Test(request, flag, MPI_STATUS_IGNORE)
    end do
    close (10, status='delete')
  else
    flag = .false.
    do while (.not. flag)
      inquire (file='go', exist=flag)
    end do
    call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
  end if
  call MPI_Finalize()
end program spin_loop

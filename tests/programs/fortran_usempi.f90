! A wildcard gather through `use mpi`.
program gather
  use mpi
  implicit none
  integer :: rank, ranks, step, i, value, error
  real :: share
  double precision :: until
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call random_seed()
  do step = 1, 5
    if (rank == 0) then
      do i = 2, ranks
        call MPI_Recv(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! source: match-order
      end do
    else
      call random_number(share)
      until = MPI_Wtime() + 0.01 * share
      do while (MPI_Wtime() < until)
      end do
      call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error)
    end if
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  call MPI_Finalize(error)
end program

! Sends an array section and sums in place. With an argument, it also sends an extended real whose
! padding is not zero.
program payloads
  use mpi_f08
  implicit none
  integer :: rank, i, numbers(4), copy(2), words(4)
  type(MPI_Datatype) :: extended

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  numbers = [(i, i = 1, 4)]
  call MPI_Sendrecv(numbers(1:4:2), 2, MPI_INTEGER, 1 - rank, 0, copy, 2, MPI_INTEGER, 1 - rank, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Allreduce(MPI_IN_PLACE, numbers, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (command_argument_count() > 0) then
    call MPI_Type_create_f90_real(18, MPI_UNDEFINED, extended)
    words = [5, 6, 7, 65536]
    call MPI_Bcast(words, 1, extended, 0, MPI_COMM_WORLD)
  end if
  call MPI_Finalize()
end program

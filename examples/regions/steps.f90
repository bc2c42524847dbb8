! Three time steps with regions, in Fortran.
!
!     mpif90 -g racetrace_regions.f90 steps.f90 -o steps
!     racetrace record --runs 3 --out runs -- mpirun -np 4 ./steps
!     racetrace timing runs
program steps
  use mpi_f08
  use racetrace_regions
  implicit none
  integer :: rank, step
  double precision :: part, total

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)

  total = 0
  do step = 1, 3
    call racetrace_time_step(step)
    call racetrace_region_begin("solve")
    part = total + rank

    call racetrace_region_begin("sum")
    call MPI_Allreduce(part, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
    call racetrace_region_end()

    call racetrace_region_end()
  end do
  if (rank == 0) print '(a, i0)', "total ", nint(total)
  call MPI_Finalize()
end program

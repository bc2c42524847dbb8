! Prints what Fortran's clocks and its unseeded generator give.
program readings
  use mpi
  implicit none
  integer :: error, date(8)
  integer(8) :: ticks
  double precision :: used, chance
  call MPI_Init(error)
  call system_clock(ticks)
  call cpu_time(used)
  call date_and_time(values=date)
  call random_number(chance)
  print *, ticks, used, date, chance, MPI_Wtime()
  call MPI_Finalize(error)
end program

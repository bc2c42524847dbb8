! coarrays CASE: each image writes a cell on the first, in the case `shared` the same one.
program coarrays
  implicit none
  integer :: cells(8)[*], cell
  character(len=16) :: name
  call get_command_argument(1, name)
  cell = merge(1, this_image(), name == 'shared')
  cells = 0
  sync all
  cells(cell)[1] = this_image()
  sync all
  if (this_image() == 1) print *, sum(cells)
end program
